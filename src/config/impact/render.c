/* This file shows the changes, their jobs and the procedure, as text and as JSON. */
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

/* Return the change as a sentence, with the nodes that it is about. */
static const char *headline(const struct impact *impact, const struct impact_change *change)
{
    const char *nodes = conf_fold_nodes(impact->arena, change->nodes);
    const char *text = change->text;

    if (strlen(nodes) > LONGEST_LIST)
        nodes =
            impact_text(impact, "%.*s... (%zu in all)", LONGEST_LIST, nodes, change->nodes.count);
    if (!change->finding && !text_ends_with(text, "."))
        text = impact_text(impact, "%s.", text);
    if (nodes[0] == '\0')
        return text;
    if (change->finding)
        return impact_text(impact, "%s (On %s.)", text, nodes);
    return impact_text(impact, "Node%s %s: %s", units_plural(change->nodes.count), nodes, text);
}

static const char *time_left(const struct impact *impact, const struct queue_job *job)
{
    if (job->is_pending)
        return "waiting";
    if (!job->seconds_left.known)
        return "no limit";
    return impact_text(impact, "%s", units_duration((double)job->seconds_left.value).text);
}

/* Return what becomes of the job, with a question mark if that is not certain. */
static const char *fate_of(const struct impact *impact, const struct impact_victim *victim)
{
    const char *fate = "requeued";

    if (victim->loss->fate == IMPACT_KILLS)
        fate = "killed";
    if (victim->certain)
        return fate;
    return impact_text(impact, "%s?", fate);
}

static void put_victims(const struct impact *impact, const struct impact_change *change,
                        struct page *page)
{
    struct page_table table = {
        .columns = {{.title = "        "},
                    {.title = "Job", .shrinks = true},
                    {.title = "Owner", .shrinks = true},
                    {.title = "Time left"},
                    {.title = "Fate"},
                    {.title = "Name", .shrinks = true}},
        .column_count = 6,
    };

    list_each (victim, change->victims) {
        const struct queue_job *job = victim->loss->job;

        page_table_add(&table, "");
        page_table_add(&table, job->label);
        page_table_add(&table, job->user);
        page_table_add(&table, time_left(impact, job));
        page_table_add(&table, fate_of(impact, victim));
        page_table_add(&table, job->name);
    }
    page_table(page, &table);
}

static void put_change(const struct impact *impact, const struct impact_change *change,
                       struct page *page)
{
    bool spared = change->reach != REACH_NOBODY && change->effect == IMPACT_NONE;
    const char *word = effects[change->effect].word;
    const char *detail = change->detail;

    if (change->finding && change->effect == IMPACT_UNKNOWN)
        word = "error";
    if (spared)
        word = "safe now";
    if (spared && detail)
        detail = impact_text(impact, "%s At present there is no such job.", detail);
    page_put(page, effects[change->effect].style, word, INDENT);
    page_wrap(page, PAGE_BOLD, INDENT, headline(impact, change));
    if (detail)
        page_wrap(page, PAGE_PLAIN, INDENT, detail);
    if (change->says && !spared)
        page_wrap(page, PAGE_DIM, INDENT, impact_text(impact, "Slurm logs: %s", change->says));
    if (change->victims.count > 0)
        put_victims(impact, change, page);
    page_newline(page);
}

/* Return a sentence on what all the changes together cost. */
static const char *describe_losses(const struct impact *impact)
{
    size_t killed = 0;
    size_t requeued = 0;
    const char *most = "";

    list_each (loss, impact->losses) {
        if (!loss->certain)
            most = " at most";
        if (loss->fate == IMPACT_KILLS)
            killed++;
        else
            requeued++;
    }
    if (killed + requeued > 0)
        return impact_text(
            impact, "Applied now, this%s kills %zu job%s and requeues %zu, which would start over.",
            most, killed, units_plural(killed), requeued);
    list_each (change, impact->changes) {
        if (change->effect != IMPACT_KILLS)
            continue;
        if (impact->cluster)
            return "This can kill jobs.";
        return "This can kill or requeue jobs; without --old, the live cluster says which.";
    }
    if (impact->has_grave_errors)
        return "Slurm would refuse these files, or drain nodes or fail jobs with them.";
    if (impact->worst == IMPACT_UNKNOWN)
        return "Not all of this is understood, so do not take it for safe.";
    return "No job is lost.";
}

/* Return a sentence on what applies the changes, or "" if the files must not be applied at all. */
static const char *describe_means(const struct impact *impact)
{
    const char *release =
        impact_text(impact, "Slurm %s", conf_release_name(impact->new->release).text);

    if (impact->has_errors)
        return "";
    if (impact->crashes_reconfigure)
        return impact_text(impact,
                           "%s needs a restart for it: a reconfigure would crash the controller.",
                           release);
    if (impact->means == MEANS_RESTART)
        return impact_text(impact, "%s needs a restart for it; a reconfigure is not enough.",
                           release);
    return impact_text(impact, "On %s a reconfigure is enough.", release);
}

void impact_render_steps(const struct impact *impact, time_t now, struct page *page)
{
    struct impact_steps steps = impact_procedure(impact, now);

    for (size_t i = 0; i < steps.count; i++) {
        page_put(page, PAGE_BOLD, impact_text(impact, "%2zu.", i + 1), STEP_INDENT);
        page_wrap(page, PAGE_PLAIN, STEP_INDENT, steps.items[i]->text);
        list_each (command, steps.items[i]->commands)
            finding_print_paste(command, COMMAND_INDENT, page);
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
              impact_text(impact, "%s %s", describe_losses(impact), describe_means(impact)));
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
    const char *text = headline(impact, change);
    const char *nodes = NULL;
    json_t *jobs = json_array();

    if (change->detail)
        text = impact_text(impact, "%s %s", text, change->detail);
    if (change->nodes.count > 0)
        nodes = conf_fold_nodes(impact->arena, change->nodes);
    list_each (victim, change->victims)
        json_array_append_new(jobs, victim_json(victim));
    return json_object_of((struct json_member[]){
        {"text", json_from_text(text)},
        {"effect", json_string(effects[change->effect].name)},
        {"jobs", jobs},
        {"can_end_jobs", json_boolean(change->reach != REACH_NOBODY)},
        {"nodes", json_from_text(nodes)},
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

static json_t *step_json(const struct impact_step *step)
{
    return json_object_of((struct json_member[]){
        {"text", json_from_text(step->text)},
        {"commands", texts_json(step->commands)},
        {0},
    });
}

json_t *impact_render_json(const struct impact *impact, time_t now)
{
    struct impact_steps steps = impact_procedure(impact, now);
    struct reading wait_seconds = {0};
    json_t *changes = json_array();
    json_t *procedure = json_array();

    if (impact->cluster)
        wait_seconds = impact_seconds_to_wait(impact);
    list_each (change, impact->changes)
        json_array_append_new(changes, change_json(impact, change));
    list_each (step, steps)
        json_array_append_new(procedure, step_json(step));
    return json_object_of((struct json_member[]){
        {"version", json_integer(1)},
        {"slurm_version", json_string(conf_release_name(impact->new->release).text)},
        {"live", json_boolean(impact->cluster)},
        {"changes", changes},
        {"needs", json_string(means_names[impact->means])},
        {"reconfigure_crashes", json_boolean(impact->crashes_reconfigure)},
        {"wait_seconds", json_from_reading(wait_seconds)},
        {"procedure", procedure},
        {"notes", texts_json(impact->remarks)},
        {0},
    });
}
