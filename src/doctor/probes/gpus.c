/* This probe tries the GPUs' drivers, and watches each GPU's power sensor and energy counter. */
#include "doctor/probes/probe.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "gpu/energy.h"

struct sensor_timings {
    struct timing power, counter;
    struct err why; /* a read failed */
};

struct watched_gpus {
    struct gpu_list list;
    struct sensor_timings seen[GPU_MAX];
};

/* Read the power of each selected GPU once. */
static void read_all(void *arg)
{
    struct watched_gpus *watch = arg;

    for (size_t i = 0; i < watch->list.count; i++) {
        int64_t began_us = clock_now_us();
        struct gpu_power power;

        if (!watch->list.gpus[i]->selected)
            continue;
        gpu_read_power(watch->list.gpus[i], &power, &watch->seen[i].why);
        timing_add(&watch->seen[i].power, power.power_uw, began_us);
        timing_add(&watch->seen[i].counter, power.energy_uj, began_us);
    }
}

/* Append to `text` how this GPU's energy would be measured, and return how well that works. */
static enum status describe_sensors(const struct gpu *gpu, const struct sensor_timings *seen,
                                    char *text, size_t size)
{
    bool power = seen->power.last.known;
    bool counter = seen->counter.last.known;

    if (!power && !counter) {
        text_append(text, size, "no power or energy reading: %s", seen->why.text);
        return STATUS_FAILED;
    }
    if (power && !energy_power_is_plausible(gpu->highest_limit_uw, seen->power.last.value)) {
        text_append(text, size, "it reads %s, which it cannot draw, so its power is left out",
                    units_power((double)seen->power.last.value / 1e6).text);
        return STATUS_FAILED;
    }
    if (!power && seen->counter.changes == 0) {
        text_append(text, size, "it gives no power, and its energy counter stands still");
        return STATUS_LIMITED;
    }
    if (counter && seen->counter.changes == 0) {
        text_append(text, size, "its energy counter stands still, so power is integrated");
        return STATUS_LIMITED;
    }
    if (gpu->counter_covers_module)
        text_append(text, size, "its energy counter includes the CPU, so power is integrated");
    else if (!counter)
        text_append(text, size, "no energy counter, so power is integrated");
    else if (power)
        text_append(text, size, "energy counter and power");
    else
        text_append(text, size, "energy counter only");

    double window_s = clock_seconds(gpu->sensor.window_us);
    if (power && gpu->sensor.assumed)
        text_append(text, size, " (assumed %s mean)", units_duration(window_s).text);
    else if (power)
        text_append(text, size, " (a %s mean)", units_duration(window_s).text);
    return STATUS_OK;
}

static const char *why_not_selected(const struct gpu *gpu)
{
    if (gpu->lacks_sensor || (gpu->allowed && gpu->includes_cpu))
        return "it is part of the CPU";
    if (gpu->allowed)
        return "a *_VISIBLE_DEVICES variable hides it";
    return "it is not yours to use";
}

static void report_gpu(const struct doctor_probe *probe, struct gpu *gpu,
                       const struct sensor_timings *seen)
{
    char title[32];
    char detail[1024] = "";
    struct doctor_finding finding = {
        .id = "gpu",
        .title = title,
        .status = STATUS_ABSENT,
        .detail = detail,
        .extra = json_object_of((struct json_member[]){
            {"gpu_uuid", json_text_or_null(gpu->uuid)},
            {"gpu_pci", json_text_or_null(gpu->pci)},
            {"selected", json_boolean(gpu->selected)},
            {0},
        }),
    };

    text_format(title, sizeof(title), "%s GPU %u", gpu_vendor(gpu), gpu->index);
    if (*gpu->pci)
        text_format(detail, sizeof(detail), "%s at %s: ", gpu->model, gpu->pci);
    if (!gpu->selected) {
        text_append(detail, sizeof(detail), "not measured, as %s", why_not_selected(gpu));
        probe_report(probe, &finding);
        return;
    }
    finding.status = describe_sensors(gpu, seen, detail, sizeof(detail));
    if (gpu_is_split(gpu))
        text_append(detail, sizeof(detail), "; divided, so energy is the whole board's");

    /* Steady power can repeat a value, but a counter moves with every refresh. */
    finding.cost_s = timing_cost_s(&seen->power);
    finding.period_s = timing_period_s(&seen->counter);
    finding.period_seen = finding.period_s > 0;
    if (!finding.period_seen && finding.status != STATUS_FAILED)
        finding.period_s = clock_seconds(gpu->sensor.period_us);
    probe_report(probe, &finding);
}

/* Report what it costs to read a GPU's use, memory and processes. */
static void report_status_cost(const struct doctor_probe *probe, struct gpu_list *list)
{
    struct doctor_finding finding = {
        .id = "gpu.status",
        .title = "GPU use and memory",
        .status = STATUS_OK,
        .detail = "with processes, clocks and throttling",
    };
    struct gpu_users users = {0};
    struct timing timing = {0};

    for (size_t i = 0; i < list->count; i++) {
        int64_t began_us = clock_now_us();
        struct gpu_status status;

        if (!list->gpus[i]->selected)
            continue;
        gpu_read_status(list->gpus[i], &status);
        if (!gpu_read_users(list->gpus[i], &users)) {
            finding.status = STATUS_LIMITED;
            finding.detail =
                "the driver lists no processes, so the command's own memory is unknown";
        }
        timing_add(&timing, (struct reading){0}, began_us);
    }
    free(users.users);
    finding.cost_s = timing_cost_s(&timing);
    probe_report(probe, &finding);
}

static void report_no_gpus(const struct doctor_probe *probe, enum status status, const char *why)
{
    const struct doctor_finding finding = {
        .id = "gpu.none", .title = "GPUs", .status = status, .detail = why};

    probe_report(probe, &finding);
}

static void report_driver_problem(const struct doctor_probe *probe, const char *problem)
{
    const struct doctor_finding finding = {
        .id = "gpu.driver", .title = "GPU driver", .status = STATUS_FAILED, .detail = problem};

    probe_report(probe, &finding);
}

void probe_gpus(const struct doctor_probe *probe)
{
    static struct watched_gpus watch;
    const struct gpu_options options = {
        .root = probe->root,
        .proc = open("/proc", O_PATH | O_CLOEXEC),
        .driver_dir = probe->options->settings->driver_dir,
    };
    struct gpu_list *list = &watch.list;
    struct err hidden;
    bool any_selected = false;

    gpu_list_open(list, &options);
    if (gpu_select_visible(list, environ, &hidden) != 0)
        report_no_gpus(probe, STATUS_LIMITED, hidden.text);
    for (size_t i = 0; i < list->problem_count; i++)
        report_driver_problem(probe, list->problems[i].text);
    if (list->count == 0 && list->problem_count == 0)
        report_no_gpus(probe, STATUS_ABSENT, "no NVIDIA, AMD or Intel driver is loaded");

    for (size_t i = 0; i < list->count; i++) {
        if (!list->gpus[i]->selected)
            continue;
        gpu_prepare(list, list->gpus[i]);
        any_selected = true;
    }
    if (any_selected)
        probe_watch(read_all, &watch);
    for (size_t i = 0; i < list->count; i++)
        report_gpu(probe, list->gpus[i], &watch.seen[i]);
    if (any_selected)
        report_status_cost(probe, list);
    probe_cap(probe, list);
}
