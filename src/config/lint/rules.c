#include "config/lint/rules.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

/* Each row has a rule's id, its cause, its cure, and Slurm's messages for it. */
static const struct rule rules[RULE_COUNT] = {
    [RULE_SHARED_ADDRESS] = {"R01",
                             "Two NodeNames have the same address and port, and the one slurmd "
                             "there refuses jobs that are "
                             "sent to its other name. Expired credentials read alike, so also "
                             "compare the hosts' clocks "
                             "and munge keys.",
                             "Declare the machine once and put it in both partitions; 'gpuward "
                             "plan slurm.conf' gives the "
                             "change.",
                             {"Invalid job credential", "Invalid node name specified",
                              "credential for user*not in hostlist",
                              "credential for user*not in hostset",
                              "Header lengths are longer than data received"}},
    [RULE_SHARED_HOSTNAME] = {"R02",
                              "Two NodeNames have the same NodeHostname.",
                              "Declare the machine once.",
                              {"Duplicated NodeHostName*in the config file"}},
    [RULE_DUPLICATE_NODE] = {"R03",
                             "A NodeName is declared twice.",
                             "Remove one of the two.",
                             {"Duplicated NodeName", "Duplicated NodeHostName*in config file"}},
    [RULE_NO_REAL_MEMORY] =
        {"R04",
         "A job asks for more memory than any node has. A node without RealMemory has 1 MiB.",
         "Set RealMemory a little below what 'slurmd -C' prints.",
         {"Memory specification can not be satisfied"}},
    [RULE_TOO_MUCH_MEMORY] = {"R05",
                              "RealMemory is more than the node has.",
                              "Set it a little below what 'slurmd -C' prints.",
                              {"Low RealMemory"}},
    [RULE_CPUS_DISAGREE] = {"R06",
                            "CPUs is not the number of the node's sockets, cores or threads.",
                            "Leave CPUs out.",
                            {"match no Sockets", "doesn't match neither Sockets"}},
    [RULE_TOO_MANY_CPUS] = {"R07",
                            "The node is declared with more CPUs than it has.",
                            "Copy its shape from 'slurmd -C'.",
                            {"Low socket*core*thread count", "Low socket*core count", "Low CPUs"}},
    [RULE_WRONG_SHAPE] = {"R08",
                          "The node's sockets, cores and threads are not declared as they are.",
                          "Copy its shape from 'slurmd -C'.",
                          {"Node configuration differs from hardware"}},
    [RULE_SOCKETS_TWICE] = {"R09",
                            "The node has both Sockets and SocketsPerBoard.",
                            "Keep one.",
                            {"SocketsPerBoard=# is invalid"}},
    [RULE_BAD_SPEC_RESOURCES] =
        {"R10",
         "MemSpecLimit, CoreSpecCount or CpuSpecList does not fit the node.",
         "Correct the value.",
         {"MemSpecLimit=*is invalid", "Ignoring CpuSpecList", "CoreSpecCount=*is invalid"}},
    [RULE_GRES_TYPE_MISSING] =
        {"R11",
         "A generic resource is not listed in GresTypes, or no node has what a job asked for.",
         "Add its name to GresTypes, and restart the daemons.",
         {"Ignoring gres.conf record, invalid name",
          "Invalid generic resource (gres) specification"}},
    [RULE_GPUS_UNLISTED] =
        {"R12",
         "slurm.conf gives the node GPUs, but gres.conf has no line for them and AutoDetect finds "
         "none.",
         "Add lines with File= to gres.conf.",
         {"count reported lower than configured (0 <"}},
    [RULE_GPU_WITHOUT_FILE] = {"R13",
                               "A GPU line in gres.conf has no File.",
                               "Add File=.",
                               {"Ignoring file-less GPU", "config-only GPU due to lack of File"}},
    [RULE_TOO_FEW_DEVICES] =
        {"R14",
         "slurmd found fewer devices than Gres= promises.",
         "Make gres.conf and slurm.conf agree; if they do, 'gpuward check' looks for a lost GPU.",
         {"count reported lower than configured", "gres/*count too low"}},
    [RULE_UNUSED_DEVICES] = {"R15",
                             "The node has more devices than Gres= says.",
                             "Raise Gres=.",
                             {"more configured than expected in slurm.conf",
                              "autodetected GPUs are being ignored"}},
    [RULE_TYPES_DISAGREE] =
        {"R16",
         "The GPU's type is spelled differently in slurm.conf, in gres.conf or by the driver.",
         "Use one spelling, which is part of the driver's name for the GPU.",
         {"type (*) reported but not configured", "Setting system GRES type to NULL"}},
    [RULE_MIXED_ENTRIES] =
        {"R17",
         "Some of a resource's entries have a File or a Type, and others do not.",
         "Give it to all or to none.",
         {"specification while others do not", "gres.conf duplicate records for",
          "have a type while others do not"}},
    [RULE_BAD_DEVICE_COUNT] =
        {"R18",
         "Count in gres.conf is not the number of files, or a device is listed twice.",
         "Leave Count out, and list each device once.",
         {"count does not match File value", "duplicate device file name"}},
    [RULE_CORES_OUT_OF_RANGE] = {"R19",
                                 "Cores in gres.conf holds numbers of threads, not of cores.",
                                 "Number the cores from 0, socket by socket.",
                                 {"invalid GRES core specification",
                                  "Invalid GRES data for*Cores=", "Invalid GRES data for*CPUs="}},
    [RULE_CORES_NOT_A_SOCKET] =
        {"R20",
         "A GPU is tied to part of a socket, which Slurm refuses from 24.11.",
         "Name one whole socket, or make sockets smaller with l3cache_as_socket or "
         "numa_node_as_socket "
         "in SlurmdParameters.",
         {"match socket boundaries"}},
    [RULE_CORES_ON_SOME_GPUS] = {"R21",
                                 "Only some of a node's GPU lines have Cores.",
                                 "Give it to all or to none.",
                                 {"has CPUs configured for only some of the records"}},
    [RULE_DEVICE_ABSENT] = {"R22",
                            "gres.conf names a device that the node lacks.",
                            "Start the line with NodeName=, and load the driver before slurmd.",
                            {"Waiting for gres.conf file", "can't stat gres.conf file"}},
    [RULE_BAD_AUTODETECT] = {"R23",
                             "AutoDetect asks for a library that this Slurm was built without, or "
                             "is set for a cloud node.",
                             "List the devices with File=, or from 24.11 use AutoDetect=nvidia.",
                             {"configured to autodetect*functionality", "unknown autodetect flag",
                              "Cannot use AutoDetect on cloud", "duplicate node-local AutoDetect"}},
    [RULE_BAD_LINKS_OR_FILES] =
        {"R24",
         "Links or Flags is wrong, or a line has both File and MultipleFiles.",
         "Give Links one entry per GPU, with -1 for the GPU itself; keep one of File and "
         "MultipleFiles; give all of a node's GPUs the same Flags.",
         {"Ignoring invalid Links=", "Invalid GRES Links value",
          "File and MultipleFiles options are mutually exclusive",
          "MultipleFiles does not contain multiple files", "Invalid GRES record name=*Flags"}},
    [RULE_BAD_SHARED_GRES] =
        {"R25",
         "Shards or MPS lack the GPU that they share or select/cons_tres, or the two files count "
         "them differently.",
         "Declare the GPU as well, use select/cons_tres, and give both files the same count.",
         {"requires that gres/gpu also be configured", "Use of shared gres requires",
          "Discarding gres/*without matching", "multiple configurations with*\"File\""}},
    [RULE_DEVICES_UNCONSTRAINED] = {"R26",
                                    "Jobs can open GPUs that they were not given.",
                                    "Set ConstrainDevices=yes in cgroup.conf.",
                                    {0}},
    [RULE_NO_TASK_CGROUP] = {"R27",
                             "cgroup.conf constrains nothing without task/cgroup.",
                             "Add it to TaskPlugin.",
                             {0}},
    [RULE_CGROUP_CONFLICT] =
        {"R28",
         "The cgroup plugins are used without root, or together with OverMemoryKill.",
         "Run slurmd as root, and keep one way to enforce memory.",
         {"will not work unless SlurmdUser is root",
          "constrained by both TaskPlugin cgroup and JobAcctGather"}},
    [RULE_MEMORY_UNSCHEDULED] = {"R29",
                                 "Memory is not scheduled, so it can be booked twice.",
                                 "Set SelectTypeParameters=CR_Core_Memory.",
                                 {0}},
    [RULE_NO_DEFAULT_MEMORY] = {"R30",
                                "A job without --mem takes all of a node's memory.",
                                "Set DefMemPerCPU or DefMemPerGPU.",
                                {0}},
    [RULE_BAD_JOB_DEFAULTS] =
        {"R31",
         "Defaults for memory or CPUs exclude each other, or leave no room for all GPUs.",
         "Keep one, small enough for every GPU to have it.",
         {"MemPerCPU ignored, since it's mutually exclusive"}},
    [RULE_GPU_STARVATION] = {"R32",
                             "CPU jobs can take every core of a GPU node.",
                             "Cap their partition; 'gpuward plan' does the arithmetic.",
                             {0}},
    [RULE_BAD_RESTRICTED_CORES] =
        {"R33",
         "RestrictedCoresPerGPU needs GPUs that are tied to enough cores.",
         "Add Cores= in gres.conf, or lower it.",
         {"RestrictedCoresPerGPU=*but no gpus", "don't have any topology on node",
          "We can't restrict*per gpu"}},
    [RULE_WRONG_SELECT_TYPE] =
        {"R34",
         "Only select/cons_tres serves --gpus, and select/cons_res is gone from 23.11.",
         "Set SelectType=select/cons_tres.",
         {"Requested GRES option unsupported by configured SelectType",
          "find*plugin*for select/cons_res", "select context for select/cons_res"}},
    [RULE_NOT_IN_RELEASE] = {"R35",
                             "The configuration has an option that this release does not.",
                             "Delete or replace it; 'gpuward lint' says with what.",
                             {"option has been removed", "SallocDefaultCommand has been removed",
                              "Ignoring obsolete*option", "is defunct, please remove it",
                              "Support for*has been removed", "Invalid parameter MemLimitEnforce"}},
    [RULE_MEMORY_UNENFORCED] = {"R36",
                                "Nothing holds a job to the memory that it asked for.",
                                "Set ConstrainRAMSpace=yes in cgroup.conf, and use task/cgroup.",
                                {"No memory enforcing mechanism configured"}},
    [RULE_BAD_ACCOUNTING_TRES] = {"R37",
                                  "AccountingStorageTRES or a list of TRES weights does not fit "
                                  "the way that accounts are kept.",
                                  "List gres/gpu there if slurmdbd is used, and only then.",
                                  {"slurmdbd is required to run with TRES",
                                   "failed to parse tres weights", "Unknown tres type"}},
    [RULE_PROFILING_INCOMPLETE] =
        {"R38",
         "Profiling is only partly set up.",
         "Set AcctGatherProfileType and JobAcctGatherType in slurm.conf, and ProfileHDF5Dir in "
         "acct_gather.conf.",
         {"No ProfileHDF5Dir in your acct_gather.conf",
          "Could not open/read/parse acct_gather.conf"}},
    [RULE_NO_INTERACTIVE_STEP] =
        {"R39",
         "salloc's shell stays on the login host, where the job's GPUs are not.",
         "Set LaunchParameters=use_interactive_step.",
         {0}},
    [RULE_BAD_PARTITION_NAMES] =
        {"R40",
         "A partition or node set names an unknown node, or is declared twice.",
         "Correct the name, or remove one of the two.",
         {"Invalid node names in partition", "duplicate entry for partition"}},
    [RULE_BAD_PARTITION_DEFAULTS] =
        {"R41",
         "There is not exactly one default partition, or DefaultTime is above MaxTime.",
         "Give one partition Default=YES, and keep DefaultTime within MaxTime.",
         {"default partition not set", "changing default partition from",
          "DefaultTime exceeds MaxTime", "No partition specified or system default partition"}},
    [RULE_NO_CLUSTER_IDENTITY] =
        {"R42",
         "The cluster has no name, no controller, no node or no partition.",
         "Set ClusterName and SlurmctldHost, and declare a node and a partition.",
         {"ClusterName needs to be specified", "No SlurmctldHost defined",
          "No PartitionName information available", "no nodes configured"}},
    [RULE_COPIES_DIFFER] = {"R43",
                            "slurm.conf differs between hosts, if only in a comment.",
                            "Copy one file to all hosts, then reconfigure.",
                            {"appears to have a different slurm.conf"}},
    [RULE_CONFIG_OVERRIDES] = {"R44",
                               "config_overrides hides nodes that have lost memory or CPUs.",
                               "Remove it from SlurmdParameters.",
                               {0}},
    [RULE_BAD_SYNTAX] = {"R45",
                         "Slurm cannot read a line, or reads it otherwise than it looks.",
                         "'gpuward lint' shows the line and its correction.",
                         {"Parsing error at unrecognized key", "Parse error in file",
                          "value*is not a valid number", "does not support glob parsing",
                          "\"Include\" failed in file",
                          "specified more than once, latest value used",
                          "reserved word disallowed for use with NodeName",
                          "s_p_parse_file: cannot stat file"}},
    [RULE_BAD_VALUE] = {"R46",
                        "A key has a value that Slurm refuses, by itself or beside another.",
                        "'gpuward lint' shows the line and what it takes.",
                        {"Bad value \"*\" for",
                         "Bad value for SelectTypeParameters",
                         "Bad SelectTypeParameter",
                         "count must equal that of NodeName records",
                         "are required as NodeName",
                         "Unable to create*list from",
                         "fatal: Invalid state*from",
                         "Invalid SelectTypeParameters",
                         "Can't find plugin for",
                         "cannot create select context",
                         "PreemptMode values incompatible",
                         "PreemptMode=SUSPEND requires",
                         "Bad EnforcePartLimits",
                         "Invalid PrologFlag",
                         "Invalid Slurm*dDebug",
                         "Duplicate SlurmctldHost",
                         "duplicate plugin ID with",
                         "Invalid DebugFlag",
                         "Bad TaskPluginParam",
                         "Bad rlimit name",
                         "Invalid ReconfigFlag",
                         "Invalid Slurm*SyslogDebug",
                         "Invalid parameter for AccountingStorageEnforce",
                         "error: PreemptMode=*invalid",
                         "Invalid configured licenses",
                         "Invalid path for BcastExclude",
                         "Invalid SlurmctldPort",
                         "fatal: Invalid Port",
                         "FirstJobId cannot be zero",
                         "FirstJobId > MaxJobId",
                         "MaxDBDMsgs value",
                         "No jobs permitted",
                         "No steps permitted",
                         "Specified MaxNodeCount in slurm.conf",
                         "MaxNodeCount only compatible",
                         "node record past MaxNodeCount",
                         "Bad PropagatePrioProcess",
                         "SchedulerParameters option*cannot exceed",
                         "Invalid parameter max_job_bf",
                         "PrologFlags=Contain is required",
                         "PrologFlags*cannot be combined with",
                         "STEP_MGR not supported without",
                         "used and no MCSPlugin",
                         "mcs/group and no MCSParameters",
                         "SlurmSchedLogLevel requires",
                         "Both IPv4 and IPv6 support disabled",
                         "CgroupPlugin=disabled",
                         "Partition*has an invalid*qos",
                         "You have to either have PriorityDecayHalfLife",
                         "Param*options*are mutually exclusive",
                         "TaskPluginParam=*must be used with",
                         "select/linear with topology/tree",
                         "route/topology requires topology/tree",
                         "Empty NodeName in config"}},
    [RULE_BAD_GPUWARD_CONF] = {"R47",
                               "gpuward.conf has a mistake.",
                               "Correct or delete the line.",
                               {0}},
};

