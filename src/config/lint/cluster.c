/* R26 to R29, R34, R36 to R39, R42 and R44: settings for the whole cluster. */
#include "config/lint/parts.h"

static const struct conf_pair *switched_on(const struct lint *lint, const char *key)
{
    const struct conf_pair *pair = conf_setting(lint->conf, key);

    return conf_number(pair, 0) ? pair : NULL;
}

static const char *value_of(const struct lint *lint, const char *key)
{
    return conf_text(conf_setting(lint->conf, key), "");
}

static bool has_plugin(const struct lint *lint, const char *key)
{
    return *value_of(lint, key) && !conf_mentions(lint->conf, key, "none");
}

static void check_identity(struct lint *lint)
{
    const struct conf *conf = lint->conf;
    enum lint_severity severity =
        text_after(conf->files[SLURM_CONF]->text, LINT_PART_MARK) ? LINT_NOTE : LINT_ERROR;

    if (!*value_of(lint, "ClusterName"))
        lint_want(lint, "ClusterName", "<name>",
                  (struct lint_finding){
                      RULE_NO_CLUSTER_IDENTITY, severity,
                      .text = "Without a ClusterName, no daemon or command starts.",
                      .says = "ClusterName needs to be specified", .advice = "Name the cluster."});
    if (!*value_of(lint, "SlurmctldHost") && !*value_of(lint, "ControlMachine"))
        lint_want(
            lint, "SlurmctldHost", "<host>",
            (struct lint_finding){RULE_NO_CLUSTER_IDENTITY, severity,
                                  .text = "Without a SlurmctldHost, no daemon or command starts.",
                                  .says = "No SlurmctldHost defined.",
                                  .advice = "Name the controller's host."});
}

static void check_confinement(struct lint *lint)
{
    const struct conf_pair *devices = switched_on(lint, "ConstrainDevices"),
                           *memory = switched_on(lint, "ConstrainRAMSpace");
    const struct conf_pair *any = devices ?: memory ?: switched_on(lint, "ConstrainCores") ?: switched_on(lint, "ConstrainSwapSpace");
    bool confines = conf_mentions(lint->conf, "TaskPlugin", "cgroup");
    const char *absent =
        lint->conf->files[CGROUP_CONF]->text ? "" : " (There is no cgroup.conf here.)";

    if (lint->first_gpus && !devices)
        lint_want(lint, "ConstrainDevices", "yes",
                  (struct lint_finding){
                      RULE_DEVICES_UNCONSTRAINED, LINT_WARNING, .pair = lint->first_gpus,
                      .text = lint_text(lint,
                                        "Without ConstrainDevices, a job can open every GPU of its "
                                        "node, also those of other jobs.%s",
                                        absent),
                      .advice = confines ? "Switch it on."
                                         : "Switch it on, and add task/cgroup to TaskPlugin."});
    if (any && !confines)
        lint_want(lint, "TaskPlugin",
                  conf_list_with(lint->arena,
                                 has_plugin(lint, "TaskPlugin") ? value_of(lint, "TaskPlugin")
                                                                : "task/affinity",
                                 "task/cgroup"),
                  (struct lint_finding){RULE_NO_TASK_CGROUP, LINT_WARNING, .pair = any,
                                        .text = "TaskPlugin lacks task/cgroup, so the Constrain "
                                                "settings of cgroup.conf do nothing."});
    if (!memory && !switched_on(lint, "ConstrainSwapSpace") &&
        !conf_list_has(value_of(lint, "JobAcctGatherParams"), "OverMemoryKill"))
        lint_want(
            lint, "ConstrainRAMSpace", "yes",
            (struct lint_finding){RULE_MEMORY_UNENFORCED,
                                  conf_schedules_memory(lint->conf) ? LINT_WARNING : LINT_NOTE,
                                  .pair = conf_setting(lint->conf, "SelectTypeParameters"),
                                  .text = lint_text(lint,
                                                    "Nothing holds a job to the memory that it "
                                                    "asked for, so one can starve the rest.%s",
                                                    absent),
                                  .says = "No memory enforcing mechanism configured."});
}

