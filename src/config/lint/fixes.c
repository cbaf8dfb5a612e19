/* This file builds corrections that change a setting, together with whatever else that setting
 * needs in order to work and to harm no job. */
#include "config/lint/parts.h"

#include "config/confinement.h"
#include "config/sharing.h"

void lint_edit(const struct lint *lint, struct lint_finding *finding, const struct conf_line *line,
               const char *text)
{
    struct lint_edit *edit = ARENA_NEW(lint->arena, struct lint_edit);

    *edit = (struct lint_edit){.file = line->file, .line = line, .text = text};
    list_add(lint->arena, finding->edits, edit);
}

/* Add to the finding the edit that gives a setting this value, and return it. */
static const struct lint_edit *edit_setting(const struct lint *lint, struct lint_finding *finding,
                                            const char *key, const char *value)
{
    const struct conf_pair *set = conf_setting(lint->conf, key);
    struct lint_edit *edit = ARENA_NEW(lint->arena, struct lint_edit);

    if (set) {
        edit->file = set->line->file;
        edit->line = set->line;
        edit->text = lint_with(lint, set, value);
    } else {
        edit->file = lint->conf->files[SLURM_CONF];
        if (conf_keys_find(&lint->conf->keys, CONF_CGROUP, key))
            edit->file = lint->conf->files[CGROUP_CONF];
        edit->text = lint_text(lint, "%s=%s", key, value);
    }
    list_add(lint->arena, finding->edits, edit);
    return edit;
}

/* This function and the next three each add the edits that a new setting needs.  They return NULL,
 * or the advice to give if no edit would be safe. */
static const char *need_task_cgroup(const struct lint *lint, struct lint_finding *finding)
{
    const char *obstacle = confinement_obstacle(lint->conf);

    if (confinement_is_loaded(lint->conf))
        return NULL;
    if (obstacle)
        return lint_text(lint, "That takes task/cgroup in TaskPlugin. %s", obstacle);
    edit_setting(lint, finding, "TaskPlugin", confinement_task_plugins(lint->conf));
    return NULL;
}

/* Once memory is scheduled, a node without RealMemory takes no job, and a job without --mem takes
 * all of a node's memory unless there is a default. */
static const char *need_memory_figures(const struct lint *lint, struct lint_finding *finding)
{
    list_each (group, lint->conf->groups)
        if (!conf_get(group->line, "RealMemory"))
            return lint_text(lint, "%s Give each node its RealMemory first.", finding->base.advice);
    list_each (partition, lint->conf->partitions) {
        const struct conf_line *line = partition->line;

        if (partition->nodes.count == 0 || sharing_has_default_memory(lint->conf, line))
            continue;

        struct sharing_range mib = sharing_mib_per_cpu(partition);
        if (!sharing_is_narrow(mib))
            return lint_text(lint,
                             "%s Choose a DefMemPerCPU for %s first, whose nodes are too unlike "
                             "for one to be offered.",
                             finding->base.advice, partition->name);
        lint_edit(lint, finding, line,
                  conf_edit_number(lint->arena, line->text, "DefMemPerCPU", mib.least));
    }
    return NULL;
}

/* select/cons_tres needs a unit to hand out, where select/linear takes none. */
static const char *need_unit(const struct lint *lint, struct lint_finding *finding)
{
    const char *parameters = conf_select_parameters(lint->conf);
    bool has_unit = strcasestr(parameters, "CR_CPU") || strcasestr(parameters, "CR_Core") ||
                    strcasestr(parameters, "CR_Socket");

    if (has_unit && !conf_schedules_memory(lint->conf))
        return NULL;
    if (!has_unit && (*parameters || lint->release < 2108)) {
        parameters = conf_list_without(lint->arena, parameters, "CR_Memory");
        edit_setting(lint, finding, "SelectTypeParameters",
                     conf_list_with(lint->arena, parameters, "CR_Core_Memory"));
    }
    return need_memory_figures(lint, finding);
}

