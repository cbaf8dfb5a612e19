/* poller.h - each GPU's figures and processes, asked of a child that keeps the driver open.
 *
 * A driver's library knows only the GPUs that it found when it started.  So the child is replaced
 * soon after any GPU has given no answer, and in any case now and then.  A child with a call that
 * hangs may be unable to exit.  One such child is left behind, but never a second.
 */
#ifndef LIVE_COLLECT_POLLER_H
#define LIVE_COLLECT_POLLER_H

#include "live/collect/gpu_reader.h"

struct poller {
    struct reader_plan plan;
    struct child child, left_behind;
    int64_t hung_since_us; /* while `any_hung` */
    int64_t started_us;
    int64_t retry_after_us; /* the age at which a child that cannot read some GPU is replaced */
    bool any_hung, any_unread;
    struct err trouble; /* why the driver cannot reach some GPU, if it has said; else "" */

    /* After poller_poll().  A board that was seen before and is gone stays, as lost.  The processes
     * are in the order of their GPUs. */
    struct view_gpu *gpus;
    struct listed_process *processes;
    size_t gpu_count, process_count;
};

/* `interval_us` is the time between polls. */
void poller_init(struct poller *poller, const struct settings *settings, int64_t interval_us);

/* Read every GPU.  Fail, with the reason, if no GPU gave its processes; the GPUs are then those
 * last seen.  While a child that has hung cannot be ended, it fails at once, and starts no second
 * one. */
int poller_poll(struct poller *poller, struct err *err);

/* End the child, and so let go of the driver.  The next poll starts another.  While one GPU hangs
 * this does nothing, since that child could not exit, and no other GPU would be read any more. */
void poller_rest(struct poller *poller);

void poller_free(struct poller *poller);

#endif
