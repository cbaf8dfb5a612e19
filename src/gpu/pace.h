/* pace.h - reading a GPU no more often than its figures need and its driver can afford.
 *
 * Every call is timed.  One that turns out slow is made less often, so that a sampler never keeps a
 * driver busy.  docs/measuring.md has the rates.
 */
#ifndef GPU_PACE_H
#define GPU_PACE_H

#include "gpu/device.h"

/* The durations of the last calls of one kind.  Zero-initialised is a call that costs nothing. */
struct call_cost {
    int64_t recent_us[3];
    size_t count;
};

/* For each GPU.  Zero-initialised has read nothing. */
struct power_pace {
    struct call_cost power_cost, counter_cost;
    int64_t counter_us; /* when the counter was last read */
    bool has_power, has_counter;
};

enum counter_need {
    COUNTER_IF_OLD,    /* between rows */
    COUNTER_IF_CHEAP,  /* at a row */
    COUNTER_REGARDLESS /* at an edge that a report measures from */
};

/* Read a GPU's power, and its counter as `need` says.  Fails as gpu_read_power() does.  The caller
 * reads `gpu_count` GPUs in this way. */
int pace_read_power(struct power_pace *pace, struct gpu_device *device, size_t gpu_count,
                    enum counter_need need, struct gpu_power *power, struct err *err);

/* Return the time from one such reading to the next: the sensor's period, or a multiple if that is
 * dear.
 */
int64_t pace_power_interval_us(const struct power_pace *pace, const struct gpu_device *device,
                               size_t gpu_count);

/* For each GPU.  Zero-initialised has read nothing. */
struct status_pace {
    struct gpu_status status; /* each metric as it was last read */
    struct metric_pace {
        struct call_cost cost;
        int64_t read_us;
        unsigned skipped_rounds;
    } metrics[GPU_METRIC_COUNT];
    bool was_busy; /* when all the metrics were last read together */
    unsigned rounds_since_all;
};

/* One round: read the metrics of pace->status that are due. */
void pace_read_status(struct status_pace *pace, struct gpu_device *device, size_t gpu_count);

/* A list of processes locks the driver for the whole node.  This is the time that one sampler may
 * still spend on such calls, for all its GPUs.  Zero-initialised is full.  Several threads may use
 * it. */
struct lock_budget {
    int64_t spent_us, at_us;
};

/* Return true if there is time left for a call that locks the driver but that nothing depends on.
 */
bool lock_budget_has_spare(struct lock_budget *budget);

/* Charge the budget with a call that began at `began_us` and has just ended. */
void lock_budget_charge(struct lock_budget *budget, int64_t began_us);

/* For each GPU.  Zero-initialised has listed nothing; free processes.items at the end. */
struct list_pace {
    struct gpu_processes processes; /* as they were last listed */
    bool listed;                    /* the driver gave that list */
    bool outdated; /* since then, the GPU's memory has changed or one of them has ended */

    int64_t listed_us, all_listed_us;
    struct reading used_bytes; /* when they were listed */
    size_t living_count;       /* of them, then, in our pid namespace */
    uint64_t unlisted_bytes;   /* of that, held by no process when every kind was listed */
    bool has_other_kinds;
    double calls_owed;
    int64_t owed_at_us;
};

struct list_rate {
    int64_t every_us;        /* while the GPU's memory stays the same */
    double calls_per_second; /* at most, while it keeps changing; 0 for no limit */
};

/* For a run while its rows are frequent, and afterwards; and for one who lists all that it can. */
extern const struct list_rate list_rate_early, list_rate_late, list_rate_always;

/* Return true if a new list of processes is due and affordable.  A process cannot come, go or grow
 * without changing `used_bytes`, the GPU's memory in use, which is cheap to read. */
bool pace_list_is_due(struct list_pace *pace, struct reading used_bytes, struct list_rate rate,
                      struct lock_budget *budget);

/* Replace pace->processes, and charge the budget.  pace->listed says whether that worked. */
void pace_read_list(struct list_pace *pace, struct gpu_device *device, struct reading used_bytes,
                    struct list_rate rate, struct lock_budget *budget);

#endif
