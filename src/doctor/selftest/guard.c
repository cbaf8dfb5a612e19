/* Choosing the GPU to test, and seeing that it is nobody else's. */
#include "doctor/selftest/stage.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/units.h"
#include "health/tenant.h"

/* For work whose processes are hidden from us, as in a container. */
enum { BUSY_PERCENT = 10 };
#define UNEXPLAINED_BYTES GIB
#define USE_LAGS_US (1100 * MS_US) /* behind work that has ended */

/* The driver lists one of our own processes for a while after its end. */
#define LEAVING_US (3 * SECOND_US)

struct gpu_options selftest_hardware(const struct settings *settings)
{
    return (struct gpu_options){fs_open_root(settings->sys_root, NULL), fs_open_root("/proc", NULL),
                                settings->driver_dir};
}

struct gpu *stage_open_gpu(struct stage *stage)
{
    static struct gpu_list list;
    const struct gpu_options options = selftest_hardware(stage->options->settings);

    gpu_list_open(&list, &options);
    gpu_select_named(&list, stage->subject->unit, NULL);
    for (size_t i = 0; i < list.count; i++) {
        if (list.gpus[i]->selected) {
            gpu_prepare(&list, list.gpus[i]);
            return list.gpus[i];
        }
    }
    stage_say(stage, OUTCOME_FAIL, "%s",
              list.problem_count > 0 ? list.problems[0].text
                                     : "the driver no longer shows the GPU");
    return NULL;
}

/* CUDA shows a process only one slice. */
static const char *keep_one_slice(struct gpu *gpu)
{
    const char *slice = "";

    for (size_t i = 0; i < gpu->part_count && gpu_runs_cuda(gpu); i++) {
        gpu->parts[i].selected &= !*slice;
        if (gpu->parts[i].selected)
            slice = gpu->parts[i].uuid;
    }
    return slice;
}

static int check_jobs(struct neighbours *neighbours, struct gpu *gpu, bool named, struct err *err)
{
    uint32_t holder = neighbours_holder(neighbours, gpu->pci, keep_one_slice(gpu));

    if (holder)
        return err_set(err, 0, "Slurm has given it to job %" PRIu32, holder);
    if (!named && neighbours->job == 0 && neighbours_any_unknown(neighbours))
        return err_set(err, 0, "a Slurm job runs here and may have been given it");
    return 0;
}

/* Returns how many of the system's daemons are on it, or -1. */
static int check_processes(struct neighbours *neighbours, struct gpu *gpu, struct err *err)
{
    static struct gpu_health seen;
    struct gpu_users users = {0};
    int daemons = 0;

    gpu_read_users(gpu, &users);
    for (size_t i = 0; i < users.count && daemons >= 0; i++) {
        seen.tenants[0].user = users.users[i];

        struct tenant tenant = tenant_identify(neighbours, gpu->pci, &seen, 0, true);
        daemons = tenant.tenancy == TENANT_DAEMON ? daemons + 1
                                                  : err_set(err, 0, "%s is on it", tenant.name);
    }
    free(users.users);
    return daemons;
}

/* Once we have begun, its use and its memory may be our own. */
static int check_free(const struct selftest_options *options, struct gpu *gpu, bool begun,
                      struct err *err)
{
    AUTO_NEIGHBOURS struct neighbours neighbours = {.settings = options->settings};
    struct gpu_status status = {0};

    neighbours.job = owner_of(&neighbours.owners, getpid()).job;
    neighbours_read(&neighbours);
    if (check_jobs(&neighbours, gpu, options->device != NULL, err) != 0)
        return -1;

    int daemons = check_processes(&neighbours, gpu, err);
    if (daemons < 0 || begun)
        return MIN(daemons, 0);
    gpu_read_status(gpu, &status);
    if (status.busy_percent.value > BUSY_PERCENT) {
        clock_sleep_for(USE_LAGS_US);
        gpu_read_status(gpu, &status);
    }
    if (status.busy_percent.value > BUSY_PERCENT)
        return err_set(err, 0, "it is %" PRIu64 "%% busy", status.busy_percent.value);
    if (daemons == 0 && !gpu->memory_is_shared &&
        status.memory_used_bytes.value > gpu->memory_idle_bytes + UNEXPLAINED_BYTES)
        return err_set(err, 0, "%s of its memory is in use",
                       units_bytes((double)status.memory_used_bytes.value).text);
    return 0;
}

int selftest_check_free(const struct selftest_options *options, struct gpu *gpu, struct err *err)
{
    return check_free(options, gpu, false, err);
}

static int select_candidates(struct gpu_list *list, const char *device, struct err *err)
{
    if (list->count == 0)
        return err_set(err, 0, "there is no GPU to test: %s",
                       list->problem_count > 0 ? list->problems[0].text
                                               : "no NVIDIA, AMD or Intel driver shows one here");
    if (device)
        return gpu_select_named(list, device, err) == 0 ? 0 : err_wrap(err, "--devices");
    return gpu_select_visible(list, environ, err);
}

static struct gpu *choose(struct gpu_list *list, const struct selftest_options *options,
                          struct err *err)
{
    if (select_candidates(list, options->device, err) != 0)
        return NULL;
    for (size_t i = 0; i < list->count; i++) {
        struct gpu *gpu = list->gpus[i];

        if (!gpu->selected)
            continue;
        if (!gpu->allowed) {
            err_format(err, 0, "GPU %u is not yours to use", gpu->index);
            continue;
        }
        keep_one_slice(gpu);
        gpu_prepare(list, gpu);
        if (selftest_check_free(options, gpu, err) == 0)
            return gpu;
        err_prefix(err, "the self-test needs a GPU to itself, and will not use GPU %u", gpu->index);
    }
    return NULL;
}

static void describe(struct gpu *gpu, struct subject_gpu *subject)
{
    const char *slice = keep_one_slice(gpu);

    text_copy(subject->unit, sizeof(subject->unit),
              *slice               ? slice
              : gpu_runs_cuda(gpu) ? gpu->uuid
                                   : gpu->pci);
    text_copy(subject->pci, sizeof(subject->pci), gpu->pci);
    text_copy(subject->vendor, sizeof(subject->vendor), gpu_vendor(gpu));
    text_copy(subject->model, sizeof(subject->model), gpu->model);
    text_copy(subject->driver, sizeof(subject->driver), gpu->driver);
    subject->runs_cuda = gpu_runs_cuda(gpu);
    subject->is_slice = *slice;
    subject->memory_bytes = gpu->memory_total_bytes;
    subject->power_limit_uw = gpu->power_limit_uw;
}

void selftest_guard(int fd, const struct selftest_options *options, struct subject_gpu *subject)
{
    static struct gpu_list list;
    const struct gpu_options hardware = selftest_hardware(options->settings);
    const struct err all_clear = {0};
    struct err err = {0};
    char question;

    gpu_list_open(&list, &hardware);

    struct gpu *gpu = choose(&list, options, &err);
    if (gpu)
        describe(gpu, subject);
    fs_write_all(fd, gpu ? &all_clear : &err, sizeof(err));
    while (gpu && read(fd, &question, 1) == 1) {
        int64_t until_us = clock_now_us() + LEAVING_US;
        bool is_free;

        while (!(is_free = check_free(options, gpu, true, &err) == 0) && clock_now_us() < until_us)
            clock_sleep_for(50 * MS_US);
        err_prefix(&err, "the GPU is no longer free");
        fs_write_all(fd, is_free ? &all_clear : &err, sizeof(err));
    }
}
