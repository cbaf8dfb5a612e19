/* R46, and R35 for plugins: values that parse, but that Slurm refuses. */
#include "config/lint/parts.h"

#include "base/spelling.h"

/* Sites add plugins of their own, so only a near miss of one of these is a fault. */
static const struct {
    const char *key, *family, *names;
} plugins[] = {
    {"AccountingStorageType", "accounting_storage", "none,slurmdbd,ctld_relay"},
    {"AcctGatherProfileType", "acct_gather_profile", "none,hdf5,influxdb"},
    {"AuthType", "auth", "none,munge,jwt,slurm"},
    {"JobAcctGatherType", "jobacct_gather", "none,linux,cgroup"},
    {"PreemptType", "preempt", "none,partition_prio,qos"},
    {"PriorityType", "priority", "basic,multifactor"},
    {"ProctrackType", "proctrack", "cgroup,linuxproc,pgid,cray_aries"},
    {"SchedulerType", "sched", "backfill,builtin"},
    {"SelectType", "select", "cons_tres,cons_res,linear,cray_aries"},
    {"TaskPlugin", "task", "none,affinity,cgroup,cray_aries"},
};

static const struct {
    const char *key, *name;
    unsigned since, until;
    const char *heir;
} plugin_ages[] = {
    {"AccountingStorageType", "accounting_storage/filetxt", 0, 2002, "accounting_storage/slurmdbd"},
    {"AccountingStorageType", "accounting_storage/mysql", 0, 2002, "accounting_storage/slurmdbd"},
    {"AcctGatherEnergyType", "acct_gather_energy/gpu", 2205, 0, NULL},
    {"AcctGatherEnergyType", "acct_gather_energy/rsmi", 0, 2108, "acct_gather_energy/gpu"},
    {"AuthType", "auth/slurm", 2311, 0, "auth/munge"},
    {"CgroupPlugin", "cgroup/v2", 2205, 0, "cgroup/v1"},
    {"SchedulerType", "sched/hold", 0, 2011, "sched/backfill"},
    {"TopologyPlugin", "topology/block", 2311, 0, "topology/tree"},
    {"TopologyPlugin", "topology/hypercube", 0, 2302, "topology/tree"},
};

#define LOG_LEVELS "quiet,fatal,error,info,verbose,debug,debug2,debug3,debug4,debug5"

static const struct choice {
    enum conf_section section;
    const char *key, *words;
    const char *says; /* NULL for Slurm's usual words */
} choices[] = {
    {CONF_PARTITION, "State", "UP,DOWN,DRAIN,INACTIVE", NULL},
    {CONF_PARTITION, "OverSubscribe", "NO,YES,EXCLUSIVE,FORCE", NULL},
    {CONF_PARTITION, "PreemptMode", "OFF,CANCEL,REQUEUE,SUSPEND,GANG,WITHIN,PRIORITY,ON,CLUSTER",
     NULL},
    {CONF_GLOBAL, "PreemptMode", "OFF,CANCEL,REQUEUE,SUSPEND,GANG,WITHIN,PRIORITY,ON,CLUSTER",
     "PreemptMode=... invalid"},
    {CONF_GLOBAL, "SelectTypeParameters",
     "CR_CPU,CR_CPU_Memory,CR_Core,CR_Core_Memory,CR_Socket,CR_Socket_Memory,CR_Memory,CR_LLN,CR_"
     "ONE_TASK_PER_CORE,CR_CORE_DEFAULT_DIST_BLOCK,CR_PACK_NODES,CR_NO_DIST_TOPO_BLOCK,ENFORCE_"
     "BINDING_GRES,LL_SHARED_GRES,MULTIPLE_SHARING_GRES_PJ,ONE_TASK_PER_SHARING_GRES,other_cons_"
     "res,other_cons_tres",
     "Bad SelectTypeParameter"},
    {CONF_GLOBAL, "EnforcePartLimits", "NO,YES,ALL,ANY,UP,DOWN,TRUE,FALSE,0,1,2",
     "Bad EnforcePartLimits"},
    {CONF_GLOBAL, "PrologFlags",
     "Alloc,Contain,DeferBatch,NoHold,ForceRequeueOnFail,RunInJob,Serial,X11",
     "Invalid PrologFlag"},
    {CONF_GLOBAL, "SlurmctldDebug", LOG_LEVELS, "Invalid SlurmctldDebug"},
    {CONF_GLOBAL, "SlurmdDebug", LOG_LEVELS, "Invalid SlurmdDebug"},
    {CONF_NODE, "State",
     "UNKNOWN,IDLE,DOWN,DRAIN,DRAINED,DRAINING,FAIL,FAILING,FUTURE,CLOUD,ALLOCATED,ERROR,MIXED,"
     "EXTERNAL",
     "Invalid state ... from"},
};

