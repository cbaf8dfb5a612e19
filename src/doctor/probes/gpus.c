/* This probe tries the GPUs' drivers, and watches each GPU's power sensor and energy counter. */
#include "doctor/probes/probe.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "gpu/energy.h"

struct probed_gpu {
    struct gpu_device device;
    bool is_selected, is_open;
    struct timing power, counter;
    struct err why; /* it could not be opened, or a read failed */
};

struct probed_gpus {
    struct probed_gpu of[GPU_MAX];
    size_t count;
};

/* Read the power of each open GPU once. */
static void read_all(void *arg)
{
    struct probed_gpus *gpus = arg;

    for (size_t i = 0; i < gpus->count; i++) {
        struct probed_gpu *gpu = &gpus->of[i];
        int64_t began_us = clock_now_us();
        struct gpu_power power;

        if (!gpu->is_open)
            continue;
        gpu_read_power(&gpu->device, &power, &gpu->why);
        timing_add(&gpu->power, power.power_uw, began_us);
        timing_add(&gpu->counter, power.energy_uj, began_us);
    }
}

/* Append to `text` how this GPU's energy would be measured, and return how well that works. */
static enum severity describe_sensors(const struct probed_gpu *seen, char *text, size_t size)
{
    const struct gpu_device *gpu = &seen->device;
    bool power = seen->power.last.known;
    bool counter = seen->counter.last.known;

