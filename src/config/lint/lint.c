/* Running the rules, and keeping their findings: each once, in order, less those silenced. */
#include "config/lint/parts.h"

#define IGNORE_MARK "gpuward: ignore "

/* By a comment on the line itself. */
static bool is_silenced_at(const struct lint *lint, const struct conf_line *line, const char *id)
{
    const char *row = line->source;

    for (unsigned i = 0; row && i < line->row_count; i++, row = text_next_line(row)) {
        const char *mark = memmem(row, strcspn(row, "\n"), IGNORE_MARK, strlen(IGNORE_MARK));

        if (mark && strcasestr(arena_copy(lint->arena, mark, strcspn(mark, "\n")), id))
            return true;
    }
    return false;
}

static void merge(struct lint *lint, struct lint_finding *into, const struct lint_finding *finding)
{
    const struct conf_line *last =
        into->repeats.count > 0 ? into->repeats.items[into->repeats.count - 1]->line : into->line;

    if (finding->line && finding->line != last && finding->line != into->line) {
        struct lint_repeat *repeat = ARENA_NEW(lint->arena, struct lint_repeat);

        *repeat = (struct lint_repeat){finding->line, finding->fix};
        list_add(lint->arena, into->repeats, repeat);
    }
    list_each (node, finding->nodes)
        if (into->nodes.count == 0 || into->nodes.items[into->nodes.count - 1] != node)
            list_add(lint->arena, into->nodes, node);
}

void lint_add(struct lint *lint, struct lint_finding finding)
{
    const char *id = rule_get(finding.rule)->id;

    finding.line = finding.pair ? finding.pair->line : finding.line;
    finding.file = finding.line ? finding.line->file : finding.file ?: lint->conf->files[SLURM_CONF];

    bool silenced = finding.severity != LINT_ERROR &&
                    (conf_list_has(lint->ignore, id) ||
                     (finding.line && is_silenced_at(lint, finding.line, id)));
    void **slot = namemap_slot(lint->arena, &lint->kinds,
                               lint_text(lint, "%s %d %d %s", id, finding.severity, silenced,
                                         finding.kind ?: finding.text));
    if (!*slot) {
        struct lint_finding *first = *slot = ARENA_NEW(lint->arena, struct lint_finding);

        *first = finding;
        first->nodes = (struct conf_nodes){0};
        first->advice = finding.advice ?: rule_get(finding.rule)->cure;
        (*(silenced ? &lint->result.silenced : &lint->result.counts[finding.severity]))++;
        if (!silenced)
            list_add(lint->arena, lint->result.findings, first);
    }
    merge(lint, *slot, &finding);
}

void lint_want(struct lint *lint, const char *key, const char *value, struct lint_finding finding)
{
    const struct conf_pair *set = conf_setting(lint->conf, key);
    bool for_cgroups = conf_keys_find(&lint->conf->keys, CONF_CGROUP, key) != NULL;

    if (set) {
        finding.pair = set;
        finding.fix = lint_with(lint, set, value);
    } else {
        finding.add_to = lint->conf->files[for_cgroups ? CGROUP_CONF : SLURM_CONF];
        finding.fix = lint_text(lint, "%s=%s", key, value);
    }
    lint_add(lint, finding);
}

const char *lint_with(const struct lint *lint, const struct conf_pair *pair, const char *value)
{
    return conf_edit_set(lint->arena, pair->line->text, pair->name, value);
}

const char *lint_without(const struct lint *lint, const struct conf_pair *pair)
{
    return conf_edit_replace(lint->arena, pair, "");
}

const char *lint_place(const struct lint *lint, const struct conf_line *line)
{
    return lint_text(lint, "%s:%u", basename(line->file->path), line->row);
}

bool lint_knows_gres(const struct lint *lint, const char *name)
{
    return conf_list_has(conf_text(conf_setting(lint->conf, "GresTypes"), NULL), name);
}

static void survey_gpu_nodes(struct lint *lint)
{
    const struct conf_group *first = NULL;

    list_each (group, lint->conf->groups) {
        if (group->gpus == 0)
            continue;

        const struct conf_pair *gres = conf_get(group->line, "Gres");
        first = first ?: group;
        lint->first_gpus = lint->first_gpus ?: gres;
        lint->gpu_nodes_differ |= strcmp(gres->value, lint->first_gpus->value) != 0 ||
                                  group->sockets != first->sockets || group->cores != first->cores;
    }
}

static void check_each_node(struct lint *lint)
{
    const struct conf *conf = lint->conf;

    list_each (node, conf->nodes) {
        bool may_be_foreign =
            conf->devices_for_all.count > 0 && node->devices.count == 0 &&
            (lint->gpu_nodes_differ || (node->group->gpus == 0 && conf->nodes.count > 1));
        struct node_view view = {
            .node = node,
            .nodes = {&node, 1},
            .devices = conf_devices_of(conf, node),
            .machine = namemap_get(&lint->options->machines, node->name),
            .autodetects = conf_autodetect_of(conf, node) != NULL,
            .severity = error_if(!may_be_foreign),
        };

        lint_gres(lint, &view);
        lint_cores(lint, &view);
        if (view.machine)
            lint_hardware(lint, &view);
    }
}

static size_t order_of(const struct lint_finding *finding)
{
    return finding->line ? finding->line->order + 1 : 0;
}

static int by_place(const void *left, const void *right)
{
    const struct lint_finding *a = *(struct lint_finding *const *)left,
                              *b = *(struct lint_finding *const *)right;

    if (order_of(a) != order_of(b))
        return order_of(a) < order_of(b) ? -1 : 1;
    if (a->severity != b->severity)
        return a->severity > b->severity ? -1 : 1;
    return a->rule != b->rule ? (int)a->rule - (int)b->rule : strcmp(a->text, b->text);
}

static int by_order(const void *left, const void *right)
{
    const struct conf_line *a = (*(struct lint_repeat *const *)left)->line;
    const struct conf_line *b = (*(struct lint_repeat *const *)right)->line;

    return (a->order > b->order) - (a->order < b->order);
}

static void tidy_repeats(struct lint_finding *finding)
{
    size_t kept = 0, sorted = 1;

    while (sorted < finding->repeats.count &&
           by_order(&finding->repeats.items[sorted - 1], &finding->repeats.items[sorted]) < 0)
        sorted++;
    if (sorted >= finding->repeats.count)
        return;
    qsort(finding->repeats.items, finding->repeats.count, sizeof(void *), by_order);
    list_each (repeat, finding->repeats)
        if (kept == 0 || finding->repeats.items[kept - 1]->line != repeat->line)
            finding->repeats.items[kept++] = repeat;
    finding->repeats.count = kept;
}

struct lint_result lint_check(const struct conf *conf, const struct lint_options *options)
{
    static void (*const steps[])(struct lint * lint) = {
        lint_settings, /* first, since it silences others */
        lint_syntax,     lint_keys,       lint_values,  lint_nodes,  lint_devices,
        check_each_node, lint_partitions, lint_cluster, lint_copies,
    };
    struct lint lint = {conf->arena, conf, conf->release, options, .ignore = options->ignore};

    lint.gres_types = arena_split(lint.arena, conf_text(conf_setting(conf, "GresTypes"), NULL));
    lint.gres_types.count = MIN(lint.gres_types.count, LINT_MAX_PAIRS);
    survey_gpu_nodes(&lint);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        steps[i](&lint);
    list_each (finding, lint.result.findings)
        tidy_repeats(finding);
    if (lint.result.findings.count > 0)
        qsort(lint.result.findings.items, lint.result.findings.count, sizeof(void *), by_place);
    return lint.result;
}
