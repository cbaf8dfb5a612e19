#include "report/load.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "node/proc.h"
#include "record/reader.h"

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

    double last_unix_s =
        json_real_at(run, "unix_us") / 1e6 + clock_seconds(part->last_us - part->start_us);
    double interval_s = (double)json_reading_at(run, "interval_us").value / 1e6;
    return clock_seconds(clock_read_us(CLOCK_REALTIME)) - last_unix_s < SILENCE_S + interval_s;
}

struct watcher {
    struct sink sink;
    struct part *part;
    size_t file, file_count;
    void (*progress)(const char *text);
    int64_t due_us;
    unsigned rows;
};

static void show_progress(struct watcher *watcher)
{
    const struct part *part = watcher->part;
    char text[128];

    if (!watcher->progress || !part->run || clock_now_us() < watcher->due_us)
        return;
    if (watcher->file_count > 1)
        text_format(text, sizeof(text), "Reading: file %zu of %zu", watcher->file + 1,
                    watcher->file_count);
    else
        text_format(text, sizeof(text), "Reading: %s of the run so far",
                    units_duration(clock_seconds(MAX(part->last_us - part->start_us, 0))).text);
    watcher->progress(text);
    watcher->due_us = clock_now_us() + SECOND_US / 4;
}

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct sink *next = &((struct watcher *)sink)->part->sink;

    next->fact(next, type, body);
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct watcher *watcher = (struct watcher *)sink;

    watcher->part->sink.row(&watcher->part->sink, row);
    if (++watcher->rows % ROWS_PER_LOOK == 0)
        show_progress(watcher);
}

static int load_file(const struct recording_file *file, struct tally *tally,
                     struct watcher *watcher, struct err *err)
{
    struct part *part = tally_add_part(tally, file->run ? json_text_at(file->run, "node") : NULL);

    if (!(watcher->part = part))
        return err_set(err, ENOMEM, "cannot read %s", file->path);
    if (file->run)
        on_fact(&watcher->sink, FRAME_RUN, file->run);

    int result = reader_read(file->path, &watcher->sink, &part->damage, err);
    tally_end_part(part);
    part->alive = part->run && !part->end && writer_is_alive(part);
    return result == 0 && !part->run ? reader_lacks_run(file->path, err) : result;
}

int report_load(const struct recording *recording, struct tally *tally,
                void (*progress)(const char *text), struct err *err)
{
    struct watcher watcher = {
        .sink = {on_fact, on_row},
        .file_count = recording->file_count,
        .progress = progress,
        .due_us = clock_now_us() + SECOND_US,
    };

    tally->earlier_attempts = recording->earlier_attempts;
    tally->unreadable_files = recording->unreadable_files;
    tally->unreadable_why = recording->unreadable_why;
    tally->phases.remembers_all = recording->file_count > 1;
    for (; watcher.file < recording->file_count; watcher.file++)
        if (load_file(&recording->files[watcher.file], tally, &watcher, err) != 0)
            return -1;
    tally_finish(tally);
    return 0;
}
