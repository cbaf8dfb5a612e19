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
        struct recent_idler {
            uint32_t job;
            uint64_t idle_us;
        } * idlers; /* only jobs that were not working at the last look */
        size_t idler_count;
    } * gpus;
    size_t count;
};

/* Take in the view's figures, and give it the trends and idle times.  Time in which a job's use is
 * unknown counts neither way. */
void recent_add(struct recent *recent, struct view *view);
void recent_free(struct recent *recent);

/* So that `top` can start from what `watch` has seen. */
json_t *recent_to_json(const struct recent *recent);
void recent_from_json(struct recent *recent, const json_t *saved);

#endif
