/* This file has the conditions under which the rules of keys.c call a change safe. */
#include "config/impact/keys.h"

#include <math.h>
#include <stdlib.h>

#include "config/impact/parts.h"

/* A timer or a limit that harms jobs if it is too small. */
static const struct bound {
    const char *key;
    double usual;  /* what holds if it is not set */
    double enough; /* a value from this up is safe, even if it was larger */
    bool zero_is_off;
} bounds[] = {
    {"AllowedRAMSpace", 100, INFINITY, false},
    {"AllowedSwapSpace", 0, INFINITY, false},
    {"BatchStartTimeout", 10, 10, false},
    {"EpilogTimeout", INFINITY, 60, false},
    {"InactiveLimit", INFINITY, INFINITY, true},
    {"MaxJobCount", 10000, INFINITY, false},
    {"MaxNodeCount", 0, INFINITY, false},
    {"MaxRAMPercent", 100, INFINITY, false},
    {"MaxStepCount", 40000, 40000, false},
    {"MaxSwapPercent", 100, INFINITY, false},
    {"MaxTasksPerNode", 512, 512, false},
    {"MemSpecLimit", INFINITY, 1024, true},
    {"MessageTimeout", 10, 10, false},
    {"MinRAMSpace", 30, INFINITY, false},
    {"PrologEpilogTimeout", INFINITY, 60, false},
    {"PrologTimeout", INFINITY, 60, false},
    {"ResumeTimeout", 60, INFINITY, false},
    {"ResvOverRun", 0, INFINITY, false},
    {"SlurmctldTimeout", 120, 30, true},
    {"SlurmdTimeout", 300, 60, true},
    {"TCPTimeout", 2, 2, false},
    {"UnkillableStepTimeout", 60, 60, false},
    {"VSizeFactor", INFINITY, INFINITY, true},
};

/* Return the number in a value as a file or scontrol spells it, or `usual` if there is none. */
static double amount_of(const char *value, double usual)
{
    uint64_t whole;

    if (!value || *value == '\0' || strcasecmp(value, "none") == 0)
        return usual;
    if (conf_list_has("unlimited,infinite,-1", value))
        return INFINITY;
    if (conf_parse_value(CONF_U64, value, &whole) == CONF_FINE)
        return (double)whole;
    return strtod(value, NULL);
}

static const char *setting_of(const struct conf *conf, const char *key)
{
    return conf_text(conf_setting(conf, key), NULL);
}

static bool is_on(const char *value)
{
    return value && conf_list_has("yes,true,up,1", value);
}

bool safe_always(const struct impact_edit *edit)
{
    (void)edit;
    return true;
}

bool safe_if_removed(const struct impact_edit *edit)
{
    return !edit->to || *edit->to == '\0';
}

bool safe_unless_turned_on(const struct impact_edit *edit)
{
    return is_on(edit->from) || !is_on(edit->to);
}

/* Return the bound that holds in `conf`, where the edit's key has this value. */
static double bound_in(const struct conf *conf, const struct impact_edit *edit,
                       const struct bound *bound, const char *value)
{
    double usual = bound->usual;

    if (edit->partition)
        usual = amount_of(setting_of(conf, edit->key), usual);

    double amount = amount_of(value, usual);
    if (amount == 0 && bound->zero_is_off)
        return INFINITY;
    return amount;
}

bool safe_if_generous(const struct impact_edit *edit)
{
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        const struct bound *bound = &bounds[i];

        if (strcmp(bound->key, edit->key) != 0)
            continue;

        double from = bound_in(edit->impact->old, edit, bound, edit->from);
        double to = bound_in(edit->impact->new, edit, bound, edit->to);
        return to >= from || to >= bound->enough;
    }
    return false;
}

bool safe_if_memory_limits_hold(const struct impact_edit *edit)
{
    const struct conf *new = edit->impact->new;
    bool limits_ram = is_on(setting_of(new, "ConstrainRAMSpace"));

    if (!limits_ram && !is_on(setting_of(new, "ConstrainSwapSpace")))
        return true;
    if (!safe_if_generous(edit))
        return false;

    /* cgroup v1 refuses to raise a job's limit on RAM above its old limit on RAM and swap. */
    if (limits_ram && strstr(edit->key, "Swap"))
        return true;
    return !is_on(setting_of(edit->impact->old, "ConstrainSwapSpace"));
}

double impact_overtime_minutes(const struct conf *conf, const char *partition)
{
    const struct conf_partition *found = conf_find_partition(conf, partition);
    double minutes = amount_of(setting_of(conf, "OverTimeLimit"), 0);

    if (!found)
        return minutes;
    return amount_of(conf_text(conf_get(found->line, "OverTimeLimit"), NULL), minutes);
}

bool safe_if_no_less_overtime(const struct impact_edit *edit)
{
    const struct impact *impact = edit->impact;

    if (!edit->partition)
        return amount_of(edit->to, 0) >= amount_of(edit->from, 0);
    return impact_overtime_minutes(impact->new, edit->partition) >=
           impact_overtime_minutes(impact->old, edit->partition);
}

/* Return the entries that `list` has and `others` lacks, each without its "=value". */
static struct texts words_beyond(struct arena *arena, const char *list, const char *others)
{
    struct texts entries = arena_split(arena, list);
    struct texts words = {0};

    list_each (entry, entries)
        if (!conf_list_has(others, entry))
            list_add(arena, words, arena_copy(arena, entry, strcspn(entry, "=")));
    return words;
}

/* Return how many of the words are among edit->words. */
static size_t count_listed(const struct impact_edit *edit, struct texts words)
{
    size_t count = 0;

    list_each (word, words)
        if (conf_list_has(edit->words, word))
            count++;
    return count;
}

