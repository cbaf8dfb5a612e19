/* This file writes the cluster-wide settings that sharing needs.  What a site has chosen otherwise
 * stays, unless the split cannot work with it. */
#include "config/plan/parts.h"

#include "config/confinement.h"

const struct plan_constraint plan_constraints[] = {
    {
        .key = "ConstrainDevices",
        .promise = "A job can open only its own GPUs, and a CPU job none.",
        .risk = "Any job can open every GPU of its node.",
        .is_devices = true,
    },
    {
        .key = "ConstrainCores",
        .promise = "No job can run on the cores that are kept for others.",
        .risk = "A job can run on the cores that are kept for others.",
    },
    {
        .key = "ConstrainRAMSpace",
        .promise = "No job can use more memory than it has booked.",
        .risk = "A job can use more memory than it has booked.",
        .is_memory = true,
    },
};

/* Give `key` this value.  If it is not set yet, it is added under the comment `why`, or with a NULL
 * `why` straight after the setting before it. */
static void set(struct plan *plan, enum conf_kind kind, const char *key, const char *value,
                const char *why)
{
    const struct conf_pair *pair = conf_setting(plan->request->conf, key);

    if (pair) {
        if (strcmp(pair->value, value) != 0)
            conf_patch_replace(&plan->patch, pair->line,
                               conf_edit_set(plan->arena, pair->line->text, pair->name, value));
        return;
    }
    if (why)
        conf_patch_comment(&plan->patch, kind, why);
    conf_patch_add(&plan->patch, kind, conf_edit_set(plan->arena, "", key, value));
}

/* Return true if the cluster has nodes that are not planned, or with `with_gpus` such GPU nodes. */
static bool has_other_nodes(const struct plan *plan, bool with_gpus)
{
    list_each (node, plan->request->conf->nodes)
        if (!plan_covers(plan, node) && (node->group->gpus > 0 || !with_gpus))
            return true;
    return false;
}

/* Make Slurm hand out single cores and GPUs, and book memory. */
static void set_selection(struct plan *plan)
{
    static const char *const units[] = {"CR_Core", "CR_CPU", "CR_Socket", "CR_Socket_Memory",
                                        "CR_Memory"};
    const struct conf *conf = plan->request->conf;
    const char *parameters = conf_select_parameters(conf);
    const char *unit = "CR_Core_Memory";
    bool books_memory =
        conf_list_has(parameters, "CR_Core_Memory") || conf_list_has(parameters, "CR_CPU_Memory");

    if (strcmp(conf_select_type(conf), "cons_tres") != 0 || plan->request->is_blank)
        set(plan, SLURM_CONF, "SelectType", "select/cons_tres",
            "Jobs get single cores and GPUs, not whole nodes.");
    if (!text_after(conf_select_type(conf), "cons_") && has_other_nodes(plan, false))
        plan_effect(plan,
                    "SelectType holds for all nodes, so jobs on the others no longer get whole "
                    "nodes either, unless they ask with --exclusive.");
    plan->books_memory_anew =
        !conf_schedules_memory(conf) || !text_after(conf_select_type(conf), "cons_");
    if (plan->books_memory_anew && has_other_nodes(plan, false))
        plan_effect(plan,
                    "Memory is booked on all nodes from now on, so a job waits until the memory "
                    "that it asks for is free.");
    if (books_memory && !plan->request->is_blank)
        return;
    if (conf_list_has(parameters, "CR_CPU"))
        unit = "CR_CPU_Memory";
    for (size_t i = 0; i < COUNT_OF(units); i++)
        parameters = conf_list_without(plan->arena, parameters, units[i]);
    set(plan, SLURM_CONF, "SelectTypeParameters", conf_list_with(plan->arena, parameters, unit),
        "Memory is booked too, from one pool for both partitions.");
}

static void set_gres_types(struct plan *plan)
{
    const char *types = conf_text(conf_setting(plan->request->conf, "GresTypes"), NULL);

    types = conf_list_with(plan->arena, types, "gpu");
    if (plan->request->shard_mib)
        types = conf_list_with(plan->arena, types, "shard");
    set(plan, SLURM_CONF, "GresTypes", types, "What jobs can ask for with --gres.");
}

/* Return true if the plan should switch this constraint on.  It holds on every node, so it is left
 * off where it would newly limit the jobs of nodes that are not planned. */
static bool should_constrain(const struct plan *plan, const struct plan_constraint *row)
{
    const struct conf *conf = plan->request->conf;
    const char *gathering = conf_text(conf_setting(conf, "JobAcctGatherParams"), "");

    if (conf_setting(conf, row->key) || has_other_nodes(plan, row->is_devices))
        return false;
    return !row->is_memory || !conf_list_has(gathering, "OverMemoryKill");
}

/* Hold each job to what it was given, as far as the site's other settings allow. */
static void set_confinement(struct plan *plan)
{
    const struct conf *conf = plan->request->conf;
    const char *plugins = confinement_task_plugins(conf);
    const char *active = NULL;

    if (confinement_obstacle(conf))
        return;
    for (size_t i = 0; i < COUNT_OF(plan_constraints); i++) {
        const struct plan_constraint *row = &plan_constraints[i];
        bool adds = should_constrain(plan, row);

        if (adds)
            set(plan, CGROUP_CONF, row->key, "yes", row->promise);
        if (adds || conf_number(conf_setting(conf, row->key), 0))
            active = conf_list_with(plan->arena, active, row->key);
    }
    if (!active || confinement_is_loaded(conf))
        return;
    if (plan->request->is_blank)
        plugins = "task/affinity,task/cgroup";
    set(plan, SLURM_CONF, "TaskPlugin", plugins,
        "Each job is held to what it was given; see cgroup.conf.");
    if (has_other_nodes(plan, false))
        plan_effect(
            plan,
            "With task/cgroup, the other nodes need cgroups too, and follow cgroup.conf (%s).",
            active);
}

void plan_settings(struct plan *plan)
{
    set_selection(plan);
    set_gres_types(plan);
    set_confinement(plan);
    if (plan->request->is_blank) {
        set(plan, SLURM_CONF, "ProctrackType", "proctrack/cgroup", NULL);
        set(plan, SLURM_CONF, "LaunchParameters", "use_interactive_step",
            "salloc opens its shell on the node, where the GPUs are.");
    }
}
