/* This file checks the settings for the whole cluster: its name, cgroups, the select plugin
 * and profiling. */
#include "config/lint/parts.h"

#include "config/confinement.h"

/* Return the setting's pair if it says yes, and otherwise NULL. */
static const struct conf_pair *switched_on(const struct lint *lint, const char *key)
{
    const struct conf_pair *pair = conf_setting(lint->conf, key);

    if (conf_number(pair, 0) == 0)
        return NULL;
    return pair;
}

/* Return the setting's value, or "" if it is not set. */
static const char *value_of(const struct lint *lint, const char *key)
{
    return conf_text(conf_setting(lint->conf, key), "");
}

/* Return true if the setting names a plugin other than "none". */
static bool has_plugin(const struct lint *lint, const char *key)
{
    return *value_of(lint, key) && !conf_mentions(lint->conf, key, "none");
}

/* Return a sentence to end a finding with if there is no cgroup.conf, and otherwise "". */
static const char *if_no_cgroup_conf(const struct lint *lint)
{
    if (lint->conf->files[CGROUP_CONF]->text)
        return "";
    return " (There is no cgroup.conf here.)";
}

static void check_name_and_controller(struct lint *lint)
{
    bool is_part = text_after(lint->conf->files[SLURM_CONF]->text, LINT_PART_MARK) != NULL;
    enum severity severity = is_part ? SEVERITY_OK : SEVERITY_FAIL;

    if (!*value_of(lint, "ClusterName")) {
        struct lint_finding finding = {
            .rule = RULE_NO_CLUSTER_IDENTITY,
            .base.severity = severity,
            .base.text = "Without a ClusterName, no daemon or command starts.",
            .says = "ClusterName needs to be specified",
            .base.advice = "Name the cluster.",
        };

        lint_want(lint, "ClusterName", "<name>", finding);
    }
    if (!*value_of(lint, "SlurmctldHost") && !*value_of(lint, "ControlMachine")) {
        struct lint_finding finding = {
            .rule = RULE_NO_CLUSTER_IDENTITY,
            .base.severity = severity,
            .base.text = "Without a SlurmctldHost, no daemon or command starts.",
            .says = "No SlurmctldHost defined.",
            .base.advice = "Name the controller's host.",
        };

        lint_want(lint, "SlurmctldHost", "<host>", finding);
    }
    if (lint->conf->partitions.count == 0 && lint->release <= 2205)
        lint_report(lint, severity, RULE_NO_CLUSTER_IDENTITY,
                    .base.text = "Up to 22.05, slurmctld does not start without a partition.",
                    .says = "No PartitionName information available!",
                    .base.advice = "Add a PartitionName line.");
    if (!lint_may_have_nodes(lint) && lint->release <= 2205)
        lint_report(lint, severity, RULE_NO_CLUSTER_IDENTITY,
                    .base.text = "Up to 22.05, slurmctld does not start without a node.",
                    .says = "no nodes configured.", .base.advice = "Add a NodeName line.");
}

static void check_devices_constrained(struct lint *lint)
{
    if (!lint->first_gpus || switched_on(lint, "ConstrainDevices"))
        return;

    struct lint_finding finding = {
        .rule = RULE_DEVICES_UNCONSTRAINED,
        .base.severity = SEVERITY_WARN,
        .pair = lint->first_gpus,
        .base.text = lint_text(lint,
                               "Without ConstrainDevices, a job can open every GPU of its "
                               "node, also those of other jobs.%s",
                               if_no_cgroup_conf(lint)),
        .base.advice = "Switch it on.",
    };
    if (!confinement_is_loaded(lint->conf))
        finding.base.advice = "Switch it on, and add task/cgroup to TaskPlugin.";
    lint_want(lint, "ConstrainDevices", "yes", finding);
}

/* Return a Constrain setting of cgroup.conf that is switched on, or NULL. */
static const struct conf_pair *any_constraint(const struct lint *lint)
{
    static const char *const keys[] = {"ConstrainDevices", "ConstrainRAMSpace", "ConstrainCores",
                                       "ConstrainSwapSpace"};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct conf_pair *pair = switched_on(lint, keys[i]);

        if (pair)
            return pair;
    }
    return NULL;
}

