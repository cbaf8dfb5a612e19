#include "live/collect/job_gpu_usage.h"

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* Jobs by their ids, then other processes by their users, then those that we cannot see. */
static uint64_t rank_of(uint32_t job, struct reading uid)
{
    return job ?: (UINT64_C(1) << 32) + (uid.known ? uid.value : UINT32_MAX);
}

static int by_holder_and_size(const void *a, const void *b)
{
    const struct sighting *left = a, *right = b;

    return COMPARE(left->gpu, right->gpu)
               ?: COMPARE(rank_of(left->job, left->uid), rank_of(right->job, right->uid))
               ?: COMPARE(right->process.bytes.value, left->process.bytes.value)
               ?: COMPARE(left->process.process.pid, right->process.process.pid);
}

static int by_holder(const void *a, const void *b)
{
    const struct view_holding *left = a, *right = b;

    return COMPARE(left->gpu, right->gpu)
               ?: COMPARE(rank_of(left->job, left->uid), rank_of(right->job, right->uid));
}

/* A GPU that cannot be found among Slurm's may be the job's for all we know.  Inside a job with a
 * hard limit, the driver gives that as the GPU's size. */
void holdings_judge(const struct view *view, struct view_holding *holding,
                    const struct live_job *job)
{
    struct cap_device device = view->gpus[holding->gpu].device;

    holding->judged = job && job->has_cap && device.index.known;
    holding->allowance = (struct allowance){0};
    if (!holding->judged)
        return;
    if (job->cap.usable_bytes[device.index.value] > 0)
        device.usable_bytes = reading_of(job->cap.usable_bytes[device.index.value]);
    holding->allowance = allowance_of(&job->cap, &device);
}

static struct view_holding *add_holding(struct view *view, size_t gpu, uint32_t id,
                                        struct reading uid, const struct jobs *jobs)
{
    struct view_holding *holding =
        array_push(&view->holdings, &view->holding_count, sizeof(*holding));
    const struct live_job *job = jobs_find(jobs, id);

    if (!holding)
        return NULL;
    *holding = (struct view_holding){
        .job = id, .gpu = gpu, .uid = job ? job->uid : uid, .first_process = view->process_count};
    holdings_judge(view, holding, job);
    return holding;
}

static void add_sightings(struct view *view, const struct sighting *sightings, size_t count,
                          const struct jobs *jobs)
{
    struct view_holding *holding = NULL;

    for (const struct sighting *seen = sightings; seen < sightings + count; seen++) {
        struct view_process *process;

        if (!holding || holding->gpu != seen->gpu ||
            rank_of(holding->job, holding->uid) != rank_of(seen->job, seen->uid))
            holding = add_holding(view, seen->gpu, seen->job, seen->uid, jobs);
        if (!holding ||
            !(process = array_push(&view->processes, &view->process_count, sizeof(*process))))
            return;
        *process = seen->process;
        holding->process_count++;
        reading_add(&holding->bytes, process->bytes);
        reading_add(&holding->busy_percent, process->busy_percent);
    }
}

static void add_absentees(struct view *view, const struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        const struct live_job *job = jobs->all[i];

        for (size_t gpu = 0; gpu < view->gpu_count && job->has_cap; gpu++) {
            struct reading index = view->gpus[gpu].device.index;

            if (index.known && job->cap.grant.parts[index.value] > 0 &&
                !view_find(view, job->id, gpu))
                add_holding(view, gpu, job->id, job->uid, jobs);
        }
    }
}

/* The GPU's own figure is the better one wherever it can be laid at one door. */
static void settle(const struct view_gpu *gpu, struct view_holding *holdings, size_t count)
{
    struct reading busy = gpu->status.busy_percent;
    size_t present = 0;
    bool any_hidden = false;

    for (size_t i = 0; i < count; i++) {
        present += holdings[i].process_count > 0;
        any_hidden |= holdings[i].job == 0 && !holdings[i].uid.known;
    }
    for (struct view_holding *holding = holdings; holding < holdings + count; holding++) {
        bool absent = holding->process_count == 0;

        holding->counted = gpu->listed && !(absent && any_hidden);
        if (absent && holding->counted)
            holding->bytes = holding->busy_percent = reading_of(0);
        else if (busy.known && (busy.value == 0 || (present == 1 && !absent)))
            holding->busy_percent = busy;
        holding->busy_percent.value = MIN(holding->busy_percent.value, 100);
    }
}

void holdings_add(struct view *view, struct sighting *sightings, size_t count,
                  const struct jobs *jobs)
{
    if (count > 0) {
        qsort(sightings, count, sizeof(*sightings), by_holder_and_size);
        add_sightings(view, sightings, count, jobs);
    }
    add_absentees(view, jobs);
    if (view->holding_count > 0)
        qsort(view->holdings, view->holding_count, sizeof(*view->holdings), by_holder);
    for (size_t first = 0, end = 0; first < view->holding_count; first = end) {
        while (end < view->holding_count && view->holdings[end].gpu == view->holdings[first].gpu)
            end++;
        settle(&view->gpus[view->holdings[first].gpu], view->holdings + first, end - first);
    }
}
