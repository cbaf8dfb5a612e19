#include "config/confinement.h"

#include "slurm/conf/edit.h"

bool confinement_is_loaded(const struct conf *conf)
{
    return conf_mentions(conf, "TaskPlugin", "cgroup");
}

bool confinement_has_memory(const struct conf *conf)
{
    return conf_number(conf_setting(conf, "ConstrainRAMSpace"), 0) > 0 ||
           conf_number(conf_setting(conf, "ConstrainSwapSpace"), 0) > 0;
}

const char *confinement_obstacle(const struct conf *conf)
{
    const char *user = conf_text(conf_setting(conf, "SlurmdUser"), "root");
    const char *gathering = conf_text(conf_setting(conf, "JobAcctGatherParams"), "");

    if (!conf_list_has("root,0", user))
        return "Run slurmd as root before you add task/cgroup, or no job will start.";
    if (conf_list_has(gathering, "OverMemoryKill") && confinement_has_memory(conf))
        return "Take OverMemoryKill out of JobAcctGatherParams when you add task/cgroup, or "
               "slurmctld will not start.";
    return NULL;
}

const char *confinement_task_plugins(const struct conf *conf)
{
    const char *plugins = conf_text(conf_setting(conf, "TaskPlugin"), "");

    if (conf_mentions(conf, "TaskPlugin", "none"))
        plugins = "";
    return conf_list_with(conf->arena, plugins, "task/cgroup");
}
