#include "gpu/pace.h"

#include <math.h>
#include <unistd.h>

#include "base/clock.h"

/* The share of a sampler's time that one kind of call may take, for all its GPUs together. */
#define POWER_SHARE 0.1
#define USE_SHARE 0.25 /* for utilisation and for memory, which a report rests on */
#define STATUS_SHARE 0.02
#define LOCK_SHARE 0.014

/* With this much in hand at first, locking calls take under 2% of any half minute. */
#define LOCK_RESERVE_US (150 * MS_US)

/* Further apart, power could not be integrated, and a narrow counter might wrap unseen. */
#define LONGEST_POWER_INTERVAL_US (500 * MS_US)
#define LONGEST_COUNTER_INTERVAL_US SECOND_US

#define ALL_KINDS_EVERY_US (15 * SECOND_US)

/* A change in memory that no listed process explains, beyond this, may be a graphics client. */
#define UNLISTED_NOISE_BYTES (32 * MIB)

enum { LIST_BURST_CALLS = 8, ROUNDS_BETWEEN_ALL_PARTS = 10 };

const struct list_rate list_rate_early = {.every_us = SECOND_US, .calls_per_second = 3};
const struct list_rate list_rate_late = {.every_us = 5 * SECOND_US, .calls_per_second = 1};
const struct list_rate list_rate_always = {0};

static void cost_add(struct call_cost *cost, int64_t began_us)
{
    cost->recent_us[cost->count++ % COUNT_OF(cost->recent_us)] = clock_now_us() - began_us;
}

/* The time between calls that keeps them to `share`.  The quickest of the last few counts, since a
 * busy CPU can delay any one of them. */
static int64_t affordable_interval_us(const struct call_cost *cost, size_t gpu_count, double share)
{
    int64_t least_us = cost->recent_us[0];

    for (size_t i = 1; i < COUNT_OF(cost->recent_us); i++)
        least_us = MIN(least_us, cost->recent_us[i]);
    return (int64_t)((double)least_us * (double)gpu_count / share);
}

static bool counter_is_due(const struct power_pace *pace, const struct gpu *gpu, size_t gpu_count,
                           enum counter_need need)
{
    int64_t age_us = clock_now_us() - pace->counter_us;

    if (need == COUNTER_REGARDLESS || !pace->has_power)
        return true;
    if (need == COUNTER_IF_OLD)
        return age_us >= LONGEST_COUNTER_INTERVAL_US + gpu->sensor.period_us / 2;
    return age_us >= MIN(affordable_interval_us(&pace->counter_cost, gpu_count, POWER_SHARE),
                         LONGEST_COUNTER_INTERVAL_US - gpu->sensor.period_us / 2);
}

int pace_read_power(struct power_pace *pace, struct gpu *gpu, size_t gpu_count,
                    enum counter_need need, struct gpu_power *power, struct err *err)
{
    bool with_counter = counter_is_due(pace, gpu, gpu_count, need);
    int64_t began_us = clock_now_us();
    int result;

    if (with_counter) {
        result = gpu_read_power(gpu, power, err);
        cost_add(&pace->counter_cost, began_us);
        pace->counter_us = began_us;
        pace->has_counter = power->energy_uj.known;
    } else {
        result = gpu_read_power_alone(gpu, power, err);
        cost_add(&pace->power_cost, began_us);
    }
    pace->has_power = power->power_uw.known;

    /* The counter will bridge the time of one failed reading. */
    return !with_counter && pace->has_counter ? 0 : result;
}

int64_t pace_power_interval_us(const struct power_pace *pace, const struct gpu *gpu,
                               size_t gpu_count)
{
    const struct call_cost *cost = pace->has_power ? &pace->power_cost : &pace->counter_cost;
    int64_t period_us = gpu->sensor.period_us;

    /* Without a counter, the energy and its range rest on a reading in every period. */
    if (!pace->has_counter)
        return period_us;

    int64_t wanted_us = affordable_interval_us(cost, gpu_count, POWER_SHARE);
    return clock_next_tick_us(0, period_us, MIN(wanted_us, LONGEST_POWER_INTERVAL_US - 1));
}

/* A part is read in every so many rounds, or sooner if it has reached `oldest_us`.  If its calls
 * would take more than `share` of the time, it is put off, but not beyond `longest_us`. */
static const struct part_rate {
    unsigned rounds;
    int64_t oldest_us;
    double share;
    int64_t longest_us;
} part_rates[GPU_STATUS_PART_COUNT] = {
    [GPU_STATUS_BUSY] = {1, 0, USE_SHARE, 900 * MS_US},
    [GPU_STATUS_MEMORY] = {1, 0, USE_SHARE, 900 * MS_US},
    [GPU_STATUS_THROTTLE] = {2, 1900 * MS_US, STATUS_SHARE, 5 * SECOND_US},
    [GPU_STATUS_CLOCK] = {4, 1900 * MS_US, STATUS_SHARE, 5 * SECOND_US},
    [GPU_STATUS_TEMPERATURE] = {4, 1900 * MS_US, STATUS_SHARE, 5 * SECOND_US},
    [GPU_STATUS_MEMORY_CLOCK] = {12, 12 * SECOND_US, STATUS_SHARE, 60 * SECOND_US},
};

