/* From a logical line to its pairs, and finding them again. */
#include "slurm/conf/parts.h"

#include <string.h>
#include <strings.h>

#include "base/spelling.h"
#include "base/text.h"
#include "slurm/conf/keyvalue.h"

enum { MAX_GUESSES = 2000 }; /* each compares with every key */

static const enum conf_section first_sections[CONF_KIND_COUNT] = {CONF_GLOBAL, CONF_GRES_GLOBAL,
                                                                  CONF_CGROUP, CONF_ACCT_GATHER};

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

/* A real key in the wrong place is no typo. */
static const struct conf_key *guess_key(struct conf *conf, enum conf_section section,
                                        const char *name)
{
    if (++conf->guesses_spent > MAX_GUESSES)
        return NULL;
    for (enum conf_section other = 0; other < CONF_SECTION_COUNT; other++)
        if (conf_keys_find(&conf->keys, other, name))
            return NULL;

    const char *nearest = spelling_nearest(name, conf->keys.names[section]);
    return nearest ? conf_keys_find(&conf->keys, section, nearest) : NULL;
}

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

void conf_split_line(struct conf *conf, struct conf_line *line, const size_t *joins)
{
    struct conf_pair *last = NULL;
    unsigned joined = 0;

    line->section = first_sections[line->file->kind];
    for (const char *at = line->text; *(at += strspn(at, KEYVALUE_BLANKS));) {
        struct keyvalue_span span;
        enum keyvalue_match match = keyvalue_match(at, &span);

        if (match == KEYVALUE_NO_PAIR) {
            size_t length = strcspn(at, KEYVALUE_BLANKS);

            /* "a, b" is meant as one list. */
            if (last && !line->junk && (*at == ',' || text_ends_with(last->value, ",")))
                last->value = arena_format(conf->arena, "%s%.*s", last->value, (int)length, at);
            line->junk = line->junk ?: at;
            at += length;
            continue;
        }

        struct conf_pair *pair = last = new_pair(conf, line, at, &span);
        while (joins[joined] <= pair->start)
            joined++;
        pair->row = line->row + joined;
        pair->empty = match == KEYVALUE_NO_VALUE;
        list_add(conf->arena, line->pairs, pair);
        for (size_t i = 0; i < COUNT_OF(records) && line->pairs.count == 1; i++) {
            if (line->section == records[i].from && conf_line_is(line, records[i].key)) {
                line->section = records[i].to;
                line->is_record = true;
            }
        }
        conf->has_front_end |= line->section == CONF_FRONT_END;
        if (!line->is_record && pair->key)
            *namemap_slot(conf->arena, &conf->settings, pair->key->name) = pair;
        at = span.end;
    }
}

static const struct conf_pair *last_of(struct conf_pairs pairs, const char *key)
{
    for (size_t i = pairs.count; i > 0; i--) {
        const struct conf_key *found = pairs.items[i - 1]->key;

        if (found && *found->name == *key && strcmp(found->name, key) == 0)
            return pairs.items[i - 1];
    }
    return NULL;
}

const struct conf_pair *conf_own(const struct conf_line *line, const char *key)
{
    return last_of(line->pairs, key);
}

const struct conf_pair *conf_get(const struct conf_line *line, const char *key)
{
    return last_of(line->pairs, key) ?: last_of(line->inherited, key);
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
    return last_of((struct conf_pairs){line->pairs.items, MIN(line->pairs.count, 1)}, key) != NULL;
}

bool conf_mentions(const struct conf *conf, const char *key, const char *text)
{
    return strcasestr(conf_text(conf_setting(conf, key), ""), text) != NULL;
}

const char *conf_select_type(const struct conf *conf)
{
    const char *type =
        conf_text(conf_setting(conf, "SelectType"), conf->release >= 2311 ? "cons_tres" : "linear");

    return strncasecmp(type, "select/", 7) == 0 ? type + 7 : type;
}

bool conf_schedules_memory(const struct conf *conf)
{
    return strcasestr(conf_select_parameters(conf), "_Memory") != NULL;
}

const char *conf_select_parameters(const struct conf *conf)
{
    bool has_default = conf->release >= 2108 && strncmp(conf_select_type(conf), "cons_", 5) == 0;

    return conf_text(conf_setting(conf, "SelectTypeParameters"),
                     has_default ? "CR_Core_Memory" : "");
}
