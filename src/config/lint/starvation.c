/* This file checks that CPU jobs leave some of a GPU node's CPUs for its GPU jobs. */
#include "config/lint/parts.h"

#include "config/sharing.h"

#define QUEUE_ADVICE                                                                               \
    " GPU jobs pass waiting CPU jobs only from a partition with a higher PriorityTier."

/* The corrections of partitions' lines, by name, which are the same from whichever node. */
struct corrections {
    struct namemap caps, tiers;
};

/* The partitions for CPU jobs that can take every CPU of a node. */
struct starvation {
    const struct conf_partition *largest; /* NULL if they cannot */
    size_t partitions;
    bool guessed;
};

static unsigned cpus_per_core(const struct conf_group *group)
{
    return MAX(group->cpus / group->sockets / group->cores, 1);
}

/* Return the cores that a correction keeps for each GPU: one, and at least two CPUs. */
static unsigned cores_to_keep(const struct conf_group *group)
{
    return howmany(2, cpus_per_core(group));
}

/* Return the CPUs that are left for CPU jobs if each GPU keeps so many cores. */
static uint64_t cpus_left(const struct conf_group *group, uint64_t cores)
{
    return rise(group->gpus * cores * cpus_per_core(group), group->cpus);
}

static uint64_t restricted_cores(const struct conf_group *group)
{
    return conf_number(conf_get(group->line, "RestrictedCoresPerGPU"), 0);
}

static struct starvation starvation_of(const struct lint *lint, const struct conf_node *node)
{
    const struct conf_group *group = node->group;
    struct starvation found = {0};
    struct conf_partitions partitions = sharing_cpu_partitions(lint->conf, node, &found.guessed);
    uint64_t taken = 0;

    list_each (partition, partitions) {
        taken += sharing_cap(partition, group);
        if (!found.largest || sharing_cap(partition, group) > sharing_cap(found.largest, group))
            found.largest = partition;
    }
    if (taken < group->cpus)
        found.largest = NULL;
    found.partitions = partitions.count;
    return found;
}

/* Return the group's line with RestrictedCoresPerGPU, or NULL unless all its nodes need that and
 * can have it.  This holds back no GPU job, and no other node. */
static const char *with_restricted_cores(const struct lint *lint, const struct conf_group *group)
{
    unsigned cores = cores_to_keep(group);

    if (cpus_left(group, cores) == 0)
        return NULL;
    list_each (node, group->nodes)
        if (!starvation_of(lint, node).largest || !lint_can_restrict(lint, node, cores))
            return NULL;
    return conf_edit_number(lint->arena, group->line->text, "RestrictedCoresPerGPU", cores);
}

/* Return the CPU partition's line `text` with a PriorityTier below those of its GPU nodes' other
 * partitions, so that its queue holds up no GPU job.  Return `text` itself if it has such a tier
 * already, or if one would overrule the site, get its jobs preempted, or put its jobs behind
 * others than those. */
static const char *with_lower_tier(const struct lint *lint, const struct conf_partition *partition,
                                   const char *text)
{
    uint64_t least = UINT64_MAX;

    if (sharing_tiers_preempt(lint->conf))
        return text;
    list_each (node, partition->nodes) {
        if (node->group->gpus == 0 && node->partitions.count == 1)
            continue;
        if (node->group->gpus == 0 || !sharing_can_cap(partition, node))
            return text;
        list_each (other, node->partitions)
            if (other != partition)
                least = MIN(least, sharing_tier(other->line));
    }
    if (least == 0 || least > sharing_tier(partition->line) ||
        sharing_outranks_by_choice(partition->line, least))
        return text;
    return conf_edit_number(lint->arena, text, sharing_tier_key(partition->line), least - 1);
}

/* Return the partition's line with a cap of `cpus`, or "" if that is wrong for one of its nodes.  A
 * cap holds on all of them, and for GPU jobs too. */
static const char *with_cap(const struct lint *lint, const struct conf_partition *partition,
                            uint64_t cpus)
{
    list_each (node, partition->nodes) {
        const struct conf_group *group = node->group;

        if (group->gpus == 0 && group->cpus <= cpus)
            continue;
        if (group->gpus == 0 || cpus_left(group, cores_to_keep(group)) != cpus)
            return "";
        if (restricted_cores(group) > 0 || !sharing_can_cap(partition, node) ||
            starvation_of(lint, node).partitions > 1)
            return "";
    }

    const char *text = conf_edit_number(lint->arena, partition->line->text, "MaxCPUsPerNode", cpus);
    return with_lower_tier(lint, partition, text);
}

/* Give the finding the line `restricted` for its node, and a lower tier for its partition. */
static void offer_cores(const struct lint *lint, const struct conf_partition *partition,
                        const char *restricted, struct namemap *tiers, struct lint_finding *finding)
{
    const struct conf_line *line = partition->line;
    const char *text = namemap_get(tiers, partition->name);

    if (!text) {
        text = with_lower_tier(lint, partition, line->text);
        namemap_claim(lint->arena, tiers, partition->name, text);
    }
    finding->base.advice = "Keep some cores for each GPU." QUEUE_ADVICE;
    lint_edit(lint, finding, finding->nodes.items[0]->group->line, restricted);
    if (text != line->text)
        lint_edit(lint, finding, line, text);
}

