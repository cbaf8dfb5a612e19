/* This file gets the driver's answers for a snapshot, from children that may hang or crash. */
#include "doctor/snapshot/parts.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/child_call.h"
#include "base/clock.h"
#include "base/text.h"
#include "doctor/selftest/stage.h"
#include "gpu/answers.h"

/* Without persistence mode, a healthy driver takes seconds over one call. */
#define ONE_CALL_US (10 * SECOND_US)

enum { MAX_HANGS = 3 };

/* The request is in memory that the children share with us. */
struct answers_request {
    const struct settings *settings;
    struct answers_progress progress;
    struct free_gpu {
        unsigned index;
        char uuid[GPU_UUID_SIZE]; /* of the board, or of its first slice */
    } free_gpus[GPU_MAX];
    size_t free_count, tried_count;
};

static void ask_nvml(int fd, void *arg)
{
    struct answers_request *request = arg;
    const struct gpu_options options =
        gpu_options_open(request->settings->sys_root, request->settings->driver_dir);

    answers_write_nvml(&options, &request->progress, fd);
}

static void ask_cuda(int fd, void *arg)
{
    const struct answers_request *request = arg;
    const struct gpu_options options =
        gpu_options_open(request->settings->sys_root, request->settings->driver_dir);

    answers_write_cuda(&options, fd);
}

/* Fill request->free_gpus, since a context must not be made on a GPU that is someone's. */
static void find_free_gpus(int fd, void *arg)
{
    static struct gpu_inventory inventory;
    static struct settings settings;
    struct answers_request *request = arg;
    const struct gpu_options options =
        gpu_options_open(request->settings->sys_root, request->settings->driver_dir);
    const struct selftest_options test = {.settings = &settings};

    (void)fd;

    /* The hooks' list of jobs is read where there is one, but a snapshot makes no StateDir. */
    settings = *request->settings;
    if (access(settings_state_dir(&settings), F_OK) != 0)
        text_copy(settings.state_dir, sizeof(settings.state_dir), SNAPSHOT_NO_STATE);
    gpu_inventory_take(&inventory, &options,
                       &(struct inventory_request){.depth = INVENTORY_FROM_DRIVER});
    for (size_t i = 0; i < inventory.count; i++) {
        const struct gpu *gpu = &inventory.gpus[i];
        struct free_gpu *found = &request->free_gpus[request->free_count];
        struct gpu_selection selection = {0};
        struct gpu_device device;

        if (!gpu_runs_cuda(gpu) || !gpu_is_measurable(gpu))
            continue;
        gpu_select(&selection, (struct gpu_ref){.gpu = i});
        gpu_device_init(&device, &inventory, &selection, i);

        bool is_free = selftest_open_unit(&device, &options, NULL) == 0 &&
                       selftest_check_free(&test, &device, NULL) == 0;
        gpu_device_close(&device);
        if (!is_free)
            continue;
        found->index = gpu->index;
        if (gpu_has_slices(gpu))
            text_copy(found->uuid, sizeof(found->uuid), selftest_slice_of(&device));
        else
            text_copy(found->uuid, sizeof(found->uuid), gpu->uuid);
        request->free_count++;
    }
}

static void try_kernel(int fd, void *arg)
{
    const struct answers_request *request = arg;
    const struct gpu_options options =
        gpu_options_open(request->settings->sys_root, request->settings->driver_dir);
    const struct free_gpu *gpu = &request->free_gpus[request->tried_count];

    answers_write_kernel(&options, gpu->uuid, gpu->index, fd);
}

static bool has_gone_silent(const struct child_call *call)
{
    return clock_now_us() - call->heard_us >= ONE_CALL_US;
}

/* Run `work` in a child, and append what it writes for as long as it goes on writing.  If it stops
 * in a call, end that call's line with what happened.  Return false then, and also if the child
 * hangs elsewhere or cannot start. */
static bool ask_in_child(void (*work)(int fd, void *arg), struct answers_request *request,
                         struct buf *answers)
{
    AUTO_CHILD_CALL struct child_call call = {
        .name = "gw-snapshot",
        .work = work,
        .arg = request,
        .deadline_us = NEVER_US,
        .is_stuck = has_gone_silent,
    };
    enum child_outcome outcome = child_call(&call);

    buf_append(answers, buf_text(&call.answer), call.answer.size);
    if (call.answer.failed)
        answers->failed = true;
    if (call.answer.size == 0 || text_ends_with(call.answer.data, "\n"))
        return outcome != CHILD_TIMED_OUT && outcome != CHILD_NOT_STARTED;
    if (outcome == CHILD_TIMED_OUT)
        buf_puts(answers, " Hang=yes\n");
    else
        buf_puts(answers, " Crash=yes\n");
    return false;
}

/* Ask NVML, then CUDA, and then run a kernel on each free GPU.  After a hang or a crash in NVML, a
 * new child goes on with the next GPU, but no kernel is run. */
static void ask_all(struct answers_request *request, struct buf *answers)
{
    int hangs = 0;

    while (!ask_in_child(ask_nvml, request, answers)) {
        hangs++;
        if (!request->progress.has_started || hangs == MAX_HANGS)
            return;
    }
    if (request->progress.gpu_count == 0)
        return;
    if (!ask_in_child(ask_cuda, request, answers) || hangs > 0)
        return;
    ask_in_child(find_free_gpus, request, answers);
    while (request->tried_count < request->free_count && hangs < MAX_HANGS) {
        if (!ask_in_child(try_kernel, request, answers))
            hangs++;
        request->tried_count++;
    }
}

void snapshot_ask_driver(const struct settings *settings, struct buf *answers)
{
    struct answers_request *request =
        mmap(NULL, sizeof(*request), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (request == MAP_FAILED) {
        answers->failed = true;
        return;
    }
    request->settings = settings;
    ask_all(request, answers);
    munmap(request, sizeof(*request));
}
