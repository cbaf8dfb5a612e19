#include "report/load.h"

#include <string.h>

#include "base/clock.h"
#include "node/proc.h"
#include "record/folder.h"

/* A writer on another node flushes every few seconds, but NFS may take a minute to show it. */
#define SILENCE_S 90.0

enum { ROWS_PER_LOOK = 128 }; /* at the clock */

static bool writer_is_alive(const struct tally *tally)
{
    const json_t *run = tally->run;
    struct proc_stat stat;
    char boot_id[64];

    proc_boot_id(boot_id, sizeof(boot_id));
    if (*boot_id && strcmp(boot_id, json_text_at(run, "boot_id")) == 0 &&
        proc_namespace() == json_reading_at(run, "pid_namespace").value)
        return proc_read_stat((pid_t)json_reading_at(run, "pid").value, &stat) &&
               stat.state != 'Z' && stat.start_ticks == json_reading_at(run, "start_ticks").value;

    double last_unix_s =
        json_real_at(run, "unix_us") / 1e6 + clock_seconds(tally->last_us - tally->start_us);
    double interval_s = (double)json_reading_at(run, "interval_us").value / 1e6;
    return clock_seconds(clock_read_us(CLOCK_REALTIME)) - last_unix_s < SILENCE_S + interval_s;
}

struct watcher {
    struct sink sink;
    struct tally *tally;
    void (*progress)(double seconds);
    int64_t due_us;
    unsigned rows;
};

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct tally *tally = ((struct watcher *)sink)->tally;

    tally->sink.fact(&tally->sink, type, body);
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct watcher *watcher = (struct watcher *)sink;
    struct tally *tally = watcher->tally;

    tally->sink.row(&tally->sink, row);
    if (++watcher->rows % ROWS_PER_LOOK == 0 && tally->run && clock_now_us() >= watcher->due_us) {
        watcher->progress(clock_seconds(MAX(tally->last_us - tally->start_us, 0)));
        watcher->due_us = clock_now_us() + SECOND_US / 4;
    }
}

int report_load(const char *path, struct tally *tally, bool *alive,
                void (*progress)(double seconds), struct err *err)
{
    struct watcher watcher = {{on_fact, on_row}, tally, progress, clock_now_us() + SECOND_US, 0};

    if (folder_read(path, &watcher.sink, &tally->damage, err) != 0)
        return -1;
    if (!tally->run)
        return err_set(
            err, 0,
            "cannot read %s: it is damaged or cut short, and no description of the run is left",
            path);
    tally_finish(tally);
    *alive = !tally->end && writer_is_alive(tally);
    return 0;
}
