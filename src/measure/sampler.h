/* sampler.h - a child process that reads some sources and streams what it finds to its parent.
 *
 * The parent sends one-byte orders.  The sampler answers with frames of the recording format, and
 * with a FRAME_ACK as it reaches each stage.
 */
#ifndef MEASURE_SAMPLER_H
#define MEASURE_SAMPLER_H

#include "node/tree.h"

/* A stuck GPU driver must not cost the figures of the host, so each has its own process. */
enum sampler_lane { LANE_GPU, LANE_HOST, LANE_COUNT };

enum sampler_order { ORDER_START = 's', ORDER_MARK = 'm', ORDER_FINISH = 'f' };

/* An acknowledgement is {"stage": N}.  With an "error", the user's request cannot be met. */
enum sampler_stage { STAGE_OPENING, STAGE_READY, STAGE_STARTED, STAGE_FINISHED };

struct sampler_plan {
    enum sampler_lane lane;
    int64_t interval_us; /* between rows; 0 to choose */
    const char *sys_root;
    const char *driver_dir;
    const char *devices;      /* NULL for those that the environment shows */
    char *const *environment; /* the command's */
    struct tree_root tree;
    const struct usage *reaped; /* memory shared with the reaper, which adds to it */
};

/* The main function of the child; `plan` is a struct sampler_plan. */
void sampler_main(int fd, void *plan);

/* The time of the first row after `now_us`. */
int64_t sampler_next_row_us(int64_t interval_us, int64_t origin_us, int64_t now_us);

#endif
