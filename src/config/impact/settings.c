/* Changes of the keys that stand alone on a line, in any of the files. */
#include "config/impact/parts.h"

#include <fnmatch.h>

/* Each is read when a job is submitted, scheduled or started, or only shapes the logs. */
static const char harmless[] =
    "AccountingStorageTRES,AccountingStoreFlags,Allowed*Space,Constrain*,DebugFlags,Def*Per*,"
    "EnforcePartLimits,FairShare*,InteractiveStepOptions,JobAcctGatherFrequency,JobRequeue,"
    "KillWait,LaunchParameters,"
    "*LogFile,LogTimeFormat,Mail*,MaxArraySize,MaxMemPer*,Max*Percent,MinJobAge,MinRAMSpace,"
    "MpiDefault,Priority*,PrivateData,Propagate*,ReconfigFlags,ReturnToService,Scheduler*,Slurm*"
    "Debug,SlurmSchedLogLevel";

static const char always_restart[] =
    "Auth*,ControlAddr,ControlMachine,CredType,Slurm*Port,Slurm*User,SlurmctldHost,SlurmdSpoolDir,"
    "StateSaveLocation,CgroupPlugin,CgroupMountpoint";
static const char restart_if_old[] = "*Type,*Types,*Plugin,*Plugins,SelectTypeParameters,"
                                     "AccountingStorageTRES,MaxNodeCount,MaxJobCount";

static const struct {
    const char *keys, *detail;
} hints[] = {
    {"StateSaveLocation",
     "Every job is lost unless you move the folder's content while slurmctld is stopped."},
    {"Auth*,CredType,Slurm*Port",
     "Running steps keep the old one, and may no longer reach the daemons."},
    {"ProctrackType,TaskPlugin,JobAcctGatherType,SwitchType,SlurmdSpoolDir,Cgroup*",
     "Running steps keep the old one, and slurmd may lose track of them."},
    {"Preempt*", "Waiting jobs may then preempt running ones."},
    {"Prolog*,Epilog*,HealthCheck*", "If the program fails, Slurm drains the node."},
};

static bool matches(const struct impact *impact, const char *patterns, const char *key)
{
    struct texts each = arena_split(impact->arena, patterns);

    list_each (pattern, each)
        if (fnmatch(pattern, key, 0) == 0)
            return true;
    return false;
}

static void compare_selection(struct impact *impact)
{
    const char *from = conf_select_type(impact->old), *to = conf_select_type(impact->new);
    struct impact_change change = {impact_difference(impact, "SelectType", from, to),
                                   .means = impact_restart_if_old(impact)};

    if (change.text && strcmp(from, "cons_res") == 0 && strcmp(to, "cons_tres") == 0) {
        change.detail = "This one switch keeps all jobs.";
    } else if (change.text) {
        change.detail = "By Slurm's manual, the state of all jobs is lost. In tests on 22.05 and "
                        "24.11 it was not, so expect either.";
        change.effect = impact->cluster ? IMPACT_UNKNOWN : IMPACT_KILLS;
        change.needs_empty_cluster = true;
    } else {
        change.text =
            impact_difference(impact, "SelectTypeParameters", conf_select_parameters(impact->old),
                              conf_select_parameters(impact->new));
        change.detail =
            "Running jobs were placed by the old rule, and Slurm may count them wrongly.";
        change.effect = IMPACT_UNKNOWN;
    }
    if (change.text)
        impact_add(impact, NULL, change);
    if (strcmp(from, "cons_tres") == 0 && strcmp(to, from) != 0)
        impact_add(
            impact, NULL,
            (struct impact_change){
                "Without select/cons_tres there is no --gpus",
                "Jobs that use it or its kin fail, also those that wait, and none is requeued.",
                "Aborting JobId due to use of unsupported GRES options", IMPACT_KILLS, change.means,
                .reach = REACH_PER_JOB_GRES});
}

static void judge(struct impact *impact, const struct conf_key *key, const char *text)
{
    const char *name = key->name;
    unsigned release = impact->new->release;
    struct impact_change change = {
        text, .means = matches(impact, always_restart, name)   ? MEANS_RESTART
                       : matches(impact, restart_if_old, name) ? impact_restart_if_old(impact)
                                                               : MEANS_RECONFIGURE};
    bool inert = (key->defunct && release >= key->defunct) ||
                 (key->until && release > key->until) || strcmp(name, "FastSchedule") == 0;

    /* What a type's removal does to jobs shows node by node. */
    if (!inert && !matches(impact, harmless, name) && strcmp(name, "GresTypes") != 0)
        change.effect = IMPACT_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(hints) && change.effect; i++)
        if (!change.detail && matches(impact, hints[i].keys, name))
            change.detail = hints[i].detail;
    if (strcmp(name, "ClusterName") == 0) {
        change.detail = "slurmctld refuses to start on the old cluster's saved state, and without "
                        "that state every job is lost.";
        change.says = "CLUSTER NAME MISMATCH.";
        change.is_refused = true;
        change.means = MEANS_RESTART;
    }
    change.crashes_reconfigure = strcmp(name, "MaxNodeCount") == 0 && release < 2311;
    impact_add(impact, NULL, change);
}

/* All values of each key, since a few may repeat. */
static struct namemap gather(const struct impact *impact, const struct conf *conf)
{
    struct namemap values = {0};

    list_each (line, conf->lines) {
        const struct conf_pair *first = line->pairs.count > 0 ? line->pairs.items[0] : NULL;
        bool is_other_record =
            line->section == CONF_FRONT_END || line->section == CONF_POWER_ACTION;

        if (!first || !first->key || (line->is_record && !is_other_record))
            continue;

        const char **slot = (const char **)namemap_slot(impact->arena, &values, first->key->name),
                   *value = is_other_record ? line->text : first->value;
        bool repeats =
            is_other_record || matches(impact, "SlurmctldHost,Prolog*,Epilog*", first->key->name);
        *slot = *slot && repeats && strlen(*slot) < PATH_MAX
                    ? impact_text(impact, "%s,%s", *slot, value)
                    : value;
    }
    return values;
}

void impact_settings(struct impact *impact)
{
    static const enum conf_section sections[] = {CONF_GLOBAL, CONF_CGROUP, CONF_ACCT_GATHER};
    struct namemap old = gather(impact, impact->old), new = gather(impact, impact->new);

    compare_selection(impact);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        list_each (name, impact->new->keys.names[sections[i]]) {
            const char *text =
                impact_difference(impact, name, namemap_get(&old, name), namemap_get(&new, name));

            if (text && !text_after(name, "SelectType"))
                judge(impact, conf_keys_find(&impact->new->keys, sections[i], name),
                      strstr(name, "Pass") ? impact_text(impact, "%s changes", name) : text);
        }
    }
    list_each (line, impact->new->lines)
        list_each (pair, line->pairs)
            if ((!pair->key || pair->misspelled) && !impact->has_errors &&
                !(impact->files &&
                  strstr(impact->files->files[line->file->kind]->text ?: "", line->text)))
                impact_add(
                    impact, NULL,
                    (struct impact_change){
                        impact_text(impact, "%s is a key that is not known here", pair->name),
                        .effect = IMPACT_UNKNOWN});
}
