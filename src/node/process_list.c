#include "node/process_list.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

/* Read as much of /proc/PID/name as fits into `text`, and return that.  It is "" on failure. */
static const char *read_text(pid_t pid, const char *name, char *text, size_t size)
{
    AUTO_CLOSE int fd = proc_open(pid, name);

    text[0] = '\0';
    if (fd >= 0)
        fs_reread(fd, text, size);
    return text;
}

/* Copy what follows `key` on a line of /proc/PID/status, or "", into `value`, and return that. */
static const char *read_status(pid_t pid, const char *key, char value[64])
{
    char text[4096];

    read_text(pid, "status", text, sizeof(text));

    const char *field = text_or(text_field(text, key), "");
    return text_copy_until(value, 64, field, '\n');
}

bool process_read(pid_t pid, struct process *process)
{
    struct proc_stat stat;
    char threads[64];

    if (pid <= 0 || !proc_read_stat(pid, &stat))
        return false;

    /* A process whose first thread has ended is shown as a zombie, but the others run on. */
    if (strchr("ZX", stat.state) && text_number(read_status(pid, "Threads:", threads)).value <= 1)
        return false;
    *process = (struct process){.pid = pid, .parent = stat.parent, .start_ticks = stat.start_ticks};
    text_copy(process->name, sizeof(process->name), stat.name);
    return true;
}

void process_list_read(struct process_list *list)
{
    AUTO_NAMES struct fs_names entries = {0};

    process_list_free(list);
    fs_list(AT_FDCWD, "/proc", "", &entries, NULL);
    for (size_t i = 0; i < entries.count; i++) {
        pid_t pid = (pid_t)text_number(entries.names[i]).value;
        struct process process;

        if (!process_read(pid, &process))
            continue;

        struct process *kept = array_push(&list->processes, &list->count, sizeof(*kept));
        if (kept)
            *kept = process;
    }
}

static int by_pid(const void *pid, const void *process)
{
    return *(const pid_t *)pid - ((const struct process *)process)->pid;
}

const struct process *process_list_find(const struct process_list *list, pid_t pid)
{
    if (list->count == 0)
        return NULL;
    return bsearch(&pid, list->processes, list->count, sizeof(*list->processes), by_pid);
}

void process_list_free(struct process_list *list)
{
    free(list->processes);
    *list = (struct process_list){0};
}

struct reading process_uid(pid_t pid)
{
    char value[64];
    const char *ids = read_status(pid, "Uid:", value);

    return text_take_number(&ids);
}

bool process_is_contained(pid_t pid)
{
    char value[64];

    return strchr(read_status(pid, "NSpid:", value), '\t') != NULL;
}

const char *process_cgroups(pid_t pid, char text[PROCESS_CGROUPS_SIZE])
{
    return read_text(pid, "cgroup", text, PROCESS_CGROUPS_SIZE);
}

bool process_is_alive(const struct process *process)
{
    struct process now;

    return process_read(process->pid, &now) && now.start_ticks == process->start_ticks;
}

bool process_signal(const struct process *process, const char *cgroups, int number)
{
    const long pidfd_send_signal = 424; /* on every architecture; glibc 2.28 has no name for it */
    AUTO_CLOSE int fd = proc_open_pidfd(process->pid);
    char now[PROCESS_CGROUPS_SIZE];

    if (strcmp(process_cgroups(process->pid, now), cgroups) != 0 || !process_is_alive(process))
        return false;

    if (fd >= 0)
        return syscall(pidfd_send_signal, fd, number, NULL, 0) == 0;

    /* Before Linux 5.3 there is no way to close the gap between that look and the signal. */
    return kill(process->pid, number) == 0;
}
