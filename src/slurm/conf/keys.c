/* This file lists every key that Slurm's parser has known, by release. */
#include "slurm/conf/keys.h"

#include <string.h>

#include "base/text.h"

const unsigned conf_releases[CONF_RELEASE_COUNT] = {2011, 2108, 2205, 2302, 2311,
                                                    2405, 2411, 2505, 2511, 2605};

/* Keys that differ only in name share a row: section, type, since, defunct, until, names. */
static const struct conf_key rows[] = {
    {CONF_GLOBAL, CONF_BOOL, 0, 0, 0,
     "AccountingStoreJobComment AllowSpecResourcesUsage DisableRootJobs PriorityFavorSmall "
     "TrackWCKey UsePAM"},
    {CONF_GLOBAL, CONF_TEXT, 0, 0, 0,
     "AccountingStorageBackupHost AccountingStorageEnforce AccountingStorageExternalHost "
     "AccountingStorageHost AccountingStorageParameters AccountingStoragePass "
     "AccountingStorageTRES AccountingStorageType AcctGatherEnergyType AcctGatherFilesystemType "
     "AcctGatherInfinibandType AcctGatherInterconnectType AcctGatherProfileType "
     "AuthAltParameters AuthAltTypes AuthInfo AuthType BackupAddr BackupController "
     "BurstBufferParameters BurstBufferType CliFilterPlugins ClusterName CommunicationParameters "
     "ControlAddr ControlMachine CpuFreqDef CpuFreqGovernors CredType CryptoType DebugFlags "
     "DependencyParameters DownNodes EnforcePartLimits Epilog EpilogSlurmctld "
     "FederationParameters GpuFreqDef GresTypes HealthCheckNodeState HealthCheckProgram "
     "InteractiveStepOptions JobAcctGatherFrequency JobAcctGatherParams JobAcctGatherType "
     "JobCompHost JobCompLoc JobCompParams JobCompPass JobCompType JobCompUser JobContainerType "
     "JobSubmitPlugins LaunchParameters LaunchType Licenses LogTimeFormat MailDomain MailProg "
     "MCSParameters MCSPlugin MpiDefault MpiParams NodeFeaturesPlugins NodeName NodeSet "
     "PartitionName PluginDir PlugStackConfig PreemptExemptTime PreemptMode PreemptType "
     "PrEpParameters PrEpPlugins PriorityCalcPeriod PriorityDecayHalfLife PriorityFlags "
     "PriorityMaxAge PriorityParameters PrioritySiteFactorParameters PrioritySiteFactorPlugin "
     "PriorityType PriorityUsageResetPeriod PriorityWeightTRES PrivateData ProctrackType Prolog "
     "PrologFlags PrologSlurmctld PropagateResourceLimits PropagateResourceLimitsExcept "
     "RebootProgram ReconfigFlags RequeueExit RequeueExitHold ResumeFailProgram ResumeProgram "
     "ResvEpilog ResvProlog RoutePlugin SallocDefaultCommand SbcastParameters "
     "SchedulerParameters SchedulerType ScronParameters SelectType SelectTypeParameters "
     "SlurmctldAddr SlurmctldDebug SlurmctldHost SlurmctldLogFile SlurmctldParameters "
     "SlurmctldPidFile SlurmctldPort SlurmctldPrimaryOffProg SlurmctldPrimaryOnProg "
     "SlurmctldSyslogDebug SlurmdDebug SlurmdLogFile SlurmdParameters SlurmdPidFile "
     "SlurmdSpoolDir SlurmdSyslogDebug SlurmdUser SlurmSchedLogFile SlurmUser SrunEpilog "
     "SrunPortRange SrunProlog StateSaveLocation SuspendExcNodes SuspendExcParts SuspendProgram "
     "SuspendTime SwitchType TaskEpilog TaskPlugin TaskPluginParam TaskProlog TmpFS "
     "TopologyParam TopologyPlugin UnkillableStepProgram X11Parameters"},
    {CONF_GLOBAL, CONF_U16, 0, 0, 0,
     "AccountingStoragePort AcctGatherNodeFreq BatchStartTimeout CompleteWait EioTimeout "
     "FairShareDampeningFactor FastSchedule GroupUpdateForce GroupUpdateTime HealthCheckInterval "
     "InactiveLimit JobFileAppend JobRequeue KillOnBadExit KillWait MaxTasksPerNode "
     "MessageTimeout OverTimeLimit PrologEpilogTimeout PropagatePrioProcess ResumeRate "
     "ResumeTimeout ResvOverRun ReturnToService SchedulerTimeSlice SlurmctldTimeout "
     "SlurmdTimeout SlurmSchedLogLevel SuspendRate SuspendTimeout TCPTimeout TreeWidth "
     "UnkillableStepTimeout VSizeFactor WaitTime"},
    {CONF_GLOBAL, CONF_U32, 0, 0, 0,
     "EpilogMsgTime FirstJobId JobCompPort KeepAliveTime MaxArraySize MaxDBDMsgs MaxJobCount "
     "MaxJobId MaxStepCount MinJobAge PriorityWeightAge PriorityWeightAssoc "
     "PriorityWeightFairshare PriorityWeightJobSize PriorityWeightPartition PriorityWeightQOS "
     "SlurmdPort"},
    {CONF_GLOBAL, CONF_U64, 0, 0, 0,
     "DefCPUPerGPU DefMemPerCPU DefMemPerGPU DefMemPerNode MaxMemPerCPU MaxMemPerNode"},
    {CONF_GLOBAL, CONF_TEXT, 0, 2311, 0,
     "ExtSensorsType JobCredentialPrivateKey JobCredentialPublicCertificate"},
    {CONF_GLOBAL, CONF_U16, 0, 2311, 0, "ExtSensorsFreq"},
    {CONF_GLOBAL, CONF_TEXT, 0, 2405, 0, "CoreSpecPlugin PowerParameters PowerPlugin"},
    {CONF_GLOBAL, CONF_U16, 0, 2505, 0, "GetEnvTimeout"},
    {CONF_GLOBAL, CONF_TEXT, 0, 2511, 0, "AccountingStorageUser"},
    {CONF_GLOBAL, CONF_TEXT, 0, 0, 1702, "SlurmdPlugstack"},
    {CONF_GLOBAL, CONF_TEXT, 0, 0, 2002, "ChosLoc Layouts MsgAggregationParams"},
    {CONF_GLOBAL, CONF_TEXT, 0, 0, 2011,
     "CheckpointType DefaultStorageHost DefaultStorageLoc DefaultStoragePass DefaultStorageType "
     "DefaultStorageUser JobCheckpointDir MemLimitEnforce"},
    {CONF_GLOBAL, CONF_U16, 0, 0, 2011, "CacheGroups SchedulerPort SchedulerRootFilter"},
    {CONF_GLOBAL, CONF_U32, 0, 0, 2011, "DefaultStoragePort"},
    {CONF_GLOBAL, CONF_TEXT, 0, 0, 2205, "SlurmctldPlugstack"},
    {CONF_GLOBAL, CONF_TEXT, 0, 1605, 2311, "SchedulerAuth"},
    {CONF_GLOBAL, CONF_TEXT, 0, 0, 2411, "FrontendName"},
    {CONF_GLOBAL, CONF_TEXT, 0, 0, 2505, "AccountingStorageLoc"},
    {CONF_GLOBAL, CONF_TEXT, 2108, 0, 0,
     "AccountingStoreFlags BcastExclude BcastParameters SwitchParameters"},
    {CONF_GLOBAL, CONF_U32, 2205, 0, 0, "MaxNodeCount"},
    {CONF_GLOBAL, CONF_TEXT, 2302, 0, 0, "PreemptParameters SuspendExcStates"},
    {CONF_GLOBAL, CONF_U32, 2302, 0, 0, "MaxBatchRequeue"},
    {CONF_GLOBAL, CONF_TEXT, 2405, 0, 0, "HashPlugin TLSParameters TLSType"},
    {CONF_GLOBAL, CONF_TEXT, 2411, 0, 0, "CertmgrParameters CertmgrType DataParserParameters"},
    {CONF_GLOBAL, CONF_TEXT, 2505, 0, 0, "CertgenParameters CertgenType"},
    {CONF_GLOBAL, CONF_U16, 2505, 0, 0, "EpilogTimeout PrologTimeout"},
    {CONF_GLOBAL, CONF_TEXT, 2511, 0, 0,
     "CliFilterParameters HttpParserType JobCompPassScript MetricsType NamespaceType "
     "UrlParserType"},
    {CONF_GLOBAL, CONF_TEXT, 2605, 0, 0,
     "LicenseParameters MetricsAuthUsers MetricsParameters PowerAction "
     "SlurmctldHttpAuthParameters SlurmdHttpAuthParameters"},
    {CONF_GLOBAL, CONF_U16, 2605, 0, 0, "HealthCheckTimeout"},

    {CONF_NODE, CONF_TEXT, 0, 0, 0,
     "BcastAddr CpuBind CPUSpecList Feature Features Gres NodeAddr NodeHostname Port Reason "
     "State TRESWeights"},
    {CONF_NODE, CONF_U16, 0, 0, 0,
     "Boards CoreSpecCount CoresPerSocket CPUs Procs Sockets SocketsPerBoard ThreadsPerCore"},
    {CONF_NODE, CONF_U32, 0, 0, 0, "TmpDisk Weight"},
    {CONF_NODE, CONF_U64, 0, 0, 0, "MemSpecLimit RealMemory"},
    {CONF_NODE, CONF_U16, 2405, 0, 0, "RestrictedCoresPerGPU"},
    {CONF_NODE, CONF_TEXT, 2505, 0, 0, "Topology"},
    {CONF_NODE, CONF_TEXT, 2511, 0, 0, "GresConf Parameters"},
    {CONF_NODE, CONF_TEXT, 2605, 0, 0, "SuspendTime"},

    {CONF_PARTITION, CONF_BOOL, 0, 0, 0,
     "Default DisableRootJobs ExclusiveUser Hidden LLN ReqResv RootOnly"},
    {CONF_PARTITION, CONF_TEXT, 0, 0, 0,
     "AllocNodes AllowAccounts AllowGroups AllowQos Alternate CpuBind DefaultTime DenyAccounts "
     "DenyQos MaxTime Nodes OverSubscribe OverTimeLimit PreemptMode QOS SelectTypeParameters "
     "Shared State TRESBillingWeights"},
    {CONF_PARTITION, CONF_U16, 0, 0, 0, "Priority PriorityJobFactor PriorityTier"},
    {CONF_PARTITION, CONF_U32, 0, 0, 0, "GraceTime MaxCPUsPerNode MaxNodes MinNodes"},
    {CONF_PARTITION, CONF_U64, 0, 0, 0,
     "DefCPUPerGPU DefMemPerCPU DefMemPerGPU DefMemPerNode MaxMemPerCPU MaxMemPerNode"},
    {CONF_PARTITION, CONF_TEXT, 2108, 0, 0, "SuspendTime"},
    {CONF_PARTITION, CONF_U16, 2108, 0, 0, "ResumeTimeout SuspendTimeout"},
    {CONF_PARTITION, CONF_BOOL, 2302, 0, 0, "PowerDownOnIdle"},
    {CONF_PARTITION, CONF_U32, 2302, 0, 0, "MaxCPUsPerSocket"},
    {CONF_PARTITION, CONF_BOOL, 2405, 0, 0, "ExclusiveTopo"},
    {CONF_PARTITION, CONF_TEXT, 2505, 0, 0, "Topology"},
    {CONF_PARTITION, CONF_TEXT, 2605, 0, 0, "Exclusive"},

    {CONF_NODE_SET, CONF_TEXT, 0, 0, 0, "Feature Nodes"},
    {CONF_DOWN_NODES, CONF_TEXT, 0, 0, 0, "Reason State"},
    {CONF_FRONT_END, CONF_TEXT, 0, 0, 0,
     "AllowGroups AllowUsers DenyGroups DenyUsers FrontendAddr Reason State"},
    {CONF_FRONT_END, CONF_U16, 0, 0, 0, "Port"},
    {CONF_POWER_ACTION, CONF_TEXT, 0, 0, 0, "Location Program"},

    {CONF_GRES_GLOBAL, CONF_TEXT, 0, 0, 0, "AutoDetect Name NodeName"},
    {CONF_GRES, CONF_TEXT, 0, 0, 0,
     "AutoDetect Cores Count CPUs File Files Flags Link Links MultipleFiles Name Type"},

    {CONF_CGROUP, CONF_BOOL, 0, 0, 0,
     "ConstrainCores ConstrainDevices ConstrainRAMSpace ConstrainSwapSpace "
     "MemoryLimitEnforcement"},
    {CONF_CGROUP, CONF_REAL, 0, 0, 0,
     "AllowedRAMSpace AllowedSwapSpace MaxRAMPercent MaxSwapPercent MemoryLimitThreshold"},
    {CONF_CGROUP, CONF_TEXT, 0, 0, 0, "AllowedDevicesFile CgroupMountpoint"},
    {CONF_CGROUP, CONF_U64, 0, 0, 0, "MemorySwappiness MinRAMSpace"},
    {CONF_CGROUP, CONF_BOOL, 0, 2311, 0, "CgroupAutomount"},
    {CONF_CGROUP, CONF_TEXT, 0, 0, 1702, "CgroupSubsystems"},
    {CONF_CGROUP, CONF_BOOL, 0, 0, 2108, "TaskAffinity"},
    {CONF_CGROUP, CONF_BOOL, 0, 0, 2302, "ConstrainKmemSpace"},
    {CONF_CGROUP, CONF_REAL, 0, 0, 2302, "AllowedKmemSpace MaxKmemPercent"},
    {CONF_CGROUP, CONF_U64, 0, 0, 2302, "MinKmemSpace"},
    {CONF_CGROUP, CONF_TEXT, 0, 0, 2505, "CgroupReleaseAgentDir"},
    {CONF_CGROUP, CONF_TEXT, 2108, 0, 0, "CgroupPlugin"},
    {CONF_CGROUP, CONF_BOOL, 2205, 0, 0, "IgnoreSystemd IgnoreSystemdOnFailure"},
    {CONF_CGROUP, CONF_BOOL, 2302, 0, 0, "EnableControllers"},
    {CONF_CGROUP, CONF_BOOL, 2302, 0, 2302, "RootOwnedCgroups"},
    {CONF_CGROUP, CONF_BOOL, 2311, 0, 0, "SignalChildrenProcesses"},
    {CONF_CGROUP, CONF_U64, 2405, 0, 0, "SystemdTimeout"},
    {CONF_CGROUP, CONF_TEXT, 2505, 0, 0, "EnableExtraControllers"},
    {CONF_CGROUP, CONF_TEXT, 2511, 0, 0, "CgroupSlice"},
    {CONF_CGROUP, CONF_BOOL, 2605, 0, 0, "CgroupJobIdPaths"},

    {CONF_ACCT_GATHER, CONF_BOOL, 0, 0, 0,
     "EnergyIPMIAssumeBmcOwner EnergyIPMIBridgeSensors EnergyIPMICalcAdjustment "
     "EnergyIPMIDiscreteReading EnergyIPMIEntitySensorNames "
     "EnergyIPMIIgnoreNonInterpretableSensors EnergyIPMIIgnoreScanningDisabled "
     "EnergyIPMIInterpretOemData EnergyIPMIRereadSdrCache EnergyIPMISharedSensors EnergyXCCFake"},
    {CONF_ACCT_GATHER, CONF_TEXT, 0, 0, 0,
     "EnergyIPMIDriverDevice EnergyIPMIk_g EnergyIPMIPassword EnergyIPMIPowerSensors "
     "EnergyIPMIUsername EnergyIPMIVariable ProfileHDF5Default ProfileHDF5Dir "
     "ProfileInfluxDBDatabase ProfileInfluxDBDefault ProfileInfluxDBHost ProfileInfluxDBPass "
     "ProfileInfluxDBRTPolicy ProfileInfluxDBUser"},
    {CONF_ACCT_GATHER, CONF_U32, 0, 0, 0,
     "EnergyIPMIAuthenticationType EnergyIPMICipherSuiteId EnergyIPMIDisableAutoProbe "
     "EnergyIPMIDriverAddress EnergyIPMIDriverType EnergyIPMIFrequency EnergyIPMIk_g_len "
     "EnergyIPMIPrivilegeLevel EnergyIPMIProtocolVersion EnergyIPMIRegisterSpacing "
     "EnergyIPMIRetransmissionTimeout EnergyIPMISessionTimeout EnergyIPMITimeout "
     "EnergyIPMIWorkaroundFlags InfinibandOFEDPort InterconnectOFEDPort"},
    {CONF_ACCT_GATHER, CONF_TEXT, 2205, 0, 0, "SysfsInterfaces"},
    {CONF_ACCT_GATHER, CONF_U32, 2302, 0, 0, "ProfileInfluxDBTimeout"},
    {CONF_ACCT_GATHER, CONF_U32, 2511, 0, 0, "ProfileInfluxDBFrequency"},
    {CONF_ACCT_GATHER, CONF_TEXT, 2605, 0, 0, "ProfileInfluxDBExtraTags ProfileInfluxDBFlags"},
};

