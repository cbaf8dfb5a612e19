/* The power sensor under a load of our own, and what reading it costs that load. */
#include "doctor/selftest/worker.h"

#include <math.h>

#include "base/clock.h"
#include "base/median.h"
#include "base/poll.h"
#include "base/text.h"
#include "base/units.h"
#include "gpu/energy.h"
#include "gpu/pace.h"

enum { MAX_GAPS = 256, WAVES = 4, PAIRS = 10 };

#define WATCH_US (2500 * MS_US)
#define WATCH_STEP_US MS_US
#define FLICKER_US (170 * MS_US)

/* No multiple of a sensor's period, so that the edges fall on different parts of it. */
#define HALF_WAVE_US (1030 * MS_US)

#define SLICE_US (250 * MS_US)
#define STATUS_EVERY_US (200 * MS_US) /* as in the first half minute of a run */

#define PERIOD_TOLERANCE 0.25
#define ENERGY_TOLERANCE 0.10 /* beyond which a report says that the two disagree */
#define LEAST_SWING 0.2       /* of the idle power */
#define WARN_SLOWDOWN 0.01
#define FAIL_SLOWDOWN 0.05
#define STANDARD_ERRORS 4 /* by which a slowdown must pass those, so that noise does not */

struct rig {
    struct stage *stage;
    struct gpu *gpu;
    struct cuda_worker worker;
    void (*look)(struct rig *rig); /* NULL to leave the GPU alone */
    void *seen;
    int64_t every_us;
};

static void rig_close(struct rig *rig)
{
    cuda_worker_stop(&rig->worker);
}

#define AUTO_RIG __attribute__((cleanup(rig_close)))

static void look_until(struct rig *rig, int64_t until_us, int fd)
{
    for (int64_t origin_us = clock_now_us(); clock_now_us() < until_us;) {
        if (rig->look)
            rig->look(rig);

        int64_t next_us = clock_next_tick_us(origin_us, rig->every_us, clock_now_us());
        if (poll_one(fd, POLLIN, MIN(next_us, until_us)) > 0)
            return;
    }
}

static void rest(struct rig *rig, int64_t duration_us)
{
    look_until(rig, clock_now_us() + duration_us, -1);
}

/* Returns kernels a second; or NaN, and the stage has failed. */
static double work(struct rig *rig, int64_t duration_us)
{
    double per_second = NAN;
    struct err err;

    cuda_worker_begin_load(&rig->worker, duration_us);
    look_until(rig, rig->stage->deadline_us, rig->worker.child.fd);
    if (cuda_worker_end_load(&rig->worker, &per_second, &err) != 0)
        stage_say(rig->stage, OUTCOME_FAIL, "%s", err.text);
    return per_second;
}

/* It has a worker if CUDA works.  On failure the stage has failed. */
static bool rig_open(struct rig *rig, struct stage *stage)
{
    struct err err;

    *rig = (struct rig){stage, stage_open_gpu(stage), CUDA_WORKER_NONE, .every_us = SECOND_US};
    if (!rig->gpu || !stage->subject->free_bytes.known)
        return rig->gpu != NULL;
    if (cuda_worker_start(&rig->worker, stage, (struct confinement){0}, &err) == 0)
        return !isnan(work(rig, 0));
    stage_say(stage, OUTCOME_FAIL, "%s", err.text);
    return false;
}

struct changes {
    struct reading last;
    int64_t last_us;
    double gaps_s[MAX_GAPS];
    size_t count;
};

static void note_value(struct changes *changes, struct reading value)
{
    int64_t now_us = clock_now_us();

    if (value.known && changes->last.known && value.value != changes->last.value) {
        if (changes->last_us > 0 && changes->count < MAX_GAPS)
            changes->gaps_s[changes->count++] = clock_seconds(now_us - changes->last_us);
        changes->last_us = now_us;
    }
    changes->last = value.known ? value : changes->last;
}

static void look_for_changes(struct rig *rig)
{
    struct changes *changes = rig->seen;
    struct gpu_power power = {0};
    struct err err;

    gpu_read_power(rig->gpu, &power, &err);
    note_value(&changes[0], power.power_uw);
    note_value(&changes[1], power.energy_uj);
}

