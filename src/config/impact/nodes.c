/* Changes of nodes: which there are, their shape, their memory and their state. */
#include "config/impact/parts.h"

#include "config/hardware.h"
#include "slurm/hostlist.h"

/* Compared by their outcome, in the functions below or in gres.c. */
static const char settled[] = "Boards,CoresPerSocket,CPUs,Gres,NodeAddr,NodeHostname,Port,Procs,"
                              "RealMemory,Sockets,SocketsPerBoard,State,ThreadsPerCore";
static const char harmless[] =
    "CpuBind,Feature,Features,Reason,RestrictedCoresPerGPU,TRESWeights,Weight";

static void add_or_remove(struct impact *impact, struct conf_node *node, bool added)
{
    unsigned release = impact->new->release;

    impact_add(
        impact, node,
        (struct impact_change){added ? "Added" : "Removed",
                               added ? NULL
                                     : "Jobs on it fail while their processes run on, and waiting "
                                       "jobs that name it with --nodelist fail for good.",
                               added ? NULL : "Invalid nodes (...) for JobId",
                               added ? IMPACT_NONE : IMPACT_KILLS,
                               release < 2411 ? MEANS_RESTART : MEANS_RECONFIGURE,
                               .crashes_reconfigure = release < 2311,
                               .reach = added ? REACH_NOBODY : REACH_GONE_NODES});
}

/* Whether it may now be promised more than it has, with nothing to tell. */
static bool is_unproven(const struct impact *impact, const struct conf_node *node, uint64_t mib)
{
    const struct machine *machine = namemap_get(&impact->machines, node->name);

    return !(machine && (machine_knows_memory(machine) || mib <= machine->memory_mib)) &&
           !conf_mentions(impact->new, "SlurmdParameters", "config_overrides");
}

static void compare_shape(struct impact *impact, struct conf_node *node,
                          const struct conf_group *new)
{
    const struct conf_group *old = node->group;
    bool same_cores = old->sockets * old->cores == new->sockets *new->cores;
    bool counts_cores = text_after(conf_select_type(impact->new), "cons_") ||
                        conf_mentions(impact->new, "PreemptMode", "gang");
    struct impact_change change = {.means = impact_restart_if_old(impact),
                                   .effect = IMPACT_UNKNOWN};

    if (old->sockets == new->sockets && old->cores == new->cores && old->threads == new->threads &&
        old->cpus == new->cpus)
        return;
    change.text = impact_text(
        impact,
        "Sockets x cores x threads go from %u x %u x %u (%u CPUs) to %u x %u x %u (%u CPUs)",
        old->sockets, old->cores, old->threads, old->cpus, new->sockets, new->cores, new->threads,
        new->cpus);
    if (same_cores || !counts_cores) {
        change.detail = "Slurm keeps the jobs, but may count their CPUs wrongly until they end.";
    } else {
        change.detail =
            impact_text(impact,
                        "Every job on a node whose number of cores changes is ended, whether it "
                        "grows or shrinks.%s",
                        change.means == MEANS_RESTART
                            ? " A reconfigure only puts that off until the next restart."
                            : "");
        change.says =
            "Aborting JobId due to change in socket/core configuration of allocated nodes";
        change.effect = IMPACT_KILLS;
        change.reach = REACH_NODES;
    }
    impact_add(impact, node, change);
}

static void compare_memory(struct impact *impact, struct conf_node *node,
                           const struct conf_group *new)
{
    uint64_t from = node->group->memory_mib, to = new->memory_mib;
    bool doubtful = to > from && is_unproven(impact, node, to);

    if (from != to)
        impact_add(
            impact, node,
            (struct impact_change){
                impact_text(impact, "RealMemory goes from %" PRIu64 " to %" PRIu64, from, to),
                doubtful    ? "Jobs go on, but if the node has less than that it is drained. "
                              "'slurmd -C' as --hardware settles it."
                : to < from ? "Jobs go on, even if they hold more than that."
                            : NULL,
                doubtful ? "Low RealMemory" : NULL,
                .effect = doubtful ? IMPACT_UNKNOWN : IMPACT_NONE});
}

