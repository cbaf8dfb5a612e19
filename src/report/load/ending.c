#include "report/load/ending.h"

#include "base/clock.h"
#include "job/allocation.h"

#define ANSWER_WITHIN_US (2 * SECOND_US)

/* Ids repeat between clusters, so the job must have been running then, give or take the clocks. */
enum { SAME_JOB_WITHIN_S = 60 };

/* Slurm forgets a job after MinJobAge, by default five minutes. */
enum { WORTH_ASKING_FOR_S = 86400 };

void ending_ask(struct tally *tally, const struct slurm_site *site)
{
    const struct part *lead = tally->parts[0];
    const struct job_place place = {.job = json_text_at(lead->run, "job_id"),
                                    .restarts = json_reading_at(lead->run, "restarts").value};
    double last_unix_s = part_last_unix_s(lead);
    AUTO_ALLOCATION struct allocation allocation = {0};

    if (lead->end || !job_step_is_numbered(place.job) || *json_text_at(tally->job, "ended_by") ||
        !*json_text_at(lead->run, "cluster") ||
        !(clock_seconds(clock_read_us(CLOCK_REALTIME)) - last_unix_s < WORTH_ASKING_FOR_S) ||
        allocation_ask(site, &place, clock_now_us() + ANSWER_WITHIN_US, &allocation, NULL) != 0 ||
        !allocation.ended_by)
        return;
    if (allocation.restarts == place.restarts &&
        (last_unix_s + SAME_JOB_WITHIN_S < (double)allocation.start_unix_s ||
         last_unix_s - SAME_JOB_WITHIN_S > (double)allocation.end_unix_s))
        return;
    json_object_set_new(tally->job, "ended_by", json_string(allocation.ended_by));
    for (size_t i = 0; i < tally->part_count; i++)
        tally->parts[i]->alive = false;
}
