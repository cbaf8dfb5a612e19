#include "config/sharing.h"

#include <string.h>
#include <strings.h>

unsigned sharing_cap(const struct conf_partition *partition, const struct conf_group *group)
{
    uint64_t per_node = conf_number(conf_get(partition->line, "MaxCPUsPerNode"), group->cpus);
    uint64_t per_socket = conf_number(conf_get(partition->line, "MaxCPUsPerSocket"), group->cpus);
    uint64_t on_all_sockets = MIN(per_socket, group->cpus) * group->sockets;
    uint64_t cap = MIN(per_node, on_all_sockets);

    return (unsigned)MIN(cap, group->cpus);
}

static bool is_for_gpus(const struct conf_partition *partition, const struct conf_group *group)
{
    list_each (gres, group->gres)
        if (gres->type && strcasestr(partition->name, gres->type))
            return true;
    return strcasestr(partition->name, "gpu") || conf_get(partition->line, "DefCPUPerGPU") ||
           conf_get(partition->line, "DefMemPerGPU");
}

static bool is_for_cpus(const struct conf_partition *partition, const struct conf_node *node)
{
    if (strcasestr(partition->name, "cpu") || strcasestr(partition->name, "nogpu"))
        return true;
    if (is_for_gpus(partition, node->group))
        return false;
    if (partition->has_plain_nodes)
        return true;
    return node->partitions.count > 1 && sharing_cap(partition, node->group) < node->group->cpus;
}

struct conf_partitions sharing_cpu_partitions(const struct conf *conf, const struct conf_node *node,
                                              bool *guessed)
{
    struct conf_partitions found = {0};
    struct conf_partition *suspect = NULL;
    size_t open = 0;

    list_each (partition, node->partitions) {
        const char *state = conf_text(conf_get(partition->line, "State"), "");

        if (conf_list_has("down,inactive", state))
            continue;
        open++;
        if (is_for_cpus(partition, node))
            list_add(conf->arena, found, partition);
        else if (!is_for_gpus(partition, node->group))
            suspect = partition;
    }
    *guessed = found.count == 0 && suspect && open > 1;
    if (*guessed)
        list_add(conf->arena, found, suspect);
    return found;
}

bool sharing_has_terms_of_its_own(const struct conf_partition *partition,
                                  const struct conf_node *node)
{
    static const char *const terms[] = {"MaxTime",       "PriorityTier", "Priority", "AllowGroups",
                                        "AllowAccounts", "AllowQos",     "QOS"};
    const struct conf_partition *first = node->partitions.items[0];

    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        const char *own = conf_text(conf_get(partition->line, terms[i]), "");
        const char *usual = conf_text(conf_get(first->line, terms[i]), "");

        if (strcmp(own, usual) != 0)
            return true;
    }
    return false;
}