const struct rule *rule_get(enum rule_name name)
{
    return &rules[name];
}

const struct rule *rule_for_id(const char *id)
{
    for (size_t i = 0; i < RULE_COUNT; i++)
        if (strcasecmp(id, rules[i].id) == 0)
            return &rules[i];
    return NULL;
}

/* Return true if the line has each piece of `message` between its asterisks, in their order. */
static bool has_message(const char *line, const char *message)
{
    while (*message) {
        char piece[128];

        text_copy_until(piece, sizeof(piece), message, '*');
        line = strcasestr(line, piece);
        if (!line)
            return false;

        size_t length = strlen(piece);
        line += length;
        message += length;
        if (*message == '*')
            message++;
    }
    return true;
}

/* The runs of three characters that a line has, by their hashes.  A daemon's log has millions of
 * lines, and this spares nearly every search of one for a message. */
struct trigrams {
    bool seen[2048];
};

static size_t hash_trigram(const char *text)
{
    size_t hash = 0;

    for (size_t i = 0; i < 3; i++)
        hash = hash * 31 + ((unsigned char)text[i] | 0x20); /* in either case */
    return hash % sizeof(struct trigrams);
}

/* Return false if the line lacks a trigram of the message's first piece. */
static bool may_have_message(const struct trigrams *line, const char *message)
{
    for (size_t length = 0; message[length] && message[length] != '*'; length++)
        if (length >= 2 && !line->seen[hash_trigram(message + length - 2)])
            return false;
    return true;
}

const struct rule *rule_for_message(const char *line)
{
    struct trigrams trigrams = {0};

    for (const char *at = line; at[0] && at[1] && at[2]; at++)
        trigrams.seen[hash_trigram(at)] = true;

    for (const struct rule *rule = rules; rule < rules + RULE_COUNT; rule++)
        for (size_t i = 0; i < RULE_MAX_MESSAGES && rule->messages[i]; i++)
            if (may_have_message(&trigrams, rule->messages[i]) &&
                has_message(line, rule->messages[i]))
                return rule;
    return NULL;
}

struct label rule_id_range(void)
{
    struct label label;

    text_format(label.text, sizeof(label.text), "%s to %s", rules[0].id, rules[RULE_COUNT - 1].id);
    return label;
}
