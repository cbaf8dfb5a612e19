/* This file finds the changes of the keys that stand alone on a line, in any of the files. */
#include "config/impact/parts.h"

#include "config/impact/keys.h"

/* What holds if the files do not set the key, in every release. */
static const struct {
    const char *key, *usual;
} defaults[] = {
    {"AccountingStorageType", ""},
    {"AuthType", "auth/munge"},
    {"CgroupMountpoint", "/sys/fs/cgroup"},
    {"CgroupPlugin", "autodetect"},
    {"CredType", "cred/munge"},
    {"Epilog", ""},
    {"GresTypes", ""},
    {"InactiveLimit", "0"},
    {"JobAcctGatherParams", ""},
    {"JobAcctGatherType", ""},
    {"JobContainerType", ""},
    {"JobSubmitPlugins", ""},
    {"Licenses", ""},
    {"OverTimeLimit", "0"},
    {"PreemptType", ""},
    {"ProctrackType", "proctrack/cgroup"},
    {"Prolog", ""},
    {"PrologFlags", ""},
    {"ResvOverRun", "0"},
    {"SchedulerType", "sched/backfill"},
    {"SlurmctldPort", "6817"},
    {"SlurmdParameters", ""},
    {"SlurmdPort", "6818"},
    {"SlurmdSpoolDir", "/var/spool/slurmd"},
    {"SlurmdTimeout", "300"},
    {"SlurmdUser", "root"},
    {"SlurmUser", "root"},
    {"StateSaveLocation", "/var/spool"},
    {"SwitchType", ""},
    {"TaskPlugin", ""},
};

const char *impact_usual_setting(const struct conf *conf, const char *key)
{
    if (strcmp(key, "SelectType") == 0)
        return conf_select_type(conf);
    if (strcmp(key, "SelectTypeParameters") == 0)
        return conf_select_parameters(conf);
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (strcmp(key, defaults[i].key) == 0)
            return defaults[i].usual;
    return NULL;
}

/* Return true if the edit only writes a key's default down, or deletes the line that did. */
static bool keeps_default(const struct impact_edit *edit)
{
    const char *usual = impact_usual_setting(edit->impact->new, edit->key);

    return usual &&
           conf_same_value(edit->key, text_or(edit->from, usual), text_or(edit->to, usual));
}

/* Record a change of SelectType, and return true if there is one. */
static bool compare_select_type(struct impact *impact)
{
    const char *from = conf_select_type(impact->old);
    const char *to = conf_select_type(impact->new);
    struct impact_change change = {
        .text = impact_difference(impact, "SelectType", from, to),
        .means = impact_restart_if_old(impact),
    };

    if (!change.text)
        return false;
    if (strcmp(from, "cons_res") == 0 && strcmp(to, "cons_tres") == 0) {
        change.detail = "This one switch keeps all jobs.";
    } else {
        change.detail = "By Slurm's manual, the state of all jobs is lost. In tests on 22.05 and "
                        "24.11 it was not, so expect either.";
        change.effect = IMPACT_KILLS;
        if (impact->cluster)
            change.effect = IMPACT_UNKNOWN;
        change.needs_empty_cluster = true;
    }
    impact_add(impact, NULL, change);
    return true;
}

static void compare_select_parameters(struct impact *impact)
{
    struct impact_edit edit = {
        .impact = impact,
        .section = CONF_GLOBAL,
        .key = "SelectTypeParameters",
        .from = conf_select_parameters(impact->old),
        .to = conf_select_parameters(impact->new),
    };
    struct impact_change change = impact_judge(edit);

    change.text = impact_difference(impact, edit.key, edit.from, edit.to);
    if (change.text)
        impact_add(impact, NULL, change);
}

