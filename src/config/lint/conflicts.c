/* This file checks for settings that Slurm takes one by one, but refuses together. */
#include "config/lint/parts.h"

#define CONTAINING "Contain,X11,RunInJob" /* the PrologFlags that imply Contain */
#define PREEMPTING "CANCEL,REQUEUE,SUSPEND,ON"
#define CHECKED_STATES "ALLOC,ANY,CYCLE,IDLE,MIXED,NONDRAINED_IDLE"
#define MISMATCH "PreemptType and PreemptMode values incompatible"

enum test {
    NO_TEST,
    IS_SET,
    IS_UNSET,
    HAS,      /* one of the words */
    LACKS,    /* all of the words */
    MENTIONS, /* the text, anywhere */
    OMITS,
    IS_ZERO, /* as a number or a time */
    IS_NOT_ZERO,
};

struct condition {
    const char *key;
    enum test test;
    const char *words;
};

/* Slurm refuses the files if all conditions of a row hold.  The first key must be set. */
static const struct conflict {
    unsigned since, until; /* the first and the last release, or 0 */
    struct condition all[3];
    const char *cause, *advice, *says;
} conflicts[] = {
    {0,
     0,
     {{"BackupAddr", IS_SET, NULL},
      {"BackupController", IS_UNSET, NULL},
      {"SlurmctldHost", IS_UNSET, NULL}},
     "BackupAddr needs a BackupController",
     "Set both, or neither.",
     "BackupAddr specified without BackupController"},
    {2405,
     0,
     {{"CgroupPlugin", HAS, "disabled"}, {"TaskPlugin", MENTIONS, "cgroup"}},
     "task/cgroup needs cgroups",
     "Leave CgroupPlugin out.",
     "CgroupPlugin=disabled in cgroup.conf is not compatible with task/cgroup."},
    {2405,
     0,
     {{"CgroupPlugin", HAS, "disabled"}, {"ProctrackType", MENTIONS, "cgroup"}},
     "proctrack/cgroup needs cgroups",
     "Leave CgroupPlugin out.",
     "Trying to initialize cgroups but CgroupPlugin=disabled is set in cgroup.conf."},
    {2405,
     0,
     {{"CgroupPlugin", HAS, "disabled"}, {"JobAcctGatherType", MENTIONS, "cgroup"}},
     "jobacct_gather/cgroup needs cgroups",
     "Leave CgroupPlugin out.",
     "Trying to initialize cgroups but CgroupPlugin=disabled is set in cgroup.conf."},
    {0,
     0,
     {{"CommunicationParameters", MENTIONS, "DisableIPv4"},
      {"CommunicationParameters", OMITS, "EnableIPv6"}},
     "DisableIPv4 needs EnableIPv6",
     "Give both, or neither.",
     "Both IPv4 and IPv6 support disabled, cannot communicate"},
    {2205,
     0,
     {{"JobAcctGatherParams", MENTIONS, "UsePSS"}, {"JobAcctGatherParams", MENTIONS, "NoShared"}},
     "UsePSS and NoShared exclude each other",
     "Keep one.",
     "JobAcctGatherParams options UsePSS and NoShared are mutually exclusive."},
    {2108,
     2505,
     {{"JobContainerType", MENTIONS, "tmpfs"}, {"PrologFlags", LACKS, CONTAINING}},
     "job_container/tmpfs needs PrologFlags=Contain",
     "Add that flag.",
     "PrologFlags=Contain is required for use with job_container/tmpfs"},
    {2511,
     0,
     {{"JobContainerType", OMITS, "none"},
      {"NamespaceType", IS_UNSET, NULL},
      {"PrologFlags", LACKS, CONTAINING}},
     "JobContainerType needs PrologFlags=Contain",
     "Add that flag.",
     "PrologFlags=Contain is required for use with"},
    {2108,
     0,
     {{"LaunchParameters", MENTIONS, "enable_nss_slurm"},
      {"LaunchParameters", MENTIONS, "disable_send_gids"}},
     "enable_nss_slurm and disable_send_gids exclude each other",
     "Keep one.",
     "LaunchParameters options enable_nss_slurm and disable_send_gids are mutually exclusive."},
    {2205,
     0,
     {{"MaxNodeCount", IS_NOT_ZERO, NULL}, {"SelectType", OMITS, "cons_tres"}},
     "MaxNodeCount needs select/cons_tres",
     "Leave it out.",
     "MaxNodeCount only compatible with cons_tres"},
    {2302,
     0,
     {{"MaxNodeCount", IS_ZERO, NULL}, {"SelectType", OMITS, "cons_tres"}},
     "MaxNodeCount needs select/cons_tres",
     "Leave it out.",
     "MaxNodeCount only compatible with cons_tres"},
    {0,
     0,
     {{"MCSParameters", IS_SET, NULL}, {"MCSPlugin", IS_UNSET, NULL}},
     "MCSParameters needs an MCSPlugin",
     "Set both, or neither.",
     "MCSParameters=... used and no MCSPlugin"},
    {0,
     0,
     {{"MCSPlugin", HAS, "mcs/group"},
      {"MCSParameters", IS_UNSET, NULL},
      {"MCSPlugin", OMITS, "none"}},
     "mcs/group needs MCSParameters",
     "List the groups there.",
     "MCSPlugin is mcs/group and no MCSParameters"},
    {2511,
     0,
     {{"NamespaceType", OMITS, "none"}, {"PrologFlags", LACKS, CONTAINING}},
     "NamespaceType needs PrologFlags=Contain",
     "Add that flag.",
     "PrologFlags=Contain is required for use with"},
    {0,
     0,
     {{"PreemptMode", HAS, "SUSPEND,ON"}, {"PreemptMode", LACKS, "GANG,WITHIN,PRIORITY"}},
     "Only gang scheduling resumes a suspended job",
     "Add GANG.",
     "PreemptMode=SUSPEND requires GANG too"},
    {2205,
     0,
     {{"PreemptMode", HAS, "GANG"}, {"PreemptMode", HAS, "WITHIN,PRIORITY"}},
     "GANG goes with neither WITHIN nor PRIORITY",
     "Keep one.",
     "PreemptMode invalid"},
    {0,
     0,
     {{"PreemptMode", HAS, PREEMPTING ",WITHIN,PRIORITY"}, {"PreemptType", HAS, "preempt/none"}},
     "PreemptMode switches preemption on, but no PreemptType does",
     "Set both, or neither.",
     MISMATCH},
    {0,
     0,
     {{"PreemptType", HAS, "preempt/qos,preempt/partition_prio"},
      {"PreemptMode", LACKS, PREEMPTING}},
     "PreemptType switches preemption on, but no PreemptMode does",
     "Set both, or neither.",
     MISMATCH},
    {0,
     0,
     {{"PriorityDecayHalfLife", IS_ZERO, NULL}, {"PriorityUsageResetPeriod", IS_UNSET, NULL}},
     "Usage that never decays needs a PriorityUsageResetPeriod",
     "Set one, if only NONE.",
     "You have to either have PriorityDecayHalfLife != 0 or PriorityUsageResetPeriod set"},
    {2411,
     2411,
     {{"PriorityFlags", HAS, "NO_FAIR_TREE,DEPTH_OBLIVIOUS"},
      {"AccountingStorageType", OMITS, "slurmdbd"},
      {"PriorityType", OMITS, "basic"}},
     "Only Fair Tree works without slurmdbd, as slurmctld crashes otherwise",
     "Leave the flag out.",
     NULL},
    {0,
     0,
     {{"PrologFlags", HAS, "NoHold"}, {"PrologFlags", HAS, CONTAINING}},
     "NoHold goes with none of Contain, X11 and RunInJob",
     "Leave NoHold out.",
     "PrologFlags invalid combination: NoHold cannot be combined with Contain and/or X11"},
    {0,
     0,
     {{"PrologFlags", HAS, "X11"}, {"ProctrackType", HAS, "proctrack/linuxproc"}},
     "X11 does not work with proctrack/linuxproc",
     "Use proctrack/cgroup.",
     "Invalid combination: PrologFlags=X11 cannot be combined with proctrack/linuxproc"},
    {0,
     2302,
     {{"RoutePlugin", HAS, "route/topology"}, {"TopologyPlugin", LACKS, "topology/tree"}},
     "route/topology needs topology/tree",
     "Set that TopologyPlugin, or leave RoutePlugin out.",
     "ROUTE: route/topology requires topology/tree"},
    {0,
     0,
     {{"SchedulerParameters", MENTIONS, "max_job_bf="},
      {"SchedulerParameters", OMITS, "bf_max_job_test="},
      {"SchedulerType", MENTIONS, "backfill"}},
     "max_job_bf is gone",
     "It is now called bf_max_job_test.",
     "Invalid parameter max_job_bf."},
    {0,
     0,
     {{"SelectTypeParameters", HAS, "CR_ONE_TASK_PER_CORE"},
      {"SelectTypeParameters", HAS, "CR_CPU,CR_CPU_Memory"}},
     "CR_ONE_TASK_PER_CORE does not go with CR_CPU",
     "Use CR_Core.",
     "CR_ONE_TASK_PER_CORE is not compatible with CR_CPU*"},
    {2405,
     0,
     {{"SlurmctldParameters", MENTIONS, "enable_stepmgr"}, {"PrologFlags", LACKS, CONTAINING}},
     "enable_stepmgr needs PrologFlags=Contain",
     "Add that flag.",
     "STEP_MGR not supported without PrologFlags=contain"},
    {0,
     0,
     {{"SlurmSchedLogLevel", IS_NOT_ZERO, NULL}, {"SlurmSchedLogFile", IS_UNSET, NULL}},
     "SlurmSchedLogLevel needs a SlurmSchedLogFile",
     "Set both, or neither.",
     "SlurmSchedLogLevel requires SlurmSchedLogFile value"},
    {2411,
     0,
     {{"TaskPluginParam", HAS, "OOMKillStep,SlurmdSpecOverride"}, {"TaskPlugin", OMITS, "cgroup"}},
     "OOMKillStep and SlurmdSpecOverride need task/cgroup",
     "Add it to TaskPlugin.",
     "must be used with task/cgroup"},
    {2505,
     0,
     {{"TaskPluginParam", HAS, "SlurmdSpecOverride"}, {"SelectType", OMITS, "cons_tres"}},
     "SlurmdSpecOverride needs select/cons_tres",
     "Leave it out.",
     "TaskPluginParam=SlurmdSpecOverride must be used with cons/tres"},
    {2505,
     0,
     {{"TaskPluginParam", HAS, "SlurmdSpecOverride"}, {"TaskPluginParam", HAS, "SlurmdOffSpec"}},
     "SlurmdOffSpec and SlurmdSpecOverride exclude each other",
     "Keep one.",
     "TaskPluginParams SlurmdOffSpec and SlurmdSpecOverride are mutually exclusive"},
    {0,
     2411,
     {{"TopologyPlugin", IS_SET, NULL}, {"TopologyPlugin", HAS, "topology/3d_torus"}},
     "topology/3d_torus needs a Slurm that is built for three dimensions",
     "Use topology/tree, or leave it out.",
     "current logic only supports 3-dimensions"},
    {2605,
     0,
     {{"HealthCheckNodeState", HAS, "START_ONLY"}, {"HealthCheckNodeState", HAS, CHECKED_STATES}},
     "START_ONLY takes no other word",
     "Keep one.",
     "HealthCheckNodeState=START_ONLY cannot be combined with other options."},
    {2605,
     0,
     {{"HealthCheckNodeState", HAS, "REBOOT_ONLY"},
      {"HealthCheckNodeState", HAS, CHECKED_STATES ",START_ONLY"}},
     "REBOOT_ONLY takes no other word",
     "Keep one.",
     "HealthCheckNodeState=REBOOT_ONLY cannot be combined with other options."},
    {2405,
     0,
     {{"TopologyPlugin", HAS, "topology/tree"}, {"SelectType", HAS, "select/linear"}},
     "topology/tree does not work with select/linear",
     "Use select/cons_tres, once no job is left.",
     "select/linear with topology/tree is not supported."},
};

