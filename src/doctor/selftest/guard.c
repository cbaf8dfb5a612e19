/* This file chooses the GPU to test, and sees that it is nobody else's. */
#include "doctor/selftest/stage.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/units.h"
#include "health/tenant.h"

/* These limits reveal work whose processes are hidden from us, as in a container. */
enum { BUSY_PERCENT = 10 };
#define UNEXPLAINED_BYTES GIB
#define USE_LAGS_US (1100 * MS_US) /* behind work that has ended */

/* The driver lists one of our own processes for a while after its end. */
#define LEAVING_US (3 * SECOND_US)

struct gpu_options selftest_hardware(const struct settings *settings)
{
    return (struct gpu_options){
        .root = fs_open_root(settings->sys_root, NULL),
        .proc = fs_open_root("/proc", NULL),
        .driver_dir = settings->driver_dir,
    };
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
    if (list.problem_count > 0)
        stage_say(stage, OUTCOME_FAIL, "%s", list.problems[0].text);
    else
        stage_say(stage, OUTCOME_FAIL, "the driver no longer shows the GPU");
    return NULL;
}

/* Leave only the first selected slice selected, since CUDA shows a process only one.  Return its
 * UUID, or "" if there is none. */
static const char *keep_one_slice(struct gpu *gpu)
{
    const char *slice = "";

    if (!gpu_runs_cuda(gpu))
        return "";
    for (size_t i = 0; i < gpu->part_count; i++) {
        if (*slice)
            gpu->parts[i].selected = false;
        else if (gpu->parts[i].selected)
            slice = gpu->parts[i].uuid;
    }
    return slice;
}

/* Fail if Slurm has given the GPU to another job.  Unless the user `named` it, fail also if Slurm
 * may have. */
static int check_jobs(struct neighbours *neighbours, struct gpu *gpu, bool named, struct err *err)
{
    uint32_t holder = neighbours_holder(neighbours, gpu->pci, keep_one_slice(gpu));

    if (holder)
        return err_set(err, 0, "Slurm has given it to job %" PRIu32, holder);
    if (!named && neighbours->job == 0 && neighbours_any_unknown(neighbours))
        return err_set(err, 0, "a Slurm job runs here and may have been given it");
    return 0;
}

/* Return how many of the system's daemons are on the GPU.  Return -1 if any other process is. */
static int check_processes(struct neighbours *neighbours, struct gpu *gpu, struct err *err)
{
    static struct gpu_health seen;
    struct gpu_users users = {0};
    int daemons = 0;

    gpu_read_users(gpu, &users);
    for (size_t i = 0; i < users.count; i++) {
        seen.tenants[0].user = users.users[i];

        struct tenant process = tenant_identify(neighbours, gpu->pci, &seen, 0, true);
        if (process.tenancy != TENANT_DAEMON) {
            free(users.users);
            return err_set(err, 0, "%s is on it", process.name);
        }
        daemons++;
    }
    free(users.users);
    return daemons;
}

/* Fail, with the reason, if someone else has the GPU.  Once the test has `begun`, only jobs and
 * processes count, since its use and its memory may be our own. */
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
    if (daemons < 0)
        return -1;
    if (begun)
        return 0;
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

/* Select the GPU that `device` names, or else all that are visible. */
static int select_candidates(struct gpu_list *list, const char *device, struct err *err)
{
    if (list->count == 0) {
        const char *why = "no NVIDIA, AMD or Intel driver shows one here";

        if (list->problem_count > 0)
            why = list->problems[0].text;
        return err_set(err, 0, "there is no GPU to test: %s", why);
    }
    if (!device)
        return gpu_select_visible(list, environ, err);
    if (gpu_select_named(list, device, err) != 0)
        return err_wrap(err, "--devices");
    return 0;
}

/* Return the first candidate that is free, prepared; or NULL, with what is wrong with the last. */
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
    const char *unit = gpu->pci;

    if (*slice)
        unit = slice;
    else if (gpu_runs_cuda(gpu))
        unit = gpu->uuid;
    text_copy(subject->unit, sizeof(subject->unit), unit);
    text_copy(subject->pci, sizeof(subject->pci), gpu->pci);
    text_copy(subject->vendor, sizeof(subject->vendor), gpu_vendor(gpu));
    text_copy(subject->model, sizeof(subject->model), gpu->model);
    text_copy(subject->driver, sizeof(subject->driver), gpu->driver);
    subject->runs_cuda = gpu_runs_cuda(gpu);
    subject->is_slice = *slice != '\0';
    subject->memory_bytes = gpu->memory_total_bytes;
    subject->power_limit_uw = gpu->power_limit_uw;
}

/* Give our own last process the time to leave the GPU.  Fail if someone still has it then. */
static int wait_until_free(const struct selftest_options *options, struct gpu *gpu, struct err *err)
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
    static struct gpu_list list;
    const struct gpu_options hardware = selftest_hardware(options->settings);
    const struct err all_clear = {0};
    struct err err = {0};
    char question;

    gpu_list_open(&list, &hardware);

    struct gpu *gpu = choose(&list, options, &err);
    if (!gpu) {
        fs_write_all(fd, &err, sizeof(err));
        return;
    }
    describe(gpu, subject);
    fs_write_all(fd, &all_clear, sizeof(all_clear));
    while (read(fd, &question, 1) == 1) {
        if (wait_until_free(options, gpu, &err) == 0)
            fs_write_all(fd, &all_clear, sizeof(all_clear));
        else
            fs_write_all(fd, &err, sizeof(err));
    }
}