/* Clocks change when work starts or stops, so then they are read at once. */
static bool work_has_changed(struct status_pace *pace)
{
    bool is_busy = pace->status.busy_percent.value > 0;

    if (pace->rounds_since_all > 0)
        pace->rounds_since_all = (pace->rounds_since_all + 1) % ROUNDS_BETWEEN_ALL_PARTS;
    if (is_busy == pace->was_busy || pace->rounds_since_all > 0)
        return false;
    pace->was_busy = is_busy;
    pace->rounds_since_all = 1;
    return true;
}

void pace_read_status(struct status_pace *pace, struct gpu *gpu, size_t gpu_count)
{
    bool reads_all = false;

    for (enum gpu_status_part which = 0; which < GPU_STATUS_PART_COUNT; which++) {
        const struct part_rate *rate = &part_rates[which];
        struct part_pace *part = &pace->parts[which];
        int64_t began_us = clock_now_us(), age_us = began_us - part->read_us;
        int64_t affordable_us = affordable_interval_us(&part->cost, gpu_count, rate->share);
        bool is_due = reads_all || part->cost.count == 0 ||
                      part->skipped_rounds + 1 >= rate->rounds || age_us >= rate->oldest_us;

        if (!is_due || age_us < MIN(affordable_us, rate->longest_us)) {
            part->skipped_rounds++;
            continue;
        }
        gpu_read_status_part(gpu, which, &pace->status);
        cost_add(&part->cost, began_us);
        part->read_us = began_us;
        part->skipped_rounds = 0;
        if (which == GPU_STATUS_BUSY)
            reads_all = work_has_changed(pace);
    }
}

static int64_t lock_budget_left_us(struct lock_budget *budget)
{
    int64_t now_us = clock_now_us();
    int64_t earned_us = (int64_t)((double)(now_us - budget->at_us) * LOCK_SHARE);

    budget->spent_us = MAX(budget->spent_us - earned_us, 0);
    budget->at_us = now_us;
    return LOCK_RESERVE_US - budget->spent_us;
}

/* Most of the reserve is kept for when something happens. */
bool lock_budget_has_spare(struct lock_budget *budget)
{
    return lock_budget_left_us(budget) > LOCK_RESERVE_US * 3 / 4;
}

void lock_budget_charge(struct lock_budget *budget, int64_t began_us)
{
    lock_budget_left_us(budget); /* time that has passed must not pay for this call */
    budget->spent_us += clock_now_us() - began_us;
}

static bool list_is_due(struct list_pace *pace, struct list_rate rate, struct lock_budget *budget)
{
    int64_t now_us = clock_now_us();
    double paid = rate.calls_per_second * clock_seconds(now_us - pace->owed_at_us);

    pace->calls_owed = rate.calls_per_second > 0 ? fmax(pace->calls_owed - paid, 0) : 0;
    pace->owed_at_us = now_us;
    if (pace->listed_us == 0)
        return true;
    if (pace->calls_owed >= LIST_BURST_CALLS)
        return false;
    if (pace->outdated)
        return lock_budget_left_us(budget) > 0;
    return now_us - pace->listed_us >= rate.every_us && lock_budget_has_spare(budget);
}

/* Most GPUs have only compute processes, which one call lists.  True if there may be others. */
static bool needs_other_kinds(const struct list_pace *pace, struct list_rate rate)
{
    struct reading unlisted = gpu_users_unlisted_bytes(&pace->users, pace->used_bytes);
    uint64_t change =
        MAX(rise(pace->unlisted_bytes, unlisted.value), rise(unlisted.value, pace->unlisted_bytes));

    return rate.every_us == 0 || pace->has_other_kinds || !unlisted.known ||
           change > UNLISTED_NOISE_BYTES ||
           pace->listed_us - pace->all_listed_us >= ALL_KINDS_EVERY_US;
}

static void list_other_kinds(struct list_pace *pace, struct gpu *gpu)
{
    size_t compute_count = pace->users.count;

    gpu_add_other_users(gpu, &pace->users);
    pace->calls_owed += 2;
    pace->all_listed_us = pace->listed_us;
    pace->unlisted_bytes = gpu_users_unlisted_bytes(&pace->users, pace->used_bytes).value;
    pace->has_other_kinds = pace->users.count > compute_count;
}

/* A process that ends may leave its memory to another of the same size. */
static size_t count_living(const struct gpu_users *users)
{
    size_t count = 0;

    for (size_t i = 0; i < users->count; i++)
        if (getpgid(users->users[i].pid) >= 0)
            count++;
    return count;
}

void pace_read_users_now(struct list_pace *pace, struct gpu *gpu, struct reading used_bytes,
                         struct list_rate rate, struct lock_budget *budget)
{
    int64_t began_us = clock_now_us();

    if (pace->listed_us == 0)
        pace->all_listed_us = began_us;
    pace->listed_us = began_us;
    pace->used_bytes = used_bytes;
    pace->outdated = false;
    pace->calls_owed++;
    pace->listed = gpu_read_compute_users(gpu, &pace->users);
    if (pace->listed && needs_other_kinds(pace, rate))
        list_other_kinds(pace, gpu);
    pace->living_count = count_living(&pace->users);
    lock_budget_charge(budget, began_us);
}

bool pace_read_users(struct list_pace *pace, struct gpu *gpu, struct reading used_bytes,
                     struct list_rate rate, struct lock_budget *budget)
{
    if (!used_bytes.known || used_bytes.value != pace->used_bytes.value ||
        count_living(&pace->users) < pace->living_count)
        pace->outdated = true;
    if (!list_is_due(pace, rate, budget))
        return false;
    pace_read_users_now(pace, gpu, used_bytes, rate, budget);
    return true;
}