/* A value may have only one of the words in a row. */
static const struct alternatives {
    const char *key, *words, *says;
} alternatives[] = {
    {"PreemptMode", "OFF,CLUSTER," PREEMPTING, "PreemptMode invalid"},
    {"SelectTypeParameters",
     "CR_CPU,CR_CPU_Memory,CR_Core,CR_Core_Memory,CR_Socket,CR_Socket_Memory,CR_Memory",
     "Bad SelectTypeParameter"},
    {"TaskPluginParam", "None,Boards,Sockets,Cores,Threads", "Bad TaskPluginParam"},
    {"TaskPluginParam", "Autobind=None,Autobind=Sockets,Autobind=Cores,Autobind=Threads",
     "Bad TaskPluginParam: autobind already set"},
};

/* Return the setting's value, or else its default where a condition depends on that, or "". */
static const char *value_in_force(const struct lint *lint, const char *key)
{
    static const struct {
        const char *key, *value;
    } defaults[] = {
        {"PreemptType", "preempt/none"},
        {"ProctrackType", "proctrack/cgroup"},
        {"SchedulerType", "sched/backfill"},
    };
    const char *usual = "";

    if (strcmp(key, "SelectType") == 0)
        return lint_text(lint, "select/%s", conf_select_type(lint->conf));
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (strcmp(key, defaults[i].key) == 0)
            usual = defaults[i].value;
    return conf_text(conf_setting(lint->conf, key), usual);
}

