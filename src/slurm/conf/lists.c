/* This file expands the host lists in values, within a budget. */
#include "slurm/conf/parts.h"

#include <inttypes.h>
#include <string.h>

/* This limits all lists together, so that no file can keep us busy for long. */
#define MAX_NAMES_SPENT (UINT64_C(16) * CONF_MAX_NODES)

/* Keep a list that has a problem or a suffix, for lint to report. */
static void note_list(struct conf *conf, struct conf_names names)
{
    struct conf_names *kept = ARENA_NEW(conf->arena, struct conf_names);

    *kept = names;
    list_add(conf->arena, conf->odd_lists, kept);
    if (names.problem)
        conf->incomplete = true;
}

bool conf_spend(struct conf *conf, const struct conf_pair *pair, uint64_t count, uint64_t most)
{
    const char *problem;

    if (count <= most && count <= MAX_NAMES_SPENT - conf->names_spent) {
        conf->names_spent += count;
        return true;
    }
    if (count > most)
        problem = arena_format(
            conf->arena, "it stands for %" PRIu64 " names, far more than Slurm can hold", count);
    else
        problem = "with the lists before it, it stands for more names than can be checked";
    note_list(conf, (struct conf_names){.pair = pair, .problem = problem});
    return false;
}

bool conf_parse_list(struct conf *conf, const struct conf_pair *pair, const char *text,
                     struct hostlist *list)
{
    struct err err;

    if (hostlist_parse(text, list, &err) != 0) {
        const char *problem = arena_format(conf->arena, "%s", err.text);

        note_list(conf, (struct conf_names){.pair = pair, .problem = problem});
        return false;
    }
    if (list->has_suffix)
        note_list(conf, (struct conf_names){.pair = pair, .has_suffix = true});
    return true;
}

struct texts conf_expand_text(struct conf *conf, const struct conf_pair *pair, const char *text,
                              uint64_t most)
{
    AUTO_HOSTLIST struct hostlist list = {0};
    struct texts names = {0};

    if (*text && !strpbrk(text, "[, \t")) {
        list_add(conf->arena, names, text);
        return names;
    }
    if (!conf_parse_list(conf, pair, text, &list) || !conf_spend(conf, pair, list.count, most))
        return names;
    for (uint64_t i = 0; i < list.count; i++) {
        char name[HOSTLIST_NAME_SIZE];

        hostlist_name(&list, i, name);
        list_add(conf->arena, names, arena_copy(conf->arena, name, strlen(name)));
    }
    return names;
}

struct texts conf_expand(struct conf *conf, const struct conf_pair *pair, uint64_t most)
{
    if (!pair)
        return (struct texts){0};
    return conf_expand_text(conf, pair, pair->value, most);
}
