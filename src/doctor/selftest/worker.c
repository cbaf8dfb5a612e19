#include "doctor/selftest/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

/* The worker is sent its setup, and then orders.  Both ends are the same program, so structures go
 * as they are. */
struct worker_setup {
    char sys_root[PATH_MAX], driver_dir[PATH_MAX];
    char unit[GPU_UUID_SIZE];
};

struct worker_order {
    enum { ORDER_LOAD, ORDER_TAKE, ORDER_CALLS } kind;
    int64_t duration_us;
    size_t path;
    uint64_t bytes;
};

struct worker_reply {
    enum gpu_answer answer;
    struct err err;
    double per_second;
    uint64_t free_bytes, total_bytes;
};

static bool receive(int fd, void *data, size_t size)
{
    return recv(fd, data, size, MSG_WAITALL) == (ssize_t)size;
}

/* Carry out one order, and send its answer. */
static void serve_order(int fd, const struct worker_order *order, struct gpu_trial *trial,
                        const struct call_table *calls)
{
    struct worker_reply reply = {.answer = GPU_GRANTED};

    switch (order->kind) {
    case ORDER_LOAD:
        if (gpu_trial_work(trial, order->duration_us, &reply.per_second, &reply.err) != 0)
            reply.answer = GPU_BROKE;
        break;
    case ORDER_TAKE:
        if (gpu_path_at(order->path))
            reply.answer = gpu_trial_take(trial, order->path, order->bytes, &reply.err);
        break;
    case ORDER_CALLS:
        fs_write_all(fd, calls, sizeof(*calls));
        return;
    }
    fs_write_all(fd, &reply, sizeof(reply));
}

void selftest_worker_main(int fd)
{
    static struct call_table calls;
    struct worker_reply reply = {.answer = GPU_BROKE};
    struct worker_setup setup;
    struct worker_order order;

    if (!receive(fd, &setup, sizeof(setup)))
        return;
    call_table_observe(&calls);

    const struct gpu_options options = {
        .root = fs_open_root(setup.sys_root, NULL), .proc = -1, .driver_dir = setup.driver_dir};
    struct gpu_trial *trial = gpu_trial_open(&options, setup.unit, &reply.err);

    if (trial && gpu_trial_memory(trial, &reply.free_bytes, &reply.total_bytes, &reply.err) == 0)
        reply.answer = GPU_GRANTED;
    fs_write_all(fd, &reply, sizeof(reply));
    if (!trial)
        return;
    while (receive(fd, &order, sizeof(order)))
        serve_order(fd, &order, trial, &calls);
}

static bool join_cgroup(const char *cgroup_dir)
{
    char path[PATH_MAX];

    text_format(path, sizeof(path), "%s/cgroup.procs", cgroup_dir);

    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && fs_write_all(fd, "0\n", 2) == 0;
}

/* Start gpuward afresh as the worker, with `fd` as its input.  This returns only if that fails,
 * with errno set. */
static void exec_worker(int fd, const struct confinement *confinement)
{
    char *arguments[] = {"gpuward", "internal", "selftest", NULL};
    char *const *environment = confinement->environment;

    if (!environment)
        environment = environ;
    if (confinement->cgroup_dir && !join_cgroup(confinement->cgroup_dir))
        return;
    if (dup2(fd, STDIN_FILENO) < 0)
        return;
    execve("/proc/self/exe", arguments, environment);
}

static void become_worker(int fd, void *arg)
{
    struct worker_reply reply = {.answer = GPU_BROKE};

    exec_worker(fd, arg);
    err_format(&reply.err, errno, "cannot start the test's CUDA process");
    fs_write_all(fd, &reply, sizeof(reply));
}

/* Send the worker a message.  If it is dead, the wait for its answer finds that out. */
static void tell(struct cuda_worker *worker, const char *doing, const void *data, size_t size)
{
    worker->doing = doing;
    fs_write_all(worker->child.fd, data, size);
}

/* Read the worker's answer.  Fail with what it was doing, if it crashes or runs out of time. */
static int hear(struct cuda_worker *worker, void *data, size_t size, struct err *err)
{
    if (child_read(&worker->child, data, size, worker->deadline_us))
        return 0;
    if (clock_now_us() < worker->deadline_us)
        return err_set(err, 0, "the test's CUDA process crashed in %s", worker->doing);
    return err_set(err, 0, "the test's CUDA process ran out of time in %s", worker->doing);
}

static enum gpu_answer await_reply(struct cuda_worker *worker, struct worker_reply *reply,
                                   struct err *err)
{
    if (hear(worker, reply, sizeof(*reply), err) != 0)
        return GPU_BROKE;
    *err = reply->err;
    return reply->answer;
}

int cuda_worker_start(struct cuda_worker *worker, const struct stage *stage,
                      struct confinement confinement, struct err *err)
{
    const struct settings *settings = stage->options->settings;
    struct worker_setup setup = {0};
    struct worker_reply reply;

    *worker = (struct cuda_worker){.deadline_us = stage->deadline_us};
    if (child_start(&worker->child, "gw-cuda", CHILD_DIES_WITH_US, become_worker, &confinement,
                    err) != 0)
        return -1;
    text_copy(setup.sys_root, sizeof(setup.sys_root), settings->sys_root);
    text_copy(setup.driver_dir, sizeof(setup.driver_dir), settings->driver_dir);
    text_copy(setup.unit, sizeof(setup.unit), stage->subject->unit);
    tell(worker, "starting CUDA", &setup, sizeof(setup));
    if (await_reply(worker, &reply, err) != GPU_GRANTED)
        return -1;
    worker->free_bytes = reply.free_bytes;
    worker->total_bytes = reply.total_bytes;
    return 0;
}

void cuda_worker_stop(struct cuda_worker *worker)
{
    child_kill(&worker->child);
    child_wait(&worker->child, worker->deadline_us);
}

void cuda_worker_begin_load(struct cuda_worker *worker, int64_t duration_us)
{
    const struct worker_order order = {.kind = ORDER_LOAD, .duration_us = duration_us};

    tell(worker, "running a kernel", &order, sizeof(order));
}

int cuda_worker_end_load(struct cuda_worker *worker, double *kernels_per_second, struct err *err)
{
    struct worker_reply reply;

    if (await_reply(worker, &reply, err) != GPU_GRANTED)
        return -1;
    *kernels_per_second = reply.per_second;
    return 0;
}

enum gpu_answer cuda_worker_take(struct cuda_worker *worker, size_t path, uint64_t bytes,
                                 struct err *err)
{
    const struct worker_order order = {.kind = ORDER_TAKE, .path = path, .bytes = bytes};
    struct worker_reply reply;

    tell(worker, gpu_path_at(path)->call, &order, sizeof(order));
    return await_reply(worker, &reply, err);
}

int cuda_worker_calls(struct cuda_worker *worker, struct call_table *calls, struct err *err)
{
    const struct worker_order order = {.kind = ORDER_CALLS};

    tell(worker, "answering", &order, sizeof(order));
    return hear(worker, calls, sizeof(*calls), err);
}
