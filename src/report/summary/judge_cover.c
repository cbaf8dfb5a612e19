/* This judges how much of its job a recording covers. */
#include "report/summary/judge.h"

#include "base/text.h"
#include "slurm/hostlist.h"

/* A job that ran unrecorded for longer than this share of its time is covered only in part.  It is
 * covered in whole if that time is also within the second bound.  The first is always allowed, for
 * Slurm's own start and end. */
#define UNRECORDED_SHARE 0.1
#define ALWAYS_UNRECORDED_S 5.0
#define MOST_UNRECORDED_S 60.0

/* A job's GPUs may go unmeasured for this share of their time, or for so long each.  They also lose
 * the row in which a suspension began. */
#define UNMEASURED_SHARE 0.05
#define ALWAYS_UNMEASURED_S 1.0
#define LOST_AT_SUSPENSION_S 1.5

/* Return true if the job had a node on which nothing was recorded. */
static bool lacks_nodes(const struct summary *summary)
{
    const json_t *share;
    uint64_t allocated = 0;
    size_t i;

    json_array_foreach (json_object_get(summary->job.facts, "allocation"), i, share) {
        AUTO_HOSTLIST struct hostlist list = {0};

        if (hostlist_parse(json_text_at(share, "nodes"), &list, NULL) == 0)
            allocated += list.count;
    }

    /* The components of a heterogeneous job can share a node. */
    if (json_real_at(summary->job.facts, "components") > 1)
        return false;
    return allocated > summary->tally->node_count;
}

/* Return for how long the job may have done other work.  Slurm counts its prolog too, but a run in
 * the batch script knows how long that script had been running. */
static double unrecorded_s(const struct summary *summary)
{
    const struct attempt_summary *last = &summary->attempts[summary->attempt_count - 1];
    const struct job_summary *job = &summary->job;
    double before_s = json_real_at(summary->run, "script_ran_us") / 1e6;
    double between_s = last->seconds - last->suspended_s - job->recorded_s;

    return fmin(job->elapsed_s - job->recorded_s, before_s + between_s + job->unrecorded_end_s);
}

/* Return true if a job that ended by itself did so well after its recording. */
static bool went_on(const struct summary *summary)
{
    const struct job_summary *job = &summary->job;

    return summary->state == RUN_FINISHED && !*job->ended_by &&
           job->unrecorded_end_s > fmax(UNRECORDED_SHARE * job->elapsed_s, JOB_ENDS_WITHIN_S);
}

static enum job_cover find_cover(const struct summary *summary)
{
    const struct job_summary *job = &summary->job;
    double allowed_s = fmax(UNRECORDED_SHARE * job->elapsed_s, ALWAYS_UNRECORDED_S);
    bool end_is_known = fact_is_true(summary->run, "is_batch_script") ||
                        json_object_get(job->facts, "final_run_time_s");

    if (run_is_batch_step(summary->run))
        return COVER_WHOLE;
    if (!*job->id || run_is_imported(summary->run) || json_object_get(summary->run, "window"))
        return COVER_UNSURE;
    if (json_object_get(job->facts, "other_work"))
        return COVER_LACKS_WORK;
    if (job->unrecorded_s > allowed_s || went_on(summary))
        return COVER_LACKS_TIME;
    if (lacks_nodes(summary))
        return COVER_LACKS_NODES;
    if (end_is_known && job->unrecorded_s <= MOST_UNRECORDED_S)
        return COVER_WHOLE;
    return COVER_UNSURE;
}

/* Return true if the last attempt's steps lack a number.  Recorders take numbers too, so with them
 * this cannot be told. */
static bool skips_steps(const struct summary *summary)
{
    uint64_t next = 0;

    for (size_t i = 0; i < summary->tally->part_count; i++)
        if (summary->tally->parts[i]->role == ROLE_RECORDER)
            return false;
    for (size_t i = 0; i < summary->step_count; i++) {
        struct reading number = text_number(summary->steps[i].step);

        if (!number.known || summary->steps[i].restarts != summary_last_attempt(summary)->restarts)
            continue;
        if (number.value > next)
            return true;
        next = number.value + 1;
    }
    return false;
}

/* Return for how many GPU-seconds of its last attempt the job held GPUs that nothing measured, or 0
 * if that is too little to matter, or cannot be told. */
static double unmeasured_gpu_s(const struct summary *summary)
{
    const struct job_summary *job = &summary->job;
    const struct attempt_summary *last = &summary->attempts[summary->attempt_count - 1];
    double held_s = job->gpus * (last->seconds - last->suspended_s);
    double missing_s = held_s;
    size_t count = 0;

    if (summary->state != RUN_FINISHED || json_object_get(summary->run, "window"))
        return 0;
    for (size_t i = 0; i < summary->gpu_count; i++) {
        const struct gpu_summary *gpu = &summary->gpus[i];

        if (fact_is_true(gpu->about, "split")) /* Slurm counts its slices */
            return 0;
        if (gpu->is_of_last_attempt) {
            missing_s -= gpu->seconds;
            count++;
        }
    }
    if (count == 0)
        return 0;
    if ((double)count < job->gpus)
        return fmax(missing_s, job->recorded_s);

    double excused_s = job->gpus * LOST_AT_SUSPENSION_S * (double)last->suspended.count;
    if (missing_s - excused_s > fmax(UNMEASURED_SHARE * held_s, ALWAYS_UNMEASURED_S * job->gpus))
        return missing_s;
    return 0;
}

void judge_cover(struct summary *summary)
{
    struct job_summary *job = &summary->job;

    job->unrecorded_s = unrecorded_s(summary);
    job->cover = find_cover(summary);
    job->skips_steps = skips_steps(summary);
    if (!summary->tally->is_of_job)
        return;
    job->unmeasured_gpu_s = unmeasured_gpu_s(summary);
    if (summary_lacks_job_work(summary) || job->unmeasured_gpu_s > 0)
        summary->gpu_energy.partial = true;
}
