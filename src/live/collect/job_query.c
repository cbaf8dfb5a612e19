#include "live/collect/job_query.h"

#include <inttypes.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "live/errand.h"

static int ask_and_store(struct inquiry *inquiry, const struct slurm_site *site,
                         int64_t deadline_us, struct err *err)
{
    AUTO_CAP_STORE struct cap_store store;
    struct job_cap *cap = &inquiry->cap;
    struct grant grant;

    if (cap_store_open(&store, settings_state_dir(inquiry->settings), err) != 0)
        return -1;

    AUTO_CLOSE int lock = cap_store_lock(&store, inquiry->job, deadline_us);
    if (lock < 0)
        return err_set(err, 0,
                       "one of its steps is still waiting for the controller or the driver");
    if (cap_store_ask(&store, site, inquiry->job, settings_node_name(), deadline_us, &grant, err) !=
        0)
        return -1;
    if (!cap_store_read(&store, inquiry->job, cap) ||
        memcmp(grant.parts, cap->grant.parts, sizeof(grant.parts)) != 0) {
        *cap = (struct job_cap){.job = inquiry->job, .grant = grant};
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
    struct inquiry *inquiry = record;
    const struct slurm_site site = settings_slurm(inquiry->settings);
    int64_t deadline_us = clock_now_us() + INQUIRY_WITHIN_US;

    if (inquiry->for_grant) {
        inquiry->cap = (struct job_cap){.job = inquiry->job};
        inquiry->has_cap =
            (inquiry->stores ? ask_and_store(inquiry, &site, deadline_us, &inquiry->why_not)
                             : grant_ask(&site, inquiry->job, settings_node_name(), deadline_us,
                                         &inquiry->cap.grant, &inquiry->why_not)) == 0;
    }
    if (inquiry->has_cap && !inquiry->uid.known && grant_has_any(&inquiry->cap.grant))
        inquiry->uid = ask_user(inquiry->job, &site, deadline_us);
}

void inquiry_make(struct inquiry *inquiry)
{
    /* The child keeps its own deadline, and needs a moment more to end squeue. */
    if (!errand_run("gw-ask", inquire, inquiry, sizeof(*inquiry),
                    clock_now_us() + INQUIRY_WITHIN_US + SECOND_US))
        err_format(&inquiry->why_not, 0, "the controller did not answer");
}
