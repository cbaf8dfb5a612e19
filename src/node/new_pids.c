#include "node/new_pids.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/fs.h"
#include "base/text.h"

enum { MAX_PROBES = 512 }; /* beyond this, listing /proc is cheaper than trying each pid */

/* Pids can go all the way round between two looks, so now and then all of /proc is listed. */
#define FULL_LIST_US (60 * SECOND_US)

#define RETRY_FOR_US (5 * SECOND_US)

/* Return the pid that was handed out last, or 0 if /proc/loadavg does not say. */
static pid_t latest_pid(int loadavg_fd)
{
    char text[128];

    if (loadavg_fd < 0 || fs_reread(loadavg_fd, text, sizeof(text)) <= 0)
        return 0;

    const char *last_field = strrchr(text, ' ');
    if (!last_field)
        return 0;
    return (pid_t)text_number(last_field).value;
}

void new_pids_open(struct new_pids *new_pids, pid_t first, int64_t now_us)
{
    *new_pids = (struct new_pids){
        .loadavg_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
        .latest = {first - 1, first - 1},
        .listed_us = now_us,
    };
    if (first <= 0)
        new_pids->listed_us -= FULL_LIST_US;

    pid_t ahead = latest_pid(new_pids->loadavg_fd) - getpid();
    if (first == 0)
        new_pids->latest[0] = getpid();
    if (ahead < 0 || ahead > 8 * MAX_PROBES)
        fs_close(&new_pids->loadavg_fd);
}

void new_pids_start_over(struct new_pids *new_pids)
{
    new_pids->listed_us = -FULL_LIST_US;
}

/* Return true if `pid` is above `after` and at most `upto`, in a range that may wrap. */
static bool in_range(pid_t pid, pid_t after, pid_t upto)
{
    if (after <= upto)
        return pid > after && pid <= upto;
    return pid > after || pid <= upto;
}

struct pid_look {
    struct new_pids *new_pids;
    const struct new_pids_callbacks *callbacks;
    struct candidate {
        struct proc_stat stat;
        int64_t until_us;
    } * candidates;
    size_t count;
};

/* Have `pid` tried again at the next look, if that is before `until_us` and not too many are
 * waiting. */
static void retry(struct new_pids *new_pids, pid_t pid, int64_t until_us)
{
    if (new_pids->retry_count >= MAX_PROBES)
        return;

    struct new_pids_retry *slot =
        array_push(&new_pids->retries, &new_pids->retry_count, sizeof(*slot));
    if (slot)
        *slot = (struct new_pids_retry){.pid = pid, .until_us = until_us};
}

/* Make `pid` a candidate if it is a process that the caller does not know. */
static void consider(struct pid_look *look, pid_t pid, int64_t until_us)
{
    struct proc_stat stat;

    if (look->callbacks->knows(pid, look->callbacks->arg))
        return;
    if (!proc_read_stat(pid, &stat)) {
        if (look->new_pids->waits_for_hidden && getpgid(pid) >= 0)
            retry(look->new_pids, pid, until_us);
        return;
    }
    if (stat.is_thread)
        return;

    struct candidate *slot = array_push(&look->candidates, &look->count, sizeof(*slot));
    if (slot)
        *slot = (struct candidate){.stat = stat, .until_us = until_us};
}

/* Consider every pid that was handed out since the look before the last. */
static void consider_new(struct pid_look *look, int64_t now_us)
{
    struct new_pids *new_pids = look->new_pids;
    pid_t after = new_pids->latest[1];
    pid_t upto = latest_pid(new_pids->loadavg_fd);
    bool everything = upto == 0 || (upto != after && now_us - new_pids->listed_us >= FULL_LIST_US);

    new_pids->latest[1] = new_pids->latest[0];
    new_pids->latest[0] = upto;
    if (!everything && upto >= after && upto - after <= MAX_PROBES) {
        for (pid_t pid = after + 1; pid <= upto; pid++)
            consider(look, pid, now_us + RETRY_FOR_US);
        return;
    }

    AUTO_NAMES struct fs_names list = {0};
    fs_list(AT_FDCWD, "/proc", "", &list, NULL);
    for (size_t i = 0; i < list.count; i++) {
        struct reading pid = text_number(list.names[i]);

        if (pid.known && (everything || in_range((pid_t)pid.value, after, upto)))
            consider(look, (pid_t)pid.value, now_us + RETRY_FOR_US);
    }
    if (everything)
        new_pids->listed_us = now_us;
}

static int by_age(const void *left, const void *right)
{
    const struct proc_stat *a = left;
    const struct proc_stat *b = right;

    if (a->start_ticks != b->start_ticks)
        return compare_unsigned(a->start_ticks, b->start_ticks);
    return a->pid - b->pid;
}

void new_pids_look(struct new_pids *new_pids, int64_t now_us,
                   const struct new_pids_callbacks *callbacks)
{
    struct pid_look look = {.new_pids = new_pids, .callbacks = callbacks};
    AUTO_FREE struct new_pids_retry *retries = new_pids->retries;
    size_t retry_count = new_pids->retry_count;

    new_pids->retries = NULL;
    new_pids->retry_count = 0;
    new_pids->asked_again = false;
    for (size_t i = 0; i < retry_count; i++)
        if (now_us < retries[i].until_us)
            consider(&look, retries[i].pid, retries[i].until_us);
    consider_new(&look, now_us);
    if (look.count > 1)
        qsort(look.candidates, look.count, sizeof(*look.candidates), by_age);
    for (size_t i = 0; i < look.count; i++) {
        const struct proc_stat *stat = &look.candidates[i].stat;

        if (i > 0 && stat->pid == look.candidates[i - 1].stat.pid)
            continue;
        if (callbacks->found(stat, callbacks->arg)) {
            retry(new_pids, stat->pid, now_us + RETRY_FOR_US);
            new_pids->asked_again = true;
        }
    }
    free(look.candidates);
}
