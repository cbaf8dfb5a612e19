/* This file runs the rules, and keeps their findings: each once, in order, less those silenced. */
#include "config/lint/parts.h"

#include "base/compare.h"

#define IGNORE_MARK "gpuward: ignore "

/* Return true if a comment on one of the line's own rows silences the rule with this id. */
static bool is_silenced_at(const struct lint *lint, const struct conf_line *line, const char *id)
{
    const char *row = line->source;

    for (unsigned i = 0; row && i < line->row_count; i++) {
        const char *mark = memmem(row, strcspn(row, "\n"), IGNORE_MARK, strlen(IGNORE_MARK));

        if (mark && strcasestr(arena_copy(lint->arena, mark, strcspn(mark, "\n")), id))
            return true;
        row = text_next_line(row);
    }
    return false;
}

/* Return true if the user has silenced this finding.  An error cannot be silenced. */
static bool is_silenced(const struct lint *lint, const struct lint_finding *finding)
{
    const char *id = finding->base.id;

    if (finding->base.severity == SEVERITY_FAIL)
        return false;
    if (conf_list_has(lint->ignore, id))
        return true;
    return finding->line && is_silenced_at(lint, finding->line, id);
}

/* Add the line and the nodes of `finding` to `into`, the first finding of its kind. */
static void merge(struct lint *lint, struct lint_finding *into, const struct lint_finding *finding)
{
    const struct conf_line *last = into->line;

    if (into->repeats.count > 0)
        last = into->repeats.items[into->repeats.count - 1]->line;
    if (finding->line && finding->line != last && finding->line != into->line) {
        struct lint_repeat *repeat = ARENA_NEW(lint->arena, struct lint_repeat);

        *repeat = (struct lint_repeat){.line = finding->line, .fix = finding->fix};
        list_add(lint->arena, into->repeats, repeat);
    }
    list_each (edit, finding->edits)
        list_add(lint->arena, into->edits, edit);
    list_each (node, finding->nodes)
        if (into->nodes.count == 0 || into->nodes.items[into->nodes.count - 1] != node)
            list_add(lint->arena, into->nodes, node);
}

/* Count the first finding of a kind, and return a copy of it that has no nodes or edits yet. Unless
 * it is silenced, the copy is in the result. */
static struct lint_finding *keep_first(struct lint *lint, const struct lint_finding *finding,
                                       bool silenced)
{
    struct lint_finding *first = ARENA_NEW(lint->arena, struct lint_finding);

    *first = *finding;
    first->nodes = (struct conf_nodes){0};
    first->edits = (struct lint_edits){0};
    first->base.advice = text_or(finding->base.advice, rule_get(finding->rule)->cure);
    if (silenced) {
        lint->result.silenced++;
    } else {
        lint->result.counts[finding->base.severity]++;
        list_add(lint->arena, lint->result.findings, first);
    }
    return first;
}

/* Make a warning of an error in a gres.conf that no daemon opens. */
static void soften_if_unread(const struct lint *lint, struct lint_finding *finding)
{
    if (finding->file->kind != GRES_CONF || finding->base.severity != SEVERITY_FAIL)
        return;
    if (lint->gres_types.count > 0 && lint_may_have_nodes(lint))
        return;
    finding->base.severity = SEVERITY_WARN;
    finding->base.text = lint_text(
        lint, "%s That is, once there are GresTypes and nodes; until then nothing reads gres.conf.",
        finding->base.text);
}

void lint_add(struct lint *lint, struct lint_finding finding)
{
    if (finding.pair)
        finding.line = finding.pair->line;
    if (finding.line)
        finding.file = finding.line->file;
    if (!finding.file)
        finding.file = lint->conf->files[SLURM_CONF];
    finding.base.id = rule_get(finding.rule)->id;
    finding.base.about = finding.file->path;
    soften_if_unread(lint, &finding);

    bool silenced = is_silenced(lint, &finding);
    const char *kind = lint_text(lint, "%s %d %d %s", finding.base.id, finding.base.severity,
                                 silenced, text_or(finding.kind, finding.base.text));
    void **first = namemap_slot(lint->arena, &lint->kinds, kind);

    if (!*first)
        *first = keep_first(lint, &finding, silenced);
    merge(lint, *first, &finding);
    lint_count_fix(lint, &finding);
}

const char *lint_with(const struct lint *lint, const struct conf_pair *pair, const char *value)
{
    return conf_edit_set(lint->arena, pair->line->text, pair->name, value);
}

