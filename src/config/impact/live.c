/* The live cluster, written down as a slurm.conf so that it can be compared like one.
 *
 * scontrol shows every default and respells values.  So each line starts as the files have it, and
 * takes from the cluster only what is really different there.
 */
#include "config/impact/parts.h"

struct shown {
    const char *key, *usual;
};

static const struct shown settings[] = {
    {"AuthType", "auth/munge"},
    {"CredType", "cred/munge"},
    {"Epilog", ""},
    {"GresTypes", ""},
    {"JobAcctGatherType", ""},
    {"JobContainerType", ""},
    {"JobSubmitPlugins", ""},
    {"Licenses", ""},
    {"PreemptType", ""},
    {"ProctrackType", "proctrack/cgroup"},
    {"Prolog", ""},
    {"SchedulerType", "sched/backfill"},
    {"SlurmctldPort", "6817"},
    {"SlurmdParameters", ""},
    {"SlurmdPort", "6818"},
    {"SlurmdSpoolDir", "/var/spool/slurmd"},
    {"SlurmUser", "root"},
    {"StateSaveLocation", "/var/spool"},
    {"SwitchType", ""},
    {"TaskPlugin", ""},
    {"AccountingStorageType", ""},
};

static const struct shown partition_keys[] = {
    {"AllowAccounts", "ALL"},
    {"AllowGroups", "ALL"},
    {"AllowQos", "ALL"},
    {"Default", "NO"},
    {"DefaultTime", "NONE"},
    {"DefMemPerCPU", "UNLIMITED"},
    {"DefMemPerNode", "UNLIMITED"},
    {"Hidden", "NO"},
    {"MaxCPUsPerNode", "UNLIMITED"},
    {"MaxCPUsPerSocket", "UNLIMITED"},
    {"MaxMemPerCPU", "UNLIMITED"},
    {"MaxMemPerNode", "UNLIMITED"},
    {"MaxNodes", "UNLIMITED"},
    {"MaxTime", "UNLIMITED"},
    {"OverTimeLimit", "NONE"},
    {"PriorityTier", "1"},
    {"QOS", ""},
    {"State", "UP"},
};

static void put_line(const struct impact *impact, struct buf *out, const char *text)
{
    buf_printf(out, "%s\n", conf_escape(impact->arena, text));
}

/* With what it inherits, so that it needs no DEFAULT line. */
static const char *flatten(const struct impact *impact, const struct conf_line *line,
                           const char *start)
{
    list_each (key, impact->new->keys.names[line->section])
        if (conf_get(line, key))
            start = conf_edit_set(impact->arena, start, key, conf_get(line, key)->value);
    return start;
}

/* For this node alone. */
static const char *line_of(const struct impact *impact, const struct conf_node *node)
{
    const char *text =
        flatten(impact, node->group->line, impact_text(impact, "NodeName=%s", node->name));

    text = conf_edit_set(impact->arena, text, "NodeHostname", node->hostname);
    text = conf_edit_set(impact->arena, text, "NodeAddr", node->address);
    text = conf_edit_set(impact->arena, text, "Port", node->port);
    return conf_edit_drop(impact->arena, text, "BcastAddr");
}

static const char *usual_setting(const struct impact *impact, const char *key)
{
    if (strcmp(key, "SelectType") == 0)
        return conf_select_type(impact->new);
    if (strcmp(key, "SelectTypeParameters") == 0)
        return conf_select_parameters(impact->new);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (strcmp(key, settings[i].key) == 0)
            return settings[i].usual;
    return NULL;
}

/* With the flags that Slurm adds by itself, and shows. */
static const char *with_implied(const struct impact *impact, const char *key, const char *value)
{
    static const struct {
        const char *key, *words, *implied;
    } rules[] = {
        {"PrologFlags", "X11,RunInJob", "Contain"},
        {"PrologFlags", "Contain,NoHold", "Alloc"},
        {"AccountingStorageEnforce", "safe", "limits"},
        {"AccountingStorageEnforce", "limits,qos,wckeys", "associations"},
    };

    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct texts words =
            arena_split(impact->arena, strcmp(key, rules[i].key) == 0 ? value : NULL);

        list_each (word, words)
            if (conf_list_has(rules[i].words, word))
                value = conf_list_with(impact->arena, value, rules[i].implied);
    }
    return value;
}

static void put_shown_settings(const struct impact *impact, struct buf *out)
{
    list_each (key, impact->new->keys.names[CONF_GLOBAL]) {
        const struct conf_pair *wanted = conf_setting(impact->new, key);
        const char *live = show_get(impact->cluster->config, key),
                   *expected = conf_text(wanted, usual_setting(impact, key));

        if (live && expected && !conf_same_value(key, live, with_implied(impact, key, expected)))
            put_line(impact, out, conf_edit_set(impact->arena, "", key, live));
        else if (wanted)
            put_line(impact, out, wanted->line->text);
    }
}

static const char *live_gres(const struct impact *impact, const struct show_record *record,
                             const struct conf_node *node)
{
    struct conf_gres_list list = conf_parse_gres(impact->arena, show_get(record, "Gres"));
    struct buf text = {0};

    list_each (gres, list) {
        /* Shares are shown with the type of their GPU. */
        bool untyped = !gres->type || (conf_gres_is_share(gres->name) && node &&
                                       conf_gres_count(node->group->gres, gres->name, "") > 0);

        buf_printf(&text, "%s%s%s%s:%" PRIu64, text.size > 0 ? "," : "", gres->name,
                   untyped ? "" : ":", untyped ? "" : gres->type, gres->count);
    }
    return arena_take(impact->arena, &text);
}

