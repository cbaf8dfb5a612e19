/* This file withdraws each correction that would also change nodes which it does not suit.  A line
 * often holds for several nodes, and a rule looks at one at a time.  So a correction stays only if
 * the rule has offered the same one for every node that its line reaches. */
#include "config/lint/parts.h"

/* How many nodes a correction was offered for, and how many it would change. */
struct lint_votes {
    size_t offered, reached;
    const struct conf_node *last;
};

/* Return the key in lint->reach for a line.  `name` is "", or one key of a DEFAULT line. */
static const char *reach_key(const struct lint *lint, const struct conf_line *line,
                             const char *name)
{
    return lint_text(lint, "%zu %s", line->order, name);
}

static void add_reach(struct lint *lint, const struct conf_line *line, const char *name,
                      size_t nodes)
{
    void **count = namemap_slot(lint->arena, &lint->reach, reach_key(lint, line, name));

    if (!*count)
        *count = ARENA_NEW(lint->arena, size_t);
    *(size_t *)*count += nodes;
}

static size_t count_with_gpus(struct conf_nodes nodes)
{
    size_t count = 0;

    list_each (node, nodes)
        if (node->group->gpus > 0)
            count++;
    return count;
}

/* Fill lint->reach with the number of nodes for each NodeName line, each pair of a DEFAULT line,
 * and each line of gres.conf. */
static void measure_reach(struct lint *lint)
{
    size_t gpu_nodes = count_with_gpus(lint->conf->nodes);

    list_each (group, lint->conf->groups) {
        add_reach(lint, group->line, "", group->nodes.count);
        list_each (pair, group->line->inherited)
            if (!conf_own(group->line, pair->key->name))
                add_reach(lint, pair->line, pair->key->name, group->nodes.count);
    }
    list_each (device, lint->conf->devices) {
        if (device->for_all)
            add_reach(lint, device->line, "", gpu_nodes);
        else
            add_reach(lint, device->line, "", count_with_gpus(device->nodes));
    }
}

/* Return how many nodes the finding's correction would change. */
static size_t reach_of(struct lint *lint, const struct lint_finding *finding)
{
    if (lint->reach.count == 0)
        measure_reach(lint);

    const size_t *count = namemap_get(&lint->reach, reach_key(lint, finding->line, ""));
    if (!count && finding->pair && finding->pair->key)
        count = namemap_get(&lint->reach, reach_key(lint, finding->line, finding->pair->key->name));
    if (!count)
        return 0;
    return *count;
}

static const char *votes_key(const struct lint *lint, const struct lint_finding *finding,
                             const struct conf_line *line, const char *fix)
{
    return lint_text(lint, "%s %zu %s", finding->base.id, line->order, fix);
}

void lint_count_fix(struct lint *lint, const struct lint_finding *finding)
{
    if (!finding->fix || !finding->line || finding->nodes.count == 0 || finding->suits_all_nodes)
        return;

    const char *key = votes_key(lint, finding, finding->line, finding->fix);
    struct lint_votes *votes = namemap_get(&lint->votes, key);
    if (!votes) {
        votes = ARENA_NEW(lint->arena, struct lint_votes);
        votes->reached = reach_of(lint, finding);
        namemap_claim(lint->arena, &lint->votes, key, votes);
    }
    list_each (node, finding->nodes) {
        if (node != votes->last)
            votes->offered++;
        votes->last = node;
    }
}

/* Return true if `fix`, which may be NULL, would change a node that it was not offered for. */
static bool reaches_too_far(const struct lint *lint, const struct lint_finding *finding,
                            const struct conf_line *line, const char *fix)
{
    if (!fix || !line)
        return false;

    const struct lint_votes *votes = namemap_get(&lint->votes, votes_key(lint, finding, line, fix));
    return votes && votes->offered < votes->reached;
}

void lint_withdraw_fixes(const struct lint *lint, struct lint_finding *finding)
{
    if (finding->nodes.count == 0)
        return;
    list_each (repeat, finding->repeats)
        if (reaches_too_far(lint, finding, repeat->line, repeat->fix))
            repeat->fix = NULL;
    if (!reaches_too_far(lint, finding, finding->line, finding->fix))
        return;
    finding->fix = NULL;
    if (!finding->add_to)
        finding->base.advice =
            lint_text(lint,
                      "%s The line also holds for other nodes, which that may not suit, so give "
                      "these a line of their own.",
                      finding->base.advice);
}
