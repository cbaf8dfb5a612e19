/* These stages try the power sensor under a load of our own, and measure what reading it costs that
 * load. */
#include "doctor/selftest/worker.h"

#include <errno.h>
#include <math.h>
#include <string.h>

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

/* This is no multiple of a sensor's period, so that the edges fall on different parts of it. */
#define HALF_WAVE_US (1030 * MS_US)

#define SLICE_US (250 * MS_US)
#define STATUS_EVERY_US (200 * MS_US) /* as in the first half minute of a run */

#define PERIOD_TOLERANCE 0.25
#define ENERGY_TOLERANCE 0.10 /* beyond which a report says that the two disagree */
#define LEAST_SWING 0.2       /* of the idle power */
#define WARN_SLOWDOWN 0.01
#define FAIL_SLOWDOWN 0.05
#define STANDARD_ERRORS 4 /* by which a slowdown must pass those, so that noise does not */

/* A rig loads the GPU or lets it rest, and meanwhile calls look() at a steady interval. */
struct rig {
    struct stage *stage;
    struct gpu_device *gpu;
    struct cuda_worker worker;
    void (*look)(struct rig *rig); /* NULL to leave the GPU alone */
    void *seen;                    /* where look() keeps its results */
    int64_t every_us;
};

static void rig_close(struct rig *rig)
{
    cuda_worker_stop(&rig->worker);
}

#define AUTO_RIG __attribute__((cleanup(rig_close)))

/* Look at the GPU, and return when the next look is due, but no later than `until_us`. */
static int64_t look_once(struct rig *rig, int64_t origin_us, int64_t until_us)
{
    if (rig->look)
        rig->look(rig);

    int64_t next_us = clock_next_tick_us(origin_us, rig->every_us, clock_now_us());
    return MIN(next_us, until_us);
}

/* Leave the GPU idle for `duration_us`, and look at it meanwhile. */
static void rest(struct rig *rig, int64_t duration_us)
{
    int64_t origin_us = clock_now_us();
    int64_t until_us = origin_us + duration_us;

    while (clock_now_us() < until_us) {
        int64_t next_us = look_once(rig, origin_us, until_us);

        clock_sleep_until(next_us);
    }
}

/* Load the GPU for `duration_us`, look at it meanwhile, and return the kernels run in a second.  On
 * failure, fail the stage and return NaN. */
static double work(struct rig *rig, int64_t duration_us)
{
    double per_second = NAN;
    struct err err;

    cuda_worker_begin_load(&rig->worker, duration_us);

    int64_t origin_us = clock_now_us();
    while (clock_now_us() < rig->stage->deadline_us) {
        int64_t next_us = look_once(rig, origin_us, rig->stage->deadline_us);
        int ready = poll_one(rig->worker.child.fd, POLLIN, next_us);

        if (ready > 0)
            break;
        if (ready < 0) {
            stage_say(rig->stage, SEVERITY_FAIL, "cannot wait for the test's CUDA process: %s",
                      strerror(errno));
            return NAN;
        }
    }
    if (cuda_worker_end_load(&rig->worker, &per_second, &err) != 0)
        stage_say(rig->stage, SEVERITY_FAIL, "%s", err.text);
    return per_second;
}

/* Open the GPU, and start a worker if CUDA works.  On failure, fail the stage and return false. */
static bool rig_open(struct rig *rig, struct stage *stage)
{
    struct err err;

    *rig = (struct rig){
        .stage = stage,
        .gpu = stage_open_gpu(stage),
        .worker = CUDA_WORKER_NONE,
        .every_us = SECOND_US,
    };
    if (!rig->gpu)
        return false;
    if (!stage->subject->free_bytes.known)
        return true;
    if (cuda_worker_start(&rig->worker, stage, (struct confinement){0}, &err) != 0) {
        stage_say(stage, SEVERITY_FAIL, "%s", err.text);
        return false;
    }
    return !isnan(work(rig, 0));
}

struct changes {
    struct reading last;
    int64_t last_us;         /* when it last changed, or 0 */
    double gaps_s[MAX_GAPS]; /* between changes */
    size_t count;
};

struct sensor_changes {
    struct changes power, counter;
};

static void note_value(struct changes *changes, struct reading value)
{
    int64_t now_us = clock_now_us();

    if (value.known && changes->last.known && value.value != changes->last.value) {
        if (changes->last_us > 0 && changes->count < MAX_GAPS)
            changes->gaps_s[changes->count++] = clock_seconds(now_us - changes->last_us);
        changes->last_us = now_us;
    }
    if (value.known)
        changes->last = value;
}

