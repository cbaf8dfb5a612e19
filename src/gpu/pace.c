#include "gpu/pace.h"

#include <math.h>
#include <pthread.h>
#include <unistd.h>

#include "base/clock.h"

/* The share of a sampler's time that one kind of call may take, for all its GPUs together. */
#define POWER_SHARE 0.1
#define LOCK_SHARE 0.014

/* With this much in hand at first, locking calls take under 2% of any half minute. */
#define LOCK_RESERVE_US (150 * MS_US)

/* A call that took longer has hung.  To charge all of it would stop the lists of every other GPU.
 */
#define DEAREST_CALL_US (250 * MS_US)

/* Further apart, power could not be integrated, and a narrow counter might wrap unseen. */
#define LONGEST_POWER_INTERVAL_US (500 * MS_US)
#define LONGEST_COUNTER_INTERVAL_US SECOND_US

#define ALL_KINDS_EVERY_US (15 * SECOND_US)

/* A change in memory that no listed process explains, beyond this, may be a graphics client. */
#define UNLISTED_NOISE_BYTES (32 * MIB)

enum { LIST_BURST_CALLS = 8, ROUNDS_BETWEEN_ALL_METRICS = 10 };

const struct list_rate list_rate_early = {.every_us = SECOND_US, .calls_per_second = 3};
const struct list_rate list_rate_late = {.every_us = 5 * SECOND_US, .calls_per_second = 1};
const struct list_rate list_rate_always = {0};

static void cost_add(struct call_cost *cost, int64_t began_us)
{
    cost->recent_us[cost->count % COUNT_OF(cost->recent_us)] = clock_now_us() - began_us;
    cost->count++;
}

/* Return the time between calls that keeps them to `share`.  The quickest of the last few counts,
 * since a busy CPU can delay any one of them. */
static int64_t affordable_interval_us(const struct call_cost *cost, size_t gpu_count, double share)
{
    int64_t least_us = cost->recent_us[0];

    for (size_t i = 1; i < COUNT_OF(cost->recent_us); i++)
        least_us = MIN(least_us, cost->recent_us[i]);
    return (int64_t)((double)least_us * (double)gpu_count / share);
}

static bool counter_is_due(const struct power_pace *pace, const struct gpu_device *device,
                           size_t gpu_count, enum counter_need need)
{
    int64_t age_us = clock_now_us() - pace->counter_us;

    if (need == COUNTER_REGARDLESS || !pace->has_power)
        return true;
    if (need == COUNTER_IF_OLD)
        return age_us >= LONGEST_COUNTER_INTERVAL_US + device->sensor.period_us / 2;
    return age_us >= MIN(affordable_interval_us(&pace->counter_cost, gpu_count, POWER_SHARE),
                         LONGEST_COUNTER_INTERVAL_US - device->sensor.period_us / 2);
}

int pace_read_power(struct power_pace *pace, struct gpu_device *device, size_t gpu_count,
                    enum counter_need need, struct gpu_power *power, struct err *err)
{
    bool with_counter = counter_is_due(pace, device, gpu_count, need);
    int64_t began_us = clock_now_us();
    int result;

    if (with_counter) {
        result = gpu_read_power(device, power, err);
        cost_add(&pace->counter_cost, began_us);
        pace->counter_us = began_us;
        pace->has_counter = power->energy_uj.known;
    } else {
        result = gpu_read_power_alone(device, power, err);
        cost_add(&pace->power_cost, began_us);
    }
    pace->has_power = power->power_uw.known;

    /* The counter will bridge the time of one failed reading. */
    if (!with_counter && pace->has_counter)
        return 0;
    return result;
}

int64_t pace_power_interval_us(const struct power_pace *pace, const struct gpu_device *device,
                               size_t gpu_count)
{
    const struct call_cost *cost = pace->has_power ? &pace->power_cost : &pace->counter_cost;
    int64_t period_us = device->sensor.period_us;

    /* Without a counter, the energy and its range rest on a reading in every period. */
    if (!pace->has_counter)
        return period_us;

    int64_t wanted_us = affordable_interval_us(cost, gpu_count, POWER_SHARE);
    return clock_next_tick_us(0, period_us, MIN(wanted_us, LONGEST_POWER_INTERVAL_US - 1));
}

/* Return true if the GPU's work has started or stopped.  Clocks change then, so are read at once.
 */
static bool work_has_changed(struct status_pace *pace)
{
    bool is_busy = pace->status.of[GPU_METRIC_BUSY].value > 0;

    if (pace->rounds_since_all > 0)
        pace->rounds_since_all = (pace->rounds_since_all + 1) % ROUNDS_BETWEEN_ALL_METRICS;
    if (is_busy == pace->was_busy || pace->rounds_since_all > 0)
        return false;
    pace->was_busy = is_busy;
    pace->rounds_since_all = 1;
    return true;
}

