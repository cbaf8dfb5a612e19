#include "run/local/supervisor.h"

#include <string.h>

#include "base/clock.h"
#include "run/facts.h"

/* After Slurm's SIGTERM, its SIGKILL may come at any moment until KillWait has passed. */
#define HURRY_FOR_US (120 * SECOND_US)

static bool command_runs(const struct supervisor *self)
{
    return self->released && !self->command.ended;
}

static int64_t watch(void *owner, struct poll_set *set)
{
    struct supervisor *self = owner;

    poll_set_add(set, self->relay.fd, POLLIN, &self->signals_polled);
    if (!command_runs(self)) {
        self->task_polled = POLL_IDLE;
        return NEVER_US;
    }
    poll_set_add(set, self->task_exit_fd, POLLIN, &self->task_polled);
    return relay_due_us(&self->relay);
}

/* If this child is one of our helpers, reap it and return true. */
static bool reap_helper(pid_t pid, void *arg)
{
    const struct session *session = arg;

    for (size_t i = 0; i < session->helper_count; i++) {
        if (session->helpers[i]->pid == pid)
            return child_reap(session->helpers[i]);
    }
    return false;
}

/* Save what we have, because Slurm has sent SIGTERM or the task that we descend from has ended.
 *
 * Slurm signals only a task's first process, such as the batch shell, and kills all the rest within
 * milliseconds of its end.  A shell also ends by itself, but not while it waits for us. */
static void answer_termination(struct supervisor *self, int64_t now_us)
{
    struct session *session = &self->session;
    struct sigaction on_interrupt;

    sigaction(SIGINT, NULL, &on_interrupt);
    if (identity_job(&self->identity) && now_us >= self->writer.hurry_until_us) {
        bool in_background = on_interrupt.sa_handler == SIG_IGN;

        if (self->relay.terminated_by_slurm || !in_background)
            sink_give(session->sink, FRAME_JOB, facts_terminated(now_us));
        writer_flush(&self->writer);
        session_sample_now(session);
        remote_recorders_order(&session->remotes, WIRE_ASK);
        self->writer.hurry_until_us = now_us + HURRY_FOR_US;
    }
    self->relay.terminated_by_slurm = false;
    fs_close(&self->task_exit_fd);
}

static void serve(void *owner)
{
    struct supervisor *self = owner;
    int64_t now_us = clock_now_us();

    if (self->signals_polled != POLL_IDLE && relay_receive(&self->relay))
        command_reap(&self->command, reap_helper, &self->session);
    if (self->relay.continued_by_slurm)
        self->session.suspension.continued = true;
    self->relay.continued_by_slurm = false;
    if (self->released && (self->relay.terminated_by_slurm || self->task_polled == POLL_READY))
        answer_termination(self, now_us);
    if (self->command.ended) {
        self->session.end_us = self->command.end_us;
        relay_forget_command(&self->relay);
    } else if (self->released) {
        relay_deliver(&self->relay, now_us);
    }
}

static void release(void *owner)
{
    struct supervisor *self = owner;

    command_release(&self->command);
    self->released = true;
}

static bool user_gave_up(const void *owner)
{
    const struct supervisor *self = owner;

    return relay_holds(&self->relay, SIGINT) || relay_holds(&self->relay, SIGTERM);
}

/* Start recorders for an srun that we did not foresee: they come late, but most of a job is still
 * ahead.  If they cannot follow the launcher's work, say so once. */
static void answer_launcher(void *owner, const char *program)
{
    struct supervisor *self = owner;
    struct remote_recorders *remotes = &self->session.remotes;
    bool is_srun = strcmp(program, "srun") == 0;
    bool can_launch =
        remotes->child.fd >= 0 && !self->command.ended && self->recorders != RECORDERS_NEVER;

    if (is_srun && can_launch) {
        remote_recorders_order(remotes, WIRE_LAUNCH);
        return;
    }
    if (self->launcher_noted || (is_srun && remotes->launching))
        return;
    self->launcher_noted = true;
    note_launcher(self->session.sink, program, self->options->argv,
                  identity_job(&self->identity) != NULL);
}

const struct session_hooks supervisor_hooks = {
    .watch = watch,
    .serve = serve,
    .release = release,
    .gives_up = user_gave_up,
    .launcher_seen = answer_launcher,
};
