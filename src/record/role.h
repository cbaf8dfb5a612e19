/* role.h - what a file's FRAME_RUN says of it: what its writer was doing, and how it kept time. */
#ifndef RECORD_ROLE_H
#define RECORD_ROLE_H

#include "base/json.h"

/* A mark causes a sample.  After a burst of so many, writers take them only this often. */
enum { MARK_BURST = 10 };
#define MARK_SPACING_US (50 * MS_US)

/* So long after a mark, its writer sends what it has to the disk; and a reader then finds it. */
#define MARK_FLUSHED_AFTER_US (200 * MS_US)
#define MARK_READABLE_AFTER_US (300 * MS_US)

enum role {
    ROLE_COMMAND,  /* it ran a command, which is its one task */
    ROLE_LAUNCHER, /* the same, but the command only started the work: srun, or a login host */
    ROLE_RECORDER, /* it followed, on one node, the steps that another file's command launched */
    ROLE_STEP,     /* it followed one step on one node, for the plugin */
    ROLE_COUNT
};

/* Return the word for a role in a FRAME_RUN. */
const char *role_name(enum role role);

/* Return the role that a FRAME_RUN names, or ROLE_COMMAND if it names none that we know. */
enum role role_of(const json_t *run);

/* Return true if a writer with this role only watches tasks that it did not start. */
static inline bool role_follows(enum role role)
{
    return role == ROLE_RECORDER || role == ROLE_STEP;
}

/* Return true if the file speaks for those started with it: it is the command's, or that of task
 * 0. */
bool role_leads(const json_t *run);

/* Return true if the file is of a batch script, which lasts as long as its job. */
bool run_is_batch_step(const json_t *run);

/* Return true if the file was made from another program's file. */
static inline bool run_is_imported(const json_t *run)
{
    return *json_text_at(run, "imported") != '\0';
}

/* Return how much a file knows of when it began.  Only an imported log knows less than all. */
enum run_dating { RUN_DATED, RUN_TIME_OF_DAY, RUN_UNTIMED };
enum run_dating run_dating(const json_t *run);

/* Return 0 unless a row follows a gap, which is more than three intervals since the row before. If
 * it does, return the interval: its gauges describe only that much of the time before it.  An
 * import marks its own gaps, so it always gets 0. */
int64_t run_interval_after_gap_us(const json_t *run, int64_t since_last_row_us);

#endif