/* Report constraints in cgroup.conf that no plugin applies. */
static void check_task_plugin(struct lint *lint)
{
    const struct conf_pair *constraint = any_constraint(lint);

    if (!constraint || confinement_is_loaded(lint->conf))
        return;

    struct lint_finding finding = {
        .rule = RULE_NO_TASK_CGROUP,
        .base.severity = SEVERITY_WARN,
        .pair = constraint,
        .base.text =
            "TaskPlugin lacks task/cgroup, so the Constrain settings of cgroup.conf do nothing.",
    };
    lint_want(lint, "TaskPlugin", confinement_task_plugins(lint->conf), finding);
}

static void check_memory_enforced(struct lint *lint)
{
    if (confinement_has_memory(lint->conf) ||
        conf_list_has(value_of(lint, "JobAcctGatherParams"), "OverMemoryKill"))
        return;

    struct lint_finding finding = {
        .rule = RULE_MEMORY_UNENFORCED,
        .base.severity = SEVERITY_OK,
        .pair = conf_setting(lint->conf, "SelectTypeParameters"),
        .base.text = lint_text(
            lint,
            "Nothing holds a job to the memory that it asked for, so one can starve the rest.%s",
            if_no_cgroup_conf(lint)),
        .says = "No memory enforcing mechanism configured.",
    };
    if (conf_schedules_memory(lint->conf))
        finding.base.severity = SEVERITY_WARN;
    lint_want(lint, "ConstrainRAMSpace", "yes", finding);
}

/* Report a cgroup plugin in a slurmd that does not run as root. */
static void check_slurmd_user(struct lint *lint)
{
    const struct conf_pair *user = conf_setting(lint->conf, "SlurmdUser");
    const char *family;

    if (!user || conf_list_has("root,0", user->value))
        return;
    if (confinement_is_loaded(lint->conf))
        family = "task";
    else if (conf_mentions(lint->conf, "ProctrackType", "cgroup"))
        family = "proctrack";
    else
        return;
    lint_error(
        lint, RULE_CGROUP_CONFLICT, .pair = user, .fix = lint_with(lint, user, "root"),
        .base.advice = "Run slurmd as root.",
        .base.text = "Only root can make the cgroups that the plugins need, so jobs fail to start.",
        .says =
            lint_text(lint, "%s/cgroup plugin will not work unless SlurmdUser is root", family));
}

static void check_memory_enforced_twice(struct lint *lint)
{
    const struct conf_pair *params = conf_setting(lint->conf, "JobAcctGatherParams");

    if (!params || !conf_list_has(params->value, "OverMemoryKill"))
        return;
    if (confinement_is_loaded(lint->conf) && confinement_has_memory(lint->conf))
        lint_error(
            lint, RULE_CGROUP_CONFLICT, .pair = params,
            .fix = lint_without_word(lint, params, "OverMemoryKill"),
            .base.advice = "Leave it to the cgroup.",
            .base.text =
                "OverMemoryKill and cgroup.conf both enforce memory, so slurmctld does not start.",
            .says = "Jobs memory is being constrained by both TaskPlugin cgroup and JobAcctGather "
                    "plugin.");
}

/* Report a select plugin that the release no longer has, or that cannot serve --gpus. */
static void check_select_type(struct lint *lint)
{
    const char *type = conf_select_type(lint->conf);
    bool is_cons_res = strcmp(type, "cons_res") == 0;
    struct lint_finding finding = {
        .rule = RULE_WRONG_SELECT_TYPE,
        .base.severity = SEVERITY_WARN,
        .pair = lint->first_gpus,
        .says = "Requested GRES option unsupported by configured SelectType plugin",
        .base.advice = "Use select/cons_tres; this one switch keeps all jobs.",
    };

    if (is_cons_res && lint->release >= 2311) {
        finding.base.severity = SEVERITY_FAIL;
        finding.base.text = "select/cons_res is gone from 23.11, so slurmctld does not start.";
        finding.says = "Can't find plugin for select/cons_res";
    } else if (is_cons_res) {
        if (!lint->first_gpus)
            finding.base.severity = SEVERITY_OK;
        finding.base.text = "select/cons_res refuses --gpus and its kin, and is gone from 23.11.";
    } else if (strcmp(type, "linear") == 0 && lint->first_gpus) {
        finding.base.text =
            "select/linear gives each job whole nodes, and refuses --gpus and its kin.";
        finding.base.advice =
            "Use select/cons_tres, once no job is left: the switch can lose them.";
    } else {
        return;
    }
    lint_want(lint, "SelectType", "select/cons_tres", finding);
}

