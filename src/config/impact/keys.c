/* This file says what a change of each key does to jobs, and when it takes effect.
 *
 * The facts are from the source of Slurm 22.05, 24.11 and 26.05.  tests/slurm/harmless.txt changes
 * each key that can be safe under running jobs.  A key without a row is unknown.
 */
#include "config/impact/keys.h"

#include "config/impact/parts.h"

static const char old_steps[] =
    "Running steps keep the old one, and may no longer reach the daemons.";
static const char lost_steps[] =
    "Running steps keep the old one, and slurmd may lose track of them.";
static const char own_files[] =
    "That depends on files or services which are not read here. If they are amiss, a daemon may "
    "not start, or jobs may fail.";
static const char preempts[] = "Waiting jobs may then preempt running ones.";
static const char powers_down[] =
    "Idle nodes are powered down. If one does not come back in time, it is set DOWN and the job "
    "that waits for it is ended.";
static const char overdue[] = "A job that is past its time limit by more than that is ended.";
static const char held[] = "Running jobs go on; a waiting one that is over the limit is held.";
static const char shut_out[] = "Running jobs go on; a waiting one that is shut out does not start.";
static const char new_steps[] = "It holds for the steps that start from now on.";
static const char less_memory[] =
    "A running job gets the new limit with its next step, and fails if it uses more than that.";
static const char unwritable[] =
    "On this machine its folder is missing, or closed to Slurm's user. A daemon that cannot open "
    "it may not start.";
static const char uncounted[] = "It weighs a TRES that AccountingStorageTRES lacks, and slurmctld "
                                "does not start unless the database has that.";
static const char too_low_for_hardware[] = "If a node has less room than TmpDisk, it is drained.";

