/* supervisor.h - the state of `gpuward run`, and what the files of this folder share.
 *
 * run.c has the order of a run's stages, and supervisor.c its answers to events.
 */
#ifndef RUN_LOCAL_SUPERVISOR_H
#define RUN_LOCAL_SUPERVISOR_H

#include "run/local/command.h"
#include "run/local/relay.h"
#include "run/local/run.h"
#include "run/session.h"

struct supervisor {
    const struct run_options *options;
    struct identity identity;
    struct session session;
    struct writer writer;
    struct tee own;      /* passes each event of this node to the caller and to the file */
    struct tee **remote; /* the same for each recorder */
    size_t remote_count;
    struct err no_marks; /* why there is no file of marks */

    struct command command;
    struct relay relay;
    int task_exit_fd; /* of the Slurm task that we descend from, or -1 */
    enum poll_state signals_polled, task_polled;

    enum recorders recorders; /* when to start them */
    int64_t ask_after_us;     /* a shorter run asks nothing of the controller */
    bool released;            /* the command has been let go */
    bool warned;              /* the user has been told that the recording failed */
    bool launcher_noted;      /* the recording has the note that note_launcher() makes */
};

/* The supervisor's part in its session's loop.  The owner is a struct supervisor. */
extern const struct session_hooks supervisor_hooks;

/* Record a warning that the work of this launcher is in no figure, and what to do about it. */
void note_launcher(struct sink *sink, const char *program, char *const *argv, bool in_job);

/* Return the variables that the command's program will see: `inherited`, as a leading `env` in
 * `argv` would change it.  The caller frees the array, and the strings are the arguments' own.
 * Return NULL if memory runs out. */
char **environment_of_command(char *const *argv, char *const *inherited);

#endif