/* Return the unit that SelectTypeParameters hands out, such as "CR_Core", or NULL if it has none.
 */
static const char *unit_of(const struct lint *lint, const char *parameters)
{
    static const char *const units[] = {"CR_CPU", "CR_Socket", "CR_Core"};

    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (conf_list_has(parameters, units[i]) ||
            conf_list_has(parameters, lint_text(lint, "%s_Memory", units[i])))
            return units[i];
    return NULL;
}

/* Report a plugin that shares out nodes, but has no unit to do it by or does not schedule memory.
 */
static void check_select_parameters(struct lint *lint)
{
    const char *type = conf_select_type(lint->conf);
    const char *parameters = conf_select_parameters(lint->conf);
    const char *unit = unit_of(lint, parameters);

    if (!text_after(type, "cons_") || lint_has_error(lint, "SelectTypeParameters"))
        return;
    if (!unit && (*parameters || lint->release < 2108)) {
        struct lint_finding finding = {
            .rule = RULE_BAD_VALUE,
            .base.severity = SEVERITY_FAIL,
            .pair = conf_setting(lint->conf, "SelectType"),
            .base.text = lint_text(
                lint, "select/%s needs CR_CPU, CR_Core or CR_Socket, so slurmctld does not start.",
                type),
            .says = "Invalid SelectTypeParameters",
            .base.advice = "Name one.",
        };

        lint_want(lint, "SelectTypeParameters", "CR_Core_Memory", finding);
    } else if (!conf_schedules_memory(lint->conf)) {
        struct lint_finding finding = {
            .rule = RULE_MEMORY_UNSCHEDULED,
            .base.severity = SEVERITY_WARN,
            .base.text =
                "Memory is not scheduled, so jobs on one node can together be promised more "
                "than it has.",
            .base.advice = "Schedule it, and set DefMemPerCPU.",
        };

        unit = text_or(unit, "CR_Core");
        parameters = conf_list_without(lint->arena, parameters, unit);
        parameters = conf_list_with(lint->arena, parameters, lint_text(lint, "%s_Memory", unit));
        lint_want(lint, "SelectTypeParameters", parameters, finding);
    }
}

/* Report a unit to hand out beside select/linear, which gives whole nodes. */
static void check_linear_units(struct lint *lint)
{
    const struct conf_pair *pair = conf_setting(lint->conf, "SelectTypeParameters");

    if (!pair || !unit_of(lint, pair->value) || strcmp(conf_select_type(lint->conf), "linear") != 0)
        return;

    struct lint_finding finding = {
        .rule = RULE_BAD_VALUE,
        .base.severity = SEVERITY_FAIL,
        .pair = pair,
        .base.text =
            "select/linear takes no CR_CPU, CR_Core or CR_Socket, so the daemons do not start.",
        .says = "Invalid SelectTypeParameters for select/linear",
        .base.advice = "Use the plugin that has them.",
    };
    lint_want(lint, "SelectType", "select/cons_tres", finding);
}

/* Report a key of acct_gather.conf whose plugin is not loaded.  Only a plugin that is loaded brings
 * its keys. */
static void check_gather_key(struct lint *lint, const struct conf_pair *pair)
{
    static const struct gather_plugin {
        const char *prefix; /* of its keys */
        const char *setting, *plugin;
        const char *other; /* the name of a plugin that brings the same keys */
    } plugins[] = {
        {"ProfileHDF5", "AcctGatherProfileType", "acct_gather_profile/hdf5", "hdf5"},
        {"ProfileInfluxDB", "AcctGatherProfileType", "acct_gather_profile/influxdb", "influxdb"},
        {"EnergyIPMI", "AcctGatherEnergyType", "acct_gather_energy/ipmi", "xcc"},
    };

    for (size_t i = 0; i < COUNT_OF(plugins); i++) {
        const struct gather_plugin *owner = &plugins[i];
        const char *name = strchr(owner->plugin, '/') + 1;

        if (!text_after(pair->key->name, owner->prefix))
            continue;
        if (conf_mentions(lint->conf, owner->setting, name) ||
            conf_mentions(lint->conf, owner->setting, owner->other))
            continue;

        struct lint_finding finding = {
            .rule = RULE_PROFILING_INCOMPLETE,
            .base.severity = SEVERITY_FAIL,
            .pair = pair,
            .base.text =
                lint_text(lint,
                          "acct_gather.conf has %s keys but their plugin is not loaded, so the "
                          "daemons do not start.",
                          owner->prefix),
            .says = "Could not open/read/parse acct_gather.conf file",
            .base.advice = "Delete those keys, or load it.",
        };
        lint_want(lint, owner->setting, owner->plugin, finding);
    }
}