static void look_for_changes(struct rig *rig)
{
    struct sensor_changes *changes = rig->seen;
    struct gpu_power power = {0};
    struct err err;

    gpu_read_power(rig->gpu, &power, &err);
    note_value(&changes->power, power.power_uw);
    note_value(&changes->counter, power.energy_uj);
}

/* Return the median gap between changes, or NaN if there were too few.  A steady power can repeat
 * its value, so a gap of two periods or more counts for nothing. */
static double period_of(struct changes *changes)
{
    size_t count = changes->count;

    if (count < 3)
        return NAN;
    median_of(changes->gaps_s, count); /* to sort them */

    double longest_s = 1.5 * changes->gaps_s[count / 4];
    while (count > 0 && changes->gaps_s[count - 1] > longest_s)
        count--;
    return median_of(changes->gaps_s, count);
}

static void judge_periods(struct stage *stage, const struct gpu_device *gpu,
                          struct sensor_changes *changes)
{
    double power_s = period_of(&changes->power);
    double counter_s = period_of(&changes->counter);
    double expected_s = clock_seconds(gpu->sensor.period_us);
    double seen_s = counter_s;
    bool has_power = changes->power.last.known;
    bool has_counter = changes->counter.last.known;
    bool is_stuck = has_counter && changes->counter.last_us == 0;
    enum severity outcome = SEVERITY_WARN;
    char power[64] = "is not seen to change";
    char counter[64] = "is not seen to change";

    if (!has_power)
        text_copy(power, sizeof(power), "is not given");
    else if (!isnan(power_s))
        text_format(power, sizeof(power), "changes every %s", units_duration(power_s).text);

    if (!has_counter)
        text_copy(counter, sizeof(counter), "is not given");
    else if (is_stuck)
        text_copy(counter, sizeof(counter), "stands still");
    else if (!isnan(counter_s))
        text_format(counter, sizeof(counter), "every %s", units_duration(counter_s).text);

    if (isnan(seen_s))
        seen_s = power_s;
    if (is_stuck || (!has_power && !has_counter))
        outcome = SEVERITY_FAIL;
    else if (fabs(seen_s / expected_s - 1) <= PERIOD_TOLERANCE)
        outcome = SEVERITY_OK;
    stage_say(stage, outcome, "power %s, the counter %s; gpuward expects %s", power, counter,
              units_duration(expected_s).text);
    STAGE_FIGURES(stage, {"power_period_seconds", json_from_real(power_s)},
                  {"counter_period_seconds", json_from_real(counter_s)},
                  {"expected_period_seconds", json_from_real(expected_s)});
}

void stage_sensor(struct stage *stage)
{
    static struct sensor_changes changes;
    AUTO_RIG struct rig rig;

    if (!rig_open(&rig, stage))
        return;
    rig.look = look_for_changes;
    rig.seen = &changes;
    rig.every_us = WATCH_STEP_US;

    int64_t until_us = clock_now_us() + WATCH_US;
    while (clock_now_us() < until_us) {
        if (rig.worker.child.pid && isnan(work(&rig, FLICKER_US)))
            return;
        rest(&rig, FLICKER_US / 2);
    }
    judge_periods(stage, rig.gpu, &changes);
}

static void look_at_energy(struct rig *rig)
{
    struct gpu_power power = {0};
    struct err err;

    gpu_read_power(rig->gpu, &power, &err);
    energy_add(rig->seen, &power, clock_now_us());
}

/* Return true if the counter ran well enough to be compared with the integrated power. */
static bool is_comparable(const struct energy *energy)
{
    return energy->check_power_j > 0 && energy->stuck_us == 0 && energy->resets == 0;
}

