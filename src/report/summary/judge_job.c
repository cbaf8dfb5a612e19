/* This judges a run's job: what it asked for, what each attempt used, and what ended it. */
#include "report/summary/judge.h"

#include <string.h>

#include "base/memory.h"
#include "slurm/hostlist.h"

/* What the job was given on one node. */
struct node_share {
    double cpus, memory_bytes;
};

/* Add one share of the allocation to each of its nodes. */
static void add_share(const struct summary *summary, const json_t *share, struct node_share *shares)
{
    AUTO_HOSTLIST struct hostlist list = {0};

    if (hostlist_parse(json_text_at(share, "nodes"), &list, NULL) != 0)
        return;
    for (size_t i = 0; i < summary->node_count; i++) {
        if (!hostlist_find(&list, summary->nodes[i].name, NULL))
            continue;
        add_known(&shares[i].cpus, json_real_at(share, "cpus"));
        add_known(&shares[i].memory_bytes, json_real_at(share, "memory_bytes"));
    }
}

/* Set a node's CPUs and requested memory.  One command is compared with the CPUs that it could run
 * on, one step with what that was given, and anything more with the job's `share`. */
static void take_requests(struct node_summary *node, struct node_share share)
{
    bool spans_job = node->task_count > 0 &&
                     (run_is_batch_step(node->tasks->tally->part->run) ||
                      count_tasks_of_step(node->tasks, node->task_count) < node->task_count);

    node->cpus = NAN;
    node->requested_memory_bytes = NAN;
    for (size_t i = 0; i < node->task_count; i++) {
        const json_t *run = node->tasks[i].tally->part->run;
        double cpus = json_real_at(run, "node_cpus");

        if (node->task_count == 1 || isnan(cpus))
            cpus = json_real_at(run, "cpus");
        node->cpus = fmax(node->cpus, cpus);
        node->requested_memory_bytes =
            fmax(node->requested_memory_bytes, json_real_at(run, "memory_requested_bytes"));
    }
    if (share.cpus > 0 && (spans_job || isnan(node->cpus)))
        node->cpus = share.cpus;
    if (share.memory_bytes > 0 && (spans_job || isnan(node->requested_memory_bytes)))
        node->requested_memory_bytes = share.memory_bytes;
}

/* Find what each node was given, and the CPUs of all those of the last attempt. */
static void judge_requests(struct summary *summary, const json_t *allocation)
{
    AUTO_FREE struct node_share *shares = array_new(summary->node_count + 1, sizeof(*shares));

    summary->cpus = NAN;
    if (!shares)
        return;
    for (size_t i = 0; i < json_array_size(allocation); i++)
        add_share(summary, json_array_get(allocation, i), shares);
    for (size_t i = 0; i < summary->node_count; i++) {
        take_requests(&summary->nodes[i], shares[i]);
        if (summary->nodes[i].is_of_last_attempt)
            add_known(&summary->cpus, summary->nodes[i].cpus);
    }
}

/* Find in which attempts each node ran, and whether all had the same nodes and GPUs. */
static void judge_moves(struct summary *summary)
{
    for (size_t n = 0; n < summary->node_count; n++) {
        struct node_summary *node = &summary->nodes[n];

        node->is_of_last_attempt = node->tally->placed_in == summary_last_attempt(summary);
        node->active_s = summary->active_s;
        if (summary->attempt_count == 1)
            continue;
        node->active_s = 0;
        for (size_t i = 0; i < summary->attempt_count; i++) {
            const struct attempt_summary *attempt = &summary->attempts[i];

            if (json_object_get(attempt->tally->nodes, node->name))
                node->active_s += attempt->seconds - attempt->suspended_s;
            else
                summary->job.has_moved = true;
        }
    }
    for (size_t i = 0; i < summary->gpu_count; i++)
        if (!summary->gpus[i].is_of_last_attempt)
            summary->job.has_moved = true;
}

static bool was_killed_for_memory(const struct summary *summary, uint64_t restarts)
{
    for (size_t i = 0; i < summary->task_count; i++)
        if (summary->tasks[i].restarts == restarts && summary->tasks[i].usage.oom_kills > 0)
            return true;
    return false;
}

/* Return what ended an attempt: Slurm's word, or else what the recording suggests, or else "". */
static const char *ended_by(const struct summary *summary, const struct attempt_summary *attempt)
{
    const struct attempt *tally = attempt->tally;
    const char *said = json_text_at(tally->job, "ended_by");
    double limit_s = json_real_at(tally->job, "time_limit_s");
    bool is_last = attempt == &summary->attempts[summary->attempt_count - 1];
    bool failed = attempt->ending.code != 0;

    if (!is_last && (!*said || strcmp(said, "cancelled") == 0))
        return "requeued";
    if (*said)
        return said;

    /* There was no time to ask Slurm why. */
    if (failed && tally->ended_us < NEVER_US &&
        attempt->end_us - KILLED_WITHIN_US <= tally->ended_us) {
        if (attempt->used_s + 2 >= limit_s)
            return "time_limit";
        return "cancelled";
    }
    if (summary->state == RUN_CUT_SHORT && attempt->used_s >= limit_s)
        return "time_limit";
    if (failed && summary->state != RUN_RUNNING && was_killed_for_memory(summary, tally->restarts))
        return "out_of_memory";
    return "";
}

