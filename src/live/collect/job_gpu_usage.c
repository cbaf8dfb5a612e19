#include "live/collect/job_gpu_usage.h"

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* Jobs by their ids, then other processes by their users, then those that we cannot see. */
static uint64_t rank_of(uint32_t job, struct reading uid)
{
    return job ?: (UINT64_C(1) << 32) + (uid.known ? uid.value : UINT32_MAX);
}

static int by_holder_and_size(const void *a, const void *b)
{
    const struct owned_process *left = a, *right = b;

    return COMPARE(left->gpu, right->gpu)
               ?: COMPARE(rank_of(left->job, left->uid), rank_of(right->job, right->uid))
               ?: COMPARE(right->process.bytes.value, left->process.bytes.value)
               ?: COMPARE(left->process.process.pid, right->process.process.pid);
}

static int by_holder(const void *a, const void *b)
{
    const struct job_gpu_usage *left = a, *right = b;

    return COMPARE(left->gpu, right->gpu)
               ?: COMPARE(rank_of(left->job, left->uid), rank_of(right->job, right->uid));
}

/* A GPU that cannot be found among Slurm's may be the job's for all we know. */
void job_gpu_usage_judge(const struct view *view, struct job_gpu_usage *usage,
                         const struct live_job *job)
{
    const struct cap_device *device = &view->gpus[usage->gpu].device;

    usage->judged = job && job->has_cap && device->index.known;
    usage->allowance = (struct allowance){0};
    if (!usage->judged)
        return;

    struct cap_device as_given = cap_device_for_job(&job->cap, device);
    usage->allowance = allowance_of(&job->cap, &as_given);
}

static struct job_gpu_usage *add_usage(struct view *view, size_t gpu, uint32_t id,
                                       struct reading uid, const struct jobs *jobs)
{
    struct job_gpu_usage *usage = array_push(&view->usages, &view->usage_count, sizeof(*usage));
    const struct live_job *job = jobs_find(jobs, id);

    if (!usage)
        return NULL;
    *usage = (struct job_gpu_usage){
        .job = id, .gpu = gpu, .uid = job ? job->uid : uid, .first_process = view->process_count};
    job_gpu_usage_judge(view, usage, job);
    return usage;
}

static void add_processes(struct view *view, const struct owned_process *owned, size_t count,
                          const struct jobs *jobs)
{
    struct job_gpu_usage *usage = NULL;

    for (const struct owned_process *seen = owned; seen < owned + count; seen++) {
        struct view_process *process;

        if (!usage || usage->gpu != seen->gpu ||
            rank_of(usage->job, usage->uid) != rank_of(seen->job, seen->uid))
            usage = add_usage(view, seen->gpu, seen->job, seen->uid, jobs);
        if (!usage ||
            !(process = array_push(&view->processes, &view->process_count, sizeof(*process))))
            return;
        *process = seen->process;
        usage->process_count++;
        reading_add(&usage->bytes, process->bytes);
        reading_add(&usage->busy_percent, process->busy_percent);
    }
}

static void add_absentees(struct view *view, const struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        const struct live_job *job = jobs->all[i];

        for (size_t gpu = 0; gpu < view->gpu_count && job->has_cap; gpu++) {
            struct reading index = cap_device_for_job(&job->cap, &view->gpus[gpu].device).index;

            if (index.known && job->cap.grant.parts[index.value] > 0 &&
                !view_find(view, job->id, gpu))
                add_usage(view, gpu, job->id, job->uid, jobs);
        }
    }
}

/* The GPU's own figure is the better one wherever it can be laid at one door. */
static void settle(const struct view_gpu *gpu, struct job_gpu_usage *usages, size_t count)
{
    struct reading busy = gpu->status.of[GPU_METRIC_BUSY];
    size_t present = 0;
    bool any_hidden = false;

    for (size_t i = 0; i < count; i++) {
        present += usages[i].process_count > 0;
        any_hidden |= usages[i].job == 0 && !usages[i].uid.known;
    }
    for (struct job_gpu_usage *usage = usages; usage < usages + count; usage++) {
        bool absent = usage->process_count == 0;

        usage->counted = gpu->listed && !(absent && any_hidden);
        if (absent && usage->counted)
            usage->bytes = usage->busy_percent = reading_of(0);
        else if (busy.known && (busy.value == 0 || (present == 1 && !absent)))
            usage->busy_percent = busy;
        usage->busy_percent.value = MIN(usage->busy_percent.value, 100);
    }
}

void job_gpu_usage_add(struct view *view, struct owned_process *owned, size_t count,
                       const struct jobs *jobs)
{
    if (count > 0) {
        qsort(owned, count, sizeof(*owned), by_holder_and_size);
        add_processes(view, owned, count, jobs);
    }
    add_absentees(view, jobs);
    if (view->usage_count > 0)
        qsort(view->usages, view->usage_count, sizeof(*view->usages), by_holder);
    for (size_t first = 0, end = 0; first < view->usage_count; first = end) {
        while (end < view->usage_count && view->usages[end].gpu == view->usages[first].gpu)
            end++;
        settle(&view->gpus[view->usages[first].gpu], view->usages + first, end - first);
    }
}