static const struct impact_rule rules[] = {
    /* Logs, mail and accounts. */
    {CONF_GLOBAL, ON_RECONFIGURE,
     "AccountingStoreFlags,AcctGatherNodeFreq,DebugFlags,JobAcctGatherFrequency,LogTimeFormat,"
     "MailDomain,MailProg,PrivateData,SlurmctldDebug,SlurmctldSyslogDebug,SlurmdDebug,"
     "SlurmdSyslogDebug,SlurmSchedLogLevel",
     .is_safe = safe_always},
    {CONF_GLOBAL, ON_FRESH_START, "AccountingStorageTRES,MaxDBDMsgs,TrackWCKey",
     .is_safe = safe_always},
    {CONF_GLOBAL, ON_RECONFIGURE, "SlurmctldLogFile,SlurmdLogFile,SlurmSchedLogFile",
     .is_safe = safe_if_writable, .risk = unwritable},
    {CONF_GLOBAL, ON_RESTART, "SlurmctldPidFile,SlurmdPidFile", .is_safe = safe_always,
     .note = "A systemd unit that names the old file must change too."},
    {CONF_GLOBAL, ON_FRESH_START, "JobCompLoc,JobCompType", .is_safe = safe_if_job_log_opens,
     .risk = "slurmctld may not start unless it can write there, which cannot be told from here."},
    {CONF_GLOBAL, ON_FRESH_START, "JobCompHost,JobCompParams,JobCompPass,JobCompPort,JobCompUser",
     .is_safe = safe_if_job_log_opens, .risk = own_files},
    {CONF_GLOBAL, ON_FRESH_START, "AccountingStorageEnforce", .is_safe = safe_unless_words_added,
     .words = "all,associations,limits,qos,safe,wckeys,1,2,3",
     .risk = "A running job that is over a limit in the database is ended, and a waiting one "
             "without an association is held."},

    /* Scheduling, priority and limits, which are read when a job is submitted or placed. */
    {CONF_GLOBAL, ON_RECONFIGURE,
     "AllowSpecResourcesUsage,CompleteWait,DefCPUPerGPU,DefMemPerCPU,DefMemPerGPU,DefMemPerNode,"
     "DisableRootJobs,EnforcePartLimits,FairShareDampeningFactor,FirstJobId,GroupUpdateForce,"
     "GroupUpdateTime,JobFileAppend,JobRequeue,MaxArraySize,MaxBatchRequeue,MaxJobId,MinJobAge,"
     "PriorityCalcPeriod,PriorityDecayHalfLife,PriorityFavorSmall,PriorityFlags,PriorityMaxAge,"
     "PriorityParameters,PrioritySiteFactorParameters,PriorityUsageResetPeriod,PriorityWeightAge,"
     "PriorityWeightAssoc,PriorityWeightFairshare,PriorityWeightJobSize,PriorityWeightPartition,"
     "PriorityWeightQOS,ReconfigFlags,RequeueExit,RequeueExitHold,"
     "ReturnToService,SchedulerTimeSlice,ScronParameters",
     .is_safe = safe_always},
    {CONF_GLOBAL, ON_RECONFIGURE, "PriorityWeightTRES", .is_safe = safe_if_tres_counted,
     .risk = uncounted},
    {CONF_GLOBAL, ON_RECONFIGURE, "MaxMemPerCPU,MaxMemPerNode", .is_safe = safe_always,
     .note = held},
    {CONF_GLOBAL, ON_RECONFIGURE, "LicenseParameters,Licenses", .is_safe = safe_always,
     .note = "Running jobs go on; a waiting one that asks for more than there is does not start."},
    {CONF_GLOBAL, ON_FRESH_START, "MaxJobCount", .is_safe = safe_if_generous,
     .risk = "If there are more jobs than that, newer releases of slurmctld drop the rest as they "
             "start, running or not."},
    {CONF_GLOBAL, ON_FRESH_START, "PriorityType,SchedulerType", .is_safe = safe_if_plugins_exist,
     .words = "backfill,basic,builtin,multifactor",
     .risk = "That plugin does not come with Slurm, and slurmctld does not start unless it loads."},
    /* What the removal of one of these does to jobs shows node by node. */
    {CONF_GLOBAL, ON_FRESH_START, "GresTypes", .is_safe = safe_always},
    {CONF_GLOBAL, ON_RECONFIGURE, "DependencyParameters,SchedulerParameters",
     .is_safe = safe_unless_words_added, .words = "kill_invalid_depend",
     .risk = "Waiting jobs whose dependency can never be met are cancelled."},
    {CONF_GLOBAL, ON_FRESH_START, "JobSubmitPlugins", .is_safe = safe_if_plugins_exist,
     .words = "all_partitions,partition,require_timelimit,throttle",
     .risk = "slurmctld does not start unless the plugin loads, and for lua its script too. "
             "Neither is read here."},
    {CONF_GLOBAL, ON_FRESH_START, "CliFilterPlugins", .is_safe = safe_if_plugins_exist,
     .words = "syslog,user_defaults",
     .risk =
         "srun fails, also inside running jobs, unless the plugin loads, and for lua its script "
         "too. Neither is read here."},
    {CONF_GLOBAL, ON_RECONFIGURE, "MaxStepCount,MaxTasksPerNode", .is_safe = safe_if_generous,
     .risk = "A running job's further steps fail if they go over it."},
    {CONF_GLOBAL, ON_FRESH_START, "MaxNodeCount", .is_safe = safe_if_generous,
     .risk = "Dynamic nodes that no longer fit are lost, with their jobs."},
    {CONF_GLOBAL, ON_RECONFIGURE, "PreemptExemptTime,PreemptMode,PreemptParameters,PreemptType",
     .is_safe = safe_without_preemption, .risk = preempts},
    {CONF_GLOBAL, ON_FRESH_START, "SelectTypeParameters", .is_safe = safe_for_words,
     .words = "CR_CORE_DEFAULT_DIST_BLOCK,CR_LLN,CR_NO_DIST_TOPO_BLOCK,CR_ONE_TASK_PER_CORE,"
              "CR_PACK_NODES,LL_SHARED_GRES",
     .risk = "Running jobs were placed by the old rule, and Slurm may count them wrongly."},
    {CONF_GLOBAL, ON_FRESH_START, "TopologyParam", .is_safe = safe_for_words,
     .words = "Dragonfly,TopoOptional",
     .risk = "It changes the order of the nodes, or the way that messages take to them."},

    /* How steps are launched. */
    {CONF_GLOBAL, ON_RECONFIGURE,
     "BcastExclude,BcastParameters,CpuFreqDef,CpuFreqGovernors,EioTimeout,GetEnvTimeout,GpuFreqDef,"
     "InteractiveStepOptions,KillOnBadExit,LaunchParameters,MpiParams,"
     "PropagatePrioProcess,PropagateResourceLimits,PropagateResourceLimitsExcept,SbcastParameters,"
     "WaitTime,X11Parameters",
     .is_safe = safe_always, .note = new_steps},
    {CONF_GLOBAL, ON_RECONFIGURE, "MpiDefault", .is_safe = safe_if_plugins_exist,
     .words = "none,pmi2", .note = new_steps,
     .risk = "Not every build has that plugin. srun fails, also inside running jobs, on a host "
             "where 'srun --mpi=list' lacks it."},
    {CONF_GLOBAL, ON_RECONFIGURE, "SrunPortRange", .is_safe = safe_always,
     .note = "Each srun that starts from now on needs a few free ports there, open to the nodes."},
    {CONF_GLOBAL, ON_FRESH_START, "TaskPlugin", .is_safe = safe_for_words,
     .words = "affinity,none,task/affinity,task/none", .note = new_steps, .risk = lost_steps,
     .needs_empty_cluster = true},
    {CONF_GLOBAL, ON_FRESH_START, "TaskPluginParam", .is_safe = safe_but_for_words,
     .words = "SlurmdOffSpec,SlurmdSpecOverride", .note = new_steps,
     .risk = "It changes which CPUs slurmd keeps for itself, and the node may be drained."},
    {CONF_GLOBAL, ON_RECONFIGURE, "JobAcctGatherParams", .is_safe = safe_unless_words_added,
     .words = "OverMemoryKill",
     .risk = "Running jobs that use more memory than they have booked are ended."},
    {CONF_GLOBAL, ON_RECONFIGURE, "VSizeFactor", .is_safe = safe_if_generous,
     .risk = "Steps that map more memory than that fail, and CUDA maps far more than it uses."},
    {CONF_GLOBAL, ON_RECONFIGURE, "UsePAM", .is_safe = safe_unless_turned_on,
     .risk = "Every step fails on a node where the PAM service 'slurm' turns its user away."},
    {CONF_GLOBAL, ON_RECONFIGURE, "TmpFS", .is_safe = safe_if_tmp_disk_fits,
     .risk = too_low_for_hardware},

    /* Programs. */
    {CONF_GLOBAL, ON_RECONFIGURE, "Epilog,Prolog", .is_safe = safe_if_programs_exist,
     .note = "Every node needs the program: one where it is missing or fails is drained.",
     .risk = "This machine cannot run that program. A node that cannot either is drained as soon "
             "as a job starts or ends there."},
    {CONF_GLOBAL, ON_FRESH_START, "EpilogSlurmctld,PrologSlurmctld",
     .is_safe = safe_if_programs_exist, .note = "The controller's host needs the program.",
     .risk = "This machine cannot run that program. If the controller's host cannot either, newer "
             "releases of slurmctld do not start."},
    {CONF_GLOBAL, ON_RECONFIGURE, "SrunEpilog,SrunProlog,TaskEpilog,TaskProlog",
     .is_safe = safe_if_programs_exist,
     .note = "Every host needs the program, for the steps that start from now on.",
     .risk = "This machine cannot run that program. Where it is missing, new steps may fail."},
    {CONF_GLOBAL, ON_RECONFIGURE, "HealthCheckProgram", .is_safe = safe_always,
     .note = "Slurm only logs it if the program fails or is missing, but the program may drain "
             "nodes itself."},
    {CONF_GLOBAL, ON_RECONFIGURE,
     "HealthCheckInterval,HealthCheckNodeState,HealthCheckTimeout,PrEpParameters,RebootProgram,"
     "ResumeFailProgram,ResvEpilog,ResvProlog,SlurmctldPrimaryOffProg,SlurmctldPrimaryOnProg,"
     "UnkillableStepProgram",
     .is_safe = safe_always},
    {CONF_GLOBAL, ON_RECONFIGURE, "PrologFlags", .is_safe = safe_for_words,
     .words = "ForceRequeueOnFail,Serial", .needs_empty_cluster = true,
     .risk = "Running jobs were started the old way, and their further steps may fail."},

    /* Timers. */
    {CONF_GLOBAL, ON_RECONFIGURE, "EpilogMsgTime,KeepAliveTime,KillWait,TreeWidth",
     .is_safe = safe_always},
    {CONF_GLOBAL, ON_RECONFIGURE,
     "BatchStartTimeout,MessageTimeout,SlurmctldTimeout,SlurmdTimeout,TCPTimeout",
     .is_safe = safe_if_generous,
     .risk = "With so little time, a host that is only busy is taken for dead, and its jobs may "
             "be ended."},
    {CONF_GLOBAL, ON_RECONFIGURE,
     "EpilogTimeout,PrologEpilogTimeout,PrologTimeout,UnkillableStepTimeout",
     .is_safe = safe_if_generous, .note = "A node that takes longer is drained.",
     .risk = "A node that takes longer is drained, and a busy one well may."},
    {CONF_GLOBAL, ON_RECONFIGURE, "OverTimeLimit", .is_safe = safe_if_no_less_overtime,
     .risk = overdue, .says = "Time limit exhausted for JobId", .reach = REACH_OVERDUE},
    {CONF_GLOBAL, ON_RECONFIGURE, "InactiveLimit", .is_safe = safe_if_generous,
     .risk = "An interactive job is ended if its salloc or srun does not answer the controller for "
             "that long.",
     .says = "inactivity time limit reached for JobId", .reach = REACH_INTERACTIVE},
    {CONF_GLOBAL, ON_RECONFIGURE, "ResvOverRun", .is_safe = safe_if_generous,
     .risk = "A job that has outlived its reservation by more than that is ended."},

    /* Power saving. */
    {CONF_GLOBAL, ON_RECONFIGURE,
     "ResumeRate,SuspendExcNodes,SuspendExcParts,SuspendExcStates,SuspendRate,SuspendTimeout",
     .is_safe = safe_always},
    {CONF_GLOBAL, ON_RECONFIGURE, "SuspendTime", .is_safe = safe_unless_powering_down,
     .risk = powers_down},
    {CONF_GLOBAL, ON_RECONFIGURE, "ResumeTimeout", .is_safe = safe_if_generous,
     .risk =
         "A node that takes longer to boot is set DOWN, and the job that waits for it is ended."},
    {CONF_GLOBAL, ON_RECONFIGURE, "PowerAction,ResumeProgram,SuspendProgram", .risk = powers_down},

    /* The daemons themselves. */
    {CONF_GLOBAL, ON_FRESH_START, "SlurmctldParameters", .is_safe = safe_for_words,
     .words = "allow_user_triggers,disable_triggers,idle_on_node_suspend,max_dbd_msg_action,"
              "max_powered_nodes,power_save_interval,power_save_min_interval,"
              "preempt_send_user_signal,reboot_from_controller,rl_bucket_size,rl_enable,"
              "rl_log_freq,rl_refill_period,rl_refill_rate,rl_table_size,user_resv_delete",
     .risk = "It may change how nodes are found or judged, or how steps are run."},
    {CONF_GLOBAL, ON_FRESH_START, "SlurmdParameters", .is_safe = safe_for_words,
     .words = "shutdown_on_reboot",
     .risk = "It may change what slurmd reports of its node, which is drained if that does not "
             "fit the files."},
    {CONF_GLOBAL, ON_RESTART, "CommunicationParameters", .is_safe = safe_for_words,
     .words = "block_null_hash,getnameinfo_cache_timeout,host_unreach_retry_count,"
              "keepaliveinterval,keepaliveprobes,keepalivetime,NoAddrCache",
     .risk = old_steps},
    {CONF_GLOBAL, ON_RESTART, "ClusterName",
     .risk = "slurmctld refuses to start on the old cluster's saved state, and without that state "
             "every job is lost.",
     .says = "CLUSTER NAME MISMATCH."},
    {CONF_GLOBAL, ON_RESTART, "StateSaveLocation", .reach = REACH_EVERYBODY,
     .risk = "Every job is lost, unless you copy the folder's content while slurmctld is stopped."},
    {CONF_GLOBAL, ON_RESTART,
     "AuthInfo,AuthType,BackupAddr,BackupController,ControlAddr,ControlMachine,CredType,CryptoType,"
     "HashPlugin,JobCredentialPrivateKey,JobCredentialPublicCertificate,SlurmctldAddr,"
     "SlurmctldHost,SlurmctldPort,SlurmdPort,SlurmdUser,SlurmUser,TLSParameters,TLSType",
     .risk = old_steps, .needs_empty_cluster = true},
    {CONF_GLOBAL, ON_RESTART, "SlurmdSpoolDir", .risk = lost_steps, .needs_empty_cluster = true},
    {CONF_GLOBAL, ON_FRESH_START,
     "CoreSpecPlugin,JobAcctGatherType,JobContainerType,LaunchType,NamespaceType,ProctrackType,"
     "SwitchParameters,SwitchType",
     .risk = lost_steps, .needs_empty_cluster = true},
    {CONF_GLOBAL, ON_RESTART, "AuthAltParameters,AuthAltTypes", .risk = own_files},
    {CONF_GLOBAL, ON_FRESH_START,
     "AccountingStorageBackupHost,AccountingStorageExternalHost,AccountingStorageHost,"
     "AccountingStorageParameters,AccountingStoragePass,AccountingStoragePort,"
     "AccountingStorageType,AccountingStorageUser,AcctGatherEnergyType,AcctGatherFilesystemType,"
     "AcctGatherInfinibandType,AcctGatherInterconnectType,AcctGatherProfileType,"
     "BurstBufferParameters,BurstBufferType,CertgenParameters,CertgenType,CertmgrParameters,"
     "CertmgrType,CliFilterParameters,DataParserParameters,ExtSensorsFreq,ExtSensorsType,"
     "FederationParameters,FrontendName,HttpParserType,JobCompPassScript,MCSParameters,MCSPlugin,"
     "MetricsAuthUsers,MetricsParameters,MetricsType,NodeFeaturesPlugins,PluginDir,PlugStackConfig,"
     "PowerParameters,PowerPlugin,PrEpPlugins,PrioritySiteFactorPlugin,RoutePlugin,"
     "SlurmctldHttpAuthParameters,SlurmctldPlugstack,SlurmdHttpAuthParameters,TopologyPlugin,"
     "UrlParserType",
     .risk = own_files},

    /* A node's line.  nodes.c and gres.c judge its shape, memory, resources, state and address. */
    {CONF_NODE, ON_RECONFIGURE, "CpuBind,Reason,RestrictedCoresPerGPU,TRESWeights,Weight",
     .is_safe = safe_always},
    {CONF_NODE, ON_RECONFIGURE, "Feature,Features", .is_safe = safe_always,
     .note = "Running jobs go on; one that waits for a feature that is gone does not start."},
    {CONF_NODE, ON_RECONFIGURE, "TmpDisk", .is_safe = safe_if_tmp_disk_fits,
     .risk = too_low_for_hardware},
    {CONF_NODE, ON_FRESH_START, "MemSpecLimit", .is_safe = safe_if_generous,
     .risk = "slurmd and its helpers are held to that, and may be killed for want of memory."},
    {CONF_NODE, ON_RECONFIGURE, "SuspendTime", .is_safe = safe_unless_powering_down,
     .risk = powers_down},
    {CONF_NODE, ON_FRESH_START, "CoreSpecCount,CPUSpecList,GresConf,Parameters",
     .risk = "Slurm keeps the jobs, but may drain the node or count them wrongly."},
    {CONF_NODE, ON_FRESH_START, "BcastAddr,Topology", .risk = own_files},

    /* A partition's line.  partitions.c judges its nodes. */
    {CONF_PARTITION, ON_RECONFIGURE,
     "Alternate,CpuBind,Default,DefaultTime,DefCPUPerGPU,DefMemPerCPU,DefMemPerGPU,DefMemPerNode,"
     "ExclusiveTopo,ExclusiveUser,GraceTime,Hidden,LLN,PowerDownOnIdle,PriorityJobFactor,"
     "SelectTypeParameters,SuspendTimeout",
     .is_safe = safe_always},
    {CONF_PARTITION, ON_RECONFIGURE, "TRESBillingWeights", .is_safe = safe_if_tres_counted,
     .risk = uncounted},
    {CONF_PARTITION, ON_RECONFIGURE,
     "MaxCPUsPerNode,MaxCPUsPerSocket,MaxMemPerCPU,MaxMemPerNode,MaxNodes,MaxTime,MinNodes",
     .is_safe = safe_always, .note = held},
    {CONF_PARTITION, ON_RECONFIGURE,
     "AllocNodes,AllowAccounts,AllowGroups,DenyAccounts,DisableRootJobs,ReqResv,RootOnly,State",
     .is_safe = safe_unless_opened_to_preempt, .note = shut_out, .risk = preempts},
    {CONF_PARTITION, ON_RECONFIGURE, "AllowQos,DenyQos", .is_safe = safe_if_qos_exist,
     .note = shut_out,
     .risk = "It names a QOS that is not known to exist, and newer releases of slurmctld do not "
             "start without it."},
    {CONF_PARTITION, ON_RECONFIGURE, "QOS", .is_safe = safe_if_removed,
     .risk = "slurmctld does not start unless that QOS exists, and its limits on minutes end the "
             "running jobs that are over them."},
    {CONF_PARTITION, ON_RECONFIGURE,
     "Exclusive,OverSubscribe,PreemptMode,Priority,PriorityTier,Shared",
     .is_safe = safe_without_preemption, .risk = preempts},
    {CONF_PARTITION, ON_RECONFIGURE, "OverTimeLimit", .is_safe = safe_if_no_less_overtime,
     .risk = overdue, .says = "Time limit exhausted for JobId", .reach = REACH_OVERDUE},
    {CONF_PARTITION, ON_RECONFIGURE, "SuspendTime", .is_safe = safe_unless_powering_down,
     .risk = powers_down},
    {CONF_PARTITION, ON_RECONFIGURE, "ResumeTimeout", .is_safe = safe_if_generous,
     .risk = powers_down},
    {CONF_PARTITION, ON_FRESH_START, "Topology", .risk = own_files},

    /* gres.conf.  gres.c judges the devices, their counts and their types. */
    {CONF_GRES, ON_FRESH_START, "Cores,CPUs,Link,Links", .is_safe = safe_always},
    {CONF_GRES, ON_FRESH_START, "Flags", .is_safe = safe_for_words,
     .words = "amd_gpu_env,intel_gpu_env,no_gpu_env,nvidia_gpu_env,opencl_env", .note = new_steps,
     .risk = "Slurm keeps the jobs, but may drain the node or count them wrongly."},

    /* cgroup.conf. */
    {CONF_CGROUP, ON_RECONFIGURE,
     "ConstrainCores,ConstrainDevices,MemorySwappiness,SignalChildrenProcesses",
     .is_safe = safe_always, .note = new_steps},
    {CONF_CGROUP, ON_RECONFIGURE, "CgroupAutomount,SystemdTimeout", .is_safe = safe_always},
    {CONF_CGROUP, ON_RECONFIGURE, "ConstrainKmemSpace,ConstrainRAMSpace,ConstrainSwapSpace",
     .is_safe = safe_unless_turned_on, .risk = less_memory},
    {CONF_CGROUP, ON_RECONFIGURE,
     "AllowedRAMSpace,AllowedSwapSpace,MaxRAMPercent,MaxSwapPercent,MinRAMSpace",
     .is_safe = safe_if_memory_limits_hold,
     .risk = "A running job gets the new limit with its next step. That fails if the job uses "
             "more, or with cgroup v1 if the limit is above its old one on RAM and swap."},
    {CONF_CGROUP, ON_RECONFIGURE, "AllowedKmemSpace,MaxKmemPercent,MinKmemSpace",
     .risk = less_memory},
    {CONF_CGROUP, ON_RESTART,
     "CgroupJobIdPaths,CgroupMountpoint,CgroupPlugin,CgroupSlice,EnableControllers,"
     "EnableExtraControllers,IgnoreSystemd,IgnoreSystemdOnFailure,RootOwnedCgroups",
     .risk = lost_steps, .needs_empty_cluster = true},

    /* These have done nothing, or been refused, since before 22.05. */
    {CONF_GLOBAL, ON_RECONFIGURE,
     "AccountingStorageLoc,AccountingStoreJobComment,CacheGroups,CheckpointType,ChosLoc,"
     "DefaultStorageHost,DefaultStorageLoc,DefaultStoragePass,DefaultStoragePort,"
     "DefaultStorageType,DefaultStorageUser,JobCheckpointDir,Layouts,MemLimitEnforce,"
     "MsgAggregationParams,SallocDefaultCommand,SchedulerAuth,SchedulerPort,SchedulerRootFilter,"
     "SlurmdPlugstack",
     .risk = "It belongs to releases before 22.05, on which nothing was tested."},
    {CONF_CGROUP, ON_RECONFIGURE, "CgroupReleaseAgentDir,CgroupSubsystems,TaskAffinity",
     .risk = "It belongs to releases before 22.05, on which nothing was tested."},
    {CONF_GLOBAL, ON_RECONFIGURE, "FastSchedule", .is_safe = safe_always},
    {CONF_CGROUP, ON_RECONFIGURE, "AllowedDevicesFile,MemoryLimitEnforcement,MemoryLimitThreshold",
     .is_safe = safe_always},
};

