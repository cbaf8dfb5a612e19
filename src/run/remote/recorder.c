#include "run/remote/recorder.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/poll.h"
#include "base/text.h"
#include "run/facts.h"
#include "run/marks.h"
#include "run/remote/wire.h"
#include "run/sampler_client.h"

/* Without persistence mode a driver takes seconds to start, and nothing runs yet that could mind.
 */
#define READY_WITHIN_US (5 * SECOND_US)
#define LAST_ROWS_WITHIN_US (800 * MS_US)

struct recorder {
    struct identity identity;
    const struct sampler_plan *plan;
    struct encoder encoder;
    struct sampler_clients samplers;
    struct marks marks;
    int signal_fd;
    int64_t signalled_us[2]; /* by SIGCONT, and by SIGTERM */
    bool job_ends;
};

static void on_mark(const char *name, void *arg)
{
    sink_give(&((struct recorder *)arg)->encoder.sink, FRAME_MARK,
              facts_mark(name, clock_now_us()));
}

static void start(struct recorder *self)
{
    const struct identity *identity = &self->identity;

    sink_give(&self->encoder.sink, FRAME_RUN,
              facts_run(identity, NULL, self->plan->interval_us, clock_now_us()));
    samplers_order(&self->samplers, (struct sampler_order){.kind = ORDER_START,
                                                           .share_key = identity_share_key(
                                                               identity, identity->id, 0, 0)});
}

/* Returns false when it is time to finish. */
static bool obey(struct recorder *self)
{
    char orders[256];
    ssize_t length = read(STDIN_FILENO, orders, sizeof(orders));

    for (ssize_t i = 0; i < length; i++) {
        if (orders[i] == WIRE_START)
            start(self);
        else if (orders[i] == WIRE_MARK)
            samplers_order(&self->samplers, (struct sampler_order){.kind = ORDER_MARK});
        else if (orders[i] == WIRE_FINISH)
            return false;
    }
    return length > 0;
}

/* Slurm ends a job with SIGCONT and then SIGTERM.  If we stayed, it would wait out KillWait. */
static void take_signal(struct recorder *self)
{
    struct signalfd_siginfo info = {0};

    if (read(self->signal_fd, &info, sizeof(info)) <= 0)
        return;
    self->signalled_us[info.ssi_signo == SIGTERM] = clock_now_us();
    self->job_ends |= self->signalled_us[0] > 0 &&
                      llabs(self->signalled_us[1] - self->signalled_us[0]) < SECOND_US;
    samplers_order(&self->samplers, (struct sampler_order){.kind = ORDER_MARK});
}

/* Everything is sent at once: when a job is cancelled, its steps are killed with little warning. */
static bool serve(struct recorder *self)
{
    enum { ORDERS, SIGNALS, MARKS, FIRST_LANE };
    struct pollfd fds[FIRST_LANE + SAMPLER_KIND_COUNT] = {
        [ORDERS] = {.fd = STDIN_FILENO, .events = POLLIN},
        [SIGNALS] = {.fd = self->signal_fd, .events = POLLIN},
        [MARKS] = {.fd = self->marks.watch_fd, .events = POLLIN},
    };

    if (wire_send(STDOUT_FILENO, self->identity.node, &self->encoder) != 0)
        return false;
    samplers_pollfds(&self->samplers, fds + FIRST_LANE);
    poll_until(fds, COUNT_OF(fds), self->marks.next_look_us);
    if (fds[SIGNALS].revents)
        take_signal(self);
    if (fds[MARKS].revents || clock_now_us() >= self->marks.next_look_us)
        marks_look(&self->marks, false, on_mark, self);
    samplers_receive(&self->samplers, fds + FIRST_LANE);
    return (!fds[ORDERS].revents || obey(self)) && !(self->job_ends && self->samplers.running == 0);
}

static void finish(struct recorder *self)
{
    struct child *const helpers[] = {&self->samplers.all[SAMPLER_GPU].child,
                                     &self->samplers.all[SAMPLER_HOST].child};
    int64_t end_us = clock_now_us();

    samplers_order(&self->samplers, (struct sampler_order){.kind = ORDER_FINISH});
    marks_look(&self->marks, true, on_mark, self);
    marks_close(&self->marks);
    sink_give(&self->encoder.sink, FRAME_EXIT, json_pack("{sI}", "time_us", (json_int_t)end_us));
    samplers_await(&self->samplers, STAGE_FINISHED, end_us + LAST_ROWS_WITHIN_US);
    samplers_close(&self->samplers, clock_now_us() + 200 * MS_US);
    sink_give(&self->encoder.sink, FRAME_END, facts_end(helpers, COUNT_OF(helpers)));
    wire_send(STDOUT_FILENO, self->identity.node, &self->encoder);
    encoder_free(&self->encoder);
}

void recorder_main(struct sampler_plan *plan, const char *marks_path)
{
    static struct recorder self;
    sigset_t signals;

    /* `scancel --signal` is meant for the user's steps, but comes to every one. */
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCONT);
    sigaddset(&signals, SIGTERM);
    self.signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);

    identity_read(&self.identity, ROLE_RECORDER, NULL);
    text_copy(self.identity.id, sizeof(self.identity.id), plan->scope.run);
    self.plan = plan;
    plan->scope.job = self.identity.place.job;
    plan->gpus = GPUS_CLAIMED;
    plan->environment = environ;
    plan->never_takes_over = true;
    encoder_init(&self.encoder);
    samplers_init(&self.samplers, &self.encoder.sink);
    plan->kind = SAMPLER_GPU;
    samplers_open(&self.samplers, plan);
    plan->kind = SAMPLER_HOST;
    samplers_open(&self.samplers, plan);
    marks_open_remote(&self.marks, marks_path);
    samplers_await(&self.samplers, STAGE_READY, clock_now_us() + READY_WITHIN_US);
    sink_give(&self.encoder.sink, FRAME_ACK, json_object());
    while (serve(&self))
        continue;
    finish(&self);
}
