/* This file says what a plan had to assume, and what its release of Slurm cannot guarantee. */
#include "config/plan/parts.h"

/* In this function and the next, `who` is " of NODES", or "" if the plan has only one split. */
static void add_assumptions(struct plan *plan, const struct plan_split *split, const char *who)
{
    if (split->is_declared)
        plan_caveat(plan,
                    "The sockets, cores and memory%s are worked out from the configuration. "
                    "Confirm them: give the node's 'slurmd -C' as --hardware.",
                    who);
    if (split->sockets_guessed)
        plan_caveat(plan,
                    "The GPUs%s are assumed to be spread evenly over the sockets. Check with "
                    "'nvidia-smi topo -m' and use --gpu-sockets, or run this on the node.",
                    who);
    if (split->files_guessed)
        plan_caveat(plan,
                    "The device files%s are assumed to be numbered in the order of the GPUs' PCI "
                    "addresses. Run on the node, this asks the driver.",
                    who);
}

static void add_socket_caveats(struct plan *plan, const struct plan_split *split, const char *who)
{
    unsigned spare_cpus = 0;

    for (unsigned socket = 0; socket < split->machine.sockets; socket++)
        spare_cpus += split->free_cores[socket] * split->cpus_per_core;
    if (spare_cpus > split->node_cap)
        plan_caveat(plan,
                    "One MaxCPUsPerSocket serves all sockets, so CPU jobs lose %u CPUs%s that no "
                    "GPU needs. Slurm 24.05 can do better.",
                    spare_cpus - split->node_cap, who);

    if (split->machine.sockets > 1 && split->socket_cap == 0 && !plan_restricts(plan)) {
        const char *cause = "A socket has no core to spare, which MaxCPUsPerSocket cannot say";

        if (plan->release < 2302)
            cause = "Before 23.02 there is no cap for each socket";
        plan_caveat(plan,
                    "%s, so CPU jobs can fill one socket%s. Its GPUs then get cores on another, "
                    "and with --gres-flags=enforce-binding they wait.",
                    cause, who);
    }
}

/* Return true if a planned node is in several CPU partitions. */
static bool has_several_caps(const struct plan *plan)
{
    list_each (split, plan->splits) {
        list_each (old, split->nodes) {
            const struct conf_node *node = conf_find_node(plan->result, old->name);
            size_t count = 0;

            list_each (partition, node->partitions)
                if (plan_has_limits(plan, partition))
                    count++;
            if (count > 1)
                return true;
        }
    }
    return false;
}

/* Say what becomes of an --exclusive job in a CPU partition.  Slurm refuses it where the cap for
 * the node is what limits it, and not where that for each socket has done so already. */
static void add_exclusive_caveats(struct plan *plan)
{
    bool is_refused = false;
    bool gets_all = false;

    list_each (limits, plan->limits) {
        if (limits->node_cap && !limits->socket_cap)
            is_refused = true;
        else
            gets_all = true;
    }
    if (gets_all)
        plan_caveat(plan, "An --exclusive job, even in the CPU partition, still gets the whole "
                          "node with its GPUs. Only a job_submit plugin can forbid that.");
    if (is_refused)
        plan_caveat(
            plan, "An --exclusive job cannot run in a CPU partition that has only MaxCPUsPerNode.");
}

void plan_caveats(struct plan *plan)
{
    const char *release = plan_text(plan, "%s", conf_release_name(plan->release).text);

    list_each (split, plan->splits) {
        const char *who = "";

        if (plan->splits.count > 1)
            who = plan_text(plan, " of %s", split->names);
        add_assumptions(plan, split, who);
        add_socket_caveats(plan, split, who);
    }
    if (!plan->request->mem_per_gpu_mib)
        plan_caveat(plan, "Memory is one pool with no fixed split, so CPU jobs can book all of it "
                          "while the kept cores are idle. --mem-per-gpu keeps a floor.");
    else if (plan->release < 2302)
        plan_caveat(plan,
                    "On %s a large --mem slips past the CPU cap: Slurm raises such a job's CPUs "
                    "only after it has checked the cap, so it can take from the kept cores and "
                    "memory. --mem-per-cpu and -c stay within it.",
                    release);
    else if (!plan_restricts(plan))
        plan_caveat(plan,
                    "On 22.05 a large --mem slips past the CPU cap, and on %s that is untested. "
                    "--mem-per-cpu and -c stay within it.",
                    release);
    if (!plan_restricts(plan))
        plan_caveat(plan, "Before 24.05 nothing stops a job without GPUs in the GPU partition from "
                          "taking every core.");
    if (!plan_restricts(plan) && has_several_caps(plan))
        plan_caveat(plan,
                    "Each CPU partition has a cap of its own, so together they can take more.");
    if (plan->request->mem_per_gpu_mib)
        plan_caveat(plan, "The floor is kept from the CPU partition only: one job in the GPU "
                          "partition can take it all.");
    if (plan->request->shard_mib)
        plan_caveat(plan,
                    "Slurm only counts shards, and holds no job to its part of the GPU's memory.");
    plan_caveat(plan,
                "While a GPU job waits for a node, a CPU job starts there only if its time limit "
                "ends before that job is due.");
    add_exclusive_caveats(plan);
}
