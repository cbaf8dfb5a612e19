/* recent.h - what one look cannot show: each GPU's trend, and how long each job has been idle.
 * No I/O happens here. */
#ifndef LIVE_COLLECT_RECENT_H
#define LIVE_COLLECT_RECENT_H

#include "live/view.h"

/* Zero-initialised is empty. */
struct recent {
    int64_t taken_us;
    struct recent_gpu {
        char key[GPU_UUID_SIZE];
        struct trend trend;
        struct idle_job {
            uint32_t job;
            uint64_t idle_us;
        } * idle_jobs; /* only jobs that were not working at the last look */
        size_t idle_job_count;
    } * gpus;
    size_t count;
};

/* Take in the view's figures, and give it the trends and idle times.  Time in which a job's use is
 * unknown counts neither way. */
void recent_add(struct recent *recent, struct view *view);

/* Release the history, and leave it empty. */
void recent_free(struct recent *recent);

/* Return the history as new JSON, so that `top` can start from what `watch` has seen. */
json_t *recent_to_json(const struct recent *recent);

/* Replace the history with one that recent_to_json() gave.  NULL leaves it empty. */
void recent_from_json(struct recent *recent, const json_t *saved);

#endif
