/* The run as a whole: when it was, how it ended, what is missing, and what its job asked for. */
#include "report/summary/judge.h"

#include "base/clock.h"
#include "slurm/hostlist.h"

/* After its SIGTERM.  A job that goes on for longer was only sent a warning. */
#define KILLED_WITHIN_US (120 * SECOND_US)

enum { MAX_EXPECTED_NODES = 200000 };

/* Does `lead` last for as long as `part` can? */
static bool encloses(const struct part *lead, const struct part *part)
{
    return run_is_batch_step(lead->run) ||
           (part->role == ROLE_RECORDER && lead->role != ROLE_RECORDER &&
            facts_agree(lead->run, part->run, "launch"));
}

static double severity(struct ending ending)
{
    return isnan(ending.signal) ? ending.code : 128 + ending.signal;
}

static void mark_cut_short(struct summary *summary, const struct part *part)
{
    summary->cut_files++;
    for (size_t i = 0; i < summary->node_count; i++)
        summary->nodes[i].cut_short |= summary->nodes[i].tally == part->node;
}

/* When Slurm ends a job it kills the writers too, but by then they have the whole of it. */
static bool lasted_as_long_as_job(const struct part *part)
{
    const struct tally *tally = part->tally;
    int64_t slack_us = 3 * SECOND_US / 2 + MAX(fact_time_us(part->run, "interval_us"), 0);

    return part->last_us + part->node->offset_us + slack_us >= tally->ended_us &&
           part->last_us + part->node->offset_us <= tally->ended_us + KILLED_WITHIN_US &&
           !fact_says(tally->job, "ended_by", "node_failure");
}

static void add_part(struct summary *summary, const struct part *lead, const struct part *part)
{
    bool enclosed = part != lead && encloses(lead, part);
    bool open = !part->end && !lasted_as_long_as_job(part);
    bool alive = open && part->alive && !(enclosed && lead->end);
    struct ending ending = ending_of(part->exit);

    if (alive)
        summary->state = RUN_RUNNING;
    else if (open && summary->state != RUN_RUNNING)
        summary->state = RUN_CUT_SHORT;
    if (open && !alive)
        mark_cut_short(summary, part);
    add_known(&summary->own_cpu_s, json_real_at(part->end, "own_cpu_us") / 1e6);
    summary->damage.lost_frames += part->damage.lost_frames;
    summary->damage.skipped_bytes += part->damage.skipped_bytes;
    if (enclosed || (part != lead && part->role == ROLE_RECORDER))
        return;
    summary->start_us = MIN(summary->start_us, part->start_us + part->node->offset_us);
    summary->end_us = MAX(summary->end_us, part_end_us(part) + part->node->offset_us);
    if (isnan(severity(summary->ending)) || severity(ending) > severity(summary->ending))
        summary->ending = ending;
}

/* `present` has a key for each node that left a file. */
static void find_missing_nodes(struct summary *summary, const json_t *present, const char *expected)
{
    AUTO_HOSTLIST struct hostlist list = {0};
    char name[HOSTLIST_NAME_SIZE];

    if (!*expected || hostlist_parse(expected, &list, NULL) != 0 || list.count > MAX_EXPECTED_NODES)
        return;
    for (uint64_t i = 0; i < list.count; i++)
        if (!json_object_get(present, hostlist_name(&list, i, name)))
            json_object_set_new(summary->job.missing_nodes, name, json_true());
}

/* Returns {launch: {node: how many files}}, with every recorder's under "". */
static json_t *count_files(const struct tally *tally)
{
    json_t *launches = json_object();

    for (size_t i = 0; i < tally->part_count; i++) {
        const struct part *part = tally->parts[i];
        const char *launch = part->role == ROLE_RECORDER ? "" : json_text_at(part->run, "launch");
        json_t *nodes = json_object_get(launches, launch);

        if (!nodes)
            json_object_set_new(launches, launch, nodes = json_object());
        json_object_set_new(
            nodes, part->node->name,
            json_integer((json_int_t)json_reading_at(nodes, part->node->name).value + 1));
    }
    return launches;
}

/* Each writer of a step says how many there should be. */
static void find_missing(struct summary *summary)
{
    const struct tally *tally = summary->tally;
    AUTO_JSON json_t *launches = count_files(tally);

    find_missing_nodes(summary, json_object_get(launches, ""),
                       json_text_at(tally->job, "recorded_nodes"));
    for (size_t i = 0; i < tally->part_count; i++) {
        const json_t *run = tally->parts[i]->run;
        json_t *nodes = json_object_get(launches, json_text_at(run, "launch")), *count;
        uint64_t files = 0;
        const char *name;

        if (!nodes || !*json_text_at(run, "step_nodes"))
            continue;
        json_object_foreach (nodes, name, count)
            files += (uint64_t)json_integer_value(count);
        if (files == 1 && json_is_true(json_object_get(run, "may_be_alone"))) {
            summary->job.others_elsewhere = true;
        } else {
            find_missing_nodes(summary, nodes, json_text_at(run, "step_nodes"));
            summary->job.missing_tasks += rise(files, json_reading_at(run, "step_tasks").value);
        }
        json_object_del(launches, json_text_at(run, "launch"));
    }
}