/* It registered itself, and is in no file. */
static bool is_dynamic(const struct show_record *record)
{
    return strstr(show_get(record, "State") ?: "", "DYNAMIC_NORM") != NULL;
}

static void put_shown_node(const struct impact *impact, const struct show_record *record,
                           struct buf *out)
{
    static const char *const dropped[] = {"Boards", "SocketsPerBoard", "Procs", "State"};
    static const char *const taken[][2] = {{"CPUs", "CPUTot"}, {"Sockets"},    {"CoresPerSocket"},
                                           {"ThreadsPerCore"}, {"RealMemory"}, {"NodeHostname"},
                                           {"NodeAddr"}};
    const struct conf_node *node = conf_find_node(impact->new, record->name);
    const char *text = impact_text(impact, "NodeName=%s", record->name),
               *state = show_get(record, "State") ?: "";

    if (is_dynamic(record))
        return;
    if (node)
        text = line_of(impact, node);
    for (size_t i = 0; i < COUNT_OF(dropped); i++)
        text = conf_edit_drop(impact->arena, text, dropped[i]);
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (show_get(record, taken[i][1] ?: taken[i][0]))
            text = conf_edit_set(impact->arena, text, taken[i][0],
                                 show_get(record, taken[i][1] ?: taken[i][0]));
    if (text_after(state, "DOWN"))
        text = conf_edit_set(impact->arena, text, "State", "DOWN");
    put_line(impact, out,
             conf_edit_set(impact->arena, text, "Gres", live_gres(impact, record, node)));
}

static void put_shown_partition(const struct impact *impact, const struct conf *base,
                                const struct show_record *record, struct buf *out)
{
    const struct conf_partition *written = conf_find_partition(base, record->name);
    const char *text = impact_text(impact, "PartitionName=%s", record->name);

    if (written)
        text = flatten(impact, written->line, text);
    for (const struct shown *shown = partition_keys;
         shown < partition_keys + COUNT_OF(partition_keys); shown++) {
        const struct conf_pair *pair =
            written ? conf_get(written->line, shown->key)
                          ?: conf_get(written->line,
                                      strcmp(shown->key, "PriorityTier") == 0 ? "Priority" : "")
                    : NULL;
        const char *live = show_get(record, shown->key);

        if (live && !conf_same_value(shown->key, live, conf_text(pair, shown->usual)))
            text = conf_edit_set(impact->arena, text, shown->key, live);
    }
    put_line(impact, out,
             conf_edit_set(impact->arena, text, "Nodes", show_get(record, "Nodes") ?: ""));
}

/* scontrol hides nodes that do not exist yet. */
static void put_unshown_nodes(const struct impact *impact, struct buf *out)
{
    struct namemap shown = {0};

    list_each (record, impact->cluster->nodes)
        namemap_claim(impact->arena, &shown, record->name, record);
    list_each (node, impact->new->nodes)
        if (!namemap_get(&shown, node->name) &&
            conf_list_has("future,cloud", conf_text(conf_get(node->group->line, "State"), "")))
            put_line(impact, out, line_of(impact, node));
}

/* scontrol compares the hash of the file that it has read with the controller's.  But before 23.11
 * a reconfigure takes in a file even where it refuses part of it, so the nodes must agree too. */
static bool runs_old_files(const struct impact *impact)
{
    if (!impact->files || strcmp(show_get(impact->cluster->config, "HASH_VAL") ?: "", "Match") != 0)
        return false;
    list_each (record, impact->cluster->nodes) {
        const struct conf_node *node = conf_find_node(impact->files, record->name);
        uint64_t cores = text_number(show_get(record, "Sockets") ?: "").value *
                         text_number(show_get(record, "CoresPerSocket") ?: "").value;
        uint64_t gpus =
            conf_gres_count(conf_parse_gres(impact->arena, show_get(record, "Gres")), "gpu", NULL);

        if (node ? cores != (uint64_t)node->group->sockets * node->group->cores ||
                       gpus != node->group->gpus
                 : !is_dynamic(record))
            return false;
    }
    return true;
}

const struct conf *impact_live(const struct impact *impact, bool *exact)
{
    const struct conf *base = impact->files ?: impact->new;
    struct conf_source source = {"the cluster", .release = impact->cluster->release};
    struct buf texts[CONF_KIND_COUNT] = {0};

    *exact = runs_old_files(impact);
    list_each (line, base->lines)
        if (!line->include && line->section != CONF_PARTITION &&
            (*exact || line->file->kind != SLURM_CONF))
            put_line(impact, &texts[line->file->kind], line->text);
    if (!*exact) {
        put_shown_settings(impact, &texts[SLURM_CONF]);
        list_each (record, impact->cluster->nodes)
            put_shown_node(impact, record, &texts[SLURM_CONF]);
        put_unshown_nodes(impact, &texts[SLURM_CONF]);
    }
    list_each (record, impact->cluster->partitions)
        put_shown_partition(impact, *exact ? base : impact->new, record, &texts[SLURM_CONF]);
    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++)
        source.texts[kind] = arena_take(impact->arena, &texts[kind]);
    return conf_read(impact->arena, &source, NULL);
}