/* Return how much of its time limit an attempt had used when its recording ended.  The controller's
 * clock counts up to the last time that the recording asked it, and ours from then on. */
static double time_at_end_s(const struct attempt_summary *attempt)
{
    const struct attempt *tally = attempt->tally;
    double own_s = attempt->seconds - attempt->suspended_s;

    if (!tally->run_time_s.known)
        return own_s;

    double since_s = clock_seconds(attempt->end_us - tally->run_time_at_us);
    if (since_s > 0)
        since_s *= intervals_outside(&attempt->suspended, tally->run_time_at_us, attempt->end_us);

    /* Slurm counts whole seconds, and stops its clock two seconds before it freezes a job. */
    if (attempt->suspended_s > 0)
        return (double)tally->run_time_s.value + since_s;
    return fmax((double)tally->run_time_s.value + since_s, own_s);
}

/* Return that, or else what Slurm has said since, which counts whole seconds. */
static double time_used_s(const struct attempt_summary *attempt)
{
    double final_s = json_real_at(attempt->tally->job, "final_run_time_s");
    double now_s = json_real_at(attempt->tally->job, "run_time_now_s");
    double own_s = attempt->seconds - attempt->suspended_s;

    if (isnan(final_s))
        return fmin(time_at_end_s(attempt), now_s + 1);
    if (own_s > final_s && own_s < final_s + 1)
        return own_s;
    return final_s;
}

static void judge_use(struct summary *summary)
{
    struct job_summary *job = &summary->job;

    job->used_memory_bytes = NAN;
    job->used_gpus = NAN;
    job->used_cpus = NAN;
    if (job->cover == COVER_LACKS_WORK)
        return;
    job->used_cpus = ratio(summary->usage.cpu_s, summary->active_s);
    for (size_t i = 0; i < summary->node_count; i++)
        if (summary->nodes[i].is_of_last_attempt)
            add_known(&job->used_memory_bytes, summary->nodes[i].memory.bytes);
    for (size_t i = 0; i < summary->gpu_count; i++)
        add_known(&job->used_gpus,
                  ratio(summary->gpus[i].busy * summary->gpus[i].seconds, summary->active_s));
}

/* Each attempt fills its gaps at its own mean power.  Make them add up to the run all the same. */
static void fit_attempts_to_total(struct summary *summary)
{
    double joules = 0;

    for (size_t i = 0; i < summary->attempt_count; i++)
        joules += summary->attempts[i].gpu_energy.joules;
    if (!(joules > 0) || isnan(summary->gpu_energy.joules))
        return;
    for (size_t i = 0; i < summary->attempt_count; i++) {
        struct estimate *energy = &summary->attempts[i].gpu_energy;

        energy->joules *= summary->gpu_energy.joules / joules;
        energy->low_joules = fmin(energy->low_joules, energy->joules);
        energy->high_joules = fmax(energy->high_joules, energy->joules);
    }
}

void judge_job(struct summary *summary)
{
    const struct attempt_summary *last = &summary->attempts[summary->attempt_count - 1];
    const json_t *facts = last->tally->job;
    struct job_summary *job = &summary->job;

    judge_moves(summary);
    judge_requests(summary, json_object_get(facts, "allocation"));
    for (size_t i = 0; i < summary->attempt_count; i++) {
        struct attempt_summary *attempt = &summary->attempts[i];

        attempt->used_s = time_used_s(attempt);
        attempt->ended_by = ended_by(summary, attempt);
        attempt->gpu_energy = judge_attempt_gpus(summary, attempt);
    }
    fit_attempts_to_total(summary);

    job->facts = facts;
    job->id = json_text_at(summary->run, "job_id");
    job->name = json_text_at(facts, "name");
    job->cpus = json_real_at(facts, "cpus");
    job->memory_bytes = json_real_at(facts, "memory_bytes");
    job->gpus = json_real_at(facts, "gpus");
    job->time_limit_s = json_real_at(facts, "time_limit_s");
    job->elapsed_s = last->used_s;
    job->recorded_s =
        clock_seconds(intervals_length_us(&last->recorded) - intervals_length_us(&last->suspended));
    job->unrecorded_end_s = last->used_s - time_at_end_s(last);
    job->ended_by = last->ended_by;
    job->missing_attempts =
        rise(summary->attempt_count, last->tally->restarts + 1) + summary->tally->later_attempts;
    judge_cover(summary);
    judge_use(summary);

    /* GPUs that were measured at different times cannot be compared. */
    if (job->has_moved || job->unmeasured_gpu_s > 0) {
        summary->gpu_busy_spread = spread_unknown;
        summary->gpu_energy_spread = spread_unknown;
    }
}

size_t summary_count_attempts(const struct summary *summary)
{
    size_t count = 0;

    for (size_t i = 0; i < summary->attempt_count; i++)
        if (!summary_leaves_out(summary, &summary->attempts[i]))
            count++;
    return count;
}
