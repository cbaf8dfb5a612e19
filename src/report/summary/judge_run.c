/* This judges the run as a whole: when each attempt was, how it ended, and what is missing. */
#include "report/summary/judge.h"

#include "base/clock.h"
#include "slurm/hostlist.h"

/* Slurm gives two seconds' notice, which it does not count, and counts whole seconds. */
#define SUSPENSION_KNOWN_WITHIN_S 3.5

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
    const struct attempt *attempt = part->attempt;
    int64_t slack_us = 3 * SECOND_US / 2 + MAX(fact_time_us(part->run, "interval_us"), 0);
    int64_t last_us = part->last_us + part->offset_us;

    if (last_us + slack_us < attempt->ended_us)
        return false;
    if (last_us > attempt->ended_us + KILLED_WITHIN_US)
        return false;
    return !fact_says(attempt->job, "ended_by", "node_failure");
}

static void add_suspensions(struct attempt_summary *attempt, const struct part *part)
{
    for (size_t i = 0; i < part->suspended.count; i++)
        intervals_add(&attempt->suspended, part->suspended.list[i].from_us + part->offset_us,
                      MIN(part->suspended.list[i].to_us, part_end_us(part)) + part->offset_us);
    if (part->suspended_since_us != NEVER_US)
        intervals_add(&attempt->suspended, part->suspended_since_us + part->offset_us,
                      part_end_us(part) + part->offset_us);
}

/* Add one part to the run's state and damage, and to its attempt's times and ending. */
static void add_part(struct summary *summary, struct attempt_summary *attempt,
                     const struct part *part)
{
    const struct part *lead = attempt->tally->lead;
    bool is_over = attempt->tally != tally_last_attempt(summary->tally);
    bool enclosed = part != lead && encloses(lead, part);
    bool open = !part->end && !lasted_as_long_as_job(part);
    bool alive = open && part->alive && !is_over && !(enclosed && lead->end);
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

    /* Under salloc the lead is on a login host, where only its recorders see a suspension. */
    if (!enclosed || !run_is_batch_step(lead->run))
        add_suspensions(attempt, part);
    if (enclosed || (part != lead && part->role == ROLE_RECORDER))
        return;

    int64_t start_us = part->start_us + part->offset_us;
    int64_t end_us = part_end_us(part) + part->offset_us;
    attempt->start_us = MIN(attempt->start_us, start_us);
    attempt->end_us = MAX(attempt->end_us, end_us);
    intervals_add(&attempt->recorded, start_us, end_us);
    if (isnan(severity(attempt->ending)) || severity(ending) > severity(attempt->ending))
        attempt->ending = ending;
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

/* Return a new object, {launch: {node: how many files}}, with every recorder's files under "".
 * Only the parts of one attempt count. */
static json_t *count_files(const struct tally *tally, const struct attempt *attempt)
{
    json_t *launches = json_object();

    for (size_t i = 0; i < tally->part_count; i++) {
        const struct part *part = tally->parts[i];
        const char *launch = "";

        if (part->attempt != attempt)
            continue;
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
static void find_missing(struct summary *summary, const struct attempt *attempt)
{
    const struct tally *tally = summary->tally;
    AUTO_JSON json_t *launches = count_files(tally, attempt);

    find_missing_nodes(summary, json_object_get(launches, ""),
                       json_text_at(attempt->job, "recorded_nodes"));
    for (size_t i = 0; i < tally->part_count; i++) {
        const json_t *run = tally->parts[i]->run;
        json_t *nodes = json_object_get(launches, json_text_at(run, "launch"));
        uint64_t files = 0;
        const char *name;
        json_t *count;

        if (tally->parts[i]->attempt != attempt || !nodes || !*json_text_at(run, "step_nodes"))
            continue;
        json_object_foreach (nodes, name, count)
            files += (uint64_t)json_integer_value(count);
        if (files == 1 && fact_is_true(run, "may_be_alone")) {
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

/* Fill in each attempt from its parts. */
static void add_parts(struct summary *summary)
{
    const struct tally *tally = summary->tally;

    summary->attempt_count = tally->attempt_count;
    for (size_t i = 0; i < tally->attempt_count; i++)
        summary->attempts[i] = (struct attempt_summary){
            .tally = tally->attempts[i],
            .start_us = NEVER_US,
            .end_us = -NEVER_US,
            .ending = ending_unknown,
        };
    summary->own_cpu_s = NAN;
    for (size_t i = 0; i < tally->part_count; i++) {
        const struct part *part = tally->parts[i];

        if (part->run)
            add_part(summary, &summary->attempts[part->attempt->index], part);
    }
}

/* If Slurm counts less time than passed, it had suspended the job when no writer could tell.  As
 * far as that fits between the recorded steps, it is taken to lie there.  A job that Slurm ends
 * outlives its time in any case. */
static void add_unseen_suspensions(struct attempt_summary *attempt)
{
    const json_t *job = attempt->tally->job;
    double counted_s =
        fmax(json_real_at(job, "final_run_time_s"), json_real_at(job, "run_time_now_s"));
    double unseen_s = attempt->seconds - attempt->suspended_s - counted_s;
    double between_s = attempt->seconds - clock_seconds(intervals_length_us(&attempt->recorded));
    double doubt_s = SUSPENSION_KNOWN_WITHIN_S * (double)(attempt->suspended.count + 1);

    if (!(unseen_s > doubt_s) || fact_is_true(job, "was_ended"))
        return;
    attempt->suspended_s += fmin(unseen_s, between_s);
    if (unseen_s - between_s > doubt_s)
        attempt->unseen_suspended_s = unseen_s - between_s;
}

/* Find when the run began and ended, and how long it and its attempts took. */
static void add_up_times(struct summary *summary)
{
    summary->start_us = NEVER_US;
    summary->end_us = -NEVER_US;
    for (size_t i = 0; i < summary->attempt_count; i++) {
        summary->start_us = MIN(summary->start_us, summary->attempts[i].start_us);
        summary->end_us = MAX(summary->end_us, summary->attempts[i].end_us);
    }
    for (size_t i = 0; i < summary->attempt_count; i++) {
        struct attempt_summary *attempt = &summary->attempts[i];
        double running = intervals_outside(&attempt->suspended, attempt->start_us, attempt->end_us);

        attempt->start_s = clock_seconds(attempt->start_us - summary->start_us);
        attempt->seconds = clock_seconds(attempt->end_us - attempt->start_us);
        attempt->suspended_s = (1 - running) * attempt->seconds;
        add_unseen_suspensions(attempt);
        summary->wall_s += attempt->seconds;
        summary->active_s += attempt->seconds - attempt->suspended_s;
    }
}

void judge_run(struct summary *summary)
{
    const struct tally *tally = summary->tally;
    const struct part *first = tally->attempts[0]->lead;
    struct attempt_summary *last = &summary->attempts[tally->attempt_count - 1];

    add_parts(summary);
    add_up_times(summary);
    if (summary->state == RUN_RUNNING && tally->part_count > 1)
        last->ending = ending_unknown;
    summary->ending = last->ending;
    summary->run = last->tally->lead->run;
    summary->start_unix_s = json_real_at(first->run, "unix_us") / 1e6 +
                            clock_seconds(summary->start_us - first->start_us - first->offset_us);
    if (summary->state == RUN_RUNNING)
        return;
    for (size_t i = 0; i < tally->attempt_count; i++)
        find_missing(summary, tally->attempts[i]);
    if (summary->state == RUN_FINISHED && lacks_files(summary))
        summary->state = RUN_CUT_SHORT;
}
