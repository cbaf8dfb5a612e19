/* This file checks for values that parse but that Slurm refuses, and for plugins that the release
 * lacks. */
#include "config/lint/parts.h"

#include "base/spelling.h"

/* Slurm's plugins.  Sites add their own, so only a near miss of one of these is a fault. */
static const struct plugin_family {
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

/* The plugins that only some releases have. */
static const struct plugin_age {
    const char *key, *name;
    unsigned since, until;   /* the first and the last release with it, or 0 */
    const char *replacement; /* or NULL */
} plugin_ages[] = {
    {"AccountingStorageType", "accounting_storage/filetxt", 0, 2002, NULL},
    {"AccountingStorageType", "accounting_storage/mysql", 0, 2002, NULL},
    {"AcctGatherEnergyType", "acct_gather_energy/gpu", 2205, 0, NULL},
    {"AcctGatherEnergyType", "acct_gather_energy/rsmi", 0, 2108, "acct_gather_energy/gpu"},
    {"AuthType", "auth/slurm", 2311, 0, "auth/munge"},
    {"CgroupPlugin", "cgroup/v2", 2205, 0, "cgroup/v1"},
    {"SchedulerType", "sched/hold", 0, 2011, "sched/backfill"},
    {"TopologyPlugin", "topology/block", 2311, 0, "topology/tree"},
    {"TopologyPlugin", "topology/hypercube", 0, 2302, "topology/tree"},
};

#define LOG_LEVELS "quiet,fatal,error,info,verbose,debug,debug2,debug3,debug4,debug5"

/* The keys that take only certain words. */
static const struct key_choice {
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

/* Return the pair's line with `to` in place of the first `from` in its value, which must have one.
 */
static const char *swap_word(const struct lint *lint, const struct conf_pair *pair,
                             const char *from, const char *to)
{
    const char *at = strstr(pair->value, from);
    const char *value =
        lint_text(lint, "%.*s%s%s", (int)(at - pair->value), pair->value, to, at + strlen(from));

    return lint_with(lint, pair, value);
}

/* Return true if Slurm takes this word for the key.  A partition's State need only start with a
 * known word, and a log level may be a number. */
static bool is_taken(const struct lint *lint, const struct key_choice *choice, const char *word)
{
    struct texts words = arena_split(lint->arena, choice->words);
    bool by_prefix = choice->section == CONF_PARTITION && strcmp(choice->key, "State") == 0;

    list_each (known, words) {
        if (strcasecmp(word, known) == 0)
            return true;
        if (by_prefix && strncasecmp(word, known, strlen(known)) == 0)
            return true;
    }
    return text_ends_with(choice->key, "Debug") && text_take_number(&word).known;
}

/* Report a word in the pair's value that its key does not take. */
static void report_word(struct lint *lint, const struct conf_pair *pair,
                        const struct key_choice *choice, const char *word)
{
    const char *nearest = spelling_nearest(word, arena_split(lint->arena, choice->words));
    struct lint_finding finding = {
        .rule = RULE_BAD_VALUE,
        .base.severity = error_if(lint->release <= CONF_NEWEST),
        .pair = pair,
        .base.text =
            lint_text(lint, "%s cannot be '%.60s', so Slurm refuses the file.", choice->key, word),
        .says = choice->says,
        .base.advice = "See slurm.conf(5) for what it takes.",
    };

    if (!finding.says)
        finding.says = lint_text(lint, "Bad value \"%.60s\" for %s", pair->value, choice->key);
    if (nearest) {
        finding.base.advice = lint_text(lint, "Did you mean %s?", nearest);
        finding.fix = swap_word(lint, pair, word, nearest);
    }
    lint_add(lint, finding);
}

/* Check each word of the pair's value, up to any colon.  `pair` may be NULL. */
static void check_choice(struct lint *lint, const struct conf_pair *pair,
                         const struct key_choice *choice)
{
    if (!pair)
        return;

    struct texts words = arena_split(lint->arena, pair->value);
    for (size_t i = 0; i < MIN(words.count, LINT_MAX_PAIRS); i++) {
        const char *word = arena_copy(lint->arena, words.items[i], strcspn(words.items[i], ":"));

        if (!is_taken(lint, choice, word))
            report_word(lint, pair, choice, word);
    }
}

/* Report a value that is not a time.  `pair` may be NULL. */
static void check_time(struct lint *lint, const struct conf_pair *pair)
{
    if (pair && *pair->value && !conf_parse_minutes(pair->value).known)
        lint_error(
            lint, RULE_BAD_VALUE, .pair = pair,
            .base.text =
                lint_text(lint, "'%.60s' is not a time, so Slurm refuses the file.", pair->value),
            .says = lint_text(lint, "Bad value \"%.60s\" for %s", pair->value, pair->key->name),
            .base.advice = "Write minutes, HOURS:MINUTES:SECONDS, DAYS-HOURS or INFINITE.");
}

/* Check the words and times on a line such as a node's or a partition's. */
static void check_record(struct lint *lint, const struct conf_line *line)
{
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i].section == line->section)
            check_choice(lint, conf_own(line, choices[i].key), &choices[i]);
    if (line->section == CONF_PARTITION) {
        check_time(lint, conf_own(line, "MaxTime"));
        check_time(lint, conf_own(line, "DefaultTime"));
    }
}