static bool has_any(const struct lint *lint, const char *value, const char *words)
{
    struct texts list = arena_split(lint->arena, words);

    list_each (word, list)
        if (conf_list_has(value, word))
            return true;
    return false;
}

static bool holds(const struct lint *lint, const struct condition *condition)
{
    if (condition->test == NO_TEST)
        return true;

    const struct conf_pair *pair = conf_setting(lint->conf, condition->key);
    const char *value = value_in_force(lint, condition->key);
    bool is_zero = !value[strspn(value, "0:-")];

    if (!pair && lint->conf->incomplete)
        return false; /* it may be set in what could not be read */
    switch (condition->test) {
    case IS_SET:
        return pair != NULL;
    case IS_UNSET:
        return pair == NULL;
    case HAS:
        return has_any(lint, value, condition->words);
    case LACKS:
        return !has_any(lint, value, condition->words);
    case MENTIONS:
        return strcasestr(value, condition->words) != NULL;
    case OMITS:
        return strcasestr(value, condition->words) == NULL;
    case IS_ZERO:
        return is_zero;
    default:
        return !is_zero;
    }
}

/* Return the pair's line with the word that the conflict misses in it, or NULL if it misses none.
 */
static const char *with_missing_word(const struct lint *lint, const struct conflict *conflict,
                                     const struct conf_pair *pair)
{
    const struct condition *other = &conflict->all[1];

    if (other->test != LACKS || strcmp(other->key, pair->key->name) != 0)
        return NULL;

    const char *word = arena_copy(lint->arena, other->words, strcspn(other->words, ","));
    return lint_with(lint, pair, conf_list_with(lint->arena, pair->value, word));
}

