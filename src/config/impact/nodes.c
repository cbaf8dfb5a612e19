/* This file finds the changes of nodes: which there are, and their shape, memory and state. */
#include "config/impact/parts.h"

#include "config/hardware.h"
#include "config/impact/keys.h"
#include "slurm/hostlist.h"

/* These keys are compared by their outcome, in the functions below or in gres.c. */
static const char settled[] = "Boards,CoresPerSocket,CPUs,Gres,NodeAddr,NodeHostname,Port,Procs,"
                              "RealMemory,Sockets,SocketsPerBoard,State,ThreadsPerCore";

/* Return a change of which nodes there are, with the means that the release needs for one. */
static struct impact_change node_list_change(const struct impact *impact, const char *text)
{
    struct impact_change change = {.text = text, .means = MEANS_RECONFIGURE};

    if (impact->new->release < 2411)
        change.means = MEANS_RESTART;
    change.crashes_reconfigure = impact->new->release < 2311;
    return change;
}

static void add_removal(struct impact *impact, struct conf_node *node)
{
    struct impact_change change = node_list_change(impact, "Removed");

    change.detail = "Jobs on it fail while their processes run on, and waiting jobs that name it "
                    "with --nodelist fail for good.";
    change.says = "Invalid nodes (...) for JobId";
    change.effect = IMPACT_KILLS;
    change.reach = REACH_GONE_NODES;
    impact_add(impact, node, change);
}

/* Return true if nothing tells whether the node has `mib` of memory, and Slurm would drain it for
 * having less. */
static bool is_unproven(const struct impact *impact, const struct conf_node *node, uint64_t mib)
{
    const struct machine *machine = namemap_get(&impact->machines, node->name);

    if (machine && (machine_knows_memory(machine) || mib <= machine->memory_mib))
        return false;
    return !conf_mentions(impact->new, "SlurmdParameters", "config_overrides");
}

static void compare_shape(struct impact *impact, struct conf_node *node,
                          const struct conf_group *new)
{
    const struct conf_group *old = node->group;
    unsigned old_cores = old->sockets * old->cores;
    unsigned new_cores = new->sockets *new->cores;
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
    if (old_cores == new_cores || !counts_cores) {
        change.detail = "Slurm keeps the jobs, but may count their CPUs wrongly until they end.";
    } else {
        change.detail = "Every job on a node whose number of cores changes is ended, whether it "
                        "grows or shrinks.";
        if (change.means == MEANS_RESTART)
            change.detail =
                impact_text(impact, "%s A reconfigure only puts that off until the next restart.",
                            change.detail);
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
    uint64_t from = node->group->memory_mib;
    uint64_t to = new->memory_mib;
    struct impact_change change = {0};

    if (from == to)
        return;
    change.text = impact_text(impact, "RealMemory goes from %" PRIu64 " to %" PRIu64, from, to);
    if (to < from) {
        change.detail = "Jobs go on, even if they hold more than that.";
    } else if (is_unproven(impact, node, to)) {
        change.detail = "Jobs go on, but if the node has less than that it is drained. "
                        "'slurmd -C' as --hardware settles it.";
        change.says = "Low RealMemory";
        change.effect = IMPACT_UNKNOWN;
    }
    impact_add(impact, node, change);
}

/* Return a map from NodeName to the state that the files give it, by DownNodes or on its line. */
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
    list_each (node, conf->nodes) {
        const struct conf_pair *state = conf_get(node->group->line, "State");

        if (state)
            namemap_claim(impact->arena, &states, node->name, state->value);
    }
    return states;
}

static void compare_state(struct impact *impact, struct conf_node *node, const char *from,
                          const char *to)
{
    struct impact_change change = {.text = impact_difference(impact, "State", from, to)};

    if (!change.text)
        return;
    if (conf_list_has("unknown,idle", to) && !conf_list_has("future,cloud", from))
        return;
    if (strcasecmp(to, "down") == 0) {
        change.effect = IMPACT_KILLS;
        change.reach = REACH_DOWN_NODES;
        change.detail =
            "Jobs on it are ended; one on several nodes with --no-kill only loses this node.";
        change.says = "Killing JobId on DOWN node";
    } else if (conf_list_has("drain,drained,draining,fail,failing", to)) {
        change.effect = IMPACT_DRAINS;
    } else {
        change.effect = IMPACT_UNKNOWN;
    }
    impact_add(impact, node, change);
}

static void compare_address(struct impact *impact, struct conf_node *node,
                            const struct conf_node *new)
{
    bool moved = strcmp(node->address, new->address) != 0 ||
                 strcmp(node->hostname, new->hostname) != 0 || strcmp(node->port, new->port) != 0;
    struct impact_change change = {
        .text = "Its address, host name or port changes",
        .detail = "If no slurmd answers there, the node goes down with its jobs.",
        .effect = IMPACT_UNKNOWN,
        .means = MEANS_RESTART,
    };

    if (moved)
        impact_add(impact, node, change);
}

/* Record a change for each key of the node's line that no other function compares. */
static void compare_other_keys(struct impact *impact, struct conf_node *node,
                               const struct conf_line *new)
{
    const struct conf_line *old = node->group->line;
    bool inherits = old->inherited.count > 0 || new->inherited.count > 0;

    if (!inherits && strcmp(old->text, new->text) == 0)
        return;
    list_each (key, impact->new->keys.names[CONF_NODE]) {
        if (conf_list_has(settled, key))
            continue;

        struct impact_edit edit = {
            .impact = impact,
            .section = CONF_NODE,
            .key = key,
            .from = conf_text(conf_get(old, key), NULL),
            .to = conf_text(conf_get(new, key), NULL),
        };
        const char *text = impact_difference(impact, key, edit.from, edit.to);
        if (!text)
            continue;

        struct impact_change change = impact_judge(edit);
        change.text = text;
        impact_add(impact, node, change);
    }
}

/* Return the node's state in a map from states_of(). */
static const char *state_in(const struct namemap *states, const struct conf_node *node)
{
    return text_or(namemap_get(states, node->name), "UNKNOWN");
}

void impact_nodes(struct impact *impact)
{
    struct namemap old_states = states_of(impact, impact->old);
    struct namemap new_states = states_of(impact, impact->new);

    list_each (node, impact->new->nodes)
        if (!conf_find_node(impact->old, node->name))
            impact_add(impact, node, node_list_change(impact, "Added"));
    list_each (node, impact->old->nodes) {
        const struct conf_node *new = conf_find_node(impact->new, node->name);

        if (!new) {
            add_removal(impact, node);
            continue;
        }
        compare_shape(impact, node, new->group);
        compare_memory(impact, node, new->group);
        compare_state(impact, node, state_in(&old_states, node), state_in(&new_states, node));
        compare_address(impact, node, new);
        compare_other_keys(impact, node, new->group->line);
        impact_gres(impact, node, new);
    }
}
