/* facts.h - what a supervisor itself puts in a recording.  Each returns a frame's body. */
#ifndef RUN_FACTS_H
#define RUN_FACTS_H

#include "base/child.h"
#include "run/identity.h"
#include "run/local/command.h"

/* `argv` may be NULL. */
json_t *facts_run(const struct identity *identity, char *const *argv, int64_t interval_us,
                  int64_t start_us);

/* `status` is as from wait(); `totals` holds a task's channels. */
json_t *facts_ending(int status, const struct row *totals, int64_t time_us);
json_t *facts_exit(const struct command *command);

json_t *facts_mark(const char *name, int64_t time_us);

/* Slurm has begun to end the job. */
json_t *facts_terminated(int64_t time_us);

/* What we and these helpers have cost. */
json_t *facts_end(struct child *const *helpers, size_t count);

#endif
