/* supervisor.h - the state of a run, and how it answers events.  run.c has the order of its stages.
 */
#ifndef RUN_LOCAL_SUPERVISOR_H
#define RUN_LOCAL_SUPERVISOR_H

#include "run/local/arrange.h"
#include "run/local/command.h"
#include "run/local/relay.h"
#include "run/marks.h"
#include "run/remote/remote_recorders.h"
#include "run/sampler_client.h"
#include "run/writer.h"

enum { HELPER_COUNT = SENTINEL_COUNT + 2 + SAMPLER_KIND_COUNT };

struct supervisor {
    const struct run_options *options;
    struct identity identity;
    struct arrangement arrangement;
    struct tee own; /* passes each event to the caller and to the file */
    struct tee **remote;
    size_t remote_count;
    struct command command;
    struct relay relay;
    struct marks marks;
    struct writer writer;
    struct sampler_clients samplers;
    struct remote_recorders remotes;
    struct child *helpers[HELPER_COUNT];
    int task_exit_fd; /* of the Slurm task that we descend from */
    int64_t start_us, hurry_until_us;
    bool released, marked, warned, launcher_noted;
};

/* Wait for one thing to happen, until the deadline at most, and deal with it. */
void supervisor_serve(struct supervisor *self, int64_t deadline_us);

/* Start a phase.  `arg` is the supervisor. */
void supervisor_mark(const char *name, void *arg);

#endif
