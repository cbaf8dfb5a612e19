/* This file chooses the GPU to test, and sees that it is nobody else's. */
#include "doctor/selftest/stage.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/units.h"
#include "gpu/health.h"
#include "health/neighbours.h"

/* These limits reveal work whose processes are hidden from us, as in a container. */
enum { BUSY_PERCENT = 10 };
#define UNEXPLAINED_BYTES GIB
#define USE_LAGS_US (1100 * MS_US) /* behind work that has ended */

/* The driver lists one of our own processes for a while after its end. */
#define LEAVING_US (3 * SECOND_US)

static void take_inventory(struct gpu_inventory *inventory, const struct gpu_options *options)
{
    gpu_inventory_take(inventory, options,
                       &(struct inventory_request){.depth = INVENTORY_FROM_DRIVER});
}

int selftest_open_unit(struct gpu_device *device, const struct gpu_options *options,
                       struct err *err)
{
    if (gpu_has_slices(&device->gpu) && device->parts != 0)
        device->parts = 1U << __builtin_ctz(device->parts);
    return gpu_device_open(device, options, err);
}

const char *selftest_slice_of(const struct gpu_device *device)
{
    if (!gpu_has_slices(&device->gpu) || device->parts == 0)
        return "";
    return device->gpu.parts[__builtin_ctz(device->parts)].uuid;
}

struct gpu_device *stage_open_gpu(struct stage *stage)
{
    static struct gpu_inventory inventory;
    static struct gpu_device device;
    const struct settings *settings = stage->options->settings;
    const struct gpu_options options = gpu_options_open(settings->sys_root, settings->driver_dir);
    struct gpu_selection selection = {0};
    struct err why = {.text = "the driver no longer shows the GPU"};

    take_inventory(&inventory, &options);
    if (inventory.problem_count > 0)
        why = inventory.problems[0];
    gpu_select_named(&selection, &inventory, stage->subject->unit, NULL);
    for (size_t i = 0; i < inventory.count; i++) {
        if (!gpu_is_selected(&selection, &inventory.gpus[i]))
            continue;
        gpu_device_init(&device, &inventory, &selection, i);
        if (selftest_open_unit(&device, &options, &why) == 0)
            return &device;
    }
    stage_say(stage, SEVERITY_FAIL, "%s", why.text);
    return NULL;
}

/* Fail if Slurm has given the GPU to another job.  Unless the user `named` it, fail also if Slurm
 * may have. */
static int check_jobs(struct neighbours *neighbours, struct gpu_device *gpu, bool named,
                      struct err *err)
{
    uint32_t holder = neighbours_holder(neighbours, gpu->gpu.pci, selftest_slice_of(gpu));

    if (holder)
        return err_set(err, 0, "Slurm has given it to job %" PRIu32, holder);
    if (!named && neighbours->job == 0 && neighbours_any_unknown(neighbours))
        return err_set(err, 0, "a Slurm job runs here and may have been given it");
    return 0;
}

/* Return how many of the system's daemons are on the GPU.  Return -1 if any other process is. */
static int check_processes(struct neighbours *neighbours, struct gpu_device *gpu, struct err *err)
{
    struct gpu_processes list = {0};
    int result = 0;

    gpu_read_processes(gpu, &list);
    for (size_t i = 0; i < list.count; i++) {
        struct found_process process =
            neighbours_identify(neighbours, &list.items[i], gpu->gpu.pci, "");

        if (!process.whose.is_tolerated) {
            found_process_describe(&process);
            result = err_set(err, 0, "%s is on it", process.name);
            break;
        }
        result++;
    }
    free(list.items);
    return result;
}

/* Fail, with the reason, if someone else has the GPU.  Once the test has `begun`, only jobs and
 * processes count, since its use and its memory may be our own. */
static int check_free(const struct selftest_options *options, struct gpu_device *gpu, bool begun,
                      struct err *err)
{
    AUTO_NEIGHBOURS struct neighbours neighbours;
    AUTO_OWNERS struct owners owners = {0};
    struct gpu_status status = {0};

    neighbours_read(&neighbours, options->settings, owner_of(&owners, getpid()).job, 0);
    if (check_jobs(&neighbours, gpu, options->device != NULL, err) != 0)
        return -1;

    int daemons = check_processes(&neighbours, gpu, err);
    if (daemons < 0)
        return -1;
    if (begun)
        return 0;
    gpu_read_status(gpu, &status);
    if (status.of[GPU_METRIC_BUSY].value > BUSY_PERCENT) {
        clock_sleep_for(USE_LAGS_US);
        gpu_read_status(gpu, &status);
    }
    if (status.of[GPU_METRIC_BUSY].value > BUSY_PERCENT)
        return err_set(err, 0, "it is %" PRIu64 "%% busy", status.of[GPU_METRIC_BUSY].value);
    if (daemons == 0 && !gpu->memory_is_shared &&
        status.of[GPU_METRIC_MEMORY].value > gpu->memory_idle_bytes + UNEXPLAINED_BYTES)
        return err_set(err, 0, "%s of its memory is in use",
                       units_bytes((double)status.of[GPU_METRIC_MEMORY].value).text);
    return 0;
}

