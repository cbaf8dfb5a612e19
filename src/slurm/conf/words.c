/* This file lists the words that Slurm takes for a key, where it refuses all others. */
#include "slurm/conf/words.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

#define LOG_LEVELS "quiet,fatal,error,info,verbose,debug,debug2,debug3,debug4,debug5,[0-9]*"
#define PREEMPT_MODES "OFF,CANCEL,REQUEUE,SUSPEND,GANG,ON,CLUSTER"
#define SHARING "NO,YES,EXCLUSIVE,FORCE,YES:*,FORCE:*"
#define LIMITS                                                                                     \
    "AS,CORE,CPU,DATA,FSIZE,MEMLOCK,NOFILE,NPROC,RSS,STACK,RLIMIT_AS,RLIMIT_CORE,RLIMIT_CPU,"      \
    "RLIMIT_DATA,RLIMIT_FSIZE,RLIMIT_MEMLOCK,RLIMIT_NOFILE,RLIMIT_NPROC,RLIMIT_RSS,RLIMIT_STACK"

const struct conf_choice conf_choices[] = {
    {.key = "AccountingStorageEnforce",
     .is_list = true,
     .since = 2108,
     .says = "Invalid parameter for AccountingStorageEnforce:",
     .words = {{0, 0, "associations,limits,nojobs,nosteps,qos,safe,wckeys,all,1,2"}}},
    {.key = "DebugFlags",
     .is_list = true,
     .says = "Invalid DebugFlag:",
     .words = {{0, 0,
                "Accrue,Agent,Backfill,BackfillMap,BurstBuffer,CPU_Bind,CpuFrequency,Data,"
                "DB_Archive,DB_Assoc,DB_Event,DB_Job,DB_QOS,DB_Query,DB_Reservation,DB_Resource,"
                "DB_Step,DB_TRES,DB_Usage,DB_WCKey,Dependency,Elasticsearch,Energy,Federation,Gang,"
                "Gres,Hetjob,Interconnect,JobContainer,License,Net,NetRaw,Network,NetworkRaw,"
                "NO_CONF_HASH,NodeFeatures,Power,PowerSave,Priority,Profile,Protocol,Reservation,"
                "Route,SelectType,Steps,Switch,Task,TraceJobs,Trigger,Triggers,WorkQ,WorkQueue"},
               {0, 2011, "Filesystem,NoRealTime,TRESNode"},
               {0, 2311, "ExtSensors,TimeCray"},
               {0, 2411, "FrontEnd"},
               {2108, 0, "Cgroup,JAG,JobAccountGather,Script"},
               {2205, 0, "MPI"},
               {2302, 0, "JobComp"},
               {2311, 0, "GLOB_SILENCE,Sack"},
               {2405, 0, "AuditRPCs,DBD_Agent,TLS"},
               {2411, 0, "ConMgr"},
               {2505, 0, "AuditTLS"},
               {2511, 0, "Metrics,Namespace"},
               {2605, 0, "Thread,Threads"}}},
    {.key = "EnforcePartLimits",
     .says = "Bad EnforcePartLimits:",
     .words = {{0, 0, "NO,ALL,ANY,YES,UP,DOWN,TRUE,FALSE,0,1"}}},
    {.key = "PreemptMode",
     .is_list = true,
     .says = "PreemptMode invalid:",
     .words = {{0, 0, PREEMPT_MODES}, {2205, 0, "WITHIN"}, {2505, 0, "PRIORITY"}}},
    {.key = "PriorityUsageResetPeriod",
     .words = {{0, 0, "NONE,NOW,DAILY,WEEKLY,MONTHLY,QUARTERLY,YEARLY"}}},
    {.key = "PrologFlags",
     .is_list = true,
     .says = "Invalid PrologFlag:",
     .words = {{0, 0, "Alloc,Contain,NoHold,Serial,X11"},
               {2205, 0, "DeferBatch"},
               {2302, 0, "ForceRequeueOnFail"},
               {2405, 0, "RunInJob"}}},
    {.key = "PropagateResourceLimits",
     .is_list = true,
     .minds_case = true,
     .alone = "ALL,NONE",
     .overridden = "PropagateResourceLimitsExcept",
     .says = "Bad rlimit name:",
     .words = {{0, 0, LIMITS}}},
    {.key = "PropagateResourceLimitsExcept",
     .is_list = true,
     .minds_case = true,
     .alone = "ALL,NONE",
     .says = "Bad rlimit name:",
     .words = {{0, 0, LIMITS}}},
    {.key = "ReconfigFlags",
     .is_list = true,
     .is_tolerated = true,
     .says = "Invalid ReconfigFlag:",
     .words = {{0, 0, "KeepPartInfo,KeepPartState"},
               {2302, 0, "KeepPowerSaveSettings"},
               {2411, 2411, "KeepNodeStateFuture"}}},
    {.key = "SelectTypeParameters",
     .is_list = true,
     .says = "Bad SelectTypeParameter:",
     .words = {{0, 0,
                "CR_CPU,CR_CPU_Memory,CR_Core,CR_Core_Memory,CR_Socket,CR_Socket_Memory,CR_Memory,"
                "CR_LLN,CR_ONE_TASK_PER_CORE,CR_CORE_DEFAULT_DIST_BLOCK,CR_Pack_Nodes"},
               {0, 2205, "CR_ALLOCATE_FULL_SOCKET"},
               {0, 2311, "other_cons_res,other_cons_tres"},
               {2311, 0,
                "ENFORCE_BINDING_GRES,LL_SHARED_GRES,MULTIPLE_SHARING_GRES_PJ,"
                "ONE_TASK_PER_SHARING_GRES"},
               {2605, 0, "CR_NO_DIST_TOPO_BLOCK"}}},
    {.key = "SlurmctldDebug", .says = "Invalid SlurmctldDebug", .words = {{0, 0, LOG_LEVELS}}},
    {.key = "SlurmctldSyslogDebug",
     .says = "Invalid SlurmctldSyslogDebug",
     .words = {{0, 0, LOG_LEVELS}}},
    {.key = "SlurmdDebug", .says = "Invalid SlurmdDebug", .words = {{0, 0, LOG_LEVELS}}},
    {.key = "SlurmdSyslogDebug",
     .says = "Invalid SlurmdSyslogDebug",
     .words = {{0, 0, LOG_LEVELS}}},
    {.key = "TaskPluginParam",
     .is_list = true,
     .says = "Bad TaskPluginParam:",
     .words = {{0, 0,
                "None,Sockets,Cores,Threads,Verbose,SlurmdOffSpec,Autobind=None,Autobind=Sockets,"
                "Autobind=Cores,Autobind=Threads"},
               {0, 2002, "Cpusets"},
               {0, 2011, "Sched"},
               {0, 2108, "Boards"},
               {2411, 0, "OOMKillStep"},
               {2505, 0, "SlurmdSpecOverride"}}},

    {.section = CONF_NODE,
     .key = "State",
     .says = "Invalid state",
     .words = {{0, 0, "UNKNOWN,IDLE,DOWN,FUTURE,CLOUD*,DRAIN*,FAIL*,ALLOCATED,MIXED"},
               {2505, 0, "EXTERNAL*"}}},

    {.section = CONF_PARTITION, .key = "Exclusive", .words = {{0, 0, "NO,NONE,NODE,USER,TOPO"}}},
    {.section = CONF_PARTITION, .key = "OverSubscribe", .words = {{0, 0, SHARING}}},
    {.section = CONF_PARTITION,
     .key = "PreemptMode",
     .is_list = true,
     .until = 2405,
     .words = {{0, 0, PREEMPT_MODES}, {2205, 0, "WITHIN"}, {2505, 0, "PRIORITY"}}},
    {.section = CONF_PARTITION,
     .key = "SelectTypeParameters",
     .is_not_inherited = true,
     .says = "Bad value for SelectTypeParameters:",
     .words = {{0, 0, "CR_Core*,CR_Core_Memory,CR_Socket*,CR_Socket_Memory"}}},
    {.section = CONF_PARTITION,
     .key = "Shared",
     .overridden = "OverSubscribe",
     .words = {{0, 0, SHARING}}},
    {.section = CONF_PARTITION, .key = "State", .words = {{0, 0, "UP*,DOWN*,DRAIN*,INACTIVE*"}}},
};

