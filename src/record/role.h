/* role.h - what a file's FRAME_RUN says of it: what its writer was doing, and how it kept time. */
#ifndef RECORD_ROLE_H
#define RECORD_ROLE_H

#include "base/json.h"

enum role {
    ROLE_COMMAND,  /* it ran a command, which is its one task */
    ROLE_LAUNCHER, /* the same, but the command only started the work: srun, or a login host */
    ROLE_RECORDER, /* it followed, on one node, the steps that another file's command launched */
    ROLE_STEP,     /* it followed one step on one node, for the plugin */
    ROLE_COUNT
};

const char *role_name(enum role role);
enum role role_of(const json_t *run);

static inline bool role_follows(enum role role)
{
    return role == ROLE_RECORDER || role == ROLE_STEP;
}

/* Is it the file that speaks for those started with it: the command's, or that of task 0? */
bool role_leads(const json_t *run);

/* Is it of a batch script, which lasts as long as its job? */
bool run_is_batch_step(const json_t *run);

/* Was it made from another program's file? */
static inline bool run_is_imported(const json_t *run)
{
    return *json_text_at(run, "imported");
}

/* How much it knows of when it began.  Only an imported log knows less than all. */
enum run_dating { RUN_DATED, RUN_TIME_OF_DAY, RUN_UNTIMED };
enum run_dating run_dating(const json_t *run);

/* How much of the time before a row its gauges describe, if more than three times that has passed
 * since the row before, so that the rest is a gap; else 0.  An import marks its own gaps. */
int64_t run_interval_after_gap_us(const json_t *run, int64_t since_last_row_us);

#endif