int selftest_check_free(const struct selftest_options *options, struct gpu_device *gpu,
                        struct err *err)
{
    return check_free(options, gpu, false, err);
}

/* Select the GPU that `name` names, or else all that are visible. */
static int select_candidates(struct gpu_selection *selection, struct gpu_inventory *inventory,
                             const struct gpu_options *hardware, const char *name, struct err *err)
{
    if (gpu_inventory_listed(inventory) == 0) {
        const char *why = "no NVIDIA, AMD or Intel driver shows one here";

        if (inventory->problem_count > 0)
            why = inventory->problems[0].text;
        return err_set(err, 0, "there is no GPU to test: %s", why);
    }
    if (!name)
        return gpu_select_visible(selection, inventory, hardware, environ, err);
    if (gpu_select_named(selection, inventory, name, err) != 0)
        return err_wrap(err, "--devices");
    return 0;
}

/* Open the first candidate that is free.  Fail with what is wrong with the last. */
static int choose(struct gpu_device *device, const struct selftest_options *options,
                  struct err *err)
{
    static struct gpu_inventory inventory;
    const struct settings *settings = options->settings;
    const struct gpu_options hardware = gpu_options_open(settings->sys_root, settings->driver_dir);
    struct gpu_selection selection = {0};

    take_inventory(&inventory, &hardware);
    if (select_candidates(&selection, &inventory, &hardware, options->device, err) != 0)
        return -1;
    for (size_t i = 0; i < inventory.count; i++) {
        const struct gpu *gpu = &inventory.gpus[i];

        if (!gpu_is_selected(&selection, gpu))
            continue;
        if (gpu->state == GPU_DENIED || gpu->lacks_sensor) {
            err_format(err, 0, "GPU %u is not yours to use", gpu->index);
            continue;
        }
        gpu_device_init(device, &inventory, &selection, i);
        if (selftest_open_unit(device, &hardware, err) == 0 &&
            selftest_check_free(options, device, err) == 0)
            return 0;
        gpu_device_close(device);
        err_prefix(err, "the self-test needs a GPU to itself, and will not use GPU %u", gpu->index);
    }
    return -1;
}

static void describe(const struct gpu_device *device, struct subject_gpu *subject)
{
    const struct gpu *gpu = &device->gpu;
    const char *slice = selftest_slice_of(device);
    const char *unit = gpu->pci;

    if (*slice)
        unit = slice;
    else if (gpu_runs_cuda(gpu))
        unit = gpu->uuid;
    text_copy(subject->unit, sizeof(subject->unit), unit);
    text_copy(subject->pci, sizeof(subject->pci), gpu->pci);
    text_copy(subject->vendor, sizeof(subject->vendor), gpu_vendor_name(gpu));
    text_copy(subject->model, sizeof(subject->model), gpu->model);
    text_copy(subject->driver, sizeof(subject->driver), gpu->driver);
    subject->runs_cuda = gpu_runs_cuda(gpu);
    subject->vendor_has_health = gpu_vendor_has_health(gpu);
    subject->is_slice = *slice != '\0';
    subject->memory_bytes = device->memory_total_bytes;
    subject->power_limit_uw = device->power_limit_uw;
}

/* Give our own last process the time to leave the GPU.  Fail if someone still has it then. */
static int wait_until_free(const struct selftest_options *options, struct gpu_device *gpu,
                           struct err *err)
{
    int64_t until_us = clock_now_us() + LEAVING_US;

    while (check_free(options, gpu, true, err) != 0) {
        if (clock_now_us() >= until_us)
            return err_wrap(err, "the GPU is no longer free");
        clock_sleep_for(50 * MS_US);
    }
    return 0;
}

void selftest_guard(int fd, const struct selftest_options *options, struct subject_gpu *subject)
{
    static struct gpu_device gpu;
    const struct err all_clear = {0};
    struct err err = {0};
    char question;

    if (choose(&gpu, options, &err) != 0) {
        fs_write_all(fd, &err, sizeof(err));
        return;
    }
    describe(&gpu, subject);
    fs_write_all(fd, &all_clear, sizeof(all_clear));
    while (read(fd, &question, 1) == 1) {
        if (wait_until_free(options, &gpu, &err) == 0)
            fs_write_all(fd, &all_clear, sizeof(all_clear));
        else
            fs_write_all(fd, &err, sizeof(err));
    }
}
