#include "report/load/ending.h"

#include "base/clock.h"
#include "job/place.h"
#include "slurm/query/allocation.h"

#define ANSWER_WITHIN_US (2 * SECOND_US)

/* The clocks of a node and of the controller may differ by this much. */
enum { CLOCKS_AGREE_WITHIN_S = 60 };

/* Slurm forgets a job after MinJobAge, by default five minutes. */
enum { WORTH_ASKING_FOR_S = 86400 };

/* Return true if the recording is of a recent Slurm job, stops early, and does not say why. */
static bool is_worth_asking(const struct tally *tally)
{
    const struct part *lead = tally->parts[0];
    double age_s = clock_seconds(clock_read_us(CLOCK_REALTIME)) - part_last_unix_s(lead);

    if (lead->end || *json_text_at(tally->job, "ended_by"))
        return false;
    if (!job_step_is_numbered(json_text_at(lead->run, "job_id")) ||
        !*json_text_at(lead->run, "cluster"))
        return false;
    return age_s < WORTH_ASKING_FOR_S;
}

/* Return true if the controller's job was not running when the recording stopped.  Ids repeat
 * between clusters, so it is then another job. */
static bool ran_at_another_time(const struct allocation *allocation, double last_unix_s)
{
    return last_unix_s + CLOCKS_AGREE_WITHIN_S < (double)allocation->start_unix_s ||
           last_unix_s - CLOCKS_AGREE_WITHIN_S > (double)allocation->end_unix_s;
}

void ending_ask(struct tally *tally, const struct slurm_site *site)
{
    const struct part *lead = tally->parts[0];
    const char *job = json_text_at(lead->run, "job_id");
    uint64_t restarts = json_reading_at(lead->run, "restarts").value;
    int64_t deadline_us = clock_now_us() + ANSWER_WITHIN_US;
    AUTO_ALLOCATION struct allocation allocation = {0};

    if (!is_worth_asking(tally))
        return;
    if (allocation_ask(site, job, restarts, deadline_us, &allocation, NULL) != 0 ||
        !allocation.ended_by)
        return;

    /* After a requeue, the controller's times are those of a later run. */
    if (allocation.restarts == restarts && ran_at_another_time(&allocation, part_last_unix_s(lead)))
        return;
    json_object_set_new(tally->job, "ended_by", json_string(allocation.ended_by));
    for (size_t i = 0; i < tally->part_count; i++)
        tally->parts[i]->alive = false;
}
