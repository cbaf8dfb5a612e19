/* These stages measure what the driver's calls, CUDA's start and the health probe cost. */
#include "doctor/selftest/worker.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "gpu/calls.h"
#include "health/health_check.h"

enum { READING_ROUNDS = 50, HEALTH_ROUNDS = 3 };

#define READING_US (2 * SECOND_US)

/* A read of one GPU's power may take this share of its sensor's period. */
#define AFFORDABLE_READ_SHARE 0.1

/* Return a duration to the nanosecond; json_from_real() keeps only microseconds. */
static json_t *fine_seconds(double seconds)
{
    return json_real(round(seconds * 1e9) / 1e9);
}

/* Append an object to `list` for each function in the table. */
static void append_calls(json_t *list, const struct call_table *calls)
{
    for (size_t i = 0; i < calls->count; i++) {
        const struct call_times *times = &calls->functions[i];
        json_t *object = json_object_of((struct json_member[]){
            {"name", json_from_text(times->name)},
            {"count", json_integer((json_int_t)times->count)},
            {"failures", json_integer((json_int_t)times->failures)},
            {"median_seconds", fine_seconds(call_times_median_s(times))},
            {"worst_seconds", fine_seconds(times->worst_s)},
            {0},
        });

        json_array_append_new(list, object);
    }
}

/* Read power, status and processes as a sampler does, and add their times to `readings` in that
 * order.  Each of the three is one or more calls, or reads of files. */
static void take_readings(struct gpu_device *gpu, struct call_table *readings, struct err *why)
{
    struct gpu_processes processes = {0};
    struct gpu_status status;
    struct gpu_power power;
    double began_s = gpu_calls_now_s();
    bool failed = gpu_read_power(gpu, &power, why) != 0;

    call_table_add(readings, "one reading of power", gpu_calls_now_s() - began_s, failed);
    began_s = gpu_calls_now_s();
    gpu_read_status(gpu, &status);
    call_table_add(readings, "one reading of use and memory", gpu_calls_now_s() - began_s, false);
    began_s = gpu_calls_now_s();
    failed = !gpu_read_processes(gpu, &processes);
    call_table_add(readings, "one list of processes", gpu_calls_now_s() - began_s, failed);
    free(processes.items);
}

/* Read the GPU's health a few times, so that those calls are timed too. */
static void read_health(const struct stage *stage, const struct gpu *gpu)
{
    static struct gpu_health health;
    const struct settings *settings = stage->options->settings;
    const struct gpu_options options = gpu_options_open(settings->sys_root, settings->driver_dir);

    for (int turn = 0; turn < HEALTH_ROUNDS; turn++) {
        memset(&health, 0, sizeof(health));
        gpu_health_read(&options, gpu, &health);
    }
}

void stage_calls(struct stage *stage)
{
    static struct call_table readings;
    struct gpu_device *gpu = stage_open_gpu(stage);
    int64_t until_us = clock_now_us() + READING_US;
    struct err why = {0};

    if (!gpu)
        return;
    for (int i = 0; i < READING_ROUNDS; i++) {
        take_readings(gpu, &readings, &why);
        if (clock_now_us() >= until_us)
            break;
    }
    read_health(stage, &gpu->gpu);

    json_t *list = json_array();
    append_calls(list, &readings);
    append_calls(list, &stage->subject->calls);
    STAGE_FIGURES(stage, {"calls", list});

    const struct call_times *power = &readings.functions[0];
    double power_s = call_times_median_s(power);
    double period_s = clock_seconds(gpu->sensor.period_us);
    if (power->failures > 0)
        stage_say(stage, SEVERITY_FAIL, "%zu of %zu readings of power failed: %s", power->failures,
                  power->count, why.text);
    else if (power_s > AFFORDABLE_READ_SHARE * period_s)
        stage_say(stage, SEVERITY_WARN,
                  "power takes %s to read, and 'gpuward run' reads it every %s",
                  units_duration(power_s).text, units_duration(period_s).text);
    else
        stage_say(stage, SEVERITY_OK, "power takes %s to read, use and memory %s, processes %s",
                  units_duration(power_s).text,
                  units_duration(call_times_median_s(&readings.functions[1])).text,
                  units_duration(call_times_median_s(&readings.functions[2])).text);
}

