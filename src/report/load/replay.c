/* What a timeline holds; replay_play.c reads its samples. */
#include "report/load/replay.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "report/render/overview.h"

#include "base/memory.h"

static int64_t microseconds(double seconds)
{
    return seconds > 0 && seconds < 1e11 ? llround(seconds * 1e6) : 0;
}

static const char *keep_name(struct replay *replay, const char *name)
{
    json_t *kept = json_from_text(name);

    return json_array_append_new(replay->names, kept) == 0 ? json_string_value(kept) : "";
}

/* The components of a heterogeneous job number their steps apart. */
static const char *step_name(struct replay *replay, const char *job, const char *step)
{
    AUTO_BUF struct buf name = {0};

    if (!*step || strcmp(job, replay->report->summary->job.id) == 0)
        return step;
    buf_printf(&name, "%s.%s", job, step);
    return keep_name(replay, buf_text(&name));
}

static struct timeline_series *add_series(struct timeline_node *node, struct replay_node *own,
                                          enum series_kind kind, const void *tally,
                                          const json_t *about)
{
    struct timeline_series *series = &node->series[node->series_count];

    own->tallies[node->series_count++] = tally;
    *series = (struct timeline_series){
        .kind = kind,
        .node = node,
        .about = about,
        .name = json_text_at(about, kind == SERIES_GPU ? "model" : "name"),
        .step = SIZE_MAX,
    };
    return series;
}

/* A node's tasks are in order of their steps. */
static void add_tasks(struct replay *replay, struct timeline_node *node, struct replay_node *own,
                      const struct node_summary *summary)
{
    for (const struct task_summary *task = summary->tasks;
         task < summary->tasks + summary->task_count; task++) {
        struct timeline_series *series =
            add_series(node, own, SERIES_TASK, task->tally, task->tally->about);

        series->name = "";
        series->number = task->number;
        series->from_us = MIN(microseconds(task->start_s), replay->timeline.length_us);
        series->to_us =
            MIN(microseconds(task->start_s + task->seconds), replay->timeline.length_us);
        if (task == summary->tasks || strcmp(task->step, task[-1].step) != 0 ||
            strcmp(task->job, task[-1].job) != 0)
            node->steps[node->step_count++] = (struct timeline_slice){
                step_name(replay, task->job, task->step), series->from_us, series->to_us};
        series->step = node->step_count - 1;

        struct timeline_slice *step = &node->steps[series->step];
        step->from_us = MIN(step->from_us, series->from_us);
        step->to_us = MAX(step->to_us, series->to_us);
    }
    if (node->step_count == 0)
        node->steps[node->step_count++] =
            (struct timeline_slice){"", 0, replay->timeline.length_us};
}

static void add_cgroups(struct replay *replay, struct timeline_node *node, struct replay_node *own,
                        const struct node_tally *tally)
{
    for (size_t i = 0; i < tally->step_count; i++) {
        const json_t *about = tally->steps[i]->about;
        const char *job = json_text_at(about, "step_job_id");
        const char *name = step_name(replay, *job ? job : replay->report->summary->job.id,
                                     json_text_at(about, "step"));

        for (size_t step = 0; step < node->step_count; step++)
            if (strcmp(node->steps[step].name, name) == 0) {
                add_series(node, own, SERIES_STEP, tally->steps[i], about)->step = step;
                break;
            }
    }
}

static bool add_node(struct replay *replay, size_t number)
{
    const struct node_summary *summary = &replay->report->summary->nodes[number];
    const struct node_tally *tally = summary->tally;
    struct timeline_node *node = &replay->timeline.nodes[number];
    struct replay_node *own = &replay->nodes[number];
    size_t room =
        summary->gpu_count + summary->task_count + tally->meter_count + tally->step_count + 1;

    node->name = summary->name;
    node->cpus = summary->cpus;
    node->series = array_new(room, sizeof(*node->series));
    node->steps = array_new(summary->task_count + 1, sizeof(*node->steps));
    own->tallies = array_new(room, sizeof(*own->tallies));
    if (!node->series || !node->steps || !own->tallies)
        return false;
    for (const struct gpu_summary *gpu = summary->gpus; gpu < summary->gpus + summary->gpu_count;
         gpu++)
        add_series(node, own, SERIES_GPU, gpu->tally, gpu->about)->number = gpu->index;
    add_tasks(replay, node, own, summary);
    add_cgroups(replay, node, own, tally);
    for (size_t i = 0; i < tally->meter_count; i++)
        add_series(node, own, tally->meters[i]->kind, tally->meters[i], tally->meters[i]->about);
    return true;
}

static int by_node_name(const void *name, const void *node)
{
    return strverscmp(name, ((const struct timeline_node *)node)->name);
}

