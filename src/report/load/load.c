#include "report/load/load.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "node/proc.h"
#include "record/reader.h"
#include "report/diagnose/remarks.h"
#include "report/load/ending.h"
#include "report/load/window.h"

/* A writer on another node flushes every few seconds, but NFS may take a minute to show it. */
#define SILENCE_S 90.0

enum { ROWS_PER_LOOK = 128 }; /* at the clock */

static bool writer_is_alive(const struct part *part)
{
    const json_t *run = part->run;
    struct proc_stat stat;
    char boot_id[64];

    proc_boot_id(boot_id, sizeof(boot_id));
    if (*boot_id && strcmp(boot_id, json_text_at(run, "boot_id")) == 0 &&
        proc_namespace() == json_reading_at(run, "pid_namespace").value)
        return proc_read_stat((pid_t)json_reading_at(run, "pid").value, &stat) &&
               stat.state != 'Z' && stat.start_ticks == json_reading_at(run, "start_ticks").value;

    double silent_s = clock_seconds(clock_read_us(CLOCK_REALTIME)) - part_last_unix_s(part);
    double interval_s = (double)json_reading_at(run, "interval_us").value / 1e6;
    return silent_s < SILENCE_S + interval_s;
}

/* Stands first in line for a file's events, to show progress. */
struct watcher {
    struct sink sink;
    struct sink *next;
    struct report *report;
    size_t file;
    int64_t first_us;
    unsigned rows;
};

static void show_progress(const struct watcher *watcher, int64_t time_us)
{
    struct report *report = watcher->report;
    size_t file_count = report->recording->file_count;
    char text[128];

    if (!report->options.progress || clock_now_us() < report->progress_due_us)
        return;
    if (file_count > 1)
        text_format(text, sizeof(text), "Reading: file %zu of %zu", watcher->file + 1, file_count);
    else
        text_format(text, sizeof(text), "Reading: %s of the run so far",
                    units_duration(clock_seconds(MAX(time_us - watcher->first_us, 0))).text);
    report->options.progress(text);
    report->progress_due_us = clock_now_us() + SECOND_US / 4;
}

static void watch_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct sink *next = ((struct watcher *)sink)->next;

    next->fact(next, type, body);
}

static void watch_row(struct sink *sink, const struct row *row)
{
    struct watcher *watcher = (struct watcher *)sink;

    watcher->next->row(watcher->next, row);
    if (watcher->rows == 0)
        watcher->first_us = row->time_us;
    if (watcher->rows++ % ROWS_PER_LOOK == 0)
        show_progress(watcher, row->time_us);
}

/* `part` is the one that `sink` feeds, or NULL. */
static int read_file(struct report *report, size_t number, struct sink *sink, struct part *part,
                     struct err *err)
{
    const struct recording_file *file = &report->recording->files[number];
    struct window_filter filter;
    struct decoder_damage damage = {0};
    struct watcher watcher = {
        .sink = {watch_fact, watch_row},
        .next = report->windowed ? &filter.sink : sink,
        .report = report,
        .file = number,
    };

    window_filter_init(&filter, &report->window, report->tally->parts[number]->node->offset_us,
                       sink);
    if (file->run)
        watch_fact(&watcher.sink, FRAME_RUN, file->run);

    int result = reader_read(file->path, &watcher.sink, part ? &part->damage : &damage, err);
    window_filter_finish(&filter, part);
    return result;
}

int report_reread(struct report *report, size_t file, struct sink *sink, struct err *err)
{
    return read_file(report, file, sink, NULL, err);
}

/* Feeds a part, and notes where each series went. */
struct feeder {
    struct sink sink;
    struct part *part;
    struct report_file *file;
};

static void feed_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct feeder *feeder = (struct feeder *)sink;
    struct report_file *file = feeder->file;
    uint32_t id = (uint32_t)json_reading_at(body, "id").value;
    struct report_series *series;

    feeder->part->sink.fact(&feeder->part->sink, type, body);

    const struct stream *stream =
        type == FRAME_SERIES ? idmap_get(&feeder->part->streams, id) : NULL;
    if (stream && stream->kind != SERIES_PROCESS &&
        (series = array_push(&file->series, &file->series_count, sizeof(*series))))
        *series = (struct report_series){id, stream->gpu}; /* or whichever shares its place */
}

