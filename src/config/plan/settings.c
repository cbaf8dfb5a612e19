/* The cluster-wide settings that sharing needs.  What a site has chosen otherwise stays, unless the
 * split cannot work with it. */
#include "config/plan/parts.h"

/* With a NULL `why`, it follows the setting before it. */
static void set(struct plan *plan, enum conf_kind kind, const char *key, const char *value,
                const char *why)
{
    const struct conf_pair *pair = conf_setting(plan->request->conf, key);

    if (pair && strcmp(pair->value, value) != 0)
        conf_patch_replace(&plan->patch, pair->line,
                           conf_edit_set(plan->arena, pair->line->text, pair->name, value));
    if (pair)
        return;
    if (why)
        conf_patch_comment(&plan->patch, kind, why);
    conf_patch_add(&plan->patch, kind, conf_edit_set(plan->arena, "", key, value));
}

static void suggest(struct plan *plan, enum conf_kind kind, const char *key, const char *value,
                    const char *why)
{
    if (!conf_setting(plan->request->conf, key))
        set(plan, kind, key, value, why);
}

static void set_selection(struct plan *plan)
{
    static const char *const units[] = {"CR_Core", "CR_CPU", "CR_Socket", "CR_Socket_Memory",
                                        "CR_Memory"};
    const struct conf *conf = plan->request->conf;
    const char *parameters = conf_select_parameters(conf),
               *unit = conf_list_has(parameters, "CR_CPU") ? "CR_CPU_Memory" : "CR_Core_Memory";

    if (strcmp(conf_select_type(conf), "cons_tres") != 0 || plan->request->is_blank)
        set(plan, SLURM_CONF, "SelectType", "select/cons_tres",
            "Jobs get single cores and GPUs, not whole nodes.");
    if (!plan->request->is_blank &&
        (conf_list_has(parameters, "CR_Core_Memory") || conf_list_has(parameters, "CR_CPU_Memory")))
        return;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        parameters = conf_list_without(plan->arena, parameters, units[i]);
    set(plan, SLURM_CONF, "SelectTypeParameters", conf_list_with(plan->arena, parameters, unit),
        "Memory is booked too, from one pool for both partitions.");
}

void plan_settings(struct plan *plan)
{
    const struct conf *conf = plan->request->conf;
    const char *types =
        conf_list_with(plan->arena, conf_text(conf_setting(conf, "GresTypes"), NULL), "gpu");

    set_selection(plan);
    set(plan, SLURM_CONF, "GresTypes",
        conf_list_with(plan->arena, types, plan->request->shard_mib ? "shard" : ""),
        "What jobs can ask for with --gres.");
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