static bool add_file(struct replay *replay, size_t number)
{
    const struct part *part = replay->report->tally->parts[number];
    const struct report_file *file = &replay->report->files[number];
    struct timeline_node *node = bsearch(part->node->name, replay->timeline.nodes,
                                         replay->timeline.node_count, sizeof(*node), by_node_name);
    int64_t interval_us = fact_time_us(part->run, "interval_us");

    if (!node)
        return true; /* it only launched the work */

    struct replay_node *own = &replay->nodes[node - replay->timeline.nodes];
    size_t *slot = array_push(&own->files, &own->file_count, sizeof(*slot));
    if (!slot)
        return false;
    *slot = number;
    if (interval_us > 0)
        node->interval_us = MIN(node->interval_us ?: NEVER_US, interval_us);
    for (size_t i = 0; i < file->series_count; i++)
        for (size_t j = 0; j < node->series_count; j++)
            if (own->tallies[j] == file->series[i].tally && !node->series[j].writer)
                node->series[j].writer = part;
    return true;
}

static int by_start(const void *left, const void *right)
{
    const struct timeline_slice *a = left, *b = right;

    return (a->from_us > b->from_us) - (a->from_us < b->from_us) ?: strverscmp(a->name, b->name);
}

static bool add_slice(struct timeline_slice **slices, size_t *count, struct timeline_slice slice)
{
    struct timeline_slice *slot = array_push(slices, count, sizeof(slice));

    if (slot)
        *slot = slice;
    return slot;
}

static bool add_slices(struct replay *replay)
{
    const struct summary *summary = replay->report->summary;
    const struct phases *phases = &summary->tally->phases;
    struct timeline *timeline = &replay->timeline;
    struct phase_walk walk = {.from_us = summary->start_us, .to_us = summary->end_us};
    bool added = true;

    /* The walk goes from the last phase to the first. */
    for (int64_t end_us = walk.to_us; summary->phase_count > 0 && phases_walk(phases, &walk);
         end_us = walk.until_us)
        if (phases->all[walk.phase].name)
            added &= add_slice(&timeline->phases, &timeline->phase_count,
                               (struct timeline_slice){phases->all[walk.phase].name,
                                                       walk.until_us - summary->start_us,
                                                       end_us - summary->start_us});
    for (size_t i = 0; i < summary->step_count; i++) {
        const struct step_summary *step = &summary->steps[i];

        added &=
            add_slice(&timeline->steps, &timeline->step_count,
                      (struct timeline_slice){
                          step_name(replay, step->job, step->step),
                          MIN(microseconds(step->start_s), timeline->length_us),
                          MIN(microseconds(step->start_s + step->seconds), timeline->length_us)});
    }
    if (timeline->phase_count > 0)
        qsort(timeline->phases, timeline->phase_count, sizeof(*timeline->phases), by_start);
    if (timeline->step_count > 0)
        qsort(timeline->steps, timeline->step_count, sizeof(*timeline->steps), by_start);
    return added;
}

int replay_init(struct replay *replay, struct report *report, struct err *err)
{
    const struct summary *summary = report->summary;
    struct timeline *timeline = &replay->timeline;

    *replay = (struct replay){.report = report, .names = json_array()};
    overview_title(summary, &replay->title);
    *timeline = (struct timeline){
        .title = buf_text(&replay->title),
        .job = keep_name(replay, overview_job(summary).text),
        .start_unix_us = microseconds(summary->start_unix_s) ?: -1,
        .length_us = summary->end_us - summary->start_us,
        .nodes = array_new(summary->node_count, sizeof(*timeline->nodes)),
        .play = replay_play,
    };
    replay->nodes = array_new(summary->node_count, sizeof(*replay->nodes));

    bool made = timeline->nodes && replay->nodes && add_slices(replay);
    while (made && timeline->node_count < summary->node_count)
        made = add_node(replay, timeline->node_count++);
    for (size_t i = 0; made && i < report->tally->part_count; i++)
        made = add_file(replay, i);
    return made ? 0 : err_set(err, ENOMEM, "cannot read the recording");
}

void replay_warn(const struct replay *replay, void (*warn)(const char *text))
{
    static const char *const lacks[] = {"recording.*", "job.*_missing", "window.*"};
    const json_t *warning;
    size_t i;

    json_array_foreach (replay->report->summary->warnings, i, warning)
        for (size_t j = 0; j < COUNT_OF(lacks); j++)
            if (fnmatch(lacks[j], json_text_at(warning, "id"), 0) == 0)
                warn(json_text_at(warning, "text"));
}

void replay_free(struct replay *replay)
{
    for (size_t i = 0; i < replay->timeline.node_count; i++) {
        free(replay->timeline.nodes[i].series);
        free(replay->timeline.nodes[i].steps);
        free(replay->nodes[i].tallies);
        free(replay->nodes[i].files);
    }
    free(replay->timeline.nodes);
    free(replay->timeline.phases);
    free(replay->timeline.steps);
    free(replay->nodes);
    buf_free(&replay->title);
    json_decref(replay->names);
    *replay = (struct replay){0};
}
