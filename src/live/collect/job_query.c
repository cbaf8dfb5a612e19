#include "live/collect/job_query.h"

#include <inttypes.h>
#include <string.h>

#include "base/child_call.h"
#include "base/fs.h"
#include "base/text.h"

static int ask_and_store(struct job_query *query, const struct slurm_site *site,
                         int64_t deadline_us, struct err *err)
{
    AUTO_CAP_STORE struct cap_store store;
    struct job_cap *cap = &query->cap;
    struct grant grant;

    if (cap_store_open(&store, settings_state_dir(query->settings), err) != 0)
        return -1;

    AUTO_CLOSE int lock = cap_store_lock(&store, query->job, deadline_us);
    if (lock < 0)
        return err_set(err, 0,
                       "one of its steps is still waiting for the controller or the driver");
    if (cap_store_ask(&store, site, query->job, settings_node_name(), deadline_us, &grant, err) !=
        0)
        return -1;
    if (!cap_store_read(&store, query->job, cap) ||
        memcmp(grant.parts, cap->grant.parts, sizeof(grant.parts)) != 0) {
        *cap = (struct job_cap){.job = query->job, .grant = grant};
        cap_store_write(&store, cap, NULL);
    }
    return 0;
}

static struct reading ask_user(uint32_t job, const struct slurm_site *site, int64_t deadline_us)
{
    AUTO_BUF struct buf answer = {0};
    char id[16];

    text_format(id, sizeof(id), "%" PRIu32, job);
    if (slurm_ask(site, (const char *[]){"squeue", "--all", "-h", "-j", id, "-o", "%U", NULL},
                  deadline_us, &answer, NULL) != 0)
        return (struct reading){0};
    return text_take_number(&(const char *){buf_text(&answer)});
}

static void inquire(void *record)
{
    struct job_query *query = record;
    const struct slurm_site site = settings_slurm(query->settings);
    int64_t deadline_us = clock_now_us() + JOB_QUERY_WITHIN_US;

    if (query->for_grant) {
        query->cap = (struct job_cap){.job = query->job};
        query->has_cap =
            (query->stores ? ask_and_store(query, &site, deadline_us, &query->why_not)
                           : grant_ask(&site, query->job, settings_node_name(), deadline_us,
                                       &query->cap.grant, &query->why_not)) == 0;
    }
    if (query->has_cap && !query->uid.known && grant_has_any(&query->cap.grant))
        query->uid = ask_user(query->job, &site, deadline_us);
}

void job_query_run(struct job_query *query)
{
    /* The child keeps its own deadline, and needs a moment more to end squeue. */
    if (child_call_record("gw-ask", inquire, query, sizeof(*query),
                          clock_now_us() + JOB_QUERY_WITHIN_US + SECOND_US, NULL) != CHILD_OK)
        err_format(&query->why_not, 0, "the controller did not answer");
}