struct label conf_release_name(unsigned release)
{
    struct label label;

    text_format(label.text, sizeof(label.text), "%02u.%02u", release / 100, release % 100);
    return label;
}

unsigned conf_release_after(unsigned release)
{
    for (size_t i = 0; i < CONF_RELEASE_COUNT; i++)
        if (conf_releases[i] > release)
            return conf_releases[i];
    return 0;
}

/* Add a key for each of the names in a row of the table. */
static void load_row(struct arena *arena, struct conf_keys *keys, const struct conf_key *row)
{
    const char *at = row->name;

    keys->by_name[row->section].ignores_case = true;
    while (*at) {
        struct conf_key *key = ARENA_NEW(arena, struct conf_key);
        size_t length = strcspn(at, " ");

        *key = *row;
        key->name = arena_copy(arena, at, length);
        namemap_claim(arena, &keys->by_name[row->section], key->name, key);
        list_add(arena, keys->names[row->section], key->name);
        at += length;
        at += strspn(at, " ");
    }
}

void conf_keys_load(struct arena *arena, struct conf_keys *keys)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        load_row(arena, keys, &rows[i]);
}

const struct conf_key *conf_keys_find(const struct conf_keys *keys, enum conf_section section,
                                      const char *name)
{
    return namemap_get(&keys->by_name[section], name);
}
