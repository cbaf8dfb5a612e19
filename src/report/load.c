#include "report/load.h"

#include <string.h>

#include "base/clock.h"
#include "node/proc.h"
#include "record/folder.h"

/* A writer on another node flushes every few seconds, but NFS may take a minute to show it. */
#define SILENCE_S 90.0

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

int report_load(const char *path, struct tally *tally, bool *alive, struct err *err)
{
    if (folder_read(path, &tally->sink, &tally->damage, err) != 0)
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