/* Record the end of --gpus, if the new files give up select/cons_tres. */
static void check_for_cons_tres(struct impact *impact)
{
    bool had = strcmp(conf_select_type(impact->old), "cons_tres") == 0;
    bool has = strcmp(conf_select_type(impact->new), "cons_tres") == 0;
    struct impact_change change = {
        .text = "Without select/cons_tres there is no --gpus",
        .detail = "Jobs that use it or its kin fail, also those that wait, and none is requeued.",
        .says = "Aborting JobId due to use of unsupported GRES options",
        .effect = IMPACT_KILLS,
        .means = impact_restart_if_old(impact),
        .reach = REACH_PER_JOB_GRES,
    };

    if (had && !has)
        impact_add(impact, NULL, change);
}

bool impact_may_repeat(unsigned release, const char *key)
{
    if (conf_list_has("Epilog,EpilogSlurmctld,Prolog,PrologSlurmctld", key))
        return release >= 2405;
    return strcmp(key, "SlurmctldHost") == 0;
}

/* Return a map from each key to its value.  The values of a key that may repeat are joined. */
static struct namemap gather(const struct impact *impact, const struct conf *conf)
{
    struct namemap values = {0};

    list_each (line, conf->lines) {
        bool is_other_record =
            line->section == CONF_FRONT_END || line->section == CONF_POWER_ACTION;

        if (line->pairs.count == 0 || (line->is_record && !is_other_record))
            continue;

        const struct conf_pair *first = line->pairs.items[0];
        if (!first->key)
            continue;

        const char *name = first->key->name;
        const char **slot = (const char **)namemap_slot(impact->arena, &values, name);
        const char *value = is_other_record ? line->text : first->value;
        bool repeats = is_other_record || impact_may_repeat(conf->release, name);
        if (*slot && repeats && strlen(*slot) < PATH_MAX)
            value = impact_text(impact, "%s,%s", *slot, value);
        *slot = value;
    }
    return values;
}

/* Record a change for each key of the section whose value differs between the two maps. */
static void compare_section(struct impact *impact, enum conf_section section,
                            const struct namemap *old, const struct namemap *new)
{
    list_each (name, impact->new->keys.names[section]) {
        struct impact_edit edit = {
            .impact = impact,
            .section = section,
            .key = name,
            .from = namemap_get(old, name),
            .to = namemap_get(new, name),
        };
        const char *text = impact_difference(impact, name, edit.from, edit.to);

        if (!text || text_after(name, "SelectType") || keeps_default(&edit))
            continue;

        struct impact_change change = impact_judge(edit);
        change.text = text;
        if (strstr(name, "Pass"))
            change.text = impact_text(impact, "%s changes", name); /* a password is not shown */
        change.is_refused = strcmp(name, "ClusterName") == 0;
        if (strcmp(name, "MaxNodeCount") == 0)
            change.crashes_reconfigure = impact->new->release < 2311;
        impact_add(impact, NULL, change);
    }
}

/* Return true if the old file of the same kind has this very line. */
static bool is_in_old_file(const struct impact *impact, const struct conf_line *line)
{
    if (!impact->files)
        return false;

    const struct conf_file *file = impact->files->files[line->file->kind];
    return strstr(text_or(file->text, ""), line->text) != NULL;
}

/* Record each new key that we do not know, and so cannot judge. */
static void add_unknown_keys(struct impact *impact)
{
    list_each (line, impact->new->lines) {
        list_each (pair, line->pairs) {
            bool is_known = pair->key && !pair->misspelled;

            if (is_known || is_in_old_file(impact, line))
                continue;

            struct impact_change change = {
                .text = impact_text(impact, "%s is a key that is not known here", pair->name),
                .effect = IMPACT_UNKNOWN,
            };
            impact_add(impact, NULL, change);
        }
    }
}

void impact_settings(struct impact *impact)
{
    struct namemap old = gather(impact, impact->old);
    struct namemap new = gather(impact, impact->new);

    if (!compare_select_type(impact))
        compare_select_parameters(impact);
    check_for_cons_tres(impact);
    compare_section(impact, CONF_GLOBAL, &old, &new);
    compare_section(impact, CONF_CGROUP, &old, &new);
    compare_section(impact, CONF_ACCT_GATHER, &old, &new);
    if (!impact->has_errors)
        add_unknown_keys(impact);
}
