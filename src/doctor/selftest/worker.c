#include "doctor/selftest/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

/* The first thing that it is sent.  Both ends are the same program, so structures go as they are.
 */
struct briefing {
    char sys_root[PATH_MAX], driver_dir[PATH_MAX];
    char unit[GPU_UUID_SIZE];
};

struct order {
    enum { ORDER_LOAD, ORDER_TAKE, ORDER_CALLS } kind;
    int64_t duration_us;
    size_t path;
    uint64_t bytes;
};

struct reply {
    enum gpu_answer answer;
    struct err err;
    double per_second;
    uint64_t free_bytes, total_bytes;
};

static bool receive(int fd, void *data, size_t size)
{
    return recv(fd, data, size, MSG_WAITALL) == (ssize_t)size;
}

void selftest_worker_main(int fd)
{
    static struct call_table calls;
    struct reply reply = {.answer = GPU_BROKE};
    struct briefing briefing;
    struct order order;

    if (!receive(fd, &briefing, sizeof(briefing)))
        return;
    call_table_observe(&calls);

    struct gpu_trial *trial = gpu_trial_open(
        &(struct gpu_options){fs_open_root(briefing.sys_root, NULL), -1, briefing.driver_dir},
        briefing.unit, &reply.err);
    if (trial && gpu_trial_memory(trial, &reply.free_bytes, &reply.total_bytes, &reply.err) == 0)
        reply.answer = GPU_GRANTED;
    fs_write_all(fd, &reply, sizeof(reply));
    while (trial && receive(fd, &order, sizeof(order))) {
        reply = (struct reply){.answer = GPU_GRANTED};
        if (order.kind == ORDER_TAKE && gpu_path_at(order.path))
            reply.answer = gpu_trial_take(trial, order.path, order.bytes, &reply.err);
        if (order.kind == ORDER_LOAD &&
            gpu_trial_work(trial, order.duration_us, &reply.per_second, &reply.err) != 0)
            reply.answer = GPU_BROKE;
        if (order.kind == ORDER_CALLS)
            fs_write_all(fd, &calls, sizeof(calls));
        else
            fs_write_all(fd, &reply, sizeof(reply));
    }
}

static bool join(const char *cgroup_dir)
{
    char path[PATH_MAX];
    AUTO_CLOSE int fd =
        open(text_format(path, sizeof(path), "%s/cgroup.procs", cgroup_dir), O_WRONLY | O_CLOEXEC);

    return fd >= 0 && fs_write_all(fd, "0\n", 2) == 0;
}

static void become_worker(int fd, void *arg)
{
    const struct confinement *confinement = arg;
    struct reply reply = {.answer = GPU_BROKE};

    if ((!confinement->cgroup_dir || join(confinement->cgroup_dir)) && dup2(fd, STDIN_FILENO) >= 0)
        execve("/proc/self/exe", (char *[]){"gpuward", "internal", "selftest", NULL},
               confinement->environment ?: environ);
    err_format(&reply.err, errno, "cannot start the test's CUDA process");
    fs_write_all(fd, &reply, sizeof(reply));
}

static void tell(struct cuda_worker *worker, const char *doing, const void *data, size_t size)
{
    worker->doing = doing;
    fs_write_all(worker->child.fd, data, size);
}

static int hear(struct cuda_worker *worker, void *data, size_t size, struct err *err)
{
    if (child_read(&worker->child, data, size, worker->deadline_us))
        return 0;
    return err_set(err, 0, "the test's CUDA process %s in %s",
                   clock_now_us() < worker->deadline_us ? "crashed" : "ran out of time",
                   worker->doing);
}

static enum gpu_answer await_reply(struct cuda_worker *worker, struct reply *reply, struct err *err)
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
    struct briefing briefing = {0};
    struct reply reply;

    *worker = (struct cuda_worker){.deadline_us = stage->deadline_us};
    if (child_start(&worker->child, "gw-cuda", CHILD_DIES_WITH_US, become_worker, &confinement,
                    err) != 0)
        return -1;
    text_copy(briefing.sys_root, sizeof(briefing.sys_root), settings->sys_root);
    text_copy(briefing.driver_dir, sizeof(briefing.driver_dir), settings->driver_dir);
    text_copy(briefing.unit, sizeof(briefing.unit), stage->subject->unit);
    tell(worker, "starting CUDA", &briefing, sizeof(briefing));
    if (await_reply(worker, &reply, err) != GPU_GRANTED)
        return -1;
    worker->free_bytes = reply.free_bytes;
    worker->total_bytes = reply.total_bytes;
    return 0;
}

/* The next one may need the memory, or in exclusive mode the GPU. */
void cuda_worker_stop(struct cuda_worker *worker)
{
    child_kill(&worker->child);
    child_wait(&worker->child, worker->deadline_us);
}

void cuda_worker_begin_load(struct cuda_worker *worker, int64_t duration_us)
{
    tell(worker, "running a kernel", &(struct order){ORDER_LOAD, .duration_us = duration_us},
         sizeof(struct order));
}

int cuda_worker_end_load(struct cuda_worker *worker, double *kernels_per_second, struct err *err)
{
    struct reply reply;

    if (await_reply(worker, &reply, err) != GPU_GRANTED)
        return -1;
    *kernels_per_second = reply.per_second;
    return 0;
}

enum gpu_answer cuda_worker_take(struct cuda_worker *worker, size_t path, uint64_t bytes,
                                 struct err *err)
{
    struct reply reply;

    tell(worker, gpu_path_at(path)->call, &(struct order){ORDER_TAKE, .path = path, .bytes = bytes},
         sizeof(struct order));
    return await_reply(worker, &reply, err);
}

int cuda_worker_calls(struct cuda_worker *worker, struct call_table *calls, struct err *err)
{
    tell(worker, "answering", &(struct order){.kind = ORDER_CALLS}, sizeof(struct order));
    return hear(worker, calls, sizeof(*calls), err);
}
