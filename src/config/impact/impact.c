/* This file gathers the changes, and the errors that the new files bring. */
#include "config/impact/parts.h"

#include "config/hardware.h"

void impact_add(struct impact *impact, struct conf_node *node, struct impact_change change)
{
    void **slot = namemap_slot(impact->arena, &impact->changes_by_text, change.text);
    struct impact_change *kept = *slot;

    if (!kept) {
        kept = ARENA_NEW(impact->arena, struct impact_change);
        *slot = kept;
        *kept = change;
        if (kept->means == MEANS_NONE)
            kept->means = MEANS_RECONFIGURE;
        list_add(impact->arena, impact->changes, kept);
        impact->means = MAX(impact->means, kept->means);
        if (change.crashes_reconfigure)
            impact->crashes_reconfigure = true;
        if (change.is_refused)
            impact->is_refused = true;
    }
    if (node)
        list_add(impact->arena, kept->nodes, node);
}

const char *impact_difference(const struct impact *impact, const char *key, const char *from,
                              const char *to)
{
    from = text_or(from, "");
    to = text_or(to, "");
    if (conf_same_value(key, from, to))
        return NULL;
    if (from[0] == '\0')
        return impact_text(impact, "%s is set to %s", key, to);
    if (to[0] == '\0')
        return impact_text(impact, "%s goes from %s to its default", key, from);
    return impact_text(impact, "%s goes from %s to %s", key, from, to);
}

/* Return true if the error drains a node, but leaves the daemons and the jobs running. */
static bool only_drains(const struct lint_finding *finding)
{
    static const enum rule_name rules[] = {
        RULE_TOO_MUCH_MEMORY,    RULE_TOO_MANY_CPUS,      RULE_GPUS_UNLISTED,
        RULE_GPU_WITHOUT_FILE,   RULE_TOO_FEW_DEVICES,    RULE_TYPES_DISAGREE,
        RULE_CORES_OUT_OF_RANGE, RULE_CORES_NOT_A_SOCKET, RULE_BAD_RESTRICTED_CORES,
    };

    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (finding->rule == rules[i])
            return true;
    return false;
}

/* Return a text that is the same for one error in the old files and in the new. */
static const char *identity_of(const struct impact *impact, const struct lint_finding *finding)
{
    return impact_text(impact, "%u %s %s", finding->rule,
                       text_or(finding->kind, finding->base.text),
                       conf_fold_nodes(impact->arena, finding->nodes));
}

/* Return true if, beside a live cluster, the new slurm.conf is the installed file itself. */
static bool is_edited_in_place(const struct impact *impact)
{
    return impact->cluster &&
           impact->files->files[SLURM_CONF]->inode == impact->new->files[SLURM_CONF]->inode;
}

/* Return the identities of the errors that the old files have, under the release that runs. */
static struct namemap find_old_errors(const struct impact *impact)
{
    struct lint_options options = {.machines = impact->machines, .plugins = impact->plugins};
    struct conf running = *impact->files;
    struct namemap errors = {0};

    if (impact->cluster)
        running.release = impact->cluster->release;

    struct lint_result result = lint_check(&running, &options);
    list_each (finding, result.findings)
        if (finding->base.severity == SEVERITY_FAIL)
            namemap_claim(impact->arena, &errors, identity_of(impact, finding), finding);
    return errors;
}

static void add_error(struct impact *impact, const struct lint_finding *finding)
{
    const char *place = finding->file->path;
    struct impact_change change = {
        .says = finding->says,
        .effect = IMPACT_UNKNOWN,
        .nodes = finding->nodes,
        .finding = finding,
    };

    if (finding->line)
        place = impact_text(impact, "%s:%u", place, finding->line->row);
    change.text =
        impact_text(impact, "Error %s in %s: %s", finding->base.id, place, finding->base.text);
    if (only_drains(finding)) {
        change.detail = "Its jobs go on, but no new one starts there.";
        change.effect = IMPACT_DRAINS;
    } else {
        impact->has_grave_errors = true;
    }
    impact->has_errors = true;
    impact_add(impact, NULL, change);
}

/* Return true if the daemons run in spite of the error, so that it may stay if the old files have
 * it too.  A running cluster is no proof of that for any other: its daemons may not have read the
 * installed files yet. */