/* From NodeName to the state that the files give it, on its own line or by DownNodes. */
static struct namemap states_of(const struct impact *impact, const struct conf *conf)
{
    struct namemap states = {0};

    list_each (line, conf->lines) {
        AUTO_HOSTLIST struct hostlist list = {0};

        if (line->section != CONF_DOWN_NODES ||
            hostlist_parse(conf_line_name(line), &list, NULL) != 0)
            continue;
        list_each (node, conf->nodes)
            if (hostlist_find(&list, node->name, NULL))
                namemap_claim(impact->arena, &states, node->name,
                              conf_text(conf_own(line, "State"), "DOWN"));
    }
    list_each (node, conf->nodes)
        if (conf_get(node->group->line, "State"))
            namemap_claim(impact->arena, &states, node->name,
                          conf_get(node->group->line, "State")->value);
    return states;
}

static void compare_state(struct impact *impact, struct conf_node *node, const char *from,
                          const char *to)
{
    struct impact_change change = {
        .text = impact_difference(impact, "State", from ?: "UNKNOWN", to ?: "UNKNOWN")};

    if (!change.text || (conf_list_has("unknown,idle", to ?: "unknown") &&
                         !conf_list_has("future,cloud", from ?: "")))
        return;
    if (to && strcasecmp(to, "down") == 0) {
        change.effect = IMPACT_KILLS;
        change.reach = REACH_DOWN_NODES;
        change.detail =
            "Jobs on it are ended; one on several nodes with --no-kill only loses this node.";
        change.says = "Killing JobId on DOWN node";
    } else {
        change.effect = conf_list_has("drain,drained,draining,fail,failing", to ?: "")
                            ? IMPACT_DRAINS
                            : IMPACT_UNKNOWN;
    }
    impact_add(impact, node, change);
}

static void compare_rest(struct impact *impact, struct conf_node *node, const struct conf_node *new)
{
    bool moved = strcmp(node->address, new->address) != 0 ||
                 strcmp(node->hostname, new->hostname) != 0 || strcmp(node->port, new->port) != 0;

    if (moved)
        impact_add(
            impact, node,
            (struct impact_change){"Its address, host name or port changes",
                                   "If no slurmd answers there, the node goes down with its jobs.",
                                   .effect = IMPACT_UNKNOWN, .means = MEANS_RESTART});
    if (strcmp(node->group->line->text, new->group->line->text) == 0 &&
        node->group->line->inherited.count + new->group->line->inherited.count == 0)
        return;
    list_each (key, impact->new->keys.names[CONF_NODE]) {
        const char *text =
            conf_list_has(settled, key)
                ? NULL
                : impact_difference(impact, key, conf_text(conf_get(node->group->line, key), NULL),
                                    conf_text(conf_get(new->group->line, key), NULL));

        if (text)
            impact_add(impact, node,
                       (struct impact_change){text, .effect = conf_list_has(harmless, key)
                                                                  ? IMPACT_NONE
                                                                  : IMPACT_UNKNOWN});
    }
}

void impact_nodes(struct impact *impact)
{
    struct namemap old_states = states_of(impact, impact->old),
                   new_states = states_of(impact, impact->new);

    list_each (node, impact->new->nodes)
        if (!conf_find_node(impact->old, node->name))
            add_or_remove(impact, node, true);
    list_each (node, impact->old->nodes) {
        const struct conf_node *new = conf_find_node(impact->new, node->name);

        if (!new) {
            add_or_remove(impact, node, false);
            continue;
        }
        compare_shape(impact, node, new->group);
        compare_memory(impact, node, new->group);
        compare_state(impact, node, namemap_get(&old_states, node->name),
                      namemap_get(&new_states, node->name));
        compare_rest(impact, node, new);
        impact_gres(impact, node, new);
    }
}