static const char *swap_word(const struct lint *lint, const struct conf_pair *pair,
                             const char *from, const char *to)
{
    const char *at = strstr(pair->value, from);

    return lint_with(
        lint, pair,
        lint_text(lint, "%.*s%s%s", (int)(at - pair->value), pair->value, to, at + strlen(from)));
}

static bool is_taken(const struct lint *lint, const struct choice *choice, const char *word)
{
    struct texts words = arena_split(lint->arena, choice->words);
    bool by_prefix = choice->section == CONF_PARTITION && strcmp(choice->key, "State") == 0;

    list_each (known, words)
        if (strncasecmp(word, known, strlen(known) + !by_prefix) == 0)
            return true;
    return text_ends_with(choice->key, "Debug") && text_take_number(&word).known;
}

static void check_choice(struct lint *lint, const struct conf_pair *pair,
                         const struct choice *choice)
{
    struct texts words = arena_split(lint->arena, pair->value);

    for (size_t i = 0; i < MIN(words.count, LINT_MAX_PAIRS); i++) {
        const char *word = arena_copy(lint->arena, words.items[i], strcspn(words.items[i], ":"));

        if (is_taken(lint, choice, word))
            continue;

        const char *nearest = spelling_nearest(word, arena_split(lint->arena, choice->words));
        lint_report(
            lint, error_if(lint->release <= CONF_NEWEST), RULE_BAD_VALUE, .pair = pair,
            .text = lint_text(lint, "%s cannot be '%.60s', so Slurm refuses the file.", choice->key,
                              word),
            .says = choice->says
                        ?: lint_text(lint, "Bad value \"%.60s\" for %s", pair->value, choice->key),
            .advice = nearest ? lint_text(lint, "Did you mean %s?", nearest)
                              : "See slurm.conf(5) for what it takes.",
            .fix = nearest ? swap_word(lint, pair, word, nearest) : NULL);
    }
}

static void check_time(struct lint *lint, const struct conf_pair *pair)
{
    if (pair && *pair->value && !conf_parse_minutes(pair->value).known)
        lint_error(
            lint, RULE_BAD_VALUE, .pair = pair,
            .text =
                lint_text(lint, "'%.60s' is not a time, so Slurm refuses the file.", pair->value),
            .says = lint_text(lint, "Bad value \"%.60s\" for %s", pair->value, pair->key->name),
            .advice = "Write minutes, HOURS:MINUTES:SECONDS, DAYS-HOURS or INFINITE.");
}

static void check_record(struct lint *lint, const struct conf_line *line)
{
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i].section == line->section && conf_own(line, choices[i].key))
            check_choice(lint, conf_own(line, choices[i].key), &choices[i]);
    if (line->section == CONF_PARTITION) {
        check_time(lint, conf_own(line, "MaxTime"));
        check_time(lint, conf_own(line, "DefaultTime"));
    }
}

static void check_controllers(struct lint *lint)
{
    struct namemap hosts = {0};

    list_each (line, lint->conf->lines) {
        const struct conf_pair *pair =
            conf_line_is(line, "SlurmctldHost") ? line->pairs.items[0] : NULL;
        const char *host =
            pair ? arena_copy(lint->arena, pair->value, strcspn(pair->value, "(")) : NULL;

        if (host && namemap_claim(lint->arena, &hosts, host, pair))
            lint_error(lint, RULE_BAD_VALUE, .pair = pair, .fix = "", .advice = "Delete it.",
                       .text = "A controller cannot be its own backup, so Slurm refuses the file.",
                       .says = lint_text(lint, "Duplicate SlurmctldHost records: %.60s", host));
    }
}

static void check_units(struct lint *lint)
{
    const struct conf_pair *pair = conf_setting(lint->conf, "SelectTypeParameters");
    struct texts words = arena_split(lint->arena, conf_text(pair, NULL));
    size_t units = 0;

    list_each (word, words)
        units += conf_list_has(
            "CR_CPU,CR_CPU_Memory,CR_Core,CR_Core_Memory,CR_Socket,CR_Socket_Memory", word);
    if (units > 1)
        lint_error(lint, RULE_BAD_VALUE, .pair = pair, .advice = "Keep one.",
                   .text = "Only one of CR_CPU, CR_Core and CR_Socket can be given, so Slurm "
                           "refuses the file.",
                   .says = "Bad SelectTypeParameter");
    else if (units == 1 && !lint->conf->incomplete &&
             strcmp(conf_select_type(lint->conf), "linear") == 0)
        lint_want(lint, "SelectType", "select/cons_tres",
                  (struct lint_finding){RULE_BAD_VALUE, LINT_ERROR, .pair = pair,
                                        .advice = "Use the plugin that has them.",
                                        .text = "select/linear takes no CR_CPU, CR_Core or "
                                                "CR_Socket, so the daemons do not start.",
                                        .says = "Invalid SelectTypeParameters for select/linear"});
}