static void check_gather_keys(struct lint *lint)
{
    list_each (line, lint->conf->lines)
        if (line->section == CONF_ACCT_GATHER && line->pairs.count > 0 && line->pairs.items[0]->key)
            check_gather_key(lint, line->pairs.items[0]);
}

/* Report profiling that has no folder to write to, or no plugin to sample tasks. */
static void check_profiling(struct lint *lint)
{
    const struct conf_pair *type = conf_setting(lint->conf, "AcctGatherProfileType");
    const struct conf_pair *folder = conf_setting(lint->conf, "ProfileHDF5Dir");
    bool profiles = folder || has_plugin(lint, "AcctGatherProfileType");

    if (conf_mentions(lint->conf, "AcctGatherProfileType", "hdf5") && !folder)
        lint_error(lint, RULE_PROFILING_INCOMPLETE, .pair = type,
                   .add_to = lint->conf->files[ACCT_GATHER_CONF], .fix = "ProfileHDF5Dir=<folder>",
                   .base.advice = "Name a folder that all nodes share.",
                   .base.text =
                       "The HDF5 plugin has no folder to write to, so the daemons do not start.",
                   .says = "No ProfileHDF5Dir in your acct_gather.conf file.");
    if (profiles && !has_plugin(lint, "JobAcctGatherType")) {
        struct lint_finding finding = {
            .rule = RULE_PROFILING_INCOMPLETE,
            .base.severity = SEVERITY_WARN,
            .pair = type,
            .base.text = "Nothing samples tasks, so --profile=task records nothing.",
            .base.advice = "Name a plugin that does.",
        };

        if (!type)
            finding.pair = folder;
        lint_want(lint, "JobAcctGatherType", "jobacct_gather/cgroup", finding);
    }
}

static void check_interactive_step(struct lint *lint)
{
    if (!lint->first_gpus || conf_mentions(lint->conf, "LaunchParameters", "use_interactive_step"))
        return;

    const char *parameters =
        conf_list_with(lint->arena, value_of(lint, "LaunchParameters"), "use_interactive_step");
    struct lint_finding finding = {
        .rule = RULE_NO_INTERACTIVE_STEP,
        .base.severity = SEVERITY_OK,
        .pair = lint->first_gpus,
        .base.text =
            "salloc's shell stays on the login host, so nvidia-smi there shows none of the "
            "job's GPUs.",
        .base.advice = "Let salloc start it on the node.",
    };
    lint_want(lint, "LaunchParameters", parameters, finding);
}

/* Return true if a finding so far says that a node has less than is declared. */
static bool lacks_hardware(const struct lint *lint)
{
    list_each (finding, lint->result.findings)
        if (finding->rule == RULE_TOO_MUCH_MEMORY || finding->rule == RULE_TOO_MANY_CPUS)
            return true;
    return false;
}

static void check_config_overrides(struct lint *lint)
{
    const struct conf_pair *pair = conf_setting(lint->conf, "SlurmdParameters");
    const char *fix = NULL;

    if (!pair || !conf_list_has(pair->value, "config_overrides"))
        return;
    if (!lacks_hardware(lint))
        fix = lint_without_word(lint, pair, "config_overrides");
    lint_warning(
        lint, RULE_CONFIG_OVERRIDES, .pair = pair, .fix = fix,
        .base.advice = "Remove it once --hardware shows that no node has less than is declared.",
        .base.text = "With config_overrides, a node that has lost memory or CPUs is not drained.");
}

void lint_cluster(struct lint *lint)
{
    check_slurmd_user(lint);
    check_memory_enforced_twice(lint);
    if (lint->conf->incomplete)
        return; /* the rest is about what is missing */
    check_name_and_controller(lint);
    check_devices_constrained(lint);
    check_task_plugin(lint);
    check_memory_enforced(lint);
    check_select_type(lint);
    check_select_parameters(lint);
    check_linear_units(lint);
    check_gather_keys(lint);
    check_profiling(lint);
    check_interactive_step(lint);
    check_config_overrides(lint);
}
