/* Changes, their jobs and the procedure, as text and as JSON. */
#include "config/impact/parts.h"

enum { INDENT = 10, STEP_INDENT = 4, COMMAND_INDENT = 6, LONGEST_LIST = 56 };

static const struct {
    const char *name, *word;
    enum page_style style;
} effects[] = {
    [IMPACT_NONE] = {"none", "safe", PAGE_GREEN},
    [IMPACT_DRAINS] = {"drains", "drains", PAGE_YELLOW},
    [IMPACT_REQUEUES] = {"requeues", "requeues", PAGE_RED},
    [IMPACT_KILLS] = {"kills", "kills", PAGE_RED},
    [IMPACT_UNKNOWN] = {"unknown", "unknown", PAGE_YELLOW},
};

static const char *const means_names[] = {"none", "reconfigure", "restart"};

static const char *headline(const struct impact *impact, const struct impact_change *change)
{
    const char *nodes = conf_fold_nodes(impact->arena, change->nodes);

    if (strlen(nodes) > LONGEST_LIST)
        nodes =
            impact_text(impact, "%.*s... (%zu in all)", LONGEST_LIST, nodes, change->nodes.count);

    if (change->finding)
        return *nodes ? impact_text(impact, "%s (On %s.)", change->text, nodes) : change->text;
    return impact_text(
        impact, "%s%s%s%s",
        *nodes ? impact_text(impact, "Node%s %s", units_plural(change->nodes.count), nodes) : "",
        *nodes ? ": " : "", change->text, text_ends_with(change->text, ".") ? "" : ".");
}

static const char *time_left(const struct impact *impact, const struct queue_job *job)
{
    if (job->is_pending)
        return "waiting";
    return job->seconds_left.known
               ? impact_text(impact, "%s", units_duration((double)job->seconds_left.value).text)
               : "no limit";
}

static void put_victims(const struct impact *impact, const struct impact_change *change,
                        struct page *page)
{
    struct page_table table = {
        .columns = {{.title = "        "},
                    {"Job", .shrinks = true},
                    {"Owner", .shrinks = true},
                    {.title = "Time left"},
                    {.title = "Fate"},
                    {"Name", .shrinks = true}},
        .column_count = 6,
    };

    list_each (victim, change->victims) {
        const struct queue_job *job = victim->loss->job;

        page_table_add(&table, "");
        page_table_add(&table, job->label);
        page_table_add(&table, job->user);
        page_table_add(&table, time_left(impact, job));
        page_table_add(&table,
                       impact_text(impact, "%s%s",
                                   victim->loss->fate == IMPACT_KILLS ? "killed" : "requeued",
                                   victim->certain ? "" : "?"));
        page_table_add(&table, job->name);
    }
    page_table(page, &table);
}

static void put_change(const struct impact *impact, const struct impact_change *change,
                       struct page *page)
{
    bool spared = change->reach != REACH_NOBODY && change->effect == IMPACT_NONE;

    page_put(page, effects[change->effect].style,
             spared ? "safe now" : effects[change->effect].word, INDENT);
    page_wrap(page, PAGE_BOLD, INDENT, headline(impact, change));
    if (change->detail)
        page_wrap(page, PAGE_PLAIN, INDENT,
                  impact_text(impact, "%s%s", change->detail,
                              spared ? " At present there is no such job." : ""));
    if (change->says && !spared)
        page_wrap(page, PAGE_DIM, INDENT, impact_text(impact, "Slurm logs: %s", change->says));
    if (change->victims.count > 0)
        put_victims(impact, change, page);
    page_newline(page);
}

static const char *describe_losses(const struct impact *impact)
{
    size_t killed = 0, requeued = 0;

    list_each (loss, impact->losses)
        (*(loss->fate == IMPACT_KILLS ? &killed : &requeued))++;
    if (killed + requeued > 0)
        return impact_text(
            impact, "Applied now, this kills %zu job%s and requeues %zu, which would start over.",
            killed, units_plural(killed), requeued);
    list_each (change, impact->changes)
        if (change->effect == IMPACT_KILLS)
            return impact->cluster ? "This can kill jobs."
                                   : "This can kill or requeue jobs; without --old, the live "
                                     "cluster says which.";
    return impact->worst == IMPACT_UNKNOWN
               ? "Not all of this is understood, so do not take it for safe."
               : "No job is lost.";
}