const struct impact_rule *impact_rule_for(enum conf_section section, const char *key)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].section == section && conf_list_has(rules[i].keys, key))
            return &rules[i];
    return NULL;
}

/* Return true if the edit's key does nothing in the release that will read the new files. */
static bool is_inert(const struct impact_edit *edit)
{
    const struct conf *new = edit->impact->new;
    const struct conf_key *key = conf_keys_find(&new->keys, edit->section, edit->key);

    if (key->defunct && new->release >= key->defunct)
        return true;
    return key->until && new->release > key->until;
}

static enum impact_means means_for(const struct impact *impact, enum impact_uptake uptake)
{
    if (uptake == ON_RESTART)
        return MEANS_RESTART;
    if (uptake == ON_FRESH_START)
        return impact_restart_if_old(impact);
    return MEANS_RECONFIGURE;
}

struct impact_change impact_judge(struct impact_edit edit)
{
    const struct impact_rule *rule = impact_rule_for(edit.section, edit.key);
    struct impact_change change = {.effect = IMPACT_UNKNOWN};

    if (is_inert(&edit))
        return (struct impact_change){.detail = "This release has no use for the key."};
    if (!rule) {
        change.means = impact_restart_if_old(edit.impact);
        return change;
    }

    change.means = means_for(edit.impact, rule->uptake);
    edit.words = rule->words;
    if (rule->is_safe && rule->is_safe(&edit)) {
        change.effect = IMPACT_NONE;
        if (edit.to)
            change.detail = rule->note;
        return change;
    }

    if (rule->reach != REACH_NOBODY)
        change.effect = IMPACT_KILLS;
    change.reach = rule->reach;
    change.partition = edit.partition;
    change.detail = rule->risk;
    change.says = rule->says;
    change.needs_empty_cluster = rule->needs_empty_cluster;
    return change;
}