bool safe_for_words(const struct impact_edit *edit)
{
    struct texts added = words_beyond(edit->impact->arena, edit->to, edit->from);
    struct texts dropped = words_beyond(edit->impact->arena, edit->from, edit->to);

    return count_listed(edit, added) == added.count && count_listed(edit, dropped) == dropped.count;
}

bool safe_unless_words_added(const struct impact_edit *edit)
{
    return count_listed(edit, words_beyond(edit->impact->arena, edit->to, edit->from)) == 0;
}

bool safe_but_for_words(const struct impact_edit *edit)
{
    struct texts dropped = words_beyond(edit->impact->arena, edit->from, edit->to);

    return safe_unless_words_added(edit) && count_listed(edit, dropped) == 0;
}

bool safe_if_plugins_exist(const struct impact_edit *edit)
{
    struct texts added = words_beyond(edit->impact->arena, edit->to, edit->from);

    list_each (plugin, added)
        if (!conf_list_has(edit->words, basename(plugin)))
            return false;
    return true;
}

bool safe_if_programs_exist(const struct impact_edit *edit)
{
    struct texts programs = arena_split(edit->impact->arena, edit->to);

    list_each (program, programs) {
        const struct impact_path *path = namemap_get(&edit->impact->paths, program);

        if (text_list_has(text_or(edit->from, ""), program))
            continue;
        if (!path || !path->is_program)
            return false;
    }
    return true;
}

/* Return true if `key`, which is SlurmUser or SlurmdUser, could write the file on this machine. */
static bool can_write(const struct impact *impact, const char *key, const char *file)
{
    const struct impact_path *path = namemap_get(&impact->paths, file);
    const char *user = text_or(setting_of(impact->new, key), "root");

    if (!path || !path->can_be_written)
        return false;
    return !path->is_only_for_root || conf_list_has("root,0", user);
}

bool safe_if_writable(const struct impact_edit *edit)
{
    if (safe_if_removed(edit))
        return true;
    if (strcmp(edit->key, "SlurmdLogFile") == 0)
        return can_write(edit->impact, "SlurmdUser", edit->to);
    return can_write(edit->impact, "SlurmUser", edit->to);
}

bool safe_if_job_log_opens(const struct impact_edit *edit)
{
    const struct conf *new = edit->impact->new;
    const char *file = setting_of(new, "JobCompLoc");

    if (!setting_of(new, "JobCompType") || conf_mentions(new, "JobCompType", "none"))
        return true;
    if (!file || !conf_mentions(new, "JobCompType", "filetxt"))
        return false;
    return can_write(edit->impact, "SlurmUser", file);
}

/* Return true if the controller shows this QOS, or the old files make use of it. */
static bool is_known_qos(const struct impact *impact, const char *name)
{
    static const char *const keys[] = {"AllowQos", "DenyQos", "QOS"};

    if (impact->cluster)
        list_each (known, impact->cluster->qos)
            if (strcasecmp(known, name) == 0)
                return true;
    list_each (partition, impact->old->partitions)
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (conf_list_has(conf_text(conf_get(partition->line, keys[i]), NULL), name))
                return true;
    return false;
}

bool safe_if_qos_exist(const struct impact_edit *edit)
{
    struct texts names = arena_split(edit->impact->arena, edit->to);

    list_each (name, names)
        if (strcasecmp(name, "all") != 0 && !is_known_qos(edit->impact, name))
            return false;
    return true;
}

bool impact_preempts(const struct conf *conf)
{
    if (conf_mentions(conf, "PreemptMode", "gang"))
        return true;
    return conf_setting(conf, "PreemptType") && !conf_mentions(conf, "PreemptType", "none");
}

bool safe_without_preemption(const struct impact_edit *edit)
{
    return !impact_preempts(edit->impact->new);
}

bool safe_unless_opened_to_preempt(const struct impact_edit *edit)
{
    if (safe_without_preemption(edit))
        return true;
    if (strcmp(edit->key, "State") == 0)
        return edit->to && !is_on(edit->to);
    return !edit->from;
}

bool safe_if_tres_counted(const struct impact_edit *edit)
{
    struct arena *arena = edit->impact->arena;
    struct texts weighed = words_beyond(arena, edit->from, NULL);
    struct texts names = words_beyond(arena, edit->to, NULL);
    const char *counted = conf_list_with(
        arena, setting_of(edit->impact->new, "AccountingStorageTRES"), CONF_USUAL_TRES);

    list_each (name, weighed)
        counted = conf_list_with(arena, counted, name);
    list_each (name, names)
        if (!conf_list_has(counted, name))
            return false;
    return true;
}

/* Return true if a SuspendTime lets idle nodes be powered down. */
static bool is_suspend_time(const char *value)
{
    return isfinite(amount_of(value, INFINITY));
}

bool safe_unless_powering_down(const struct impact_edit *edit)
{
    const struct conf *new = edit->impact->new;

    if (!conf_setting(new, "SuspendProgram") && !conf_setting(new, "PowerAction"))
        return true;
    if (is_suspend_time(edit->from))
        return true;
    return !is_suspend_time(text_or(edit->to, setting_of(new, "SuspendTime")));
}

bool safe_if_tmp_disk_fits(const struct impact_edit *edit)
{
    const struct conf *new = edit->impact->new;

    if (conf_mentions(new, "SlurmdParameters", "config_overrides"))
        return true;
    if (edit->section == CONF_NODE)
        return amount_of(edit->to, 0) <= amount_of(edit->from, 0);
    list_each (group, new->groups)
        if (conf_number(conf_get(group->line, "TmpDisk"), 0) > 0)
            return false;
    return true;
}