static const char *describe_means(const struct impact *impact)
{
    const char *release =
        impact_text(impact, "Slurm %s", conf_release_name(impact->new->release).text);

    if (impact->crashes_reconfigure)
        return impact_text(impact,
                           "%s needs a restart for it: a reconfigure would crash the controller.",
                           release);
    return impact_text(impact,
                       impact->means == MEANS_RESTART
                           ? "%s needs a restart for it; a reconfigure is not enough."
                           : "On %s a reconfigure is enough.",
                       release);
}

void impact_render_steps(const struct impact *impact, time_t now, struct page *page)
{
    struct impact_steps steps = impact_procedure(impact, now);

    for (size_t i = 0; i < steps.count; i++) {
        page_put(page, PAGE_BOLD, impact_text(impact, "%2zu.", i + 1), STEP_INDENT);
        page_wrap(page, PAGE_PLAIN, STEP_INDENT, steps.items[i]->text);
        list_each (command, steps.items[i]->commands) {
            page_put(page, PAGE_PLAIN, "", COMMAND_INDENT);
            page_put(page, PAGE_GREEN, command, 0);
            page_newline(page);
        }
    }
}

void impact_render_text(const struct impact *impact, time_t now, struct page *page)
{
    list_each (change, impact->changes)
        put_change(impact, change, page);
    list_each (remark, impact->remarks) {
        page_put(page, PAGE_DIM, "note", INDENT);
        page_wrap(page, PAGE_PLAIN, INDENT, remark);
        page_newline(page);
    }
    if (impact->changes.count == 0) {
        page_wrap(page, PAGE_PLAIN, 0, "Nothing changes.");
        return;
    }
    page_wrap(page, PAGE_BOLD, 0,
              impact_text(impact, "%s %s", describe_losses(impact),
                          impact->has_errors ? "" : describe_means(impact)));
    page_newline(page);
    impact_render_steps(impact, now, page);
}

static json_t *victim_json(const struct impact_victim *victim)
{
    const struct queue_job *job = victim->loss->job;

    return json_object_of((struct json_member[]){
        {"id", json_from_reading(reading_of(job->id))},
        {"label", json_from_text(job->label)},
        {"user", json_from_text(job->user)},
        {"name", json_from_text(job->name)},
        {"state", json_from_text(job->state)},
        {"time_left_seconds", json_from_reading(job->seconds_left)},
        {"effect", json_string(effects[victim->loss->fate].name)},
        {"certain", json_boolean(victim->certain)},
        {0},
    });
}

static json_t *change_json(const struct impact *impact, const struct impact_change *change)
{
    json_t *jobs = json_array();

    list_each (victim, change->victims)
        json_array_append_new(jobs, victim_json(victim));
    return json_object_of((struct json_member[]){
        {"text", json_from_text(impact_text(impact, "%s%s%s", headline(impact, change),
                                            change->detail ? " " : "", change->detail ?: ""))},
        {"effect", json_string(effects[change->effect].name)},
        {"jobs", jobs},
        {"can_end_jobs", json_boolean(change->reach != REACH_NOBODY)},
        {"nodes",
         json_from_text(change->nodes.count > 0 ? conf_fold_nodes(impact->arena, change->nodes)
                                                : NULL)},
        {"needs", json_string(means_names[change->means])},
        {"slurm_message", json_from_text(change->says)},
        {0},
    });
}

static json_t *texts_json(struct texts texts)
{
    json_t *array = json_array();

    list_each (text, texts)
        json_array_append_new(array, json_from_text(text));
    return array;
}

json_t *impact_render_json(const struct impact *impact, time_t now)
{
    struct impact_steps steps = impact_procedure(impact, now);
    json_t *changes = json_array(), *procedure = json_array();

    list_each (change, impact->changes)
        json_array_append_new(changes, change_json(impact, change));
    list_each (step, steps)
        json_array_append_new(procedure, json_object_of((struct json_member[]){
                                             {"text", json_from_text(step->text)},
                                             {"commands", texts_json(step->commands)},
                                             {0},
                                         }));
    return json_object_of((struct json_member[]){
        {"version", json_integer(1)},
        {"slurm_version", json_string(conf_release_name(impact->new->release).text)},
        {"live", json_boolean(impact->cluster)},
        {"changes", changes},
        {"needs", json_string(means_names[impact->means])},
        {"reconfigure_crashes", json_boolean(impact->crashes_reconfigure)},
        {"wait_seconds",
         impact->cluster ? json_from_reading(impact_seconds_to_wait(impact)) : json_null()},
        {"procedure", procedure},
        {"notes", texts_json(impact->remarks)},
        {0},
    });
}