static void check_cgroup_plugins(struct lint *lint)
{
    const struct conf_pair *user = conf_setting(lint->conf, "SlurmdUser"),
                           *params = conf_setting(lint->conf, "JobAcctGatherParams");
    bool confines = conf_mentions(lint->conf, "TaskPlugin", "cgroup");

    if (user && !conf_list_has("root,0", user->value) &&
        (confines || conf_mentions(lint->conf, "ProctrackType", "cgroup")))
        lint_error(
            lint, RULE_CGROUP_CONFLICT, .pair = user, .fix = lint_with(lint, user, "root"),
            .advice = "Run slurmd as root.",
            .text = "Only root can make the cgroups that the plugins need, so jobs fail to start.",
            .says = lint_text(lint, "%s/cgroup plugin will not work unless SlurmdUser is root",
                              confines ? "task" : "proctrack"));
    if (params && conf_list_has(params->value, "OverMemoryKill") && confines &&
        (switched_on(lint, "ConstrainRAMSpace") || switched_on(lint, "ConstrainSwapSpace"))) {
        const char *rest = conf_list_without(lint->arena, params->value, "OverMemoryKill");

        lint_error(
            lint, RULE_CGROUP_CONFLICT, .pair = params,
            .fix = *rest ? lint_with(lint, params, rest) : "", .advice = "Leave it to the cgroup.",
            .text =
                "OverMemoryKill and cgroup.conf both enforce memory, so slurmctld does not start.",
            .says = "Jobs memory is being constrained by both TaskPlugin cgroup and JobAcctGather "
                    "plugin.");
    }
}

static void check_selection(struct lint *lint)
{
    const char *type = conf_select_type(lint->conf),
               *parameters = conf_select_parameters(lint->conf);
    bool is_res = strcmp(type, "cons_res") == 0, shares = text_after(type, "cons_");
    bool has_unit = strcasestr(parameters, "CR_CPU") || strcasestr(parameters, "CR_Core") ||
                    strcasestr(parameters, "CR_Socket");

    if (is_res && lint->release >= 2311)
        lint_want(lint, "SelectType", "select/cons_tres",
                  (struct lint_finding){
                      RULE_WRONG_SELECT_TYPE, LINT_ERROR,
                      .text = "select/cons_res is gone from 23.11, so slurmctld does not start.",
                      .says = "Can't find plugin for select/cons_res",
                      .advice = "Use select/cons_tres; this one switch keeps all jobs."});
    else if (is_res || (strcmp(type, "linear") == 0 && lint->first_gpus))
        lint_want(
            lint, "SelectType", "select/cons_tres",
            (struct lint_finding){
                RULE_WRONG_SELECT_TYPE, lint->first_gpus ? LINT_WARNING : LINT_NOTE,
                .pair = lint->first_gpus,
                .text = is_res
                            ? "select/cons_res refuses --gpus and its kin, and is gone from 23.11."
                            : "select/linear gives each job whole nodes, and refuses --gpus and "
                              "its kin.",
                .says = "Requested GRES option unsupported by configured SelectType plugin",
                .advice =
                    is_res
                        ? "Use select/cons_tres; this one switch keeps all jobs."
                        : "Use select/cons_tres, once no job is left: the switch can lose them."});
    if (shares && !has_unit && (*parameters || lint->release < 2108))
        lint_want(
            lint, "SelectTypeParameters", "CR_Core_Memory",
            (struct lint_finding){
                RULE_BAD_VALUE, LINT_ERROR, .pair = conf_setting(lint->conf, "SelectType"),
                .advice = "Name one.",
                .text = lint_text(
                    lint,
                    "select/%s needs CR_CPU, CR_Core or CR_Socket, so slurmctld does not start.",
                    type),
                .says = "Invalid SelectTypeParameters"});
    else if (shares && !conf_schedules_memory(lint->conf)) {
        const char *unit = strcasestr(parameters, "CR_CPU")      ? "CR_CPU"
                           : strcasestr(parameters, "CR_Socket") ? "CR_Socket"
                                                                 : "CR_Core";

        lint_want(lint, "SelectTypeParameters",
                  conf_list_with(lint->arena, conf_list_without(lint->arena, parameters, unit),
                                 lint_text(lint, "%s_Memory", unit)),
                  (struct lint_finding){RULE_MEMORY_UNSCHEDULED, LINT_WARNING,
                                        .text = "Memory is not scheduled, so jobs on one node can "
                                                "together be promised more than it has.",
                                        .advice = "Schedule it, and set DefMemPerCPU."});
    }
}

static void check_accounting(struct lint *lint)
{
    const struct conf_pair *tres = conf_setting(lint->conf, "AccountingStorageTRES");
    const char *list = value_of(lint, "AccountingStorageTRES");
    bool has_database = conf_mentions(lint->conf, "AccountingStorageType", "slurmdbd");

    if (tres && !has_database && strcasestr(list, "gres/"))
        lint_error(lint, RULE_BAD_ACCOUNTING_TRES, .pair = tres, .fix = "",
                   .advice = "Delete it, or keep accounts with slurmdbd.",
                   .text =
                       "Only slurmdbd can count a generic resource, so slurmctld does not start.",
                   .says = "slurmdbd is required to run with TRES gres/gpu");
    else if (has_database && lint->first_gpus && !strcasestr(list, "gres/gpu"))
        lint_want(lint, "AccountingStorageTRES", conf_list_with(lint->arena, list, "gres/gpu"),
                  (struct lint_finding){RULE_BAD_ACCOUNTING_TRES, LINT_WARNING,
                                        .pair = conf_setting(lint->conf, "AccountingStorageType"),
                                        .text = "GPUs are not in the accounts, so sacct shows none "
                                                "and no limit can count them.",
                                        .advice = "Add gres/gpu."});
}

