#include "slurm/query/accounting.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "slurm/query/parts.h"

void outcome_take_state(struct job_outcome *outcome, struct field state)
{
    static const struct {
        const char *state, *ended_by;
        bool succeeded;
    } endings[] = {
        {"COMPLETED", NULL, true},
        {"COMPLETING", "cancelled", true}, /* a cause is asked only of a job that was cut short */
        {"FAILED", NULL, false},
        {"OUT_OF_MEMORY", "out_of_memory", false},
        {"TIMEOUT", "time_limit", false},
        {"DEADLINE", "time_limit", false},
        {"NODE_FAIL", "node_failure", false},
        {"PREEMPTED", "preempted", false},
        {"REQUEUED", "requeued", false},
        {"CANCELLED", "cancelled", false}, /* sacct adds by whom */
    };

    outcome->is_pending = field_is(state, "PENDING") || field_starts_with(state, "REQUEUE_");
    outcome->is_suspended = field_is(state, "SUSPENDED");
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (field_starts_with(state, endings[i].state)) {
            outcome->is_over = true;
            outcome->ended_by = endings[i].ended_by;
            outcome->succeeded = endings[i].succeeded;
        }
    }
}

struct reading outcome_time_limit(struct reading seconds)
{
    /* The backfill scheduler gives a year to a job that has no limit. */
    if (seconds.value == (uint64_t)365 * 86400)
        return (struct reading){0};
    return seconds;
}

enum { JOB, START, END, ELAPSED, LIMIT_MINUTES, STATE, COLUMN_COUNT };

/* Split a line of the answer.  Return when that attempt began, which is unknown if it is another
 * job's, or has not run. */
static struct reading split_attempt(const char *line, const char *job,
                                    struct field columns[COLUMN_COUNT])
{
    struct field rest = {.text = line, .length = strcspn(line, "\n")};

    for (size_t i = 0; i < COLUMN_COUNT; i++)
        field_take(&rest, "|", &columns[i]);
    if (!field_is(columns[JOB], job))
        return (struct reading){0};
    return field_number(columns[START]);
}

size_t slurm_accounts_count_after(const char *answer, const char *job, uint64_t start_unix_s)
{
    size_t count = 0;

    for (const char *line = answer; line; line = text_next_line(line)) {
        struct field columns[COLUMN_COUNT];

        /* One that is cancelled in the queue is given a start too. */
        if (split_attempt(line, job, columns).value > start_unix_s &&
            !(field_starts_with(columns[STATE], "CANCELLED") && field_is(columns[ELAPSED], "0")))
            count++;
    }
    return count;
}

/* Return how far a time lies outside an attempt, whose end is unknown while it runs. */
static double distance_s(double unix_s, struct reading start, struct reading end)
{
    if (unix_s < (double)start.value)
        return (double)start.value - unix_s;
    if (!end.known)
        return 0;
    return fmax(unix_s - (double)end.value - 1, 0);
}

bool slurm_accounts_find(const char *answer, const char *job, double unix_s, uint64_t restarts,
                         struct job_outcome *outcome)
{
    double least_s = INFINITY;
    uint64_t attempts = 0;

    for (const char *line = answer; line; line = text_next_line(line)) {
        struct field columns[COLUMN_COUNT];
        struct reading start = split_attempt(line, job, columns);

        if (!start.known)
            continue;

        double away_s = distance_s(unix_s, start, field_number(columns[END]));
        bool is_too_late = attempts > restarts && outcome->is_over;
        attempts++;
        if (away_s > least_s || (away_s == least_s && is_too_late))
            continue;
        least_s = away_s;
        *outcome = (struct job_outcome){
            .run_time_s = field_number(columns[ELAPSED]),
            .time_limit_s =
                outcome_time_limit(reading_scale(field_number(columns[LIMIT_MINUTES]), 60, 1)),
            .start_unix_s = start.value,
            .end_unix_s = field_number(columns[END]).value,
        };
        outcome_take_state(outcome, columns[STATE]);
    }
    return attempts > 0;
}

int slurm_accounts_fetch(const struct slurm_site *site, const char *job, int64_t deadline_us,
                         struct buf *answer, struct err *err)
{
    const char *const argv[] = {"sacct",
                                "--noheader",
                                "--parsable2",
                                "--allocations",
                                "--duplicates",
                                "--format=JobIDRaw,Start,End,ElapsedRaw,TimelimitRaw,State",
                                "--jobs",
                                job,
                                NULL};

    return slurm_ask(site, argv, deadline_us, answer, err);
}

void slurm_array_tasks(const struct slurm_site *site, const char *array, int64_t deadline_us,
                       struct buf *ids)
{
    const char *const queued[] = {"squeue",      "--noheader", "--array", "--states=all",
                                  "--format=%i", "--jobs",     array,     NULL};
    const char *const accounted[] = {"sacct",          "--noheader", "--parsable2", "--allocations",
                                     "--format=JobID", "--jobs",     array,         NULL};
    AUTO_BUF struct buf answer = {0};

    if (slurm_ask(site, queued, deadline_us, &answer, NULL) == 0)
        buf_puts(ids, buf_text(&answer));
    if (slurm_ask(site, accounted, deadline_us, &answer, NULL) == 0)
        buf_puts(ids, buf_text(&answer));
}
