/* This file writes the live cluster down as a slurm.conf, so that it can be compared like one.
 *
 * scontrol shows every default and respells values.  So each line starts as the files have it, and
 * takes from the cluster only what is really different there.
 */
#include "config/impact/parts.h"

/* A key that scontrol shows, and the value that it shows if the files do not set it. */
struct shown_default {
    const char *key, *usual;
};

static const struct shown_default node_keys[] = {
    {"MemSpecLimit", "0"},
    {"TmpDisk", "0"},
    {"Weight", "1"},
};

static const struct shown_default partition_keys[] = {
    {"AllocNodes", "ALL"},
    {"AllowAccounts", "ALL"},
    {"AllowGroups", "ALL"},
    {"AllowQos", "ALL"},
    {"Default", "NO"},
    {"DefaultTime", "NONE"},
    {"DefMemPerCPU", "UNLIMITED"},
    {"DefMemPerNode", "UNLIMITED"},
    {"GraceTime", "0"},
    {"Hidden", "NO"},
    {"LLN", "NO"},
    {"MaxCPUsPerNode", "UNLIMITED"},
    {"MaxCPUsPerSocket", "UNLIMITED"},
    {"MaxMemPerCPU", "UNLIMITED"},
    {"MaxMemPerNode", "UNLIMITED"},
    {"MaxNodes", "UNLIMITED"},
    {"MaxTime", "UNLIMITED"},
    {"OverTimeLimit", "NONE"},
    {"PriorityTier", "1"},
    {"QOS", ""},
    {"ReqResv", "NO"},
    {"RootOnly", "NO"},
    {"State", "UP"},
};

static void put_line(const struct impact *impact, struct buf *out, const char *text)
{
    buf_printf(out, "%s\n", conf_escape(impact->arena, text));
}

/* Return `text` with every pair that the line has or inherits, so that it needs no DEFAULT line. */
static const char *flatten(const struct impact *impact, const struct conf_line *line,
                           const char *text)
{
    list_each (key, impact->new->keys.names[line->section]) {
        const struct conf_pair *pair = conf_get(line, key);

        if (pair)
            text = conf_edit_set(impact->arena, text, key, pair->value);
    }
    return text;
}

/* Return a line that defines this node alone, as the files have it. */
static const char *line_of(const struct impact *impact, const struct conf_node *node)
{
    const char *text = impact_text(impact, "NodeName=%s", node->name);

    text = flatten(impact, node->group->line, text);
    text = conf_edit_set(impact->arena, text, "NodeHostname", node->hostname);
    text = conf_edit_set(impact->arena, text, "NodeAddr", node->address);
    text = conf_edit_set(impact->arena, text, "Port", node->port);
    return conf_edit_drop(impact->arena, text, "BcastAddr");
}

/* Return a setting's value with the flags that Slurm adds to it by itself, and shows. */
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

    if (strcmp(key, "AccountingStorageTRES") == 0)
        return impact_text(impact, "cpu,mem,energy,node,billing,fs/disk,vmem,pages,%s", value);
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (strcmp(key, rules[i].key) != 0)
            continue;

        struct texts words = arena_split(impact->arena, value);
        list_each (word, words)
            if (conf_list_has(rules[i].words, word))
                value = conf_list_with(impact->arena, value, rules[i].implied);
    }
    return value;
}

/* Return the value of a setting that the cluster shows, or NULL if it shows none. */
static const char *live_setting(const struct impact *impact, const char *key)
{
    const char *value = show_get(impact->cluster->config, key);

    /* A password may be hidden, and the site factor's parameters are unless its plugin is set. */
    if (!value || text_ends_with(key, "Pass") || strcmp(key, "PrioritySiteFactorParameters") == 0)
        return NULL;
    if (text_ends_with(value, " nodes/min") || text_ends_with(value, " percent"))
        return arena_copy(impact->arena, value, strcspn(value, " "));
    return value;
}

/* Write a line for each value of a key that may repeat, which scontrol shows as Key[0], Key[1] and
 * so on. */
static void put_numbered_settings(const struct impact *impact, const char *key, struct buf *out)
{
    const char *prefix = impact_text(impact, "%s[", key);

    /* scontrol shows ControlMachine and its kin under the newer name. */
    if (strcmp(key, "SlurmctldHost") == 0 && !conf_setting(impact->new, key))
        return;
    list_each (field, impact->cluster->config->fields)
        if (text_after(field, prefix))
            put_line(impact, out, conf_edit_set(impact->arena, "", key, strchr(field, '=') + 1));
}

