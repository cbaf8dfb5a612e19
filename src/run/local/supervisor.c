#include "run/local/supervisor.h"

#include <string.h>

#include "base/clock.h"
#include "base/poll.h"
#include "run/facts.h"

/* After Slurm's SIGTERM, its SIGKILL may come at any moment until KillWait has passed. */
#define HURRY_FOR_US (120 * SECOND_US)

void supervisor_mark(const char *name, void *arg)
{
    struct supervisor *self = arg;

    sink_give(&self->own.sink, FRAME_MARK,
              facts_mark(name, MIN(clock_now_us(), self->command.end_us)));
    self->marked = true;
}

static bool reap_helper(pid_t pid, void *arg)
{
    struct supervisor *self = arg;

    for (size_t i = 0; i < HELPER_COUNT; i++)
        if (self->helpers[i]->pid == pid)
            return child_reap(self->helpers[i]);
    return false;
}

/* Recorders come late, but most of a job is still ahead. */
static void answer_launcher(struct supervisor *self)
{
    if (strcmp(self->samplers.launcher, "srun") == 0 && self->remotes.child.fd >= 0 &&
        !self->command.ended && self->arrangement.plan.recorders != RECORDERS_NEVER) {
        remote_recorders_order(&self->remotes, WIRE_LAUNCH);
    } else if (!self->launcher_noted &&
               !(self->remotes.launching && strcmp(self->samplers.launcher, "srun") == 0)) {
        self->launcher_noted = true;
        arrange_note_launcher(&self->own.sink, self->samplers.launcher, self->options,
                              &self->identity);
    }
    self->samplers.launcher[0] = '\0';
}

/* Slurm signals only a task's first process, such as the batch shell, and kills all the rest within
 * milliseconds of its end.  A shell also ends by itself, but not while it waits for us. */
static void answer_termination(struct supervisor *self, int64_t now_us)
{
    struct sigaction on_interrupt;

    sigaction(SIGINT, NULL, &on_interrupt);
    if (*self->identity.place.job && now_us >= self->hurry_until_us) {
        if (self->relay.terminated_by_slurm || on_interrupt.sa_handler != SIG_IGN)
            sink_give(&self->own.sink, FRAME_JOB, facts_terminated(now_us));
        writer_flush(&self->writer);
        samplers_order(&self->samplers, (struct sampler_order){.kind = ORDER_MARK});
        remote_recorders_order(&self->remotes, WIRE_ASK);
        self->hurry_until_us = now_us + HURRY_FOR_US;
    }
    self->relay.terminated_by_slurm = false;
    fs_close(&self->task_exit_fd);
}

void supervisor_serve(struct supervisor *self, int64_t deadline_us)
{
    enum { SIGNALS, MARKS, WRITER, FLEET, TASK, FIRST_LANE };
    bool running = self->released && !self->command.ended;
    struct pollfd fds[FIRST_LANE + SAMPLER_KIND_COUNT] = {
        [SIGNALS] = {.fd = self->relay.fd, .events = POLLIN},
        [MARKS] = {.fd = running ? self->marks.watch_fd : -1, .events = POLLIN},
        [WRITER] = writer_pollfd(&self->writer),
        [FLEET] = {.fd = self->remotes.child.fd, .events = POLLIN},
        [TASK] = {.fd = running ? self->task_exit_fd : -1, .events = POLLIN},
    };

    samplers_pollfds(&self->samplers, fds + FIRST_LANE);
    if (running)
        deadline_us = MIN(MIN(deadline_us, relay_due_us(&self->relay)),
                          MIN(self->marks.next_look_us, self->writer.flush_us));
    poll_until(fds, COUNT_OF(fds), deadline_us);

    int64_t now_us = clock_now_us();
    if (fds[MARKS].revents || (running && now_us >= self->marks.next_look_us))
        marks_look(&self->marks, false, supervisor_mark, self);
    if (fds[FLEET].revents)
        remote_recorders_receive(&self->remotes);
    if (self->marked && running) {
        samplers_order(&self->samplers, (struct sampler_order){.kind = ORDER_MARK});
        remote_recorders_order(&self->remotes, WIRE_MARK);
    }
    self->marked = false;
    if (fds[SIGNALS].revents && relay_receive(&self->relay))
        command_reap(&self->command, reap_helper, self);
    if (self->released && (self->relay.terminated_by_slurm || fds[TASK].revents))
        answer_termination(self, now_us);
    if (self->command.ended)
        relay_forget_command(&self->relay);
    else if (running)
        relay_deliver(&self->relay, now_us);
    samplers_receive(&self->samplers, fds + FIRST_LANE);
    if (self->samplers.launcher[0])
        answer_launcher(self);
    self->writer.hurried = now_us < self->hurry_until_us;
    writer_serve(&self->writer, fds[WRITER].revents, now_us);
}