void judge_run(struct summary *summary)
{
    const struct tally *tally = summary->tally;
    const struct part *lead = NULL;

    summary->start_us = NEVER_US;
    summary->end_us = -NEVER_US;
    summary->ending = (struct ending){NAN, NAN};
    summary->own_cpu_s = NAN;
    for (size_t i = 0; i < tally->part_count; i++) {
        lead = lead ?: tally->parts[i]->run ? tally->parts[i] : NULL;
        if (tally->parts[i]->run)
            add_part(summary, lead, tally->parts[i]);
    }
    if (!lead)
        return;
    if (summary->state == RUN_RUNNING && tally->part_count > 1)
        summary->ending = (struct ending){NAN, NAN};
    summary->run = lead->run;
    summary->wall_s = clock_seconds(summary->end_us - summary->start_us);
    summary->start_unix_s =
        json_real_at(lead->run, "unix_us") / 1e6 +
        clock_seconds(summary->start_us - lead->start_us - lead->node->offset_us);
    if (summary->state != RUN_RUNNING)
        find_missing(summary);
    if (summary->state == RUN_FINISHED &&
        (json_object_size(summary->job.missing_nodes) > 0 ||
         summary->job.missing_tasks + tally->unreadable_files > 0))
        summary->state = RUN_CUT_SHORT;
}

static void take_allocation(struct summary *summary, const json_t *share)
{
    AUTO_HOSTLIST struct hostlist list = {0};

    if (hostlist_parse(json_text_at(share, "nodes"), &list, NULL) != 0)
        return;
    for (struct node_summary *node = summary->nodes; node < summary->nodes + summary->node_count;
         node++) {
        if (!hostlist_find(&list, node->name, NULL))
            continue;
        if (isnan(node->cpus))
            node->cpus = json_real_at(share, "cpus");
        if (isnan(node->requested_memory_bytes))
            node->requested_memory_bytes = json_real_at(share, "memory_bytes");
    }
}

/* One command is compared with the CPUs that it could run on, and more with the job's. */
static void take_requests(struct node_summary *node)
{
    node->cpus = node->requested_memory_bytes = NAN;
    for (size_t i = 0; i < node->task_count; i++) {
        const json_t *run = node->tasks[i].tally->part->run;
        double cpus = node->task_count > 1 ? json_real_at(run, "node_cpus") : NAN;

        node->cpus = fmax(node->cpus, isnan(cpus) ? json_real_at(run, "cpus") : cpus);
        node->requested_memory_bytes =
            fmax(node->requested_memory_bytes, json_real_at(run, "memory_requested_bytes"));
    }
}

static const char *ended_by(const struct summary *summary)
{
    const char *said = json_text_at(summary->tally->job, "ended_by");

    if (*said)
        return said;
    if (summary->end_us - KILLED_WITHIN_US <= summary->tally->ended_us &&
        summary->tally->ended_us < NEVER_US &&
        summary->ending.code != 0) /* there was no time to ask why */
        return summary->job.elapsed_s + 2 >= summary->job.time_limit_s ? "time_limit" : "cancelled";
    if (summary->state == RUN_CUT_SHORT && summary->job.elapsed_s >= summary->job.time_limit_s)
        return "time_limit";
    return summary->usage.oom_kills > 0 && severity(summary->ending) != 0 &&
                   summary->state != RUN_RUNNING
               ? "out_of_memory"
               : "";
}

void judge_job(struct summary *summary)
{
    const json_t *facts = summary->tally->job, *shares = json_object_get(facts, "allocation");
    struct job_summary *job = &summary->job;

    for (size_t i = 0; i < summary->node_count; i++)
        take_requests(&summary->nodes[i]);
    for (size_t i = 0; i < json_array_size(shares); i++)
        take_allocation(summary, json_array_get(shares, i));
    summary->cpus = job->used_memory_bytes = job->used_gpus = NAN;
    for (size_t i = 0; i < summary->node_count; i++) {
        add_known(&summary->cpus, summary->nodes[i].cpus);
        add_known(&job->used_memory_bytes, summary->nodes[i].memory.bytes);
    }
    for (size_t i = 0; i < summary->gpu_count; i++)
        add_known(&job->used_gpus,
                  ratio(summary->gpus[i].busy * summary->gpus[i].seconds, summary->wall_s));

    job->id = json_text_at(summary->run, "job_id");
    job->name = json_text_at(facts, "name");
    job->cpus = json_real_at(facts, "cpus");
    job->memory_bytes = json_real_at(facts, "memory_bytes");
    job->gpus = json_real_at(facts, "gpus");
    job->time_limit_s = json_real_at(facts, "time_limit_s");

    /* By the controller's clock up to the moment that we asked, and by our own from then on. */
    double asked_s =
        json_real_at(facts, "run_time_s") - json_real_at(facts, "asked_after_us") / 1e6;
    job->elapsed_s = summary->wall_s + fmax(asked_s, 0);
    job->ended_by = ended_by(summary);
}
