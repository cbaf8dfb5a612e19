/* This judges the run as a whole: when it was, how it ended, what is missing, and what its job
 * asked for. */
#include "report/summary/judge.h"

#include "base/clock.h"
#include "slurm/hostlist.h"

/* Slurm kills a job this soon after its SIGTERM.  One that goes on was only sent a warning. */
#define KILLED_WITHIN_US (120 * SECOND_US)

enum { MAX_EXPECTED_NODES = 200000 };

static const struct ending ending_unknown = {.code = NAN, .signal = NAN};

/* Return true if `lead` lasts for as long as `part` can. */
static bool encloses(const struct part *lead, const struct part *part)
{
    if (run_is_batch_step(lead->run))
        return true;
    return part->role == ROLE_RECORDER && lead->role != ROLE_RECORDER &&
           facts_agree(lead->run, part->run, "launch");
}

/* Return the exit status that a shell would give, or NaN if it is unknown.  The higher is the
 * worse. */
static double severity(struct ending ending)
{
    if (isnan(ending.signal))
        return ending.code;
    return 128 + ending.signal;
}

static void mark_cut_short(struct summary *summary, const struct part *part)
{
    summary->cut_files++;
    for (size_t i = 0; i < summary->node_count; i++)
        if (summary->nodes[i].tally == part->node)
            summary->nodes[i].cut_short = true;
}

/* Return true if a part went on until Slurm ended the job.  Slurm then kills the writers too, but
 * by then they have the whole of it. */
static bool lasted_as_long_as_job(const struct part *part)
{
    const struct tally *tally = part->tally;
    int64_t slack_us = 3 * SECOND_US / 2 + MAX(fact_time_us(part->run, "interval_us"), 0);
    int64_t last_us = part->last_us + part->node->offset_us;

    if (last_us + slack_us < tally->ended_us)
        return false;
    if (last_us > tally->ended_us + KILLED_WITHIN_US)
        return false;
    return !fact_says(tally->job, "ended_by", "node_failure");
}

/* Add one part to the run's state, damage, times and ending.  `lead` speaks for the whole. */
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

/* Note each node of the host list `expected` that left no file.  `present` has a key for each that
 * did. */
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

/* Return a new object, {launch: {node: how many files}}, with every recorder's files under "". */
static json_t *count_files(const struct tally *tally)
{
    json_t *launches = json_object();

    for (size_t i = 0; i < tally->part_count; i++) {
        const struct part *part = tally->parts[i];
        const char *launch = "";

        if (part->role != ROLE_RECORDER)
            launch = json_text_at(part->run, "launch");
        if (!json_object_get(launches, launch))
            json_object_set_new(launches, launch, json_object());

        json_t *nodes = json_object_get(launches, launch);
        uint64_t files = json_reading_at(nodes, part->node->name).value;
        json_object_set_new(nodes, part->node->name, json_integer((json_int_t)files + 1));
    }
    return launches;
}

/* Note the nodes and the tasks that left no file.  Each writer of a step says how many there should
 * be. */
static void find_missing(struct summary *summary)
{
    const struct tally *tally = summary->tally;
    AUTO_JSON json_t *launches = count_files(tally);

    find_missing_nodes(summary, json_object_get(launches, ""),
                       json_text_at(tally->job, "recorded_nodes"));
    for (size_t i = 0; i < tally->part_count; i++) {
        const json_t *run = tally->parts[i]->run;
        json_t *nodes = json_object_get(launches, json_text_at(run, "launch"));
        uint64_t files = 0;
        const char *name;
        json_t *count;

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

static bool lacks_files(const struct summary *summary)
{
    return json_object_size(summary->job.missing_nodes) > 0 || summary->job.missing_tasks > 0 ||
           summary->tally->unreadable_files > 0;
}

void judge_run(struct summary *summary)
{
    const struct tally *tally = summary->tally;
    const struct part *lead = NULL;

    summary->start_us = NEVER_US;
    summary->end_us = -NEVER_US;
    summary->ending = ending_unknown;
    summary->own_cpu_s = NAN;
    for (size_t i = 0; i < tally->part_count; i++) {
        const struct part *part = tally->parts[i];

        if (!part->run)
            continue;
        if (!lead)
            lead = part;
        add_part(summary, lead, part);
    }
    if (!lead)
        return;
    if (summary->state == RUN_RUNNING && tally->part_count > 1)
        summary->ending = ending_unknown;
    summary->run = lead->run;
    summary->wall_s = clock_seconds(summary->end_us - summary->start_us);
    summary->start_unix_s =
        json_real_at(lead->run, "unix_us") / 1e6 +
        clock_seconds(summary->start_us - lead->start_us - lead->node->offset_us);
    if (summary->state != RUN_RUNNING)
        find_missing(summary);
    if (summary->state == RUN_FINISHED && lacks_files(summary))
        summary->state = RUN_CUT_SHORT;
}

/* Give the nodes of one share of the allocation its CPUs and memory, where their own files did not
 * say. */
static void take_allocation(struct summary *summary, const json_t *share)
{
    AUTO_HOSTLIST struct hostlist list = {0};

    if (hostlist_parse(json_text_at(share, "nodes"), &list, NULL) != 0)
        return;
    for (size_t i = 0; i < summary->node_count; i++) {
        struct node_summary *node = &summary->nodes[i];

        if (!hostlist_find(&list, node->name, NULL))
            continue;
        if (isnan(node->cpus))
            node->cpus = json_real_at(share, "cpus");
        if (isnan(node->requested_memory_bytes))
            node->requested_memory_bytes = json_real_at(share, "memory_bytes");
    }
}

/* Set a node's CPUs and requested memory from its tasks' files.  One command is compared with the
 * CPUs that it could run on, and several with the job's. */
static void take_requests(struct node_summary *node)
{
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
}

/* Return what ended the job: Slurm's word, or else what the recording suggests, or else "". */
static const char *ended_by(const struct summary *summary)
{
    const struct job_summary *job = &summary->job;
    const char *said = json_text_at(summary->tally->job, "ended_by");
    int64_t ended_us = summary->tally->ended_us;
    bool slurm_ended_it = ended_us < NEVER_US && summary->end_us - KILLED_WITHIN_US <= ended_us;

    if (*said)
        return said;

    /* There was no time to ask Slurm why. */
    if (slurm_ended_it && summary->ending.code != 0) {
        if (job->elapsed_s + 2 >= job->time_limit_s)
            return "time_limit";
        return "cancelled";
    }
    if (summary->state == RUN_CUT_SHORT && job->elapsed_s >= job->time_limit_s)
        return "time_limit";
    if (summary->usage.oom_kills > 0 && severity(summary->ending) != 0 &&
        summary->state != RUN_RUNNING)
        return "out_of_memory";
    return "";
}

void judge_job(struct summary *summary)
{
    const json_t *facts = summary->tally->job;
    const json_t *shares = json_object_get(facts, "allocation");
    struct job_summary *job = &summary->job;

    for (size_t i = 0; i < summary->node_count; i++)
        take_requests(&summary->nodes[i]);
    for (size_t i = 0; i < json_array_size(shares); i++)
        take_allocation(summary, json_array_get(shares, i));
    summary->cpus = NAN;
    job->used_memory_bytes = NAN;
    job->used_gpus = NAN;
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

    /* The controller's clock counts up to the moment that we asked, and our own from then on. */
    double asked_s =
        json_real_at(facts, "run_time_s") - json_real_at(facts, "asked_after_us") / 1e6;
    job->elapsed_s = summary->wall_s + fmax(asked_s, 0);
    job->ended_by = ended_by(summary);
}