static void check_conflict(struct lint *lint, const struct conflict *conflict)
{
    const struct conf_pair *pair = conf_setting(lint->conf, conflict->all[0].key);

    if (!pair || !conf_release_within(lint->release, conflict->since, conflict->until))
        return;
    for (size_t i = 0; i < COUNT_OF(conflict->all); i++)
        if (!holds(lint, &conflict->all[i]))
            return;
    if (lint_has_error(lint, conflict->all[0].key) || lint_has_error(lint, conflict->all[1].key))
        return;
    lint_error(lint, RULE_BAD_VALUE, .pair = pair, .base.advice = conflict->advice,
               .base.text = lint_text(lint, "%s, so Slurm refuses the files.", conflict->cause),
               .says = conflict->says, .fix = with_missing_word(lint, conflict, pair));
}

static void check_alternatives(struct lint *lint, const struct alternatives *row,
                               const struct conf_pair *pair)
{
    struct texts words = arena_split(lint->arena, conf_text(pair, NULL));
    const char *first = NULL;

    list_each (word, words) {
        if (!conf_list_has(row->words, word))
            continue;
        if (first) {
            lint_error(
                lint, RULE_BAD_VALUE, .pair = pair, .base.advice = "Keep one.",
                .base.text = lint_text(
                    lint, "%s and %s exclude each other, so Slurm refuses the file.", first, word),
                .says = row->says);
            return;
        }
        first = word;
    }
}

void lint_conflicts(struct lint *lint)
{
    for (size_t i = 0; i < COUNT_OF(alternatives); i++)
        check_alternatives(lint, &alternatives[i], conf_setting(lint->conf, alternatives[i].key));
    if (lint->release <= 2405) /* later ones do not notice a bad PreemptMode in a partition */
        list_each (partition, lint->conf->partitions)
            check_alternatives(lint, &alternatives[0], conf_get(partition->line, "PreemptMode"));
    for (size_t i = 0; i < COUNT_OF(conflicts); i++)
        check_conflict(lint, &conflicts[i]);
}
