/* This file lists the plugins in Slurm's source, by release. */
#include "slurm/conf/plugins.h"

#include <string.h>

#include "base/text.h"

/* Each row has a key, its family and form, bare_since, none_since, until and a former family. */
const struct conf_plugin_key conf_plugin_keys[] = {
    {"AccountingStorageType", "accounting_storage", CONF_PLUGIN_ONE, 0, 2311, 0, NULL},
    {"AcctGatherEnergyType", "acct_gather_energy", CONF_PLUGIN_LIST, 2011, 2311, 0, NULL},
    {"AcctGatherFilesystemType", "acct_gather_filesystem", CONF_PLUGIN_ONE, 0, 2311, 0, NULL},
    {"AcctGatherInfinibandType", "acct_gather_interconnect", CONF_PLUGIN_LIST, 2011, 2311, 0,
     "acct_gather_infiniband"},
    {"AcctGatherInterconnectType", "acct_gather_interconnect", CONF_PLUGIN_LIST, 2011, 2311, 0,
     "acct_gather_infiniband"},
    {"AcctGatherProfileType", "acct_gather_profile", CONF_PLUGIN_ONE, 0, 2311, 0, NULL},
    {"AuthAltTypes", "auth", CONF_PLUGIN_LIST, 2311, 0, 0, NULL},
    {"AuthType", "auth", CONF_PLUGIN_ONE, 2311, 0, 0, NULL},
    {"BurstBufferType", "burst_buffer", CONF_PLUGIN_LIST, 2011, 0, 0, NULL},
    {"CertgenType", "certgen", CONF_PLUGIN_ONE, 0, 0, 0, NULL},
    {"CertmgrType", "certmgr", CONF_PLUGIN_ONE, 0, 0, 0, NULL},
    {"CgroupPlugin", "cgroup", CONF_PLUGIN_ONE, 0, 0, 0, NULL},
    {"CliFilterPlugins", "cli_filter", CONF_PLUGIN_CLIENT, 2011, 2311, 0, NULL},
    {"CoreSpecPlugin", "core_spec", CONF_PLUGIN_LIST, 2011, 2311, 2311, NULL},
    {"CredType", "cred", CONF_PLUGIN_ONE, 2311, 0, 0, NULL},
    {"CryptoType", "cred", CONF_PLUGIN_ONE, 2311, 0, 0, "crypto"},
    {"ExtSensorsType", "ext_sensors", CONF_PLUGIN_ONE, 0, 0, 2302, NULL},
    {"HashPlugin", "hash", CONF_PLUGIN_LIST, 2011, 0, 0, NULL},
    {"JobAcctGatherType", "jobacct_gather", CONF_PLUGIN_ONE, 0, 2311, 0, NULL},
    {"JobCompType", "jobcomp", CONF_PLUGIN_ONE, 0, 2311, 0, NULL},
    {"JobContainerType", "job_container", CONF_PLUGIN_LIST, 2011, 2311, 0, "namespace"},
    {"JobSubmitPlugins", "job_submit", CONF_PLUGIN_LIST, 2011, 0, 0, NULL},
    {"LaunchType", "launch", CONF_PLUGIN_CLIENT, 0, 0, 2205, NULL},
    {"MCSPlugin", "mcs", CONF_PLUGIN_ONE, 0, 2311, 0, NULL},
    {"MetricsType", "metrics", CONF_PLUGIN_ONE, 0, 0, 0, NULL},
    {"MpiDefault", "mpi", CONF_PLUGIN_MPI, 2011, 2311, 0, NULL},
    {"NamespaceType", "namespace", CONF_PLUGIN_LIST, 2011, 2311, 0, "job_container"},
    {"NodeFeaturesPlugins", "node_features", CONF_PLUGIN_LIST, 2011, 0, 0, NULL},
    {"PowerPlugin", "power", CONF_PLUGIN_LIST, 2011, 2311, 2311, NULL},
    {"PreemptType", "preempt", CONF_PLUGIN_ONE, 0, 0, 0, NULL},
    {"PrEpPlugins", "prep", CONF_PLUGIN_LIST, 2011, 0, 0, NULL},
    {"PrioritySiteFactorPlugin", "site_factor", CONF_PLUGIN_ONE, 0, 2311, 0, NULL},
    {"PriorityType", "priority", CONF_PLUGIN_ONE, 0, 0, 0, NULL},
    {"ProctrackType", "proctrack", CONF_PLUGIN_ONE, 0, 0, 0, NULL},
    {"RoutePlugin", "route", CONF_PLUGIN_ONE, 0, 0, 2302, NULL},
    {"SchedulerType", "sched", CONF_PLUGIN_ONE, 0, 0, 0, NULL},
    {"SelectType", "select", CONF_PLUGIN_ONE, 0, 0, 0, NULL},
    {"SwitchType", "switch", CONF_PLUGIN_ONE, 0, 2311, 0, NULL},
    {"TaskPlugin", "task", CONF_PLUGIN_LIST, 2011, 2311, 0, NULL},
    {"TLSType", "tls", CONF_PLUGIN_ONE, 2011, 0, 0, NULL},
    {"TopologyPlugin", "topology", CONF_PLUGIN_ONE, 0, 2311, 0, NULL},
};