const char *lint_without(const struct lint *lint, const struct conf_pair *pair)
{
    return conf_edit_replace(lint->arena, pair, "");
}

const char *lint_with_word(const struct lint *lint, const struct conf_pair *pair, const char *from,
                           const char *to)
{
    struct texts words = arena_split(lint->arena, pair->value);
    struct buf value = {0};
    const char *separator = "";

    if (strcmp(pair->value, from) == 0)
        return lint_with(lint, pair, to);
    list_each (word, words) {
        if (strcmp(word, from) == 0)
            word = to;
        buf_printf(&value, "%s%s", separator, word);
        separator = ",";
    }
    return lint_with(lint, pair, arena_take(lint->arena, &value));
}

const char *lint_without_word(const struct lint *lint, const struct conf_pair *pair,
                              const char *word)
{
    const char *rest = conf_list_without(lint->arena, pair->value, word);

    if (!*rest)
        return lint_without(lint, pair);
    return lint_with(lint, pair, rest);
}

const char *lint_when(const struct lint *lint, unsigned since, unsigned until)
{
    if (lint->release < since)
        return lint_text(lint, "only comes with Slurm %s", conf_release_name(since).text);
    if (until < CONF_OLDEST)
        return lint_text(lint, "was gone by %s", conf_release_name(CONF_OLDEST).text);
    return lint_text(lint, "is gone from %s on", conf_release_name(conf_release_after(until)).text);
}

bool lint_has_error(const struct lint *lint, const char *key)
{
    const struct conf_pair *pair = conf_setting(lint->conf, key);

    list_each (finding, lint->result.findings)
        if (pair && finding->pair == pair && finding->base.severity == SEVERITY_FAIL)
            return true;
    return false;
}

bool lint_within_limit(struct lint *lint, const struct conf_pair *pair, size_t count)
{
    if (count <= CONF_MAX_ENTRIES)
        return true;
    lint_error(lint, RULE_BAD_SYNTAX, .pair = pair, .base.advice = "Shorten it.",
               .base.text = lint_text(lint, "Not checked: %.60s has more than %d entries.",
                                      pair->name, CONF_MAX_ENTRIES));
    return false;
}

bool lint_has_plugin_file(const struct lint *lint, const char *name)
{
    list_each (file, lint->options->plugins.names)
        if (strcmp(file, name) == 0)
            return true;
    return false;
}

const char *lint_place(const struct lint *lint, const struct conf_line *line)
{
    return lint_text(lint, "%s:%u", basename(line->file->path), line->row);
}

struct conf_line *lint_top_of(const struct lint *lint, const struct conf_file *file)
{
    struct conf_line *line = ARENA_NEW(lint->arena, struct conf_line);

    *line = (struct conf_line){
        .file = file,
        .source = file->text,
        .text = "",
        .row = 1,
        .row_count = 1,
    };
    return line;
}

bool lint_may_have_nodes(const struct lint *lint)
{
    return lint->conf->nodes.count > 0 ||
           conf_number(conf_setting(lint->conf, "MaxNodeCount"), 0) > 0;
}

bool lint_knows_gres(const struct lint *lint, const char *name)
{
    return conf_list_has(conf_text(conf_setting(lint->conf, "GresTypes"), NULL), name);
}

/* Set lint->first_gpus and lint->gpu_nodes_differ. */
static void compare_gpu_nodes(struct lint *lint)
{
    const struct conf_group *first = NULL;

    list_each (group, lint->conf->groups) {
        if (group->gpus == 0)
            continue;

        const struct conf_pair *gres = conf_get(group->line, "Gres");
        if (!first) {
            first = group;
            lint->first_gpus = gres;
        }
        if (strcmp(gres->value, lint->first_gpus->value) != 0 || group->sockets != first->sockets ||
            group->cores != first->cores)
            lint->gpu_nodes_differ = true;
    }
}

/* Return true if this gres.conf may well be another node's own: it reaches the node only through
 * lines without NodeName, and the cluster's nodes are not alike. */
static bool may_be_foreign(const struct lint *lint, const struct conf_node *node)
{
    if (lint->conf->devices_for_all.count == 0 || node->devices.count > 0)
        return false;
    return lint->gpu_nodes_differ || (node->group->gpus == 0 && lint->conf->nodes.count > 1);
}

