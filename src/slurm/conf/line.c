/* This file cuts a logical line into pairs, and looks pairs up by their key. */
#include "slurm/conf/parts.h"

#include <string.h>
#include <strings.h>

#include "base/spelling.h"
#include "base/text.h"
#include "slurm/conf/keyvalue.h"

enum { MAX_GUESSES = 2000 }; /* each compares with every key */

/* The section of a line's first key, in each kind of file. */
static const enum conf_section first_sections[CONF_KIND_COUNT] = {
    [SLURM_CONF] = CONF_GLOBAL,
    [GRES_CONF] = CONF_GRES_GLOBAL,
    [CGROUP_CONF] = CONF_CGROUP,
    [ACCT_GATHER_CONF] = CONF_ACCT_GATHER,
};

/* The keys that start a record, and the section of the keys that may follow each. */
static const struct {
    enum conf_section from;
    const char *key;
    enum conf_section to;
} records[] = {
    {CONF_GLOBAL, "NodeName", CONF_NODE},          {CONF_GLOBAL, "PartitionName", CONF_PARTITION},
    {CONF_GLOBAL, "NodeSet", CONF_NODE_SET},       {CONF_GLOBAL, "DownNodes", CONF_DOWN_NODES},
    {CONF_GLOBAL, "FrontendName", CONF_FRONT_END}, {CONF_GLOBAL, "PowerAction", CONF_POWER_ACTION},
    {CONF_GRES_GLOBAL, "Name", CONF_GRES},         {CONF_GRES_GLOBAL, "NodeName", CONF_GRES},
};

/* Return the section's key that `name` is probably a misspelling of, or NULL.  A real key in the
 * wrong place is no misspelling. */
static const struct conf_key *guess_key(struct conf *conf, enum conf_section section,
                                        const char *name)
{
    conf->guesses_spent++;
    if (conf->guesses_spent > MAX_GUESSES)
        return NULL;
    for (enum conf_section other = 0; other < CONF_SECTION_COUNT; other++)
        if (conf_keys_find(&conf->keys, other, name))
            return NULL;

    const char *nearest = spelling_nearest(name, conf->keys.names[section]);
    if (!nearest)
        return NULL;
    return conf_keys_find(&conf->keys, section, nearest);
}

/* Return the pair that starts at `at` in the line, with its key looked up and its value parsed. */
static struct conf_pair *new_pair(struct conf *conf, const struct conf_line *line, const char *at,
                                  const struct keyvalue_span *span)
{
    struct conf_pair *pair = ARENA_NEW(conf->arena, struct conf_pair);

    *pair = (struct conf_pair){
        .line = line,
        .name = arena_copy(conf->arena, at, span->key_length),
        .value = arena_copy(conf->arena, span->value, span->value_length),
        .start = (unsigned)(at - line->text),
        .end = (unsigned)(span->end - line->text),
        .spaced = span->spaced,
        .sign = span->sign,
    };
    pair->key = conf_keys_find(&conf->keys, line->section, pair->name);
    if (!pair->key) {
        pair->key = guess_key(conf, line->section, pair->name);
        pair->misspelled = pair->key != NULL;
    }
    if (pair->key)
        pair->fault = conf_parse_value(pair->key->type, pair->value, &pair->number);
    return pair;
}

/* Note the word at `at`, which is no pair, and return its end.  `last` is the pair before it, or
 * NULL. */
static const char *take_junk(struct conf *conf, struct conf_line *line, struct conf_pair *last,
                             const char *at)
{
    size_t length = strcspn(at, KEYVALUE_BLANKS);

    if (!line->junk) {
        line->junk = at;
        /* "a, b" is meant as one list. */
        if (last && (*at == ',' || text_ends_with(last->value, ",")))
            last->value = arena_format(conf->arena, "%s%.*s", last->value, (int)length, at);
    }
    return at + length;
}

/* Make the line a record if its first key starts one. */
static void recognise_record(struct conf *conf, struct conf_line *line)
{
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        if (line->section == records[i].from && conf_line_is(line, records[i].key)) {
            line->section = records[i].to;
            line->is_record = true;
        }
    }
    if (line->section == CONF_FRONT_END)
        conf->has_front_end = true;
}