static void judge_energy(struct stage *stage, const struct energy *energy)
{
    double idle_w = (double)energy->least_uw.value / 1e6;
    double busy_w = (double)energy->greatest_uw.value / 1e6;
    char swing[96];

    text_format(swing, sizeof(swing), "the load took power from %s to %s", units_power(idle_w).text,
                units_power(busy_w).text);
    if (!energy->least_uw.known && energy->impossible_readings > 0) {
        stage_say(stage, SEVERITY_FAIL, "power read %s, which this board cannot draw",
                  units_power((double)energy->impossible_uw / 1e6).text);
    } else if (energy->dips > 0) {
        stage_say(stage, SEVERITY_FAIL, "the counter fell; %s", swing);
    } else if (energy->jumps > 0) {
        stage_say(stage, SEVERITY_FAIL, "the counter rose by more than the board can draw; %s",
                  swing);
    } else if (!energy->counter.last.known) {
        stage_say(stage, SEVERITY_OFF, "this GPU has no energy counter; %s", swing);
    } else if (!energy->last_power_uw.known) {
        stage_say(stage, SEVERITY_OFF, "this GPU gives no power to hold against its counter");
    } else if (energy->resets > 0) {
        stage_say(stage, SEVERITY_FAIL, "the counter went back; %s", swing);
    } else if (!is_comparable(energy)) {
        stage_say(stage, SEVERITY_FAIL, "the counter stood still; %s", swing);
    } else {
        double excess = energy->check_counter_j / energy->check_power_j - 1;
        enum severity outcome = SEVERITY_OK;

        if (fabs(excess) > ENERGY_TOLERANCE)
            outcome = SEVERITY_FAIL;
        else if (busy_w < idle_w * (1 + LEAST_SWING))
            outcome = SEVERITY_WARN;
        stage_say(stage, outcome, "the counter gave %s, %+.1f%% on the %s of integrated power; %s",
                  units_energy(energy->check_counter_j).text, 100 * excess,
                  units_energy(energy->check_power_j).text, swing);
    }
}

static json_t *watts_json(struct reading power_uw)
{
    if (!power_uw.known)
        return json_null();
    return json_from_real((double)power_uw.value / 1e6);
}

static void add_energy_figures(struct stage *stage, const struct energy *energy)
{
    double counter_j = NAN;
    double integrated_j = NAN;

    if (is_comparable(energy)) {
        counter_j = energy->check_counter_j;
        integrated_j = energy->check_power_j;
    }
    STAGE_FIGURES(stage, {"counter_joules", json_from_real(counter_j)},
                  {"integrated_joules", json_from_real(integrated_j)},
                  {"least_watts", watts_json(energy->least_uw)},
                  {"greatest_watts", watts_json(energy->greatest_uw)});
}

/* The load begins and ends at rest, so that the sensor's lag takes nothing from either figure. */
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
    energy =
        (struct energy){.sensor = rig.gpu->sensor, .highest_limit_uw = rig.gpu->highest_limit_uw};
    rig.every_us = energy.sensor.period_us;
    rest(&rig, 3 * energy.sensor.period_us);
    for (int wave = 1; wave <= WAVES; wave++) {
        if (isnan(work(&rig, HALF_WAVE_US)))
            return;
        if (wave < WAVES)
            rest(&rig, HALF_WAVE_US);
    }
    rest(&rig, lag_us + energy.sensor.period_us);
    energy_finish(&energy);
    judge_energy(stage, &energy);
    add_energy_figures(stage, &energy);
}

/* A sampler keeps these for each GPU. */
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

    struct reading used_bytes = paces->status.status.of[GPU_METRIC_MEMORY];
    if (pace_list_is_due(&paces->list, used_bytes, list_rate_early, &paces->budget))
        pace_read_list(&paces->list, rig->gpu, used_bytes, list_rate_early, &paces->budget);
}

/* Judge the share of its speed that the load lost in each pair of turns. */
static void judge_slowdown(struct stage *stage, const double losses[PAIRS])
{
    double mean = 0;
    double squares = 0;

    for (int i = 0; i < PAIRS; i++)
        mean += losses[i] / PAIRS;
    for (int i = 0; i < PAIRS; i++)
        squares += (losses[i] - mean) * (losses[i] - mean);

    double error = sqrt(squares / (PAIRS - 1) / PAIRS);
    double least = mean - STANDARD_ERRORS * error;
    const char *direction = mean < 0 ? "faster" : "slower";
    enum severity outcome = SEVERITY_OK;

    if (least > FAIL_SLOWDOWN)
        outcome = SEVERITY_FAIL;
    else if (least > WARN_SLOWDOWN)
        outcome = SEVERITY_WARN;
    stage_say(stage, outcome,
              "short kernels run %.2f%% %s while the GPU is sampled, give or take %.2f%%",
              100 * fabs(mean), direction, 200 * error);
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
        double alone_rate = NAN;
        double sampled_rate = NAN;

        for (int turn = 0; turn < 2; turn++) {
            bool is_sampled = (pair + turn) % 2 == 1;

            rig.look = NULL;
            if (is_sampled)
                rig.look = look_as_sampler;

            double rate = work(&rig, SLICE_US);
            if (isnan(rate))
                return;
            if (is_sampled)
                sampled_rate = rate;
            else
                alone_rate = rate;
        }
        losses[pair] = 1 - sampled_rate / alone_rate;
    }
    judge_slowdown(stage, losses);
}
