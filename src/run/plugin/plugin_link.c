#include "run/plugin/plugin_link.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/text.h"

/* Read once, with these flags of recv().  Return false if the plugin has gone or memory runs out.
 */
static bool receive(struct plugin_link *link, int flags)
{
    char block[16384];

    buf_consume(&link->inbox, link->taken);
    link->taken = 0;

    ssize_t length = recv(link->fd, block, sizeof(block), flags);
    if (length < 0)
        return errno == EAGAIN && flags == MSG_DONTWAIT;
    buf_append(&link->inbox, block, (size_t)length);
    return length > 0 && !link->inbox.failed;
}

bool plugin_link_receive(struct plugin_link *link)
{
    return receive(link, MSG_DONTWAIT);
}

const char *plugin_link_next(struct plugin_link *link)
{
    const char *record = buf_text(&link->inbox) + link->taken;

    if (link->taken + strlen(record) >= link->inbox.size)
        return NULL;
    link->taken += strlen(record) + 1;
    return record;
}

static bool add_group(struct plugin_request *request, const char *value)
{
    gid_t *group = array_push(&request->groups, &request->group_count, sizeof(*group));

    if (!group)
        return false;
    *group = (gid_t)text_number(value).value;
    return true;
}

static bool add_task(struct plugin_request *request, const char *value)
{
    struct plan_task *task = array_push(&request->tasks, &request->task_count, sizeof(*task));

    if (!task)
        return false;
    task->number = text_take_number(&value).value;
    task->pid = (pid_t)text_take_number(&value).value;
    return true;
}

/* Add a record to the request, or skip it if it is unknown.  Return false if memory runs out. */
static bool take_record(const char *record, struct plugin_request *request)
{
    const char *equals = strchr(record, '=');

    if (!equals)
        return true;

    const char *value = equals + 1;
    if (text_after(record, "job="))
        text_copy(request->job, sizeof(request->job), value);
    else if (text_after(record, "step="))
        text_copy(request->step, sizeof(request->step), value);
    else if (text_after(record, "restarts_pipe="))
        text_copy(request->restarts_pipe, sizeof(request->restarts_pipe), value);
    else if (text_after(record, "uid="))
        request->uid = (uid_t)text_number(value).value;
    else if (text_after(record, "gid="))
        request->gid = (gid_t)text_number(value).value;
    else if (text_after(record, "group="))
        return add_group(request, value);
    else if (text_after(record, "task="))
        return add_task(request, value);
    else if (text_after(record, "arg="))
        return fs_names_add(&request->argv, value, NULL) == 0;
    else if (text_after(record, "env="))
        return fs_names_add(&request->environment, value, NULL) == 0;
    return true;
}

/* Take records into the request until "start".  Return false if that is not reached. */
static bool take_records(struct plugin_link *link, struct plugin_request *request)
{
    const char *record;

    while (receive(link, 0)) {
        while ((record = plugin_link_next(link)) != NULL) {
            if (text_after(record, "start="))
                return true;
            if (!take_record(record, request))
                return false;
        }
    }
    return false;
}

static bool is_complete(const struct plugin_request *request)
{
    bool has_user = request->uid != (uid_t)-1 && request->gid != (gid_t)-1;

    return has_user && text_number(request->job).known && request->task_count > 0;
}

static bool end_with_null(struct fs_names *list)
{
    return array_push(&list->names, &list->count, sizeof(*list->names)) != NULL;
}

int plugin_link_read_request(struct plugin_link *link, struct plugin_request *request,
                             struct err *err)
{
    *request = (struct plugin_request){.uid = (uid_t)-1, .gid = (gid_t)-1};
    if (!take_records(link, request))
        return err_set(err, 0, "the plugin sent no request");
    if (!is_complete(request) || !end_with_null(&request->argv) ||
        !end_with_null(&request->environment))
        return err_set(err, 0, "the plugin's request is incomplete");
    return 0;
}

/* Send a record whose value has `length` bytes.  It takes no memory, so that we can say that memory
 * has run out. */
static void send_record(const struct plugin_link *link, const char *key, const char *value,
                        size_t length)
{
    struct iovec parts[] = {
        {.iov_base = (void *)key, .iov_len = strlen(key)},
        {.iov_base = "=", .iov_len = 1},
        {.iov_base = (void *)value, .iov_len = length},
        {.iov_base = "", .iov_len = 1},
    };
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};

    sendmsg(link->fd, &message, MSG_NOSIGNAL);
}

void plugin_link_send(const struct plugin_link *link, const char *key, const char *value)
{
    send_record(link, key, value, strlen(value));
}

void plugin_link_say(const struct plugin_link *link, const char *text)
{
    if (!*text)
        return;
    for (const char *line = text; line; line = text_next_line(line))
        send_record(link, "say", line, strcspn(line, "\n"));
}
