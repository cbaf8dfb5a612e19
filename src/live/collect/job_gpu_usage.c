#include "live/collect/job_gpu_usage.h"

#include "base/compare.h"

/* Return a number that orders jobs by their ids, then other processes by their users, and last
 * those that we cannot see. */
static uint64_t rank_of(uint32_t job, struct reading uid)
{
    const uint64_t after_all_jobs = UINT64_C(1) << 32;

    if (job != 0)
        return job;
    if (uid.known)
        return after_all_jobs + uid.value;
    return after_all_jobs + UINT32_MAX;
}

/* Order processes by GPU, then by owner, and then with the largest first. */
static int compare_processes(const void *a, const void *b)
{
    const struct owned_process *left = a;
    const struct owned_process *right = b;
    int order = compare_unsigned(left->gpu, right->gpu);

    if (order == 0)
        order = compare_unsigned(rank_of(left->job, left->uid), rank_of(right->job, right->uid));
    if (order == 0)
        order = compare_unsigned(right->process.bytes.value, left->process.bytes.value);
    if (order == 0)
        order = compare_signed(left->process.process.pid, right->process.process.pid);
    return order;
}

/* Order usages by GPU, and then by owner. */
static int compare_usages(const void *a, const void *b)
{
    const struct job_gpu_usage *left = a;
    const struct job_gpu_usage *right = b;

    if (left->gpu != right->gpu)
        return compare_unsigned(left->gpu, right->gpu);
    return compare_unsigned(rank_of(left->job, left->uid), rank_of(right->job, right->uid));
}

void job_gpu_usage_judge(const struct view *view, struct job_gpu_usage *usage,
                         const struct live_job *job)
{
    const struct cap_device *device = &view->gpus[usage->gpu].device;

    /* A GPU that cannot be found among Slurm's may be the job's for all we know. */
    usage->judged = job && job->has_cap && device->index.known;
    usage->allowance = (struct allowance){0};
    if (!usage->judged)
        return;

    struct cap_device as_given = cap_device_for_job(&job->cap, device);
    usage->allowance = allowance_of(&job->cap, &as_given);
}

/* Append a usage with no processes yet, and return it, or NULL if memory runs out. */
static struct job_gpu_usage *add_usage(struct view *view, size_t gpu, uint32_t id,
                                       struct reading uid, const struct jobs *jobs)
{
    struct job_gpu_usage *usage = array_push(&view->usages, &view->usage_count, sizeof(*usage));
    const struct live_job *job = jobs_find(jobs, id);

    if (!usage)
        return NULL;
    *usage = (struct job_gpu_usage){
        .job = id, .gpu = gpu, .uid = uid, .first_process = view->process_count};
    if (job)
        usage->uid = job->uid;
    job_gpu_usage_judge(view, usage, job);
    return usage;
}

/* Return true if the process is on the usage's GPU, and has the same owner. */
static bool is_part_of(const struct job_gpu_usage *usage, const struct owned_process *owned)
{
    return usage->gpu == owned->gpu &&
           rank_of(usage->job, usage->uid) == rank_of(owned->job, owned->uid);
}

/* Append the processes, which are in order, and a usage for each owner on each GPU. */
static void add_processes(struct view *view, const struct owned_process *owned, size_t count,
                          const struct jobs *jobs)
{
    struct job_gpu_usage *usage = NULL;

    for (size_t i = 0; i < count; i++) {
        const struct owned_process *seen = &owned[i];

        if (!usage || !is_part_of(usage, seen))
            usage = add_usage(view, seen->gpu, seen->job, seen->uid, jobs);
        if (!usage)
            return;

        struct view_process *process =
            array_push(&view->processes, &view->process_count, sizeof(*process));
        if (!process)
            return;
        *process = seen->process;
        usage->process_count++;
        reading_add(&usage->bytes, process->bytes);
        reading_add(&usage->busy_percent, process->busy_percent);
    }
}

/* Append a usage for each GPU that a job was given and has no process on. */
static void add_unused_gpus(struct view *view, const struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        const struct live_job *job = jobs->all[i];

        if (!job->has_cap)
            continue;
        for (size_t gpu = 0; gpu < view->gpu_count; gpu++) {
            struct reading index = cap_device_for_job(&job->cap, &view->gpus[gpu].device).index;

            if (index.known && job->cap.grant.parts[index.value] > 0 &&
                !view_find(view, job->id, gpu))
                add_usage(view, gpu, job->id, job->uid, jobs);
        }
    }
}

/* Complete the figures of all the usages of one GPU.  The GPU's own figure for its use is better
 * than the sum of its processes', wherever it can be only one owner's. */
static void complete_usages(const struct view_gpu *gpu, struct job_gpu_usage *usages, size_t count)
{
    struct reading busy = gpu->status.of[GPU_METRIC_BUSY];
    size_t present = 0;
    bool any_hidden = false;

    for (size_t i = 0; i < count; i++) {
        if (usages[i].process_count > 0)
            present++;
        if (usages[i].job == 0 && !usages[i].uid.known)
            any_hidden = true;
    }
    for (size_t i = 0; i < count; i++) {
        struct job_gpu_usage *usage = &usages[i];
        bool absent = usage->process_count == 0;
        bool alone = present == 1 && !absent;

        usage->counted = gpu->listed && !(absent && any_hidden);
        if (absent && usage->counted) {
            usage->bytes = reading_of(0);
            usage->busy_percent = reading_of(0);
        } else if (busy.known && (busy.value == 0 || alone)) {
            usage->busy_percent = busy;
        }
        usage->busy_percent.value = MIN(usage->busy_percent.value, 100);
    }
}

void job_gpu_usage_add(struct view *view, struct owned_process *owned, size_t count,
                       const struct jobs *jobs)
{
    if (count > 0) {
        qsort(owned, count, sizeof(*owned), compare_processes);
        add_processes(view, owned, count, jobs);
    }
    add_unused_gpus(view, jobs);
    if (view->usage_count > 0)
        qsort(view->usages, view->usage_count, sizeof(*view->usages), compare_usages);

    size_t first = 0;
    while (first < view->usage_count) {
        size_t gpu = view->usages[first].gpu;
        size_t end = first + 1;

        while (end < view->usage_count && view->usages[end].gpu == gpu)
            end++;
        complete_usages(&view->gpus[gpu], &view->usages[first], end - first);
        first = end;
    }
}
