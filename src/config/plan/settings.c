/* This file writes the cluster-wide settings that sharing needs.  What a site has chosen otherwise
 * stays, unless the split cannot work with it. */
#include "config/plan/parts.h"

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

/* Do as set() does, but only if the site has not set the key. */
static void suggest(struct plan *plan, enum conf_kind kind, const char *key, const char *value,
                    const char *why)
{
    if (!conf_setting(plan->request->conf, key))
        set(plan, kind, key, value, why);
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

void plan_settings(struct plan *plan)
{
    const struct conf *conf = plan->request->conf;

    set_selection(plan);
    set_gres_types(plan);
    if (conf_list_has("root,0", conf_text(conf_setting(conf, "SlurmdUser"), "root")))
        suggest(plan, SLURM_CONF, "TaskPlugin", "task/affinity,task/cgroup",
                "Each job is held to what it was given; see cgroup.conf.");
    if (plan->request->is_blank) {
        set(plan, SLURM_CONF, "ProctrackType", "proctrack/cgroup", NULL);
        set(plan, SLURM_CONF, "LaunchParameters", "use_interactive_step",
            "salloc opens its shell on the node, where the GPUs are.");
    }
    suggest(plan, CGROUP_CONF, "ConstrainDevices", "yes",
            "A job can open only its own GPUs, and a CPU job none.");
    suggest(plan, CGROUP_CONF, "ConstrainCores", "yes",
            "No job can run on the cores that are kept for others.");
    if (!conf_mentions(conf, "JobAcctGatherParams", "OverMemoryKill"))
        suggest(plan, CGROUP_CONF, "ConstrainRAMSpace", "yes",
                "No job can use more memory than it has booked.");
}
