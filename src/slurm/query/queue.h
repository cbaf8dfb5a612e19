/* queue.h - the jobs that the controller knows.
 *
 * Users write parts of what squeue prints, so its fields are parted by a random word, which they
 * cannot know.
 */
#ifndef SLURM_QUERY_QUEUE_H
#define SLURM_QUERY_QUEUE_H

#include "base/arena.h"
#include "slurm/query/command.h"

struct queue_job {
    uint64_t id;
    const char *label; /* as users know it: 12, 12_3 or 12_[4-9] */
    const char *user, *name, *state;
    const char *partitions;
    const char *nodes, *required_nodes; /* host lists; "" for none */
    const char *requests;               /* of generic resources, with commas */
    bool is_pending, is_batch, may_requeue, is_exclusive;
    bool asks_per_job; /* by --gpus or its kin, not by --gres */

    struct reading seconds_left; /* unknown if it has no limit */
};

struct queue_jobs LIST_OF(struct queue_job);

/* Append the jobs that are pending, running or suspended, also in hidden partitions.  `release` is
 * that of Slurm.  Return 0, or -1 if squeue fails or its answer is malformed. */
int queue_read(struct arena *arena, const struct slurm_site *site, unsigned release,
               int64_t deadline_us, struct queue_jobs *jobs, struct err *err);

/* Do the same from what squeue printed, in which each field ends with `mark`. */
int queue_parse(struct arena *arena, const char *text, const char *mark, unsigned release,
                struct queue_jobs *jobs, struct err *err);

#endif