    if (!power && !counter) {
        text_append(text, size, "no power or energy reading: %s", seen->why.text);
        return SEVERITY_FAIL;
    }
    if (power && !energy_power_is_plausible(gpu->highest_limit_uw, seen->power.last.value)) {
        text_append(text, size, "it reads %s, which it cannot draw, so its power is left out",
                    units_power((double)seen->power.last.value / 1e6).text);
        return SEVERITY_FAIL;
    }
    if (!power && seen->counter.changes == 0) {
        text_append(text, size, "it gives no power, and its energy counter stands still");
        return SEVERITY_WARN;
    }
    if (counter && seen->counter.changes == 0) {
        text_append(text, size, "its energy counter stands still, so power is integrated");
        return SEVERITY_WARN;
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
    return SEVERITY_OK;
}

static const char *why_not_selected(const struct gpu *gpu)
{
    if (gpu->lacks_sensor)
        return "it is part of the CPU";
    if (gpu->state == GPU_DENIED)
        return "it is not yours to use";
    if (gpu->state != GPU_WORKING)
        return "its driver cannot reach it";
    if (gpu->includes_cpu)
        return "it is part of the CPU";
    return "a *_VISIBLE_DEVICES variable hides it";
}

static void report_gpu(const struct doctor_probe *probe, const struct probed_gpu *seen)
{
    const struct gpu *gpu = &seen->device.gpu;
    char title[32];
    char detail[1024] = "";
    struct doctor_finding finding = {
        .base.id = "gpu",
        .base.severity = SEVERITY_OFF,
        .base.about = title,
        .base.text = detail,
        .extra = json_object_of((struct json_member[]){
            {"gpu_uuid", json_text_or_null(gpu->uuid)},
            {"gpu_pci", json_text_or_null(gpu->pci)},
            {"selected", json_boolean(seen->is_selected)},
            {0},
        }),
    };

    text_format(title, sizeof(title), "%s GPU %u", gpu_vendor_name(gpu), gpu->index);
    if (*gpu->pci)
        text_format(detail, sizeof(detail), "%s at %s: ", gpu->model, gpu->pci);
    if (!seen->is_selected) {
        text_append(detail, sizeof(detail), "not measured, as %s", why_not_selected(gpu));
        probe_report(probe, &finding);
        return;
    }
    finding.base.severity = describe_sensors(seen, detail, sizeof(detail));
    if (gpu_device_is_split(&seen->device))
        text_append(detail, sizeof(detail), "; divided, so energy is the whole board's");

    /* Steady power can repeat a value, but a counter moves with every refresh. */
    finding.cost_s = timing_cost_s(&seen->power);
    finding.period_s = timing_period_s(&seen->counter);
    finding.period_seen = finding.period_s > 0;
    if (!finding.period_seen && finding.base.severity != SEVERITY_FAIL)
        finding.period_s = clock_seconds(seen->device.sensor.period_us);
    probe_report(probe, &finding);
}

/* Report what it costs to read a GPU's use, memory and processes. */
static void report_status_cost(const struct doctor_probe *probe, struct probed_gpus *gpus)
{
    struct doctor_finding finding = {
        .base.id = "gpu.status",
        .base.severity = SEVERITY_OK,
        .base.about = "GPU use and memory",
        .base.text = "with processes, clocks and throttling",
    };
    struct gpu_processes processes = {0};
    struct timing timing = {0};

    for (size_t i = 0; i < gpus->count; i++) {
        int64_t began_us = clock_now_us();
        struct gpu_status status;

        if (!gpus->of[i].is_open)
            continue;
        gpu_read_status(&gpus->of[i].device, &status);
        if (!gpu_read_processes(&gpus->of[i].device, &processes)) {
            finding.base.severity = SEVERITY_WARN;
            finding.base.text =
                "the driver lists no processes, so the command's own memory is unknown";
        }
        timing_add(&timing, (struct reading){0}, began_us);
    }
    free(processes.items);
    finding.cost_s = timing_cost_s(&timing);
    probe_report(probe, &finding);
}

static void report_no_gpus(const struct doctor_probe *probe, enum severity status, const char *why)
{
    const struct doctor_finding finding = {
        .base.id = "gpu.none",
        .base.severity = status,
        .base.about = "GPUs",
        .base.text = why,
    };

    probe_report(probe, &finding);
}

static void report_driver_problem(const struct doctor_probe *probe, const char *problem)
{
    const struct doctor_finding finding = {
        .base.id = "gpu.driver",
        .base.severity = SEVERITY_FAIL,
        .base.about = "GPU driver",
        .base.text = problem,
    };

    probe_report(probe, &finding);
}

/* List the GPUs that the drivers list, and open those that are selected.  Return true if any opens.
 */
static bool open_gpus(struct probed_gpus *gpus, const struct gpu_inventory *inventory,
                      const struct gpu_selection *selection, const struct gpu_options *options)
{
    bool any_open = false;

    gpus->count = gpu_inventory_listed(inventory);
    for (size_t i = 0; i < gpus->count; i++) {
        struct probed_gpu *gpu = &gpus->of[i];

        gpu_device_init(&gpu->device, inventory, selection, i);
        gpu->is_selected = gpu_is_selected(selection, &inventory->gpus[i]);
        if (inventory->gpus[i].state == GPU_HUNG) {
            err_format(&gpu->why, 0, "its driver does not answer for it; run 'gpuward check'");
            continue;
        }
        if (gpu->is_selected && gpu_device_open(&gpu->device, options, &gpu->why) == 0) {
            gpu->is_open = true;
            any_open = true;
        }
    }
    return any_open;
}

void probe_gpus(const struct doctor_probe *probe)
{
    static struct gpu_inventory inventory;
    static struct probed_gpus gpus;
    const struct gpu_options options = {
        .root = probe->root,
        .proc = open("/proc", O_PATH | O_CLOEXEC),
        .driver_dir = probe->options->settings->driver_dir,
    };
    struct gpu_selection selection = {0};
    struct err hidden;

    gpu_inventory_take(
        &inventory, &options,
        &(struct inventory_request){.depth = INVENTORY_FROM_DRIVER, .skips_hung = true});
    if (gpu_select_visible(&selection, &inventory, &options, environ, &hidden) != 0)
        report_no_gpus(probe, SEVERITY_WARN, hidden.text);
    for (size_t i = 0; i < inventory.problem_count; i++)
        report_driver_problem(probe, inventory.problems[i].text);
    if (inventory.count == 0 && inventory.problem_count == 0)
        report_no_gpus(probe, SEVERITY_OFF, "no NVIDIA, AMD or Intel driver is loaded");

    bool any_open = open_gpus(&gpus, &inventory, &selection, &options);
    if (any_open)
        probe_watch(read_all, &gpus);
    for (size_t i = 0; i < gpus.count; i++)
        report_gpu(probe, &gpus.of[i]);
    if (any_open)
        report_status_cost(probe, &gpus);
    probe_cap(probe, &inventory);
}