/* Write each setting as the cluster shows it if that differs from the new files, and otherwise as
 * those files have it. */
static void put_shown_settings(const struct impact *impact, struct buf *out)
{
    list_each (key, impact->new->keys.names[CONF_GLOBAL]) {
        if (impact_may_repeat(impact->cluster->release, key)) {
            put_numbered_settings(impact, key, out);
            continue;
        }

        const struct conf_pair *wanted = conf_setting(impact->new, key);
        const char *live = live_setting(impact, key);
        const char *expected = conf_text(wanted, impact_usual_setting(impact->new, key));

        if (live && expected && !conf_same_value(key, live, with_implied(impact, key, expected)))
            put_line(impact, out, conf_edit_set(impact->arena, "", key, live));
        else if (wanted)
            put_line(impact, out, wanted->line->text);
    }
}

/* Return true if these are shares that the files give the node, which may be NULL, without a type.
 * scontrol shows those with the type of their GPU. */
static bool is_untyped_share(const struct conf_node *node, const char *name)
{
    return node && conf_gres_is_share(name) && conf_gres_count(node->group->gres, name, "") > 0;
}

/* Return the Gres that scontrol shows for a node, spelled as the files would.  `node` is the same
 * node in the new files, or NULL. */
static const char *live_gres(const struct impact *impact, const struct show_record *record,
                             const struct conf_node *node)
{
    struct conf_gres_list list = conf_parse_gres(impact->arena, show_get(record, "Gres"));
    struct buf text = {0};

    list_each (gres, list) {
        if (text.size > 0)
            buf_puts(&text, ",");
        buf_puts(&text, gres->name);
        if (gres->type && !is_untyped_share(node, gres->name))
            buf_printf(&text, ":%s", gres->type);
        buf_printf(&text, ":%" PRIu64, gres->count);
    }
    return arena_take(impact->arena, &text);
}

/* Return true if the node registered itself, and so is in no file. */
static bool is_dynamic(const struct show_record *record)
{
    return strstr(show_text(record, "State"), "DYNAMIC_NORM") != NULL;
}

/* Write a node's line from the new files, with the hardware and addresses that the cluster shows.
 */
static void put_shown_node(const struct impact *impact, const struct show_record *record,
                           struct buf *out)
{
    static const char *const dropped[] = {"Boards", "SocketsPerBoard", "Procs", "State"};
    static const struct {
        const char *key, *shown_as;
    } taken[] = {
        {"CPUs", "CPUTot"},
        {"Sockets", "Sockets"},
        {"CoresPerSocket", "CoresPerSocket"},
        {"ThreadsPerCore", "ThreadsPerCore"},
        {"RealMemory", "RealMemory"},
        {"NodeHostname", "NodeHostname"},
        {"NodeAddr", "NodeAddr"},
    };
    const struct conf_node *node = conf_find_node(impact->new, record->name);
    const char *text = impact_text(impact, "NodeName=%s", record->name);

    if (is_dynamic(record))
        return;
    if (node)
        text = line_of(impact, node);
    for (size_t i = 0; i < COUNT_OF(dropped); i++)
        text = conf_edit_drop(impact->arena, text, dropped[i]);
    for (size_t i = 0; i < COUNT_OF(taken); i++) {
        const char *live = show_get(record, taken[i].shown_as);

        if (live)
            text = conf_edit_set(impact->arena, text, taken[i].key, live);
    }
    for (size_t i = 0; i < COUNT_OF(node_keys); i++) {
        const char *key = node_keys[i].key;
        const char *live = text_or(show_get(record, key), node_keys[i].usual);
        const char *expected = node_keys[i].usual;

        if (node)
            expected = conf_text(conf_get(node->group->line, key), expected);
        if (!conf_same_value(key, live, expected))
            text = conf_edit_set(impact->arena, text, key, live);
    }
    if (text_after(show_text(record, "State"), "DOWN"))
        text = conf_edit_set(impact->arena, text, "State", "DOWN");
    text = conf_edit_set(impact->arena, text, "Gres", live_gres(impact, record, node));
    put_line(impact, out, text);
}

/* Return the pair that sets `key` for a partition of the files.  Return NULL if none does, or if
 * the partition is NULL. */