void stage_cuda(struct stage *stage)
{
    static struct call_table calls;
    AUTO_CUDA_WORKER struct cuda_worker worker = CUDA_WORKER_NONE;
    int64_t began_us = clock_now_us();
    double per_second = 0;
    struct err err;

    if (cuda_worker_start(&worker, stage, (struct confinement){0}, &err) != 0) {
        stage_say(stage, SEVERITY_FAIL, "%s", err.text);
        return;
    }

    double start_s = clock_seconds(clock_now_us() - began_us);
    cuda_worker_begin_load(&worker, 100 * MS_US);
    if (cuda_worker_end_load(&worker, &per_second, &err) != 0 ||
        cuda_worker_calls(&worker, &calls, &err) != 0) {
        stage_say(stage, SEVERITY_FAIL, "%s", err.text);
        return;
    }

    json_t *list = json_array();
    append_calls(list, &calls);
    stage->subject->free_bytes = reading_of(worker.free_bytes);
    STAGE_FIGURES(stage, {"start_seconds", json_from_real(start_s)},
                  {"free_bytes", json_from_reading(stage->subject->free_bytes)}, {"calls", list});
    stage_say(stage, SEVERITY_OK, "a program has a context in %s, and then %s free",
              units_duration(start_s).text, units_bytes((double)worker.free_bytes).text);
}

static const struct health_finding *worst_finding(const struct findings *findings)
{
    const struct health_finding *worst = NULL;

    for (size_t i = 0; i < findings->count; i++)
        if (!worst || findings->items[i].verdict > worst->verdict)
            worst = &findings->items[i];
    return worst;
}

static void judge_check(struct stage *stage, const struct health_check *check, double took_s,
                        double allowed_s)
{
    const struct health_finding *worst = worst_finding(&check->findings);
    enum severity verdict = findings_verdict(&check->findings, NULL);
    bool ran_kernel = health_check_tried_cuda(check);
    bool is_slow = took_s > allowed_s / 2;
    enum severity outcome = SEVERITY_OK;
    const char *lack = "";
    const char *share = "of";

    if (!ran_kernel)
        lack = " without its kernel";
    if (is_slow)
        share = "over half of";
    if (verdict == SEVERITY_FAIL)
        outcome = SEVERITY_FAIL;
    else if (verdict == SEVERITY_WARN || is_slow || !ran_kernel)
        outcome = SEVERITY_WARN;
    stage_say(stage, outcome, "takes %s%s, %s CheckTimeout's %s; its verdict is %s",
              units_duration(took_s).text, lack, share, units_duration(allowed_s).text,
              verdict_name(verdict));
    if (worst && verdict != SEVERITY_OK)
        text_append(stage->text, sizeof(stage->text), " (%s: %s)", worst->id, worst->text);
    STAGE_FIGURES(stage, {"probe_seconds", json_from_real(took_s)},
                  {"verdict", json_string(verdict_name(verdict))});
}

void stage_health(struct stage *stage)
{
    const struct settings *settings = stage->options->settings;
    int64_t began_us = clock_now_us();
    int64_t allowed_us = settings_time_us(settings, SETTING_CHECK_TIMEOUT);
    AUTO_OWNERS struct owners owners = {0};
    uint32_t job = owner_of(&owners, getpid()).job;
    struct health_check_request request = {
        .settings = settings,
        .scope = {.devices = stage->subject->unit, .of_job = job != 0, .from_inside = job != 0},
        .job = job,
        .timeout_us = MIN(allowed_us, stage->deadline_us - began_us),
    };
    struct err err;

    /* The check's own children call the driver, and must not write to the shared table. */
    gpu_calls_observe(NULL);
    if (!stage->subject->vendor_has_health) {
        stage_say(stage, SEVERITY_OFF, "'gpuward check' does not know %s's GPUs",
                  stage->subject->vendor);
        return;
    }

    AUTO_HEALTH_CHECK struct health_check *check = health_check_new(&request, &err);
    if (!check || health_check_run(check, &err) != 0)
        stage_say(stage, SEVERITY_FAIL, "%s", err.text);
    else
        judge_check(stage, check, clock_seconds(clock_now_us() - began_us),
                    clock_seconds(allowed_us));
}
