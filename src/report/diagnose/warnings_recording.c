/* This warns about what the recording lacks, and passes on the notes that its writers left in
 * it. */
#include "report/diagnose/remarks.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "slurm/hostlist.h"

struct node_names node_names_of(json_t *names)
{
    AUTO_FREE const char **list = array_new(json_object_size(names), sizeof(*list));
    AUTO_BUF struct buf folded = {0};
    struct node_names result = {""};
    size_t count = 0;

    if (!list)
        return result;
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
        list[count++] = json_object_iter_key(at);
    if (count > 0)
        hostlist_fold(list, count, &folded);
    text_copy(result.text, sizeof(result.text) - strlen("..."), buf_text(&folded));
    if (strlen(result.text) < folded.size)
        text_append(result.text, sizeof(result.text), "...");
    return result;
}

/* Return the nodes that have a file that stops early.  If there are none, it is the launcher's file
 * that does. */
static struct node_names name_cut_short(const struct summary *summary)
{
    AUTO_JSON json_t *cut = json_object();

    for (size_t i = 0; i < summary->node_count; i++)
        if (summary->nodes[i].cut_short)
            json_object_set_new(cut, summary->nodes[i].name, json_true());
    if (json_object_size(cut) == 0)
        return (struct node_names){"the launcher"};
    return node_names_of(cut);
}

/* Append warnings about files that stop early, are missing or cannot be read. */
static void about_missing(const struct summary *summary, json_t *list)
{
    const struct job_summary *job = &summary->job;

    if (summary->tally->part_count == 1 && summary->nodes->cut_short)
        notes_add(
            list, SEVERITY_WARN, "recording.partial",
            "The recording is partial: it stops after %s, because gpuward was killed or "
            "ran out of memory, or the node or the disk failed. The figures cover only that time.",
            units_duration(summary->wall_s).text);
    else if (summary->cut_files > 0)
        notes_add(list, SEVERITY_WARN, "recording.partial",
                  "The totals are partial: the recording of %s stops early, because gpuward was "
                  "killed or ran out of memory there, or the node or the disk failed.",
                  name_cut_short(summary).text);
    if (json_object_size(job->missing_nodes) > 0)
        notes_add(list, SEVERITY_WARN, "job.nodes_missing",
                  "The totals are partial: %s never reported. A node's file is missing if it "
                  "failed, or if it does not share the folder.",
                  node_names_of(job->missing_nodes).text);
    else if (job->missing_tasks > 0)
        notes_add(list, SEVERITY_WARN, "job.tasks_missing",
                  "The totals are partial: %zu task%s left no file.", job->missing_tasks,
                  units_plural(job->missing_tasks));
    if (summary->tally->unreadable_files > 0)
        notes_add(list, SEVERITY_WARN, "recording.unreadable",
                  "The totals are partial: %zu file%s could not be read. The first: %s.",
                  summary->tally->unreadable_files, units_plural(summary->tally->unreadable_files),
                  summary->tally->unreadable_why.text);
    if (job->others_elsewhere)
        notes_add(list, SEVERITY_OK, "job.one_task",
                  "The step has other tasks, which are not in this folder.");
}

static void about_job(const struct summary *summary, json_t *list)
{
    size_t earlier = summary->tally->earlier_attempts;

    if (earlier > 0)
        notes_add(list, SEVERITY_WARN, "job.requeued",
                  "The job was requeued. This is its last attempt; to see the %zu before it, "
                  "name their folders.",
                  earlier);
    if (summary->usage.oom_kills > 0)
        notes_add(list, SEVERITY_WARN, "memory.killed",
                  "The kernel killed a process for want of memory, so the peak is the limit and "
                  "not the need. Ask for more with --mem.");
    if (summary->task_count == 0 && !run_is_imported(summary->run) && summary->state != RUN_RUNNING)
        notes_add(list, SEVERITY_WARN, "job.no_tasks",
                  "No task was seen: srun started none, or they were over within a moment.");
}

/* Append the notes that the writers left.  One that only some of the nodes made starts with their
 * names, unless it is about the job. */
static void pass_on_notes(const struct summary *summary, json_t *list)
{
    const json_t *entry;
    size_t i;

    json_array_foreach (summary->tally->notes, i, entry) {
        const json_t *note = json_object_get(entry, "note");
        json_t *nodes = json_object_get(entry, "nodes");
        const char *id = json_text_at(note, "id");
        const char *text = json_text_at(note, "text");
        enum severity level = note_is_warning(note) ? SEVERITY_WARN : SEVERITY_OK;
        bool of_some = summary->node_count > 1 && json_object_size(nodes) < summary->node_count;

        if (of_some && !text_after(id, "job."))
            notes_add(list, level, id, "%s: %s", node_names_of(nodes).text, text);
        else
            notes_add(list, level, id, "%s", text);
    }
}

/* Append a note if no step held a GPU, and no warning says why.  A recorder cannot know that when
 * it starts. */
static void about_no_gpus(const struct summary *summary, json_t *list)
{
    const json_t *warning;
    size_t i;

    json_array_foreach (list, i, warning)
        if (text_after(json_text_at(warning, "id"), "gpu."))
            return;
    if (summary->gpu_count == 0 && *json_text_at(summary->run, "role"))
        notes_add(list, SEVERITY_OK, "gpu.none", "No step held a GPU.");
}

void warnings_about_recording(const struct summary *summary, json_t *list)
{
    if (summary->state == RUN_RUNNING)
        notes_add(list, SEVERITY_OK, "recording.running",
                  "The run goes on; these figures are up to 10 s old.");
    about_missing(summary, list);
    if (summary->damage.lost_frames > 0 || summary->damage.skipped_bytes > 0)
        notes_add(list, SEVERITY_WARN, "recording.damaged",
                  "The recording is damaged: %" PRIu64 " frames are lost and %" PRIu64
                  " bytes were skipped. Totals survive that, but peaks and phases may not.",
                  summary->damage.lost_frames, summary->damage.skipped_bytes);
    if (summary->tally->phases.overflowed)
        notes_add(list, SEVERITY_WARN, "phases.many",
                  "Only %d phase names are reported apart. Leave counters out of them: 'epoch', "
                  "not 'epoch 17'.",
                  PHASES_MAX - 2);
    about_job(summary, list);
    pass_on_notes(summary, list);
    about_no_gpus(summary, list);
}