void conf_split_line(struct conf *conf, struct conf_line *line, const size_t *row_ends)
{
    const char *at = keyvalue_skip_blanks(line->text);
    struct conf_pair *pair = NULL;
    unsigned rows_passed = 0;

    line->section = first_sections[line->file->kind];
    while (*at) {
        struct keyvalue_span span;
        enum keyvalue_match match = keyvalue_match(at, &span);

        if (match == KEYVALUE_NO_PAIR) {
            at = take_junk(conf, line, pair, at);
            at = keyvalue_skip_blanks(at);
            continue;
        }
        pair = new_pair(conf, line, at, &span);
        while (row_ends[rows_passed] <= pair->start)
            rows_passed++;
        pair->row = line->row + rows_passed;
        pair->empty = match == KEYVALUE_NO_VALUE;
        list_add(conf->arena, line->pairs, pair);
        if (line->pairs.count == 1)
            recognise_record(conf, line);
        if (!line->is_record && pair->key)
            *namemap_slot(conf->arena, &conf->settings, pair->key->name) = pair;
        at = keyvalue_skip_blanks(span.end);
    }
}

static bool has_key(const struct conf_pair *pair, const char *key)
{
    return pair->key && *pair->key->name == *key && strcmp(pair->key->name, key) == 0;
}

/* Return the last of the pairs that has this key, or NULL. */
static const struct conf_pair *last_of(struct conf_pairs pairs, const char *key)
{
    for (size_t i = pairs.count; i > 0; i--)
        if (has_key(pairs.items[i - 1], key))
            return pairs.items[i - 1];
    return NULL;
}

const struct conf_pair *conf_own(const struct conf_line *line, const char *key)
{
    return last_of(line->pairs, key);
}

const struct conf_pair *conf_inherited(const struct conf_line *line, const char *key)
{
    return last_of(line->inherited, key);
}

const struct conf_pair *conf_get(const struct conf_line *line, const char *key)
{
    const struct conf_pair *pair = last_of(line->pairs, key);

    if (pair)
        return pair;
    return last_of(line->inherited, key);
}

const struct conf_pair *conf_own_either(const struct conf_line *line, const char *key,
                                        const char *other)
{
    const struct conf_pair *pair = conf_own(line, key);

    if (pair)
        return pair;
    return conf_own(line, other);
}

const struct conf_pair *conf_get_either(const struct conf_line *line, const char *key,
                                        const char *other)
{
    const struct conf_pair *pair = conf_get(line, key);

    if (pair)
        return pair;
    return conf_get(line, other);
}

const struct conf_pair *conf_setting(const struct conf *conf, const char *key)
{
    return namemap_get(&conf->settings, key);
}

const char *conf_line_name(const struct conf_line *line)
{
    return line->pairs.items[0]->value;
}

bool conf_line_is(const struct conf_line *line, const char *key)
{
    return line->pairs.count > 0 && has_key(line->pairs.items[0], key);
}

bool conf_mentions(const struct conf *conf, const char *key, const char *text)
{
    return strcasestr(conf_text(conf_setting(conf, key), ""), text) != NULL;
}

const char *conf_select_type(const struct conf *conf)
{
    static const char family[] = "select/";
    const char *usual = conf->release >= 2311 ? "cons_tres" : "linear";
    const char *type = conf_text(conf_setting(conf, "SelectType"), usual);

    if (strncasecmp(type, family, strlen(family)) == 0)
        return type + strlen(family);
    return type;
}

bool conf_weighs_priorities(const struct conf *conf)
{
    if (!conf_setting(conf, "PriorityType"))
        return conf->release >= 2311;
    return conf_mentions(conf, "PriorityType", "multifactor");
}

bool conf_schedules_memory(const struct conf *conf)
{
    return strcasestr(conf_select_parameters(conf), "_Memory") != NULL;
}

const char *conf_select_parameters(const struct conf *conf)
{
    const struct conf_pair *pair = conf_setting(conf, "SelectTypeParameters");

    if (pair)
        return pair->value;
    if (conf->release >= 2108 && text_after(conf_select_type(conf), "cons_"))
        return "CR_Core_Memory";
    return "";
}