const size_t conf_choice_count = COUNT_OF(conf_choices);

static bool has_match(const struct conf_choice *choice, const char *patterns, const char *word)
{
    char pattern[64];
    int flags = FNM_CASEFOLD;

    if (choice->minds_case)
        flags = 0;
    while (text_take_entry(&patterns, pattern, sizeof(pattern)))
        if (fnmatch(pattern, word, flags) == 0)
            return true;
    return false;
}

const struct conf_words *conf_find_word(const struct conf_choice *choice, const char *word,
                                        unsigned release)
{
    const struct conf_words *found = NULL;

    for (size_t i = 0; i < CONF_MAX_WORD_SPANS && choice->words[i].patterns; i++) {
        const struct conf_words *row = &choice->words[i];

        if (!has_match(choice, row->patterns, word))
            continue;
        if (conf_release_within(release, row->since, row->until))
            return row;
        found = row;
    }
    return found;
}

struct texts conf_list_words(struct arena *arena, const struct conf_choice *choice,
                             unsigned release)
{
    struct texts words = arena_split(arena, choice->alone);

    for (size_t i = 0; i < CONF_MAX_WORD_SPANS && choice->words[i].patterns; i++) {
        const struct conf_words *row = &choice->words[i];
        struct texts patterns = arena_split(arena, row->patterns);

        if (!conf_release_within(release, row->since, row->until))
            continue;
        list_each (pattern, patterns)
            if (!strpbrk(pattern, "[:"))
                list_add(arena, words, arena_copy(arena, pattern, strcspn(pattern, "*")));
    }
    return words;
}
