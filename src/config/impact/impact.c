/* Gathering the changes, and the errors that the new files bring. */
#include "config/impact/parts.h"

#include "config/hardware.h"

void impact_add(struct impact *impact, struct conf_node *node, struct impact_change change)
{
    void **slot = namemap_slot(impact->arena, &impact->changes_by_text, change.text);
    struct impact_change *kept = *slot;

    if (!kept) {
        kept = *slot = ARENA_NEW(impact->arena, struct impact_change);
        *kept = change;
        kept->means = change.means ?: MEANS_RECONFIGURE;
        list_add(impact->arena, impact->changes, kept);
        impact->means = MAX(impact->means, kept->means);
        impact->crashes_reconfigure |= change.crashes_reconfigure;
        impact->is_refused |= change.is_refused;
    }
    if (node)
        list_add(impact->arena, kept->nodes, node);
}

const char *impact_difference(const struct impact *impact, const char *key, const char *from,
                              const char *to)
{
    if (conf_same_value(key, from ?: "", to ?: ""))
        return NULL;
    if (!from || !*from)
        return impact_text(impact, "%s is set to %s", key, to);
    return impact_text(impact, "%s goes from %s to %s", key, from, to && *to ? to : "its default");
}

/* These leave the daemons running, and the jobs. */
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

static const char *identity_of(const struct impact *impact, const struct lint_finding *finding)
{
    return impact_text(impact, "%u %s %s", finding->rule, finding->kind ?: finding->text,
                       conf_fold_nodes(impact->arena, finding->nodes));
}

/* An error that the old files have too is no change. */
static void add_errors(struct impact *impact, const struct conf *known)
{
    struct lint_result before = {0},
                       after = lint_check(impact->new,
                                          &(struct lint_options){.machines = impact->machines});
    struct namemap familiar = {0};
    size_t old_count = 0;

    if (known) {
        struct conf running = *known;

        running.release = impact->cluster ? impact->cluster->release : known->release;
        before = lint_check(&running, &(struct lint_options){.machines = impact->machines});
    }
    list_each (finding, before.findings)
        if (finding->severity == LINT_ERROR)
            namemap_claim(impact->arena, &familiar, identity_of(impact, finding), finding);
    list_each (finding, after.findings) {
        if (finding->severity != LINT_ERROR)
            continue;
        if (namemap_get(&familiar, identity_of(impact, finding))) {
            old_count++;
            continue;
        }
        impact->has_errors = true;
        impact_add(
            impact, NULL,
            (struct impact_change){
                impact_text(impact, "Error %s in %s%s: %s", rule_get(finding->rule)->id,
                            finding->file->path,
                            finding->line ? impact_text(impact, ":%u", finding->line->row) : "",
                            finding->text),
                only_drains(finding) ? "Its jobs go on, but no new one starts there." : NULL,
                finding->says, only_drains(finding) ? IMPACT_DRAINS : IMPACT_UNKNOWN,
                .nodes = finding->nodes, .finding = finding});
    }
    if (old_count > 0)
        list_add(impact->arena, impact->remarks,
                 impact_text(impact,
                             "The new files keep %zu error%s of the old ones; see 'gpuward lint'.",
                             old_count, units_plural(old_count)));
}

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
    else if (impact->cluster &&
             impact->files->files[SLURM_CONF]->inode == impact->new->files[SLURM_CONF]->inode)
        list_add(impact->arena, impact->remarks,
                 "These are the installed files, so an edit of gres.conf or cgroup.conf shows only "
                 "if it is an error.");
}

static int worst_first(const void *left, const void *right)
{
    const struct impact_change *a = *(struct impact_change *const *)left,
                               *b = *(struct impact_change *const *)right;

    return a->effect != b->effect ? (int)b->effect - (int)a->effect : strverscmp(a->text, b->text);
}

void impact_assess(struct impact *impact)
{
    bool exact = true;

    impact->old = impact->cluster ? impact_live(impact, &exact) : impact->files;
    remark_on_sources(impact, exact);
    add_errors(impact, exact && (!impact->cluster || impact->files->files[SLURM_CONF]->inode !=
                                                         impact->new->files[SLURM_CONF]->inode)
                           ? impact->files
                           : NULL);
    if (impact->new->incomplete || (exact && impact->files->incomplete)) {
        impact_add(
            impact, NULL,
            (struct impact_change){"Part of the files cannot be read, so they were not compared.",
                                   "'gpuward lint' says which part.", .effect = IMPACT_UNKNOWN});
    } else {
        impact_settings(impact);
        impact_nodes(impact);
        impact_partitions(impact); /* last, since it depends on the means */
    }
    if (impact->cluster)
        impact_jobs(impact);
    list_each (change, impact->changes)
        impact->worst = MAX(impact->worst, change->effect);
    if (impact->changes.count > 0)
        qsort(impact->changes.items, impact->changes.count, sizeof(void *), worst_first);
}
