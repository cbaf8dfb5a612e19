/* summary.h - what a recording comes to.  No I/O happens here.
 *
 * Figures are in base units, and NaN where unknown.  Strings belong to the tally.
 */
#ifndef REPORT_SUMMARY_H
#define REPORT_SUMMARY_H

#include "report/tally.h"

enum run_state { RUN_FINISHED, RUN_RUNNING, RUN_CUT_SHORT };

struct gpu_summary {
    const json_t *about;
    unsigned index;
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
    double peak_temperature_c, clock_hz, memory_clock_hz;
};

struct meter_summary {
    const char *name, *covers, *source;
    bool is_traffic;
    double joules, in_bytes, out_bytes;
    double unknown_s; /* missing from those */
};

struct phase_summary {
    const struct phase *phase;
    double start_s, seconds;
    struct estimate energy;
    double busy;
};

struct summary {
    const struct tally *tally;
    enum run_state state;
    double wall_s;
    double exit_code, exit_signal;
    double own_cpu_s;

    double cpus, cpu_s, system_s, cpu_hz;
    double peak_memory_bytes, requested_memory_bytes, memory_limit_bytes;
    bool memory_from_cgroup; /* otherwise it is a lower bound */
    double minor_faults, major_faults;
    double read_bytes, written_bytes, storage_read_bytes, storage_written_bytes;

    struct estimate gpu_energy;
    double gpu_busy; /* the mean of those that say */
    struct gpu_summary gpus[REPORT_MAX_GPUS];
    size_t gpu_count;

    double cpu_dram_joules, node_joules; /* of the whole node; the second includes the first */
    struct meter_summary meters[TALLY_MAX_METERS];
    size_t meter_count;

    struct phase_summary phases[PHASES_MAX]; /* none unless the command marked one */
    size_t phase_count;

    json_t *warnings; /* {"id", "level", "text"} */
    json_t *advice;   /* {"id", "text", "paste"}, the most useful first */
};

/* The tally must be finished, and have its FRAME_RUN.  `alive` says whether its writer still runs.
 * NULL when memory runs out. */
struct summary *summary_new(const struct tally *tally, bool alive);
void summary_free(struct summary *summary);

/* The sum of every meter that covers this, in, or else out; NaN if there is none. */
double summary_traffic(const struct summary *summary, const char *covers, bool in);

#endif
