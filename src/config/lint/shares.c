/* This file checks a node's shards and MPS shares against its lines of gres.conf and its GPUs. */
#include "config/lint/parts.h"

/* What slurmd takes for one kind of share. */
struct shares {
    const struct node_view *view;
    const char *name;
    uint64_t promised;
    struct conf_taken taken;
    struct namemap gpu_files;
};

/* Report that slurmd is left with several records for the shares, one of which has no file. */
static void report_mixed(struct lint *lint, const struct shares *shares)
{
    const struct node_view *view = shares->view;
    const struct conf_line *line = view->node->group->line;
    struct lint_finding finding = {
        .rule = RULE_BAD_SHARED_GRES,
        .base.severity = view->severity,
        .pair = conf_own(line, "Gres"),
        .line = line,
        .nodes = view->nodes,
        .base.text = lint_text(lint,
                               "Gres promises %" PRIu64 " of %s but gres.conf lists %" PRIu64
                               ", so slurmd does not start.",
                               shares->promised, shares->name, shares->taken.count),
        .says = "bad configuration, multiple configurations without \"File\"",
        .base.advice = "Give both files the same count.",
    };

    if (shares->taken.portions.count == 0 || shares->taken.shortfalls == 0) {
        finding.base.text = lint_text(
            lint, "Several types or lines of %s need a File for each, so slurmd does not start.",
            shares->name);
        finding.base.advice = "Give each a line with its GPUs' File, or declare one plain count.";
    } else if (shares->taken.portions.items[0]->files.count > 0) {
        finding.says = "multiple configurations with and without \"File\"";
    }
    lint_add(lint, finding);
}

/* Report a line some of whose shares are lost: on a file that is no GPU or has shares already, or
 * as the remainder of dividing them.  `seen` has the files of the earlier lines. */
static void check_portion(struct lint *lint, const struct shares *shares,
                          const struct conf_portion *portion, struct namemap *seen)
{
    const struct node_view *view = shares->view;
    struct lint_finding finding = {
        .rule = RULE_BAD_SHARED_GRES,
        .base.severity = view->severity,
        .pair = portion->device->file,
        .nodes = view->nodes,
    };

    if (portion->count % portion->files.count != 0) {
        finding.base.text = lint_text(lint,
                                      "%" PRIu64 " of %s do not divide evenly among %zu files, so "
                                      "the rest is lost and the node is drained.",
                                      portion->count, shares->name, portion->files.count);
        finding.says =
            lint_text(lint, "gres/%s count reported lower than configured", shares->name);
        finding.base.advice = "Give both files a count that does.";
        lint_add(lint, finding);
        return;
    }
    list_each (file, portion->files) {
        bool is_repeated = namemap_claim(lint->arena, seen, file, portion) != NULL;

        if (portion->count == 0 ||
            (!is_repeated && (view->autodetects || namemap_get(&shares->gpu_files, file))))
            continue;
        finding.kind = "no such GPU";
        finding.base.text = lint_text(lint,
                                      "%.100s is none of the node's GPUs, or has its shares "
                                      "already, so these are dropped and the node is drained.",
                                      file);
        finding.says = lint_text(lint,
                                 "Discarding gres/'shared' configuration (File=%.100s) without "
                                 "matching gres/'sharing' record",
                                 file);
        finding.base.advice = "Name each of the node's GPUs once.";
        lint_add(lint, finding);
        return;
    }
}

static void check_shares(struct lint *lint, const struct node_view *view, const char *name)
{
    struct conf_gres_list promised = view->node->group->gres;
    struct shares shares = {
        .view = view,
        .name = name,
        .promised = conf_gres_count(promised, name, NULL),
    };
    struct namemap seen = {0};

    if (shares.promised == 0 || !lint_knows_gres(lint, name))
        return;
    shares.taken = conf_take_devices(lint->arena, view->devices, promised, name);

    size_t fileless = shares.taken.shortfalls;
    list_each (portion, shares.taken.portions)
        if (portion->files.count == 0)
            fileless++;
    if (fileless > 0) {
        if (shares.taken.portions.count + shares.taken.shortfalls > 1)
            report_mixed(lint, &shares);
        return;
    }
    list_each (portion, view->gpus.portions)
        list_each (file, portion->files)
            namemap_claim(lint->arena, &shares.gpu_files, file, portion);
    list_each (portion, shares.taken.portions)
        check_portion(lint, &shares, portion, &seen);
}

void lint_shares(struct lint *lint, const struct node_view *view)
{
    if (lint->conf->incomplete || view->node->group->gpus == 0)
        return;
    check_shares(lint, view, "mps");
    if (lint->release >= 2205)
        check_shares(lint, view, "shard");
}