/* Report a host that is named as SlurmctldHost twice. */
static void check_controllers(struct lint *lint)
{
    struct namemap hosts = {0};

    list_each (line, lint->conf->lines) {
        if (!conf_line_is(line, "SlurmctldHost"))
            continue;

        const struct conf_pair *pair = line->pairs.items[0];
        const char *host = arena_copy(lint->arena, pair->value, strcspn(pair->value, "("));
        if (namemap_claim(lint->arena, &hosts, host, pair))
            lint_error(lint, RULE_BAD_VALUE, .pair = pair, .fix = "", .base.advice = "Delete it.",
                       .base.text =
                           "A controller cannot be its own backup, so Slurm refuses the file.",
                       .says = lint_text(lint, "Duplicate SlurmctldHost records: %.60s", host));
    }
}

/* Report SelectTypeParameters that has several units to hand out, or one that select/linear cannot.
 */
static void check_units(struct lint *lint)
{
    static const char all_units[] =
        "CR_CPU,CR_CPU_Memory,CR_Core,CR_Core_Memory,CR_Socket,CR_Socket_Memory";
    const struct conf_pair *pair = conf_setting(lint->conf, "SelectTypeParameters");
    struct texts words = arena_split(lint->arena, conf_text(pair, NULL));
    bool is_linear = strcmp(conf_select_type(lint->conf), "linear") == 0;
    size_t units = 0;

    list_each (word, words)
        if (conf_list_has(all_units, word))
            units++;
    if (units > 1) {
        lint_error(lint, RULE_BAD_VALUE, .pair = pair, .base.advice = "Keep one.",
                   .base.text = "Only one of CR_CPU, CR_Core and CR_Socket can be given, so Slurm "
                                "refuses the file.",
                   .says = "Bad SelectTypeParameter");
    } else if (units == 1 && is_linear && !lint->conf->incomplete) {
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
}

/* Report a word of the pair's value that is a near miss of one of the family's plugins. */
static void check_plugin_name(struct lint *lint, const struct conf_pair *pair,
                              const struct plugin_family *family, const char *word)
{
    const char *slash = strchr(word, '/');
    const char *name = slash ? slash + 1 : word;
    const char *nearest = spelling_nearest(name, arena_split(lint->arena, family->names));

    if (!nearest || strcasecmp(name, "none") == 0)
        return;

    const char *meant = lint_text(lint, "%s/%s", family->family, nearest);
    bool may_be_bare =
        lint->release > 2411 || !conf_list_has("select,proctrack,sched", family->family);
    if (strcmp(word, meant) == 0 || (may_be_bare && strcmp(word, nearest) == 0))
        return;
    lint_error(lint, RULE_BAD_VALUE, .pair = pair, .fix = swap_word(lint, pair, word, meant),
               .base.text =
                   lint_text(lint, "Slurm has no plugin %.60s, so it does not start.", word),
               .says = lint_text(lint, "Couldn't find the specified plugin name for %.60s", word),
               .base.advice = lint_text(lint, "Did you mean %s?", meant));
}

/* Check each plugin that the family's setting names. */
static void check_plugin_names(struct lint *lint, const struct plugin_family *family)
{
    const struct conf_pair *pair = conf_setting(lint->conf, family->key);

    if (!pair)
        return;

    struct texts words = arena_split(lint->arena, pair->value);
    for (size_t i = 0; i < MIN(words.count, LINT_MAX_PAIRS); i++)
        check_plugin_name(lint, pair, family, words.items[i]);
}

/* Report this plugin if it is chosen, and the release does not have it. */
static void check_plugin_age(struct lint *lint, const struct plugin_age *plugin)
{
    const struct conf_pair *pair = conf_setting(lint->conf, plugin->key);
    bool is_gone = plugin->until && lint->release > plugin->until;

    if (!pair || strcasecmp(pair->value, plugin->name) != 0)
        return;
    if (lint->release >= plugin->since && !is_gone)
        return;

    struct lint_finding finding = {
        .rule = RULE_NOT_IN_RELEASE,
        .base.severity = SEVERITY_FAIL,
        .pair = pair,
        .base.text = lint_text(lint, "Slurm %s does not start with %s.",
                               conf_release_name(lint->release).text, pair->value),
        .base.advice = "Delete it.",
        .fix = "",
    };
    if (plugin->replacement) {
        finding.base.advice = "Replace it.";
        finding.fix = lint_with(lint, pair, plugin->replacement);
    }
    lint_add(lint, finding);
}

/* Return true if only one of PreemptType and PreemptMode switches preemption on.  Either may be
 * NULL. */
static bool preemption_is_half_on(const struct conf_pair *type, const struct conf_pair *mode)
{
    const char *modes = conf_text(mode, "");

    if (!type || strcasestr(type->value, "none"))
        return conf_list_has(modes, "cancel") || conf_list_has(modes, "requeue") ||
               conf_list_has(modes, "suspend");
    if (!text_after(type->value, "preempt/"))
        return false;
    return !mode || conf_list_has("off,gang", modes);
}

/* Report a PreemptMode that Slurm refuses, by itself or beside this PreemptType. */
static void check_preemption(struct lint *lint)
{
    const struct conf_pair *mode = conf_setting(lint->conf, "PreemptMode");
    const struct conf_pair *type = conf_setting(lint->conf, "PreemptType");

    if (mode && strcasecmp(mode->value, "suspend") == 0) {
        lint_error(lint, RULE_BAD_VALUE, .pair = mode,
                   .base.text =
                       "Only gang scheduling resumes a suspended job, so Slurm refuses the file.",
                   .says = "PreemptMode=SUSPEND requires GANG too", .base.advice = "Add GANG.",
                   .fix = lint_with(lint, mode, "SUSPEND,GANG"));
    } else if (preemption_is_half_on(type, mode)) {
        const struct conf_pair *pair = type ? type : mode;

        lint_error(lint, RULE_BAD_VALUE, .pair = pair,
                   .base.text =
                       "Only one of PreemptType and PreemptMode switches preemption on, so "
                       "Slurm refuses the file.",
                   .says = "PreemptType and PreemptMode values incompatible",
                   .base.advice = "Set both, or neither.");
    }
}

/* Report a host list that the reader could not use, or whose suffix this release refuses. */
static void check_list(struct lint *lint, const struct conf_names *list)
{
    const struct conf_pair *pair = list->pair;

    if (list->problem)
        lint_error(
            lint, RULE_BAD_VALUE, .pair = pair,
            .base.text =
                lint_text(lint, "%s is no usable host list: %s.", pair->name, list->problem),
            .says = lint_text(lint, "Unable to create %s list from %.60s", pair->name, pair->value),
            .base.advice = "Write it like n[01-16,20],login.");
    else if (lint->release < 2311)
        lint_error(
            lint, RULE_BAD_VALUE, .pair = pair,
            .base.text = "Before 23.11, a name cannot go on after its last bracket.",
            .says = lint_text(lint, "Unable to create %s list from %.60s", pair->name, pair->value),
            .base.advice = "Write the names out, with commas.");
}

void lint_values(struct lint *lint)
{
    const struct conf *conf = lint->conf;

    list_each (line, conf->lines)
        if (line->is_record)
            check_record(lint, line);
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i].section == CONF_GLOBAL)
            check_choice(lint, conf_setting(conf, choices[i].key), &choices[i]);
    list_each (list, conf->odd_lists)
        check_list(lint, list);
    check_time(lint, conf_setting(conf, "PriorityDecayHalfLife"));
    check_time(lint, conf_setting(conf, "PriorityMaxAge"));
    check_controllers(lint);
    check_units(lint);
    for (size_t i = 0; i < COUNT_OF(plugins); i++)
        check_plugin_names(lint, &plugins[i]);
    for (size_t i = 0; i < COUNT_OF(plugin_ages); i++)
        check_plugin_age(lint, &plugin_ages[i]);
    check_preemption(lint);
}
