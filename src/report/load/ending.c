#include "report/load/ending.h"

#include "base/clock.h"
#include "base/text.h"
#include "job/place.h"
#include "slurm/query/accounting.h"

#define ANSWER_WITHIN_US (2 * SECOND_US)

/* The clocks of a node and of the controller may differ by this much. */
enum { CLOCKS_AGREE_WITHIN_S = 60 };

/* The controller forgets a job after MinJobAge, by default five minutes, and sites purge their
 * accounts after some months. */
enum { CONTROLLER_MAY_KNOW_FOR_S = 86400, ACCOUNTS_MAY_KNOW_FOR_S = 90 * 86400 };

/* Return true if the controller's job was not running when the recording stopped.  Ids repeat
 * between clusters, so it is then another job. */
static bool ran_at_another_time(const struct job_outcome *outcome, double last_unix_s)
{
    if (last_unix_s + CLOCKS_AGREE_WITHIN_S < (double)outcome->start_unix_s)
        return true;
    return outcome->is_over && last_unix_s - CLOCKS_AGREE_WITHIN_S > (double)outcome->end_unix_s;
}

/* The questions about one job, which share a deadline. */
struct questions {
    const struct slurm_site *site;
    const char *job;
    int64_t deadline_us;
    bool has_asked_accounts;
    struct buf accounts; /* what sacct printed, which has every attempt */
};

static double age_s(const struct attempt *attempt)
{
    return clock_seconds(clock_read_us(CLOCK_REALTIME)) - part_last_unix_s(attempt->lead);
}

/* Find how an attempt ended in Slurm's accounts.  Return false if they do not say. */
static bool find_in_accounts(struct questions *questions, const struct attempt *attempt,
                             struct job_outcome *outcome)
{
    const struct part *lead = attempt->lead;
    double last_unix_s = part_last_unix_s(lead);
    double middle_unix_s = last_unix_s - clock_seconds(lead->last_us - lead->start_us) / 2;

    if (!(age_s(attempt) < ACCOUNTS_MAY_KNOW_FOR_S))
        return false;
    if (!questions->has_asked_accounts)
        slurm_accounts_fetch(questions->site, questions->job, questions->deadline_us,
                             &questions->accounts, NULL);
    questions->has_asked_accounts = true;
    return slurm_accounts_find(buf_text(&questions->accounts), questions->job, middle_unix_s,
                               attempt->restarts, outcome) &&
           !ran_at_another_time(outcome, last_unix_s);
}

/* Fill `allocation`, and return true if the controller has a job that may be the attempt's. */
static bool ask_controller(const struct questions *questions, const struct attempt *attempt,
                           struct allocation *allocation)
{
    if (!(age_s(attempt) < CONTROLLER_MAY_KNOW_FOR_S) ||
        allocation_ask(questions->site, questions->job, attempt->restarts, questions->deadline_us,
                       allocation, NULL) != 0)
        return false;
    if (allocation->restarts == attempt->restarts)
        return !allocation->outcome.is_pending;

    /* A later attempt's times tell nothing, so its name must. */
    return allocation->restarts > attempt->restarts &&
           (!json_object_get(attempt->job, "name") ||
            fact_says(attempt->job, "name", allocation->name));
}

static bool has_run(const struct allocation *allocation)
{
    return allocation->outcome.run_time_s.value > 0 && !allocation->outcome.is_pending;
}

/* Find how the last attempt that was recorded has gone, from the controller or else from the
 * accounts, and how many have run since.  Return false if neither says. */
static bool find_outcome(struct questions *questions, const struct attempt *attempt,
                         struct job_outcome *outcome, size_t *later_attempts)
{
    AUTO_ALLOCATION struct allocation allocation = {0};
    bool has_answer = ask_controller(questions, attempt, &allocation);

    if (has_answer && allocation.restarts == attempt->restarts) {
        *outcome = allocation.outcome;
        return !ran_at_another_time(outcome, part_last_unix_s(attempt->lead));
    }

