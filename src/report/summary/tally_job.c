/* This tallies the life of a job: its attempts, where each part lies on the timeline, and when
 * Slurm suspended or ended it. */
#include "report/summary/streams.h"

#include <math.h>

#include "base/datetime.h"
#include "base/text.h"

/* A writer that was frozen knows only roughly when that began, so a row belongs to a suspension if
 * so much of it lies inside. */
#define SUSPENDED_SHARE 0.25

struct attempt *tally_add_attempt(struct tally *tally)
{
    struct attempt *attempt =
        tally_push_new(&tally->attempts, &tally->attempt_count, sizeof(*attempt));

    if (!attempt)
        return NULL;
    attempt->index = tally->attempt_count - 1;
    attempt->job = json_object();
    attempt->launches = json_object();
    attempt->nodes = json_object();
    attempt->marking_steps = json_object();
    attempt->ended_us = NEVER_US;
    return attempt;
}

/* Put the part in the latest attempt, or in a new one if it counts other restarts. */
static void choose_attempt(struct part *part, const json_t *run)
{
    uint64_t restarts = json_reading_at(run, "restarts").value;
    struct attempt *attempt = tally_last_attempt(part->tally);

    if (attempt->lead && attempt->restarts != restarts && tally_add_attempt(part->tally))
        attempt = tally_last_attempt(part->tally);
    if (!attempt->lead) {
        attempt->lead = part;
        attempt->lead_run = run;
        attempt->restarts = restarts;
    }
    part->attempt = attempt;
}

/* Return how long after `first` a run began, by the wall clocks.  A log may have only the time of
 * day, and one without even that is taken to begin with the rest. */
static int64_t began_after_us(const json_t *run, const json_t *first)
{
    if (run_dating(run) == RUN_DATED && run_dating(first) == RUN_DATED)
        return fact_time_us(run, "unix_us") - fact_time_us(first, "unix_us");

    int64_t clock_us = fact_time_us(run, "clock_us");
    int64_t first_clock_us = fact_time_us(first, "clock_us");
    if (clock_us < 0 || first_clock_us < 0)
        return 0;
    return llround(remainder((double)(clock_us - first_clock_us), DAY_US));
}

/* Return the offset of a run's node by its wall clock.  It is compared with the part that leads its
 * attempt, and that part with the first of all. */
static int64_t offset_by_wall_clock_us(const struct part *part, const json_t *run)
{
    const struct attempt *known = part->attempt;

    if (known->lead == part)
        known = part->tally->attempts[0];
    if (known->lead == part)
        return 0;
    return fact_time_us(known->lead_run, "time_us") + known->lead->offset_us +
           began_after_us(run, known->lead_run) - fact_time_us(run, "time_us");
}

/* Nodes' clocks may differ by anything, but what was launched together began together. */
void tally_place_part(struct part *part, const json_t *run)
{
    struct node_tally *node = part->node;
    const char *launch = json_text_at(run, "launch");
    int64_t launched_us = fact_time_us(run, "time_us") - MAX(fact_time_us(run, "delay_us"), 0);

    if (part->placed)
        return;
    choose_attempt(part, run);

    const json_t *known = json_object_get(part->attempt->launches, launch);
    if (node->placed_in != part->attempt) {
        if (known)
            node->offset_us = json_integer_value(known) - launched_us;
        else
            node->offset_us = offset_by_wall_clock_us(part, run);
        node->offset_us = MAX(MIN(node->offset_us, RECORD_MAX_TIME_US), -RECORD_MAX_TIME_US);
        node->placed_in = part->attempt;
        json_object_set_new_nocheck(part->attempt->nodes, node->name, json_true());
    }
    part->offset_us = node->offset_us;
    part->placed = true;
    if (*launch && !known)
        json_object_set_new(part->attempt->launches, launch,
                            json_integer(launched_us + part->offset_us));
}

void part_take_job(const struct part *part, json_t *facts)
{
    struct attempt *attempt = part->attempt;
    struct reading run_time_s = json_reading_at(facts, "run_time_s");
    int64_t time_us = fact_time_us(facts, "time_us");
    bool is_ending = json_object_get(facts, "terminated") || *json_text_at(facts, "ended_by");
    const char *key;
    json_t *value;

    /* Slurm takes a job's resources back as it ends it, so its word is then only a last resort. */
    json_object_foreach (facts, key, value) {
        bool is_resource = text_list_has("cpus,memory_bytes,gpus,allocation", key);

        if (is_ending && is_resource && json_object_get(attempt->job, key))
            continue;
        if (!json_is_null(value))
            json_object_set(attempt->job, key, value);
    }
    if (run_time_s.known && !json_reading_at(facts, "time_limit_s").known)
        json_object_del(attempt->job, "time_limit_s");
    if (time_us < 0)
        return;
    if (is_ending)
        attempt->ended_us = MIN(attempt->ended_us, MIN(time_us, part->exit_us) + part->offset_us);

    int64_t at_us = time_us + part->offset_us;
    if (run_time_s.known && (!attempt->run_time_s.known || at_us > attempt->run_time_at_us)) {
        attempt->run_time_s = run_time_s;
        attempt->run_time_at_us = at_us;
    }
}

void part_take_suspension(struct part *part, const json_t *fact)
{
    int64_t from_us = fact_time_us(fact, "time_us");
    int64_t until_us = fact_time_us(fact, "until_us");

    if (until_us < 0) {
        part->suspended_since_us = from_us;
        return;
    }
    intervals_add(&part->suspended, from_us, until_us);
    part->suspended_since_us = NEVER_US;
    part->last_us = MAX(part->last_us, until_us);
}

bool part_was_suspended(const struct part *part, int64_t from_us, int64_t to_us)
{
    double share = 1 - intervals_outside(&part->suspended, from_us, to_us);

    if (to_us > part->suspended_since_us)
        share += (double)(to_us - MAX(from_us, part->suspended_since_us)) /
                 (double)MAX(to_us - from_us, 1);
    return share >= SUSPENDED_SHARE;
}
