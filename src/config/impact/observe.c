/* Asking the live cluster.  Slurm's commands find it by their own configuration, never the new. */
#include "config/impact/impact.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define PATIENCE_US (60 * SECOND_US)

static const char *show(struct arena *arena, const struct slurm_site *site, const char *what,
                        struct err *err)
{
    AUTO_BUF struct buf answer = {0};

    if (slurm_ask(site, (const char *[]){"scontrol", "--all", "show", what, NULL},
                  clock_now_us() + PATIENCE_US, &answer, err) != 0)
        return NULL;
    return arena_take(arena, &answer);
}

/* Operators see more too, but only slurmdbd knows who they are. */
static bool is_privileged(const struct show_record *config)
{
    const char *uid = strchr(show_get(config, "SlurmUser") ?: "", '(');

    return geteuid() == 0 || (uid && strtoul(uid + 1, NULL, 10) == geteuid());
}

int impact_observe(struct arena *arena, const struct slurm_site *site,
                   struct impact_cluster *cluster, struct err *err)
{
    const char *config = show(arena, site, "config", err), *nodes = NULL, *partitions = NULL;

    if (!config || !(nodes = show(arena, site, "nodes", err)) ||
        !(partitions = show(arena, site, "partitions", err)))
        return -1;
    cluster->config = show_parse_config(arena, config);
    cluster->nodes = show_parse(arena, nodes, "NodeName=");
    cluster->partitions = show_parse(arena, partitions, "PartitionName=");
    cluster->release = slurm_parse_release(show_get(cluster->config, "SLURM_VERSION") ?: "");
    if (!cluster->release)
        return err_set(err, 0, "'scontrol show config' names no release");

    const char *private =
        is_privileged(cluster->config) ? NULL : show_get(cluster->config, "PrivateData");
    if (conf_list_has(private, "nodes") || conf_list_has(private, "partitions"))
        return err_set(err, 0, "PrivateData=%s hides it from you", private);
    cluster->hides_jobs = conf_list_has(private, "jobs");
    return queue_read(arena, site, clock_now_us() + PATIENCE_US, &cluster->jobs, err);
}
