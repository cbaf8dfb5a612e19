#include "run/suspension.h"

#include <sys/inotify.h>
#include <unistd.h>

#include "base/fs.h"
#include "job/cgroups.h"
#include "node/cgroup.h"
#include "node/proc.h"
#include "run/facts.h"

/* Closing a watch takes the kernel longer than a short step runs, and Slurm gives a job two
 * seconds' notice. */
#define WATCH_AFTER_US (500 * MS_US)

/* The loop turns at least this often, so a freeze began no later than this after its last turn.  It
 * is a little more than the time between two rows, which wake it anyway. */
#define LONGEST_SLEEP_US (1050 * MS_US)

#define POLL_EVERY_US (200 * MS_US)

/* Slurm also continues a job that was not stopped, just before it ends it. */
#define SHORTEST_STOP_US (1500 * MS_US)

void suspension_init(struct suspension *suspension)
{
    *suspension = (struct suspension){.state_fd = -1, .watch_fd = -1, .since_us = NEVER_US};
}

void suspension_expect(struct suspension *suspension, pid_t task)
{
    suspension->is_expected = true;
    suspension->task = task;
    suspension->awake_us = clock_now_us();
    suspension->open_us = suspension->awake_us + WATCH_AFTER_US;
}

int64_t suspension_watch(struct suspension *suspension, struct poll_set *set)
{
    poll_set_add(set, suspension->watch_fd, POLLIN, &suspension->polled);
    if (!suspension->is_expected)
        return NEVER_US;
    if (suspension->task > 0)
        return suspension->open_us;
    if (suspension->since_us != NEVER_US && suspension->polled_task > 0)
        return suspension->poll_us;
    return suspension->awake_us + LONGEST_SLEEP_US;
}

static void open_watch(struct suspension *suspension)
{
    suspension->state_fd = job_cgroup_open_freezer(suspension->task);
    if (suspension->state_fd >= 0)
        suspension->watch_fd = fs_watch(suspension->state_fd, IN_MODIFY);
    else if (suspension->task != getpid())
        suspension->polled_task = suspension->task;
    suspension->task = 0;
}

static bool is_stopped(pid_t pid)
{
    struct proc_stat stat;

    return proc_read_stat(pid, &stat) && stat.state == 'T';
}

/* Return true if the freezer has been written to since the last call. */
static bool was_written(const struct suspension *suspension)
{
    struct inotify_event event; /* that of a file has no name after it */
    bool written = false;

    if (suspension->polled == POLL_IDLE)
        return false;
    while (read(suspension->watch_fd, &event, sizeof(event)) == sizeof(event))
        if (event.mask & IN_MODIFY)
            written = true;
    return written;
}

enum suspension_news suspension_serve(struct suspension *suspension, struct sink *sink)
{
    if (!suspension->is_expected)
        return SUSPENSION_NO_NEWS;

    /* The clock is read last, since we may be frozen between any two of these lines. */
    bool written = was_written(suspension);
    bool frozen = written && cgroup_freezer_is_set(suspension->state_fd);
    bool thawed = !frozen && (written || suspension->continued);

    if (suspension->polled_task > 0 && clock_now_us() >= suspension->poll_us) {
        frozen = is_stopped(suspension->polled_task);
        thawed = !frozen && suspension->since_us != NEVER_US;
        suspension->poll_us = clock_now_us() + POLL_EVERY_US;
    }

    int64_t asleep_us = suspension->awake_us;
    int64_t now_us = clock_now_us();
    int64_t from_us = suspension->since_us;

    suspension->awake_us = now_us;
    suspension->continued = false;
    if (suspension->task > 0 && now_us >= suspension->open_us)
        open_watch(suspension);
    if (frozen && from_us == NEVER_US) {
        suspension->since_us = now_us;
        sink_give(sink, FRAME_SUSPENSION, facts_suspension(now_us, NEVER_US));
        return SUSPENSION_BEGAN;
    }
    if (from_us == NEVER_US && now_us - asleep_us > SHORTEST_STOP_US)
        from_us = asleep_us + LONGEST_SLEEP_US;
    if (!thawed || from_us == NEVER_US)
        return SUSPENSION_NO_NEWS;
    suspension->since_us = NEVER_US;
    sink_give(sink, FRAME_SUSPENSION, facts_suspension(from_us, now_us));
    return SUSPENSION_ENDED;
}

void suspension_close(struct suspension *suspension)
{
    fs_close(&suspension->watch_fd);
    fs_close(&suspension->state_fd);
}