/* A steady power can repeat its value, so a gap of two periods or more counts for nothing. */
static double period_of(struct changes *changes)
{
    size_t count = changes->count < 3 ? 0 : changes->count;

    median_of(changes->gaps_s, count);
    while (count > 0 && changes->gaps_s[count - 1] > 1.5 * changes->gaps_s[changes->count / 4])
        count--;
    return median_of(changes->gaps_s, count);
}

static void judge_periods(struct stage *stage, const struct gpu *gpu, struct changes changes[2])
{
    double power_s = period_of(&changes[0]), counter_s = period_of(&changes[1]),
           expected_s = clock_seconds(gpu->sensor.period_us);
    double seen_s = isnan(counter_s) ? power_s : counter_s;
    bool is_stuck = changes[1].last.known && changes[1].last_us == 0;
    char power[64] = "is not seen to change", counter[64] = "is not seen to change";

    if (!isnan(power_s))
        text_format(power, sizeof(power), "changes every %s", units_duration(power_s).text);
    if (!isnan(counter_s))
        text_format(counter, sizeof(counter), "every %s", units_duration(counter_s).text);
    stage_say(stage,
              is_stuck || (!changes[0].last.known && !changes[1].last.known) ? OUTCOME_FAIL
              : fabs(seen_s / expected_s - 1) <= PERIOD_TOLERANCE            ? OUTCOME_PASS
                                                                             : OUTCOME_WARN,
              "power %s, the counter %s; gpuward expects %s",
              changes[0].last.known ? power : "is not given",
              is_stuck                ? "stands still"
              : changes[1].last.known ? counter
                                      : "is not given",
              units_duration(expected_s).text);
    STAGE_FIGURES(stage, {"power_period_seconds", json_from_real(power_s)},
                  {"counter_period_seconds", json_from_real(counter_s)},
                  {"expected_period_seconds", json_from_real(expected_s)});
}

void stage_sensor(struct stage *stage)
{
    static struct changes changes[2];
    AUTO_RIG struct rig rig;

    if (!rig_open(&rig, stage))
        return;
    rig.look = look_for_changes;
    rig.seen = changes;
    rig.every_us = WATCH_STEP_US;
    for (int64_t until_us = clock_now_us() + WATCH_US; clock_now_us() < until_us;) {
        if (rig.worker.child.pid && isnan(work(&rig, FLICKER_US)))
            return;
        rest(&rig, FLICKER_US / 2);
    }
    judge_periods(stage, rig.gpu, changes);
}

static void look_at_energy(struct rig *rig)
{
    struct gpu_power power = {0};
    struct err err;

    gpu_read_power(rig->gpu, &power, &err);
    energy_add(rig->seen, &power, clock_now_us());
}

static void judge_energy(struct stage *stage, const struct energy *energy)
{
    double idle_w = (double)energy->least_uw.value / 1e6,
           busy_w = (double)energy->greatest_uw.value / 1e6;
    double excess = energy->check_counter_j / energy->check_power_j - 1;
    bool compared = energy->check_power_j > 0 && energy->stuck_us == 0 && energy->resets == 0;
    char swing[96];

    text_format(swing, sizeof(swing), "the load took power from %s to %s", units_power(idle_w).text,
                units_power(busy_w).text);
    if (!energy->least_uw.known && energy->impossible_readings > 0)
        stage_say(stage, OUTCOME_FAIL, "power read %s, which this board cannot draw",
                  units_power((double)energy->impossible_uw / 1e6).text);
    else if (energy->dips + energy->jumps > 0)
        stage_say(stage, OUTCOME_FAIL, "the counter %s; %s",
                  energy->dips > 0 ? "fell" : "rose by more than the board can draw", swing);
    else if (!energy->counter.last.known)
        stage_say(stage, OUTCOME_SKIP, "this GPU has no energy counter; %s", swing);
    else if (!energy->last_power_uw.known)
        stage_say(stage, OUTCOME_SKIP, "this GPU gives no power to hold against its counter");
    else if (!compared)
        stage_say(stage, OUTCOME_FAIL, "the counter %s; %s",
                  energy->resets > 0 ? "went back" : "stood still", swing);
    else
        stage_say(stage,
                  fabs(excess) > ENERGY_TOLERANCE       ? OUTCOME_FAIL
                  : busy_w < idle_w * (1 + LEAST_SWING) ? OUTCOME_WARN
                                                        : OUTCOME_PASS,
                  "the counter gave %s, %+.1f%% on the %s of integrated power; %s",
                  units_energy(energy->check_counter_j).text, 100 * excess,
                  units_energy(energy->check_power_j).text, swing);
    STAGE_FIGURES(stage,
                  {"counter_joules", json_from_real(compared ? energy->check_counter_j : NAN)},
                  {"integrated_joules", json_from_real(compared ? energy->check_power_j : NAN)},
                  {"least_watts", json_from_real(energy->least_uw.known ? idle_w : NAN)},
                  {"greatest_watts", json_from_real(energy->greatest_uw.known ? busy_w : NAN)});
}