    /* After a requeue, the controller's times are those of a later attempt, which the accounts may
     * not have yet. */
    if (find_in_accounts(questions, attempt, outcome) && (outcome->is_over || !has_answer)) {
        *later_attempts = slurm_accounts_count_after(buf_text(&questions->accounts), questions->job,
                                                     outcome->start_unix_s);
        if (*later_attempts == 0 && has_answer && has_run(&allocation))
            *later_attempts = 1;
        return true;
    }
    if (!has_answer)
        return false;
    *outcome = (struct job_outcome){.is_over = true, .ended_by = "requeued"};
    *later_attempts = allocation.restarts - attempt->restarts;
    if (!has_run(&allocation))
        (*later_attempts)--;
    return true;
}

static void set_alive(struct tally *tally, const struct attempt *attempt, bool alive)
{
    for (size_t i = 0; i < tally->part_count; i++)
        if (tally->parts[i]->attempt == attempt)
            tally->parts[i]->alive = alive && !tally->parts[i]->end;
}

/* Return true if an attempt's recording stops without saying why. */
static bool stops_early(const struct attempt *attempt)
{
    return !attempt->lead->end && !*json_text_at(attempt->job, "ended_by");
}

/* Add an attempt's outcome to its facts.  Its limit may have been changed since it was recorded. */
static void note_outcome(struct attempt *attempt, const struct job_outcome *outcome,
                         bool takes_cause)
{
    const char *key = outcome->is_over ? "final_run_time_s" : "run_time_now_s";

    if (outcome->run_time_s.known) {
        json_object_set_new(attempt->job, key, json_from_reading(outcome->run_time_s));
        json_object_set_new(attempt->job, "time_limit_s", json_from_reading(outcome->time_limit_s));
    }
    json_object_set_new(attempt->job, "is_suspended", json_boolean(outcome->is_suspended));
    if (!outcome->is_over)
        return;
    if (outcome->ended_by &&
        (takes_cause || text_list_has("requeued,preempted", outcome->ended_by)))
        json_object_set_new(attempt->job, "ended_by", json_string(outcome->ended_by));
    json_object_set_new(attempt->job, "failed", json_boolean(!outcome->succeeded));
    json_object_set_new(attempt->job, "was_ended",
                        json_boolean(outcome->ended_by && !outcome->succeeded));
}

static void ask_of_last_attempt(struct questions *questions, struct tally *tally)
{
    struct attempt *attempt = tally_last_attempt(tally);
    bool is_cut = stops_early(attempt);
    struct job_outcome outcome;

    tally->job_is_over = true;
    if (!find_outcome(questions, attempt, &outcome, &tally->later_attempts))
        return;
    tally->job_is_over = outcome.is_over;

    /* A suspended job's writers are frozen, however long they are silent. */
    if (is_cut && (outcome.is_suspended || outcome.is_over))
        set_alive(tally, attempt, outcome.is_suspended);
    note_outcome(attempt, &outcome, is_cut);
}

/* Only the accounts remember these.  They also tell a preemption from any other requeue. */
static void ask_of_earlier_attempts(struct questions *questions, const struct tally *tally)
{
    for (size_t i = 0; i + 1 < tally->attempt_count; i++) {
        struct job_outcome outcome;

        if (find_in_accounts(questions, tally->attempts[i], &outcome) && outcome.is_over)
            note_outcome(tally->attempts[i], &outcome, true);
    }
}

void ending_ask(struct tally *tally, const struct slurm_site *site, bool of_any_job)
{
    const struct attempt *last = tally_last_attempt(tally);
    const json_t *run = last->lead->run;
    struct questions questions = {
        .site = site,
        .job = json_text_at(run, "job_id"),
        .deadline_us = clock_now_us() + ANSWER_WITHIN_US,
    };

    if (!job_step_is_numbered(questions.job) || !*json_text_at(run, "cluster"))
        return;
    if (stops_early(last) || of_any_job)
        ask_of_last_attempt(&questions, tally);
    if (of_any_job)
        ask_of_earlier_attempts(&questions, tally);
    buf_free(&questions.accounts);
}