/* Only a plugin that is loaded brings its keys. */
static void check_gatherers(struct lint *lint)
{
    static const struct {
        const char *prefix, *key, *plugin, *other;
    } owners[] = {
        {"ProfileHDF5", "AcctGatherProfileType", "acct_gather_profile/hdf5", "hdf5"},
        {"ProfileInfluxDB", "AcctGatherProfileType", "acct_gather_profile/influxdb", "influxdb"},
        {"EnergyIPMI", "AcctGatherEnergyType", "acct_gather_energy/ipmi", "xcc"},
    };

    list_each (line, lint->conf->lines) {
        const struct conf_pair *pair = line->section == CONF_ACCT_GATHER && line->pairs.count > 0
                                           ? line->pairs.items[0]
                                           : NULL;

        for (size_t i = 0; pair && pair->key && i < COUNT_OF(owners); i++)
            if (text_after(pair->key->name, owners[i].prefix) &&
                !conf_mentions(lint->conf, owners[i].key, strchr(owners[i].plugin, '/') + 1) &&
                !conf_mentions(lint->conf, owners[i].key, owners[i].other))
                lint_want(lint, owners[i].key, owners[i].plugin,
                          (struct lint_finding){
                              RULE_PROFILING_INCOMPLETE, LINT_ERROR, .pair = pair,
                              .text = lint_text(lint,
                                                "acct_gather.conf has %s keys but their plugin is "
                                                "not loaded, so the daemons do not start.",
                                                owners[i].prefix),
                              .says = "Could not open/read/parse acct_gather.conf file",
                              .advice = "Delete those keys, or load it."});
    }
}

static void check_profiling(struct lint *lint)
{
    const struct conf_pair *type = conf_setting(lint->conf, "AcctGatherProfileType"),
                           *folder = conf_setting(lint->conf, "ProfileHDF5Dir");

    if (conf_mentions(lint->conf, "AcctGatherProfileType", "hdf5") && !folder)
        lint_error(lint, RULE_PROFILING_INCOMPLETE, .pair = type,
                   .add_to = lint->conf->files[ACCT_GATHER_CONF], .fix = "ProfileHDF5Dir=<folder>",
                   .advice = "Name a folder that all nodes share.",
                   .text =
                       "The HDF5 plugin has no folder to write to, so the daemons do not start.",
                   .says = "No ProfileHDF5Dir in your acct_gather.conf file.");
    if ((folder || has_plugin(lint, "AcctGatherProfileType")) &&
        !has_plugin(lint, "JobAcctGatherType"))
        lint_want(lint, "JobAcctGatherType", "jobacct_gather/cgroup",
                  (struct lint_finding){
                      RULE_PROFILING_INCOMPLETE, LINT_WARNING, .pair = type ?: folder,
                      .text = "Nothing samples tasks, so --profile=task records nothing.",
                      .advice = "Name a plugin that does."});
}

static void check_parameters(struct lint *lint)
{
    const struct conf_pair *slurmd = conf_setting(lint->conf, "SlurmdParameters");

    if (lint->first_gpus && !conf_mentions(lint->conf, "LaunchParameters", "use_interactive_step"))
        lint_want(
            lint, "LaunchParameters",
            conf_list_with(lint->arena, value_of(lint, "LaunchParameters"), "use_interactive_step"),
            (struct lint_finding){RULE_NO_INTERACTIVE_STEP, LINT_NOTE, .pair = lint->first_gpus,
                                  .text = "salloc's shell stays on the login host, so nvidia-smi "
                                          "there shows none of the job's GPUs.",
                                  .advice = "Let salloc start it on the node."});
    if (slurmd && conf_list_has(slurmd->value, "config_overrides")) {
        const char *rest = conf_list_without(lint->arena, slurmd->value, "config_overrides");

        lint_warning(
            lint, RULE_CONFIG_OVERRIDES, .pair = slurmd,
            .fix = *rest ? lint_with(lint, slurmd, rest) : "", .advice = "Keep it for tests only.",
            .text = "With config_overrides, a node that has lost memory or CPUs is not drained.");
    }
}

void lint_cluster(struct lint *lint)
{
    check_cgroup_plugins(lint);
    if (lint->conf->incomplete)
        return; /* the rest is about what is missing */
    check_identity(lint);
    check_confinement(lint);
    check_selection(lint);
    check_accounting(lint);
    check_gatherers(lint);
    check_profiling(lint);
    check_parameters(lint);
}
