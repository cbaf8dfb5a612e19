/* sampler.h - a child process that reads some sources and streams what it finds to its parent.
 *
 * The parent sends orders.  The sampler answers with frames of the recording format, and with a
 * FRAME_ACK as it reaches each stage.
 */
#ifndef MEASURE_SAMPLER_H
#define MEASURE_SAMPLER_H

#include "job/tasks.h"

/* A stuck GPU driver must not cost the figures of the host, so each has its own process.  The
 * meters are in the host's, unless root reads them. */
enum sampler_kind { SAMPLER_GPU, SAMPLER_ROOT, SAMPLER_HOST, SAMPLER_KIND_COUNT };

struct sampler_order {
    enum order_kind { ORDER_START, ORDER_MARK, ORDER_FINISH } kind;
    /* This goes with ORDER_START.  Of the samplers on a node that have the same key, one at a time
     * reads each GPU and the meters.  0 shares nothing. */
    uint64_t share_key;
    /* This goes with ORDER_FINISH, and says to read on until the GPUs' sensors have shown the last
     * of the run. */
    bool awaits_sensor;
};

/* An acknowledgement is {"stage": N}.  With an "error", the user's request cannot be met.  Others
 * are {"launcher": a program that the command ran}, {"running": how many tasks are followed,
 * "leads": whether one is a task 0} and
 * {"lingers_until_us": when a sampler that awaits a sensor will next read it}. */
enum sampler_stage { STAGE_OPENING, STAGE_READY, STAGE_STARTED, STAGE_FINISHED };

enum { PLAN_MAX_HELPERS = 8 };

/* The reaper is the command's parent and a child subreaper, so a descendant that detaches becomes
 * its child too.  Its other children are the helpers, and those older than the command. */
struct plan_command {
    pid_t pid; /* 0 if there is none, and a job's tasks are followed */
    pid_t reaper;
    pid_t helpers[PLAN_MAX_HELPERS];
    const struct usage *reaped; /* memory shared with the reaper, which adds to it */
};

struct plan_task {
    uint64_t number;
    pid_t pid;
};

enum plan_gpus {
    GPUS_VISIBLE,   /* to a command with the environment */
    GPUS_REACHABLE, /* the same, but not while another run's step holds them */
    GPUS_CLAIMED,   /* all that we can open, but only those that our steps hold count */
    GPUS_OF_STEP,   /* those that the environment says the step holds */
};

struct sampler_plan {
    enum sampler_kind kind;
    int64_t interval_us; /* between rows; 0 to choose */
    const char *sys_root, *driver_dir;
    const char *devices; /* overrides `gpus`, unless NULL */
    enum plan_gpus gpus;
    char *const *environment;
    bool without_meters;   /* for the host's sampler */
    bool never_takes_over; /* from another sampler with its key */

    struct job_scope scope;
    struct plan_command command;
    const struct plan_task *tasks; /* of the scope's own step; with none, steps are searched for */
    size_t task_count;
};

/* This is the main function of the child.  `plan` is a struct sampler_plan. */
void sampler_main(int fd, void *plan);

/* Return the time of the first row after `now_us`.  With an interval of 0, rows come often at first
 * and more rarely later. */
int64_t sampler_next_row_us(int64_t interval_us, int64_t origin_us, int64_t now_us);

#endif