const size_t conf_plugin_key_count = COUNT_OF(conf_plugin_keys);

/* A name that Slurm turns into another plugin's, or into no plugin, counts as one.  2002 stands for
 * any release before the oldest that we know. */
static const struct conf_plugins rows[] = {
    {"accounting_storage", 0, 0, "none,slurmdbd"},
    {"accounting_storage", 0, 2002, "filetxt,mysql"},
    {"accounting_storage", 2405, 0, "ctld_relay"},
    {"acct_gather_energy", 0, 0, "none,ibmaem,ipmi,pm_counters,rapl,rsmi,xcc"},
    {"acct_gather_energy", 0, 2002, "cray,cray_aries"},
    {"acct_gather_energy", 2205, 0, "gpu"},
    {"acct_gather_filesystem", 0, 0, "none,lustre"},
    {"acct_gather_interconnect", 0, 0, "none,ofed"},
    {"acct_gather_interconnect", 2205, 0, "sysfs"},
    {"acct_gather_profile", 0, 0, "none,hdf5,influxdb"},
    {"auth", 0, 0, "none,jwt,munge"},
    {"auth", 0, 2002, "authd"},
    {"auth", 2311, 0, "slurm"},
    {"burst_buffer", 0, 0, "datawarp"},
    {"burst_buffer", 0, 2002, "cray"},
    {"burst_buffer", 0, 2011, "generic"},
    {"burst_buffer", 2108, 0, "lua"},
    {"certgen", 0, 0, "script"},
    {"certmgr", 0, 0, "script"},
    {"cgroup", 0, 0, "v1"},
    {"cgroup", 2205, 0, "v2"},
    {"cli_filter", 0, 0, "none,lua,syslog,user_defaults"},
    {"core_spec", 0, 0, "none,cray_aries"},
    {"core_spec", 0, 2002, "cray"},
    {"cred", 0, 0, "none,munge"},
    {"cred", 0, 2002, "openssl"},
    {"cred", 2311, 0, "slurm"},
    {"ext_sensors", 0, 0, "none,rrd"},
    {"hash", 0, 0, "k12,sha3"},
    {"job_container", 0, 0, "none,tmpfs"},
    {"job_container", 0, 2311, "cncu"},
    {"job_container", 2511, 0, "linux"},
    {"job_submit", 0, 0,
     "all_partitions,defaults,logging,lua,partition,pbs,require_timelimit,throttle"},
    {"job_submit", 0, 2002, "cnode,cray"},
    {"job_submit", 0, 2311, "cray_aries"},
    {"jobacct_gather", 0, 0, "none,cgroup,linux"},
    {"jobacct_gather", 0, 2002, "aix"},
    {"jobcomp", 0, 0, "none,elasticsearch,filetxt,lua,mysql,script"},
    {"jobcomp", 2302, 0, "kafka"},
    {"launch", 0, 0, "slurm"},
    {"launch", 0, 2002, "aprun,poe,runjob"},
    {"mcs", 0, 0, "none,account,group,user"},
    {"mcs", 2411, 0, "label"},
    {"metrics", 0, 0, "openmetrics"},
    {"mpi", 0, 0, "none,cray_shasta,openmpi,pmi2,pmix,pmix_v2,pmix_v3"},
    {"mpi", 0, 2002, "lam,mpich1_p4,mpich1_shmem,mpichgm,mpichmx,mvapich"},
    {"mpi", 0, 2108, "pmix_v1"},
    {"mpi", 2205, 0, "pmix_v4,pmix_v5"},
    {"mpi", 2505, 0, "pmix_v6"},
    {"namespace", 0, 0, "none,linux,tmpfs"},
    {"node_features", 0, 2311, "knl_cray"},
    {"node_features", 0, 2505, "knl_generic"},
    {"node_features", 2108, 0, "helpers"},
    {"power", 0, 0, "none,cray_aries"},
    {"power", 0, 2002, "cray"},
    {"preempt", 0, 0, "none,partition_prio,qos"},
    {"preempt", 0, 2002, "job_prio"},
    {"prep", 0, 0, "script"},
    {"priority", 0, 0, "basic,multifactor"},
    {"priority", 0, 2002, "multifactor2"},
    {"proctrack", 0, 0, "cgroup,linuxproc,pgid"},
    {"proctrack", 0, 2002, "aix,cray,lua,sgi_job"},
    {"proctrack", 0, 2311, "cray_aries"},
    {"route", 0, 0, "default,topology"},
    {"sched", 0, 0, "backfill,builtin"},
    {"sched", 0, 2002, "wiki,wiki2"},
    {"sched", 0, 2011, "hold"},
    {"select", 0, 0, "cons_tres,linear"},
    {"select", 0, 2002, "alps,bluegene,cray,serial"},
    {"select", 0, 2302, "cons_res"},
    {"select", 0, 2311, "cray_aries"},
    {"site_factor", 0, 0, "none"},
    {"site_factor", 2311, 0, "example"},
    {"switch", 0, 0, "none"},
    {"switch", 0, 2002, "cray,generic,nrt"},
    {"switch", 0, 2311, "cray_aries"},
    {"switch", 2205, 0, "hpe_slingshot"},
    {"switch", 2405, 0, "nvidia_imex"},
    {"task", 0, 0, "none,affinity,cgroup"},
    {"task", 0, 2002, "cray"},
    {"task", 0, 2311, "cray_aries"},
    {"tls", 0, 0, "none,s2n"},
    {"topology", 0, 0, "none,tree"},
    {"topology", 0, 2002, "node_rank"},
    {"topology", 0, 2302, "hypercube"},
    {"topology", 0, 2411, "3d_torus"},
    {"topology", 2311, 0, "block,default"},
    {"topology", 2505, 0, "flat"},
    {"topology", 2605, 0, "ring,torus3d"},
};

const struct conf_plugins *conf_find_plugin(const char *family, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (strcmp(rows[i].family, family) == 0 && text_list_has(rows[i].names, name))
            return &rows[i];
    return NULL;
}

struct texts conf_list_plugins(struct arena *arena, const char *family, unsigned release)
{
    struct texts all = {0};

    for (const struct conf_plugins *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (strcmp(row->family, family) != 0 ||
            !conf_release_within(release, row->since, row->until))
            continue;

        struct texts names = arena_split(arena, row->names);
        list_each (name, names)
            list_add(arena, all, name);
    }
    return all;
}

bool conf_plugin_is_optional(const char *name)
{
    return text_list_has(
        "cncu,cray_aries,elasticsearch,hdf5,hpe_slingshot,influxdb,ipmi,jwt,kafka,lua,mysql,ofed,"
        "pmix,pmix_v2,pmix_v3,pmix_v4,pmix_v5,pmix_v6,rrd,s2n,xcc",
        name);
}