static const struct conf_pair *partition_pair(const struct conf_partition *partition,
                                              const char *key)
{
    if (!partition)
        return NULL;

    const struct conf_pair *pair = conf_get(partition->line, key);
    if (!pair && strcmp(key, "PriorityTier") == 0)
        return conf_get(partition->line, "Priority");
    return pair;
}

/* Write a partition's line from `base`, with whatever the cluster shows differently. */
static void put_shown_partition(const struct impact *impact, const struct conf *base,
                                const struct show_record *record, struct buf *out)
{
    const struct conf_partition *written = conf_find_partition(base, record->name);
    const char *text = impact_text(impact, "PartitionName=%s", record->name);

    if (written)
        text = flatten(impact, written->line, text);
    for (size_t i = 0; i < COUNT_OF(partition_keys); i++) {
        const char *key = partition_keys[i].key;
        const char *expected = conf_text(partition_pair(written, key), partition_keys[i].usual);
        const char *live = show_get(record, key);

        if (live && !conf_same_value(key, live, expected))
            text = conf_edit_set(impact->arena, text, key, live);
    }
    text = conf_edit_set(impact->arena, text, "Nodes", show_text(record, "Nodes"));
    put_line(impact, out, text);
}

/* Write the future and cloud nodes of the new files, which scontrol hides until they exist. */
static void put_unshown_nodes(const struct impact *impact, struct buf *out)
{
    struct namemap shown = {0};

    list_each (record, impact->cluster->nodes)
        namemap_claim(impact->arena, &shown, record->name, record);
    list_each (node, impact->new->nodes) {
        if (namemap_get(&shown, node->name))
            continue;

        const char *state = conf_text(conf_get(node->group->line, "State"), "");
        if (conf_list_has("future,cloud", state))
            put_line(impact, out, line_of(impact, node));
    }
}

/* Return true if the old files give the node the cores and GPUs that the cluster shows, or if it
 * needs no line in them. */
static bool agrees_with_old_files(const struct impact *impact, const struct show_record *record)
{
    const struct conf_node *node = conf_find_node(impact->files, record->name);

    if (!node)
        return is_dynamic(record);

    uint64_t sockets = text_number(show_text(record, "Sockets")).value;
    uint64_t cores = sockets * text_number(show_text(record, "CoresPerSocket")).value;
    struct conf_gres_list gres = conf_parse_gres(impact->arena, show_get(record, "Gres"));
    return cores == (uint64_t)node->group->sockets * node->group->cores &&
           conf_gres_count(gres, "gpu", NULL) == node->group->gpus;
}

/* Return true if the cluster runs the old files.  scontrol compares the hash of the file that it
 * has read with the controller's.  But before 23.11 a reconfigure takes in a file even where it
 * refuses part of it, so the nodes must agree too. */
static bool runs_old_files(const struct impact *impact)
{
    if (!impact->files || strcmp(show_text(impact->cluster->config, "HASH_VAL"), "Match") != 0)
        return false;
    list_each (record, impact->cluster->nodes)
        if (!agrees_with_old_files(impact, record))
            return false;
    return true;
}

const struct conf *impact_live(const struct impact *impact, bool *exact)
{
    const struct conf *base = impact->new;
    const struct conf *partitions_base = impact->new;
    struct conf_source source = {.path = "the cluster", .release = impact->cluster->release};
    struct buf texts[CONF_KIND_COUNT] = {0};

    *exact = runs_old_files(impact);
    if (impact->files)
        base = impact->files;
    list_each (line, base->lines) {
        if (line->include || line->section == CONF_PARTITION)
            continue;
        if (*exact || line->file->kind != SLURM_CONF)
            put_line(impact, &texts[line->file->kind], line->text);
    }
    if (*exact) {
        partitions_base = impact->files;
    } else {
        put_shown_settings(impact, &texts[SLURM_CONF]);
        list_each (record, impact->cluster->nodes)
            put_shown_node(impact, record, &texts[SLURM_CONF]);
        put_unshown_nodes(impact, &texts[SLURM_CONF]);
    }
    list_each (record, impact->cluster->partitions)
        put_shown_partition(impact, partitions_base, record, &texts[SLURM_CONF]);
    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++)
        source.texts[kind] = arena_take(impact->arena, &texts[kind]);
    return conf_read(impact->arena, &source, NULL);
}
