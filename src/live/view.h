/* view.h - a node's GPUs at one moment, and who is on them.
 *
 * The watchdog, the metrics, the job maps and `top` all work from this, so they cannot disagree.
 * Only the view itself holds pointers, so it can be sent to another process.
 */
#ifndef LIVE_VIEW_H
#define LIVE_VIEW_H

#include "base/child.h"
#include "base/user.h"
#include "cap/allowance.h"
#include "gpu/metrics.h"
#include "health/last_health.h"
#include "live/collect/trend.h"
#include "node/process_list.h"

/* A board, or a MIG slice, which follows its board and has only memory and processes of its own. */
struct view_gpu {
    struct cap_device device;
    char name[24]; /* "0"; for a slice "0.1", with its GPU instance */
    char model[96];
    enum gpu_state state;
    bool has_slices; /* then they have the jobs */
    bool listed;     /* the driver gave its processes */
    struct gpu_status status;
    struct reading power_uw, power_limit_uw;
    struct reading energy_uj; /* a total that only rises */

    struct reading verdict, checked_us; /* of the last health check */
    struct trend trend;
};

struct view_process {
    struct process process; /* only the pid, if it is hidden from us or has just ended */
    struct reading bytes, busy_percent;
};

/* What one job has on one GPU; or with job 0, what one user has there outside any job. */
struct job_gpu_usage {
    uint32_t job;
    size_t gpu;
    struct reading uid;
    char user[USER_NAME_SIZE]; /* "" if the uid is unknown */

    bool judged; /* its allowance is known */
    struct allowance allowance;

    size_t first_process, process_count; /* the largest first */
    bool counted;                        /* no process of its own can be hidden from us */
    struct reading bytes, busy_percent;
    struct reading idle_us;  /* for how long we have seen it do no work there */
    struct reading refusals; /* by the job's own word */
};

/* Since `watch` started. */
struct view_events {
    uint64_t overuses, intrusions, kills, refused_jobs;
};

/* Zero-initialised is empty. */
struct view {
    int64_t taken_us, unix_us;
    char node[HOST_NAME_MAX + 1];
    struct err problem;                 /* why there are no figures; "" if there are */
    struct err job_problem;             /* why a job's GPUs are unknown; "" if none are */
    struct reading verdict, checked_us; /* of the whole node; of its latest check */
    struct view_events events;

    struct view_gpu *gpus;
    struct job_gpu_usage *usages; /* by GPU, then by job, and those of no job last */
    struct view_process *processes;
    struct health_finding *findings;
    size_t gpu_count, usage_count, process_count, finding_count;
};

#define AUTO_VIEW __attribute__((cleanup(view_free)))

void view_free(struct view *view);

/* NULL if there is none. */
const struct job_gpu_usage *view_find(const struct view *view, uint32_t job, size_t gpu);

/* Is that more than the cap, by more than the driver's own overheads could explain? */
bool view_exceeds(const struct allowance *allowance, uint64_t bytes);

/* It has processes on a GPU that it was not given; it is over the cap of one that it was. */
bool view_intrudes(const struct job_gpu_usage *usage);
bool view_overuses(const struct job_gpu_usage *usage);

/* A job that has the GPU by right, as far as we know. */
bool view_holds(const struct job_gpu_usage *usage);

/* Such a job with no process there, or none that has worked for a while. */
bool view_is_idle(const struct job_gpu_usage *usage);

/* The part of the GPU that it was given; NaN if that is unknown. */
double view_share(const struct job_gpu_usage *usage);

/* A reading as a number in base units; NaN if it is unknown. */
double view_number(struct reading reading, double times);

/* The Unix time, in seconds, of an instant of the monotonic clock. */
double view_unix_seconds(const struct view *view, struct reading us);

/* Both ends must be of one build.  Sending returns 0, or -1 with errno set. */
int view_send(const struct view *view, int fd);
bool view_receive(struct view *view, const struct child *from, int64_t deadline_us);

#endif
