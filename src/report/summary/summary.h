/* summary.h - what a recording comes to.  No I/O happens here.
 *
 * Figures are in base units, and NaN where unknown.  Strings belong to the tally.
 */
#ifndef REPORT_SUMMARY_SUMMARY_H
#define REPORT_SUMMARY_SUMMARY_H

#include "report/summary/tally.h"

enum run_state { RUN_FINISHED, RUN_RUNNING, RUN_CUT_SHORT };

struct usage_summary {
    double cpu_s, system_s;
    double minor_faults, major_faults;
    double read_bytes, written_bytes, storage_read_bytes, storage_written_bytes;
    double oom_kills;
};

struct peak_memory {
    double bytes;
    enum memory_basis {
        MEMORY_LOWER_BOUND,
        MEMORY_SUMMED, /* of peaks that may have come at different times */
        MEMORY_CGROUP,
    } basis;
};

struct ending {
    double code, signal;
};

struct gpu_summary {
    const struct gpu_tally *tally;
    const struct node_summary *node;
    const json_t *about;
    unsigned index;
    double seconds;         /* for which it was the run's */
    bool counted_elsewhere; /* its twin's figure includes it */
    bool has_strangers, shared;
    bool never_used; /* no process of the command was seen on it, and we could have seen one */
    bool never_busy; /* at any reading, and it was read for nearly all the run */
    struct estimate energy;
    struct cross_check check;
    double period_s, window_s, stuck_s, resets;
    double mean_w, least_w, peak_w, limit_w;
    double busy; /* fractions run from 0 to 1 */
    double throttled[THROTTLE_BIT_COUNT];
    double memory_total_bytes, peak_memory_bytes, job_peak_memory_bytes;
    double metrics[GPU_METRIC_COUNT]; /* the peak or the mean of each, as gpu/metrics.h says */
};

struct meter_summary {
    const struct node_summary *node;
    const char *name, *covers, *source;
    bool is_traffic;
    double joules, in_bytes, out_bytes;
    double unknown_s; /* missing from those */
};

struct task_summary {
    const struct task_tally *tally;
    const struct node_tally *node;
    const char *job, *step; /* "" outside Slurm */
    uint64_t number;
    double start_s, seconds;
    struct ending ending;
    struct usage_summary usage;
    struct peak_memory memory;
    double cpu_hz, memory_limit_bytes;
};

/* How unevenly something is shared out: 1 - mean / greatest, so 0 is even. */
struct spread {
    double least, mean, greatest, imbalance;
    size_t count, greatest_at, least_at; /* indexes of the summary's tasks, or of its GPUs */
};

struct step_summary {
    const char *job, *step;
    size_t task_count, node_count;
    double start_s, seconds;
    struct usage_summary usage;
    struct peak_memory memory; /* of its fullest node */
    struct spread task_cpu_s, task_memory_bytes;
};

struct node_summary {
    const struct node_tally *tally;
    const char *name;
    bool cut_short; /* one of its files is */
    double cpus;
    struct usage_summary usage;
    struct peak_memory memory;
    double requested_memory_bytes, memory_limit_bytes;
    struct estimate gpu_energy;
    double gpu_busy;
    double cpu_dram_joules, node_joules; /* of the whole node; the second includes the first */

    /* Its stretches of the summary's arrays. */
    struct gpu_summary *gpus;
    struct meter_summary *meters;
    struct task_summary *tasks;
    size_t gpu_count, meter_count, task_count;
};

struct phase_summary {
    const struct phase *phase;
    double start_s, seconds;
    struct task_span task;
    struct estimate energy;
    double busy;
};

/* What the whole job asked for. */
struct job_summary {
    const char *id, *name, *ended_by; /* "" where unknown */
    double cpus, memory_bytes, gpus, time_limit_s;
    double used_memory_bytes; /* the sum of the nodes' peaks */
    double used_gpus;         /* busy, on average */
    double elapsed_s;         /* from its start to the recording's end */
    json_t *missing_nodes;    /* {name: true} */
    size_t missing_tasks;     /* of a step whose tasks each keep a file */
    bool others_elsewhere;    /* the step's other tasks were given folders of their own */
};

struct summary {
    const struct tally *tally;
    const json_t *run; /* the FRAME_RUN that speaks for the whole */
    double tolerance;  /* of the power sensors, as in struct energy_evidence */
    enum run_state state;
    int64_t start_us, end_us; /* on the timeline */
    double wall_s, start_unix_s;
    struct ending ending;
    double own_cpu_s;
    struct decoder_damage damage;
    size_t cut_files; /* that stop early */
    struct job_summary job;

    double cpus;
    struct usage_summary usage;
    const struct node_summary *fullest; /* with the most memory; never NULL */
    struct estimate gpu_energy;
    double gpu_busy; /* the mean of those that say */
    struct spread gpu_busy_spread, gpu_energy_spread;
    const struct step_summary *main_step; /* with the most CPU time, of those with several tasks */
    double cpu_dram_joules, node_joules;  /* summed over the nodes, if all have them */

    /* In the order of the nodes' names.  There is at least one node. */
    struct node_summary *nodes;
    struct gpu_summary *gpus;
    struct meter_summary *meters;
    struct task_summary *tasks;
    struct task_summary *launchers; /* in the totals, but on no node */
    struct step_summary *steps;     /* none outside Slurm */
    size_t node_count, gpu_count, meter_count, task_count, launcher_count, step_count;

    struct phase_summary phases[PHASES_MAX]; /* none unless the command marked one */
    size_t phase_count;

    json_t *warnings; /* {"id", "level", "text"} */
    json_t *advice;   /* {"id", "text", "paste"}, the most useful first */
};

/* Sum up a tally, which must be finished.  Return NULL if no part has its FRAME_RUN, or memory runs
 * out. */
struct summary *summary_new(const struct tally *tally, double tolerance);

/* Release a summary, which may be NULL, but not its tally. */
void summary_free(struct summary *summary);

/* Return the memory that the job asked for on a node, or else what its cgroup allows, or else
 * NaN. */
double node_memory_ceiling(const struct node_summary *node);

/* Return the bytes that came in, or else went out, through all the meters that cover this.  Return
 * NaN if there is none. */
double summary_traffic(const struct summary *summary, const char *covers, bool in);

struct gpu_label {
    char text[96];
};

/* Return a GPU's name in a report: "3", or with several nodes "n1:3". */
struct gpu_label summary_gpu_label(const struct summary *summary, const struct gpu_summary *gpu);

#endif