static bool metric_is_due(const struct metric_pace *pace, const struct metric_rate *rate,
                          size_t gpu_count, bool reads_all)
{
    int64_t age_us = clock_now_us() - pace->read_us;
    int64_t affordable_us = affordable_interval_us(&pace->cost, gpu_count, rate->share);

    if (age_us < MIN(affordable_us, rate->longest_us))
        return false;
    if (reads_all || pace->cost.count == 0)
        return true;
    return pace->skipped_rounds + 1 >= rate->rounds || age_us >= rate->oldest_us;
}

void pace_read_status(struct status_pace *pace, struct gpu_device *device, size_t gpu_count)
{
    bool reads_all = false;

    for (enum gpu_metric which = 0; which < GPU_METRIC_COUNT; which++) {
        struct metric_pace *metric = &pace->metrics[which];

        if (!metric_is_due(metric, gpu_metrics[which].rate, gpu_count, reads_all)) {
            metric->skipped_rounds++;
            continue;
        }
        metric->read_us = clock_now_us();
        metric->skipped_rounds = 0;
        gpu_read_metric(device, which, &pace->status);
        cost_add(&metric->cost, metric->read_us);
        if (which == GPU_METRIC_BUSY)
            reads_all = work_has_changed(pace);
    }
}

/* Credit the budget with the time that has passed, charge it `cost_us`, and return what is left. */
static int64_t lock_budget_update(struct lock_budget *budget, int64_t cost_us)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);

    int64_t now_us = clock_now_us();
    int64_t earned_us = (int64_t)((double)(now_us - budget->at_us) * LOCK_SHARE);
    budget->spent_us = MAX(budget->spent_us - earned_us, 0) + cost_us;
    budget->at_us = now_us;

    int64_t left_us = LOCK_RESERVE_US - budget->spent_us;
    pthread_mutex_unlock(&lock);
    return left_us;
}

/* Most of the reserve is kept for when something happens. */
bool lock_budget_has_spare(struct lock_budget *budget)
{
    return lock_budget_update(budget, 0) > LOCK_RESERVE_US * 3 / 4;
}

void lock_budget_charge(struct lock_budget *budget, int64_t began_us)
{
    lock_budget_update(budget, MIN(clock_now_us() - began_us, DEAREST_CALL_US));
}

/* Most GPUs have only compute processes, which one call lists.  Return true if there may be others.
 */
static bool needs_other_kinds(const struct list_pace *pace, struct list_rate rate)
{
    struct reading unlisted = gpu_processes_unlisted_bytes(&pace->processes, pace->used_bytes);
    uint64_t change =
        MAX(rise(pace->unlisted_bytes, unlisted.value), rise(unlisted.value, pace->unlisted_bytes));

    return rate.every_us == 0 || pace->has_other_kinds || !unlisted.known ||
           change > UNLISTED_NOISE_BYTES ||
           pace->listed_us - pace->all_listed_us >= ALL_KINDS_EVERY_US;
}

static void list_other_kinds(struct list_pace *pace, struct gpu_device *device)
{
    size_t compute_count = pace->processes.count;

    gpu_add_other_processes(device, &pace->processes);
    pace->calls_owed += 2;
    pace->all_listed_us = pace->listed_us;
    pace->unlisted_bytes = gpu_processes_unlisted_bytes(&pace->processes, pace->used_bytes).value;
    pace->has_other_kinds = pace->processes.count > compute_count;
}

/* Count the processes that still exist.  One that ends may leave its memory to another of the same
 * size. */
static size_t count_living(const struct gpu_processes *processes)
{
    size_t count = 0;

    for (size_t i = 0; i < processes->count; i++)
        if (getpgid(processes->items[i].pid) >= 0)
            count++;
    return count;
}

void pace_read_list(struct list_pace *pace, struct gpu_device *device, struct reading used_bytes,
                    struct list_rate rate, struct lock_budget *budget)
{
    int64_t began_us = clock_now_us();

    if (pace->listed_us == 0)
        pace->all_listed_us = began_us;
    pace->listed_us = began_us;
    pace->used_bytes = used_bytes;
    pace->outdated = false;
    pace->calls_owed++;
    pace->listed = gpu_read_compute_processes(device, &pace->processes);
    if (pace->listed && needs_other_kinds(pace, rate))
        list_other_kinds(pace, device);
    pace->living_count = count_living(&pace->processes);
    lock_budget_charge(budget, began_us);
}

bool pace_list_is_due(struct list_pace *pace, struct reading used_bytes, struct list_rate rate,
                      struct lock_budget *budget)
{
    int64_t now_us = clock_now_us();
    double paid = rate.calls_per_second * clock_seconds(now_us - pace->owed_at_us);

    if (!used_bytes.known || used_bytes.value != pace->used_bytes.value ||
        count_living(&pace->processes) < pace->living_count)
        pace->outdated = true;
    if (rate.calls_per_second > 0)
        pace->calls_owed = fmax(pace->calls_owed - paid, 0);
    else
        pace->calls_owed = 0;
    pace->owed_at_us = now_us;

    if (pace->listed_us == 0)
        return true;
    if (pace->calls_owed >= LIST_BURST_CALLS)
        return false;
    if (pace->outdated)
        return lock_budget_update(budget, 0) > 0;
    return now_us - pace->listed_us >= rate.every_us && lock_budget_has_spare(budget);
}