static void check_each_node(struct lint *lint)
{
    const struct conf *conf = lint->conf;

    list_each (node, conf->nodes) {
        struct node_view view = {
            .node = node,
            .nodes = only_node(&node),
            .devices = conf_devices_of(conf, node),
            .machine = namemap_get(&lint->options->machines, node->name),
            .autodetects = lint_detects(lint, node),
            .severity = error_if(!may_be_foreign(lint, node)),
        };

        if (view.devices.count > CONF_MAX_DEVICES) {
            lint_error(lint, RULE_BAD_SYNTAX, .file = conf->files[GRES_CONF], .nodes = view.nodes,
                       .base.text = lint_text(lint, "Not checked: a node has more than %d lines.",
                                              CONF_MAX_DEVICES),
                       .base.advice = "List its devices as ranges.");
            continue;
        }
        view.gpus = conf_take_devices(lint->arena, view.devices, node->group->gres, "gpu");
        lint_gres(lint, &view);
        lint_gpu_lines(lint, &view);
        lint_shares(lint, &view);
        lint_node_detection(lint, &view);
        lint_cores(lint, &view);
        if (view.machine)
            lint_hardware(lint, &view);
    }
}

/* Return the finding's place in the order of reading.  One without a line comes first. */
static size_t order_of(const struct lint_finding *finding)
{
    if (!finding->line)
        return 0;
    return finding->line->order + 1;
}

/* Order findings for qsort(): by line, then the gravest first, then by rule and by text. */
static int by_place(const void *left, const void *right)
{
    const struct lint_finding *a = *(struct lint_finding *const *)left;
    const struct lint_finding *b = *(struct lint_finding *const *)right;

    if (order_of(a) != order_of(b))
        return compare_unsigned(order_of(a), order_of(b));
    if (a->base.severity != b->base.severity)
        return compare_unsigned(b->base.severity, a->base.severity);
    if (a->rule != b->rule)
        return compare_unsigned(a->rule, b->rule);
    return strcmp(a->base.text, b->base.text);
}

/* Order a finding's repeats for qsort(), by line. */
static int by_order(const void *left, const void *right)
{
    const struct conf_line *a = (*(struct lint_repeat *const *)left)->line;
    const struct conf_line *b = (*(struct lint_repeat *const *)right)->line;

    return compare_unsigned(a->order, b->order);
}

static bool repeats_are_in_order(const struct lint_finding *finding)
{
    for (size_t i = 1; i < finding->repeats.count; i++)
        if (by_order(&finding->repeats.items[i - 1], &finding->repeats.items[i]) >= 0)
            return false;
    return true;
}

/* Sort the finding's repeats, and keep each line once. */
static void tidy_repeats(struct lint_finding *finding)
{
    size_t kept = 0;

    if (repeats_are_in_order(finding))
        return;
    qsort(finding->repeats.items, finding->repeats.count, sizeof(void *), by_order);
    list_each (repeat, finding->repeats)
        if (kept == 0 || finding->repeats.items[kept - 1]->line != repeat->line)
            finding->repeats.items[kept++] = repeat;
    finding->repeats.count = kept;
}

struct lint_result lint_check(const struct conf *conf, const struct lint_options *options)
{
    struct lint lint = {
        .arena = conf->arena,
        .conf = conf,
        .release = conf->release,
        .options = options,
        .ignore = options->ignore,
    };

    lint.gres_types = arena_split(lint.arena, conf_text(conf_setting(conf, "GresTypes"), NULL));
    if (!lint_within_limit(&lint, conf_setting(conf, "GresTypes"), lint.gres_types.count))
        lint.gres_types.count = 0;
    compare_gpu_nodes(&lint);

    lint_settings(&lint); /* first, since it silences others */
    lint_syntax(&lint);
    lint_keys(&lint);
    lint_values(&lint);
    lint_words(&lint);
    lint_plugins(&lint);
    lint_conflicts(&lint);
    lint_accounts(&lint);
    lint_nodes(&lint);
    lint_devices(&lint);
    lint_detection(&lint);
    check_each_node(&lint);
    lint_partitions(&lint);
    lint_starvation(&lint);
    lint_cluster(&lint);
    lint_copies(&lint);

    list_each (finding, lint.result.findings) {
        tidy_repeats(finding);
        lint_withdraw_fixes(&lint, finding);
    }
    if (lint.result.findings.count > 0)
        qsort(lint.result.findings.items, lint.result.findings.count, sizeof(void *), by_place);
    return lint.result;
}
