#include "run/plugin/plugin_link.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"

bool plugin_link_receive(struct plugin_link *link)
{
    char block[16384];
    ssize_t length = read(link->fd, block, sizeof(block));

    buf_consume(&link->inbox, link->taken);
    link->taken = 0;
    buf_append(&link->inbox, block, (size_t)MAX(length, 0));
    return length > 0 && !link->inbox.failed;
}

const char *plugin_link_next(struct plugin_link *link)
{
    const char *record = buf_text(&link->inbox) + link->taken;

    if (link->taken + strlen(record) >= link->inbox.size)
        return NULL;
    link->taken += strlen(record) + 1;
    return record;
}

/* Returns false when memory runs out. */
static bool take_record(const char *record, struct plugin_request *request)
{
    const char *value = record + strcspn(record, "=") + (strchr(record, '=') != NULL);
    struct plan_task *task;
    gid_t *group;

    if (text_after(record, "job=")) {
        text_copy(request->job, sizeof(request->job), value);
    } else if (text_after(record, "step=")) {
        text_copy(request->step, sizeof(request->step), value);
    } else if (text_after(record, "uid=")) {
        request->uid = (uid_t)text_number(value).value;
    } else if (text_after(record, "gid=")) {
        request->gid = (gid_t)text_number(value).value;
    } else if (text_after(record, "group=")) {
        if (!(group = array_push(&request->groups, &request->group_count, sizeof(*group))))
            return false;
        *group = (gid_t)text_number(value).value;
    } else if (text_after(record, "task=")) {
        if (!(task = array_push(&request->tasks, &request->task_count, sizeof(*task))))
            return false;
        task->number = text_take_number(&value).value;
        task->pid = (pid_t)text_take_number(&value).value;
    } else if (text_after(record, "arg=") || text_after(record, "env=")) {
        return fs_names_add(*record == 'a' ? &request->argv : &request->environment, value, NULL) ==
               0;
    }
    return true;
}

static bool end_with_null(struct fs_names *list)
{
    return array_push(&list->names, &list->count, sizeof(*list->names)) != NULL;
}

int plugin_link_read_request(struct plugin_link *link, struct plugin_request *request,
                             struct err *err)
{
    bool fits = true;

    *request = (struct plugin_request){.uid = (uid_t)-1, .gid = (gid_t)-1};
    while (fits && plugin_link_receive(link)) {
        for (const char *record; fits && (record = plugin_link_next(link));
             fits = take_record(record, request))
            if (text_after(record, "start="))
                return text_number(request->job).known && request->uid != (uid_t)-1 &&
                               request->gid != (gid_t)-1 && request->task_count > 0 &&
                               end_with_null(&request->argv) && end_with_null(&request->environment)
                           ? 0
                           : err_set(err, 0, "the plugin's request is incomplete");
    }
    return err_set(err, 0, "the plugin sent no request");
}

void plugin_link_send(const struct plugin_link *link, const char *key, const char *fmt, ...)
{
    AUTO_BUF struct buf record = {0};
    char *value = NULL;
    va_list args;

    va_start(args, fmt);
    if (vasprintf(&value, fmt, args) >= 0) {
        buf_printf(&record, "%s=%s", key, value);
        send(link->fd, buf_text(&record), record.size + 1, MSG_NOSIGNAL);
        free(value);
    }
    va_end(args);
}

void plugin_link_say(const struct plugin_link *link, const char *text)
{
    for (const char *line = *text ? text : NULL; line; line = text_next_line(line))
        plugin_link_send(link, "say", "%.*s", (int)strcspn(line, "\n"), line);
}