/* Give the finding a cap on its partition, or else advice in words. */
static void offer_cap(const struct lint *lint, const struct conf_partition *partition,
                      struct namemap *caps, struct lint_finding *finding)
{
    const struct conf_group *group = finding->nodes.items[0]->group;
    uint64_t cpus = cpus_left(group, cores_to_keep(group));
    const char *text = namemap_get(caps, partition->name);

    if (!text) {
        text = "";
        if (cpus > 0)
            text = with_cap(lint, partition, cpus);
        namemap_claim(lint->arena, caps, partition->name, text);
    }
    if (*text) {
        finding->base.advice =
            "Cap it, and send GPU jobs and --exclusive ones to another partition." QUEUE_ADVICE;
        finding->fix = text;
    } else if (lint->release >= 2405) {
        finding->base.advice = "Give the GPUs their Cores in gres.conf, and keep some with "
                               "RestrictedCoresPerGPU; 'gpuward plan' does the arithmetic.";
    } else {
        finding->base.advice = "Leave these nodes to a partition for GPU jobs, and to a capped one "
                               "for CPU jobs that has no other nodes; 'gpuward plan' does the "
                               "arithmetic.";
    }
}

/* Report each node of the group of which the partitions for CPU jobs can take every CPU. */
static void check_group(struct lint *lint, const struct conf_group *group, struct corrections *made)
{
    const char *restricted = with_restricted_cores(lint, group);

    list_each (node, group->nodes) {
        struct starvation found = starvation_of(lint, node);
        const char *others = "";

        if (!found.largest)
            continue;

        struct lint_finding finding = {
            .rule = RULE_GPU_STARVATION,
            .base.severity = SEVERITY_WARN,
            .line = found.largest->line,
            .nodes = only_node(&node),
        };
        if (found.guessed && sharing_has_terms_of_its_own(found.largest, node))
            finding.base.severity = SEVERITY_OK;
        if (sharing_cap(found.largest, group) != group->cpus)
            others = " and other capped partitions together";
        finding.base.text =
            lint_text(lint,
                      "Jobs without GPUs in %s%s can take every CPU of a GPU node. GPU jobs "
                      "then wait while the GPUs are idle.",
                      found.largest->name, others);
        if (sharing_odd_partition(node))
            finding.base.advice = "First give OverSubscribe=FORCE to all of the node's partitions "
                                  "or to none, since jobs of the two kinds do not share a node.";
        else if (restricted)
            offer_cores(lint, found.largest, restricted, &made->tiers, &finding);
        else
            offer_cap(lint, found.largest, &made->caps, &finding);
        finding.kind = lint_text(lint, "%s %s", finding.base.text, finding.base.advice);
        lint_add(lint, finding);
    }
}

/* Return true if the partition's caps keep nothing on any node that restricted cores do not. */
static bool is_cap_needless(const struct conf_partition *partition)
{
    list_each (node, partition->nodes)
        if (sharing_cap(partition, node->group) <
            cpus_left(node->group, restricted_cores(node->group)))
            return false;
    return true;
}

/* Report a partition that caps the CPUs of nodes which have RestrictedCoresPerGPU as well. */
static void check_double_cap(struct lint *lint, const struct conf_partition *partition)
{
    const struct conf_line *line = partition->line;
    struct lint_finding finding = {
        .rule = RULE_BAD_RESTRICTED_CORES,
        .base.severity = SEVERITY_OK,
        .pair = conf_get_either(line, "MaxCPUsPerNode", "MaxCPUsPerSocket"),
        .base.text = "Slurm 24.11 counts restricted cores against this cap too, and can then "
                     "refuse a job that would fit.",
        .base.advice = "Remove the cap if it is only there to keep cores for GPUs.",
    };

    list_each (node, partition->nodes) {
        const struct conf_group *group = node->group;

        if (group->gpus > 0 && restricted_cores(group) > 0 &&
            sharing_cap(partition, group) < group->cpus)
            list_add(lint->arena, finding.nodes, node);
    }
    if (finding.nodes.count == 0)
        return;
    if (finding.pair->line == line && is_cap_needless(partition)) {
        finding.base.advice = "RestrictedCoresPerGPU is enough by itself.";
        finding.fix = conf_edit_drop(lint->arena, line->text, "MaxCPUsPerNode");
        finding.fix = conf_edit_drop(lint->arena, finding.fix, "MaxCPUsPerSocket");
    }
    lint_add(lint, finding);
}

void lint_starvation(struct lint *lint)
{
    struct corrections made = {0};

    if (!text_after(conf_select_type(lint->conf), "cons_"))
        return;
    list_each (group, lint->conf->groups)
        if (group->gpus > 0 && restricted_cores(group) == 0)
            check_group(lint, group, &made);
    if (lint->release < 2405)
        return;
    list_each (partition, lint->conf->partitions)
        check_double_cap(lint, partition);
}