static void check_plugin_names(struct lint *lint, const struct conf_pair *pair, const char *family,
                               const char *names)
{
    struct texts words = arena_split(lint->arena, pair->value),
                 known = arena_split(lint->arena, names);

    for (size_t i = 0; i < MIN(words.count, LINT_MAX_PAIRS); i++) {
        const char *word = words.items[i], *slash = strchr(word, '/'),
                   *name = slash ? slash + 1 : word;
        const char *nearest = spelling_nearest(name, known);

        if (!nearest)
            continue;

        const char *meant = lint_text(lint, "%s/%s", family, nearest);
        bool may_be_bare = lint->release > 2411 || !conf_list_has("select,proctrack,sched", family);
        if (strcmp(word, meant) != 0 && !(may_be_bare && strcmp(word, nearest) == 0) &&
            strcasecmp(name, "none") != 0)
            lint_error(
                lint, RULE_BAD_VALUE, .pair = pair, .fix = swap_word(lint, pair, word, meant),
                .text = lint_text(lint, "Slurm has no plugin %.60s, so it does not start.", word),
                .says = lint_text(lint, "Couldn't find the specified plugin name for %.60s", word),
                .advice = lint_text(lint, "Did you mean %s?", meant));
    }
}

static void check_plugins(struct lint *lint)
{
    for (size_t i = 0; i < COUNT_OF(plugins); i++)
        if (conf_setting(lint->conf, plugins[i].key))
            check_plugin_names(lint, conf_setting(lint->conf, plugins[i].key), plugins[i].family,
                               plugins[i].names);
    for (size_t i = 0; i < COUNT_OF(plugin_ages); i++) {
        const struct conf_pair *pair = conf_setting(lint->conf, plugin_ages[i].key);
        const char *heir = plugin_ages[i].heir;

        if (pair && strcasecmp(pair->value, plugin_ages[i].name) == 0 &&
            (lint->release < plugin_ages[i].since ||
             (plugin_ages[i].until && lint->release > plugin_ages[i].until)))
            lint_error(lint, RULE_NOT_IN_RELEASE, .pair = pair,
                       .text = lint_text(lint, "Slurm %s does not start with %s.",
                                         conf_release_name(lint->release).text, pair->value),
                       .advice = heir ? "Replace it." : "Delete it.",
                       .fix = heir ? lint_with(lint, pair, heir) : "");
    }
}

static void check_preemption(struct lint *lint)
{
    const struct conf_pair *mode = conf_setting(lint->conf, "PreemptMode"),
                           *type = conf_setting(lint->conf, "PreemptType");
    const char *modes = conf_text(mode, "");
    bool has_type = type && !strcasestr(type->value, "none"),
         acts = conf_list_has(modes, "cancel") || conf_list_has(modes, "requeue") ||
                conf_list_has(modes, "suspend");

    if (strcasecmp(modes, "suspend") == 0)
        lint_error(lint, RULE_BAD_VALUE, .pair = mode,
                   .text =
                       "Only gang scheduling resumes a suspended job, so Slurm refuses the file.",
                   .says = "PreemptMode=SUSPEND requires GANG too", .advice = "Add GANG.",
                   .fix = lint_with(lint, mode, "SUSPEND,GANG"));
    else if ((acts && !has_type) || (has_type && text_after(type->value, "preempt/") &&
                                     (!mode || conf_list_has("off,gang", modes))))
        lint_error(lint, RULE_BAD_VALUE, .pair = type ?: mode,
                   .text = "Only one of PreemptType and PreemptMode switches preemption on, so "
                           "Slurm refuses the file.",
                   .says = "PreemptType and PreemptMode values incompatible",
                   .advice = "Set both, or neither.");
}

static void check_list(struct lint *lint, const struct conf_names *list)
{
    const struct conf_pair *pair = list->pair;

    if (list->problem)
        lint_error(
            lint, RULE_BAD_VALUE, .pair = pair,
            .text = lint_text(lint, "%s is no usable host list: %s.", pair->name, list->problem),
            .says = lint_text(lint, "Unable to create %s list from %.60s", pair->name, pair->value),
            .advice = "Write it like n[01-16,20],login.");
    else if (lint->release < 2311)
        lint_error(
            lint, RULE_BAD_VALUE, .pair = pair,
            .text = "Before 23.11, a name cannot go on after its last bracket.",
            .says = lint_text(lint, "Unable to create %s list from %.60s", pair->name, pair->value),
            .advice = "Write the names out, with commas.");
}

void lint_values(struct lint *lint)
{
    const struct conf *conf = lint->conf;

    list_each (line, conf->lines)
        if (line->is_record)
            check_record(lint, line);
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i].section == CONF_GLOBAL && conf_setting(conf, choices[i].key))
            check_choice(lint, conf_setting(conf, choices[i].key), &choices[i]);
    list_each (list, conf->odd_lists)
        check_list(lint, list);
    check_time(lint, conf_setting(conf, "PriorityDecayHalfLife"));
    check_time(lint, conf_setting(conf, "PriorityMaxAge"));
    check_controllers(lint);
    check_units(lint);
    check_plugins(lint);
    check_preemption(lint);
}