static bool may_stay(const struct lint_finding *finding)
{
    return only_drains(finding) || finding->rule == RULE_NO_REAL_MEMORY;
}

/* Record each error of the new files as a change.  One that the old files have too may be none, but
 * that can be told only if they are `exact`ly what the cluster runs. */
static void add_errors(struct impact *impact, bool exact)
{
    struct lint_options options = {.machines = impact->machines, .plugins = impact->plugins};
    struct lint_result result = lint_check(impact->new, &options);
    struct namemap old_errors = {0};
    size_t old_count = 0;

    if (exact && !is_edited_in_place(impact))
        old_errors = find_old_errors(impact);
    list_each (finding, result.findings) {
        if (finding->base.severity != SEVERITY_FAIL)
            continue;
        if (namemap_get(&old_errors, identity_of(impact, finding)) && may_stay(finding))
            old_count++;
        else
            add_error(impact, finding);
    }
    if (old_count > 0)
        list_add(impact->arena, impact->remarks,
                 impact_text(impact,
                             "The new files keep %zu error%s of the old ones; see 'gpuward lint'.",
                             old_count, units_plural(old_count)));
}

/* Add a remark for each thing that the comparison cannot see, or has to assume. */
static void remark_on_sources(struct impact *impact, bool exact)
{
    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++)
        if (impact->new->files[kind]->is_spare)
            list_add(impact->arena, impact->remarks,
                     impact_text(impact, "There is no new %s, so %s is taken to stay.",
                                 conf_file_names[kind], impact->new->files[kind]->path));
    if (!exact)
        list_add(
            impact->arena, impact->remarks,
            "The installed slurm.conf is not the one that the controller runs, so the comparison "
            "is with what scontrol shows. That misses a setting which it does not show, or which "
            "was deleted and whose default is not known here. For those, also run with --old.");
    else if (is_edited_in_place(impact))
        list_add(impact->arena, impact->remarks,
                 "These are the installed files, so an edit of gres.conf or cgroup.conf shows only "
                 "if it is an error.");
}

static void add_unread_changes(struct impact *impact)
{
    list_each (name, impact->unread_changes) {
        struct impact_change change = {
            .text = impact_text(impact, "%s changes", name),
            .detail = "That file is not understood here. A mistake in it can stop a daemon, or "
                      "fail jobs.",
            .effect = IMPACT_UNKNOWN,
            .means = impact_restart_if_old(impact),
        };

        impact_add(impact, NULL, change);
    }
}

/* Drop the changes that would be safe in sound files, since nothing is safe in these. */
static void withhold_safe_changes(struct impact *impact)
{
    size_t kept = 0;

    list_each (change, impact->changes)
        if (change->effect != IMPACT_NONE)
            impact->changes.items[kept++] = change;
    if (kept < impact->changes.count)
        list_add(impact->arena, impact->remarks,
                 "The other changes are not judged until the errors are mended.");
    impact->changes.count = kept;
}

static int worst_first(const void *left, const void *right)
{
    const struct impact_change *a = *(struct impact_change *const *)left;
    const struct impact_change *b = *(struct impact_change *const *)right;

    if (a->effect != b->effect)
        return (int)b->effect - (int)a->effect;
    return strverscmp(a->text, b->text);
}

void impact_assess(struct impact *impact)
{
    bool exact = true;

    if (impact->cluster)
        impact->old = impact_live(impact, &exact);
    else
        impact->old = impact->files;
    remark_on_sources(impact, exact);
    add_errors(impact, exact);
    if (impact->new->incomplete || (exact && impact->files->incomplete)) {
        struct impact_change change = {
            .text = "Part of the files cannot be read, so they were not compared.",
            .detail = "'gpuward lint' says which part.",
            .effect = IMPACT_UNKNOWN,
        };

        impact_add(impact, NULL, change);
    } else {
        add_unread_changes(impact);
        impact_settings(impact);
        impact_nodes(impact);
        impact_partitions(impact); /* last, since it depends on the means */
    }
    if (impact->cluster)
        impact_jobs(impact);
    if (impact->has_grave_errors)
        withhold_safe_changes(impact);
    list_each (change, impact->changes)
        impact->worst = MAX(impact->worst, change->effect);
    if (impact->changes.count > 0)
        qsort(impact->changes.items, impact->changes.count, sizeof(void *), worst_first);
}