static void feed_row(struct sink *sink, const struct row *row)
{
    struct sink *next = &((struct feeder *)sink)->part->sink;

    next->row(next, row);
}

/* `whole` is the same file's part in the tally of the whole run, if this is of a window. */
static int load_file(struct report *report, size_t number, const struct part *whole,
                     struct err *err)
{
    const struct recording_file *file = &report->recording->files[number];
    struct part *part =
        tally_add_part(report->tally, file->run ? json_text_at(file->run, "node") : NULL);
    struct feeder feeder = {
        {feed_fact, feed_row}, part, report->files ? &report->files[number] : NULL};

    if (!part)
        return err_set(err, ENOMEM, "cannot read %s", file->path);
    if (whole) {
        part->node->placed = true;
        part->node->guessed = whole->node->guessed;
        part->node->offset_us = whole->node->offset_us;
    }

    int result = read_file(report, number, report->files ? &feeder.sink : &part->sink, part, err);
    tally_end_part(part);
    part->alive = whole ? whole->alive : part->run && !part->end && writer_is_alive(part);
    return result == 0 && !part->run ? reader_lacks_run(file->path, err) : result;
}

static int summarise(struct report *report, const struct tally *whole, struct err *err)
{
    const struct recording *recording = report->recording;
    struct tally *tally = report->tally = tally_new();

    if (report->options.will_replay)
        report->files = array_new(recording->file_count, sizeof(*report->files));
    if (!tally || (report->options.will_replay && !report->files))
        return err_set(err, ENOMEM, "cannot read %s", recording->files->path);
    tally->earlier_attempts = recording->earlier_attempts;
    tally->unreadable_files = recording->unreadable_files;
    tally->unreadable_why = recording->unreadable_why;
    tally->phases.remembers_all = recording->file_count > 1 || report->options.will_replay;
    for (size_t i = 0; i < recording->file_count; i++)
        if (load_file(report, i, whole ? whole->parts[i] : NULL, err) != 0)
            return -1;
    if (report->options.asks_slurm)
        ending_ask(report->tally, &report->options.slurm);
    tally_finish(tally);
    report->summary = summary_new(tally, report->options.tolerance);
    return report->summary ? 0 : err_set(err, ENOMEM, "cannot read %s", recording->files->path);
}

static void warn_of_overreach(struct summary *summary, int64_t by_us, const char *how)
{
    if (by_us > SECOND_US)
        notes_add(summary->warnings, NOTE_WARNING, "window.beyond",
                  "%s, by %s. The figures cover only the time that was recorded.", how,
                  units_duration(clock_seconds(by_us)).text);
}

static int load_window(struct report *report, struct err *err)
{
    AUTO_REPORT struct report whole = *report;

    whole.options.will_replay = false;
    if (summarise(&whole, NULL, err) != 0 ||
        bounds_place(&report->options.bounds, whole.summary, &report->window, err) != 0)
        return -1;
    report->windowed = true;
    if (summarise(report, whole.tally, err) != 0)
        return -1;

    /* What a job should ask for cannot be told from a part of it. */
    json_array_clear(report->summary->advice);
    warn_of_overreach(report->summary, report->window.asked_before_us,
                      "--from is before the start");
    warn_of_overreach(report->summary, report->window.asked_after_us, "--to is after the end");
    return 0;
}

int report_load(struct report *report, const struct recording *recording,
                const struct report_options *options, struct err *err)
{
    *report = (struct report){
        .recording = recording,
        .options = *options,
        .progress_due_us = clock_now_us() + SECOND_US,
    };
    return options->bounds.from.kind || options->bounds.to.kind ? load_window(report, err)
                                                                : summarise(report, NULL, err);
}

void report_free(struct report *report)
{
    for (size_t i = 0; report->files && i < report->recording->file_count; i++)
        free(report->files[i].series);
    free(report->files);
    summary_free(report->summary);
    tally_free(report->tally);
    *report = (struct report){0};
}