static const char *add_needs(const struct lint *lint, struct lint_finding *finding, const char *key,
                             const char *value)
{
    const struct conf *conf = lint->conf;

    if (strcmp(key, "ConstrainRAMSpace") == 0 && !conf_schedules_memory(conf))
        return "Schedule memory in SelectTypeParameters first, since ConstrainRAMSpace does "
               "nothing without that.";
    if (text_after(key, "Constrain"))
        return need_task_cgroup(lint, finding);
    if (strcmp(key, "TaskPlugin") == 0)
        return confinement_obstacle(conf);
    if (strcmp(key, "SelectType") == 0 && !text_after(conf_select_type(conf), "cons_"))
        return need_unit(lint, finding);
    if (strcmp(key, "SelectTypeParameters") == 0 && strcasestr(value, "_Memory"))
        return need_memory_figures(lint, finding);
    return NULL;
}

void lint_want(struct lint *lint, const char *key, const char *value, struct lint_finding finding)
{
    const struct conf_pair *set = conf_setting(lint->conf, key);
    const struct lint_edit *edit = edit_setting(lint, &finding, key, value);

    if (set)
        finding.pair = set;
    finding.suits_all_nodes = true;
    finding.base.advice = text_or(finding.base.advice, rule_get(finding.rule)->cure);

    const char *obstacle = add_needs(lint, &finding, key, value);
    if (obstacle) {
        finding.base.advice = obstacle;
        finding.edits = (struct lint_edits){0};
    } else if (finding.edits.count == 1) {
        finding.fix = edit->text;
        if (!edit->line)
            finding.add_to = edit->file;
        finding.edits = (struct lint_edits){0};
    }
    lint_add(lint, finding);
}

void lint_supersede(const struct lint *lint, struct lint_finding *finding, const char *setting)
{
    const char *word = strchr(setting, '=') + 1;
    const char *key = arena_copy(lint->arena, setting, strcspn(setting, "="));
    const struct conf_pair *set = conf_setting(lint->conf, key);
    bool is_enforced = confinement_is_loaded(lint->conf) && confinement_has_memory(lint->conf);

    if (strcmp(word, "OverMemoryKill") == 0 && is_enforced)
        return;
    if (set && conf_list_has(set->value, word))
        return;
    finding->base.advice = "Replace it.";
    finding->fix = setting;
    if (!set)
        return;
    finding->fix = NULL;
    lint_edit(lint, finding, finding->pair->line, "");
    edit_setting(lint, finding, key, conf_list_with(lint->arena, set->value, word));
}

/* Add an edit to `edits`, unless `seen` shows that it is there already. */
static void add_once(struct arena *arena, struct lint_edit edit, struct namemap *seen,
                     struct lint_edits *edits)
{
    if (!edit.text)
        return;

    const char *key = arena_format(arena, "%p %s", (const void *)edit.line, edit.text);
    if (namemap_claim(arena, seen, key, key))
        return;

    struct lint_edit *copy = ARENA_NEW(arena, struct lint_edit);
    *copy = edit;
    list_add(arena, *edits, copy);
}

/* Return what the correction `fix` of one of the finding's lines does. */
static struct lint_edit edit_for(const struct lint_finding *finding, const struct conf_line *line,
                                 const char *fix)
{
    if (finding->add_to)
        return (struct lint_edit){.file = finding->add_to, .text = fix};
    if (!line)
        return (struct lint_edit){0};
    return (struct lint_edit){.file = line->file, .line = line, .text = fix};
}

struct lint_edits lint_edits_of(struct arena *arena, const struct lint_finding *finding)
{
    struct lint_edits edits = {0};
    struct namemap seen = {0};

    add_once(arena, edit_for(finding, finding->line, finding->fix), &seen, &edits);
    list_each (repeat, finding->repeats)
        add_once(arena, edit_for(finding, repeat->line, repeat->fix), &seen, &edits);
    list_each (edit, finding->edits)
        add_once(arena, *edit, &seen, &edits);
    return edits;
}