/* It begins and ends at rest, so that the sensor's lag takes nothing from either figure. */
void stage_energy(struct stage *stage)
{
    struct energy energy = {0};
    AUTO_RIG struct rig rig;

    if (!rig_open(&rig, stage))
        return;

    int64_t lag_us = rig.gpu->sensor.window_us + 2 * rig.gpu->sensor.period_us;
    rest(&rig, lag_us);
    rig.look = look_at_energy;
    rig.seen = &energy;
    energy = energy_of(rig.gpu);
    rig.every_us = energy.sensor.period_us;
    rest(&rig, 3 * energy.sensor.period_us);
    for (int wave = 1; wave <= WAVES; wave++) {
        if (isnan(work(&rig, HALF_WAVE_US)))
            return;
        rest(&rig, wave < WAVES ? HALF_WAVE_US : lag_us + energy.sensor.period_us);
    }
    energy_finish(&energy);
    judge_energy(stage, &energy);
}

/* What a sampler keeps for one GPU. */
struct paces {
    struct status_pace status;
    struct list_pace list;
    struct lock_budget budget;
    int64_t next_status_us;
};

static void look_as_sampler(struct rig *rig)
{
    struct paces *paces = rig->seen;
    struct gpu_power power;

    gpu_read_power(rig->gpu, &power, NULL);
    if (clock_now_us() < paces->next_status_us)
        return;
    paces->next_status_us = clock_now_us() + STATUS_EVERY_US - rig->every_us / 2;
    pace_read_status(&paces->status, rig->gpu, 1);
    pace_read_users(&paces->list, rig->gpu, paces->status.status.memory_used_bytes, list_rate_early,
                    &paces->budget);
}

static void judge_slowdown(struct stage *stage, const double losses[PAIRS])
{
    double mean = 0, squares = 0;

    for (int i = 0; i < PAIRS; i++)
        mean += losses[i] / PAIRS;
    for (int i = 0; i < PAIRS; i++)
        squares += (losses[i] - mean) * (losses[i] - mean);

    double error = sqrt(squares / (PAIRS - 1) / PAIRS), least = mean - STANDARD_ERRORS * error;
    stage_say(stage,
              least > FAIL_SLOWDOWN   ? OUTCOME_FAIL
              : least > WARN_SLOWDOWN ? OUTCOME_WARN
                                      : OUTCOME_PASS,
              "short kernels run %.2f%% %s while the GPU is sampled, give or take %.2f%%",
              100 * fabs(mean), mean < 0 ? "faster" : "slower", 200 * error);
    STAGE_FIGURES(stage, {"slowdown_ratio", json_from_real(mean)},
                  {"standard_error_ratio", json_from_real(error)});
}

/* Every other pair is reversed, so that a GPU that warms up favours neither side. */
void stage_slowdown(struct stage *stage)
{
    static struct paces paces;
    double losses[PAIRS];
    AUTO_RIG struct rig rig;

    if (!rig_open(&rig, stage) || isnan(work(&rig, 2 * SLICE_US)))
        return;
    rig.seen = &paces;
    rig.every_us = rig.gpu->sensor.period_us;
    for (int pair = 0; pair < PAIRS; pair++) {
        double rates[2];

        for (int turn = 0; turn < 2; turn++) {
            int sampled = (pair + turn) % 2;

            rig.look = sampled ? look_as_sampler : NULL;
            if (isnan(rates[sampled] = work(&rig, SLICE_US)))
                return;
        }
        losses[pair] = 1 - rates[1] / rates[0];
    }
    judge_slowdown(stage, losses);
}
