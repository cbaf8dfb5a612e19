/* This file asks the live cluster what it runs.  Slurm's commands find the cluster by their own
 * configuration, never by the new one. */
#include "config/impact/impact.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "slurm/query/cluster.h"

#define ANSWER_WITHIN_US (60 * SECOND_US)

/* Return true if PrivateData hides nothing from us.  Operators see everything too, but only
 * slurmdbd knows who they are. */
static bool is_privileged(const struct slurm_cluster *shown)
{
    return geteuid() == 0 || (shown->slurm_uid.known && shown->slurm_uid.value == geteuid());
}

int impact_observe(struct arena *arena, const struct slurm_site *site,
                   struct impact_cluster *cluster, struct err *err)
{
    struct slurm_cluster shown;
    const char *hidden = NULL;

    if (slurm_cluster_read(arena, site, ANSWER_WITHIN_US, &shown, err) != 0)
        return -1;
    cluster->release = shown.release;
    cluster->config = shown.config;
    cluster->nodes = shown.nodes;
    cluster->partitions = shown.partitions;
    if (strstr(show_text(shown.config, "AccountingStorageType"), "slurmdbd"))
        cluster->qos = slurm_cluster_qos(arena, site, ANSWER_WITHIN_US);

    if (!is_privileged(&shown))
        hidden = show_get(shown.config, "PrivateData");
    if (conf_list_has(hidden, "nodes") || conf_list_has(hidden, "partitions"))
        return err_set(err, 0, "PrivateData=%s hides it from you", hidden);
    cluster->hides_jobs = conf_list_has(hidden, "jobs");
    return queue_read(arena, site, shown.release, clock_now_us() + ANSWER_WITHIN_US, &cluster->jobs,
                      err);
}
