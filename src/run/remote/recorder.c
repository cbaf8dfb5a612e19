#include "run/remote/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "run/session.h"

/* Without persistence mode a driver takes seconds to start, and nothing runs yet that could mind.
 */
#define READY_WITHIN_US (5 * SECOND_US)
#define SAMPLERS_GONE_WITHIN_US (200 * MS_US)

enum recorder_stage {
    RECORDER_OPENING, /* orders and signals wait until the samplers are ready */
    RECORDER_LISTENING,
    RECORDER_FINISHING,
};

struct recorder {
    struct identity identity;
    int64_t interval_us;
    struct session session;
    struct encoder encoder;
    enum recorder_stage stage;
    enum poll_state orders_polled, signals_polled;
    int signal_fd;
    int64_t continued_us, terminated_us; /* when SIGCONT and SIGTERM last came, or 0 */
    bool job_ends;
    uint64_t said_running; /* what the run has been told of our tasks */
    bool said_leads;
};

static int64_t watch(void *owner, struct poll_set *set)
{
    struct recorder *self = owner;

    if (self->stage == RECORDER_LISTENING) {
        poll_set_add(set, STDIN_FILENO, POLLIN, &self->orders_polled);
        poll_set_add(set, self->signal_fd, POLLIN, &self->signals_polled);
    }
    return NEVER_US;
}

static void start(struct recorder *self)
{
    const struct identity *identity = &self->identity;

    session_begin(&self->session, identity, NULL, self->interval_us);
    suspension_expect(&self->session.suspension, 0);
    session_start_sampling(&self->session, identity_share_key(identity, identity->id, 0, 0));
}

/* Carry out the orders that have come.  Return false when it is time to finish. */
static bool obey(struct recorder *self)
{
    char orders[256];
    ssize_t length = read(STDIN_FILENO, orders, sizeof(orders));

    if (length < 0)
        return errno == EAGAIN;
    for (ssize_t i = 0; i < length; i++) {
        if (orders[i] == WIRE_START)
            start(self);
        else if (orders[i] == WIRE_MARK)
            session_sample_now(&self->session);
        else if (orders[i] == WIRE_FINISH)
            return false;
    }
    return length > 0;
}

/* Read a signal, and find out whether the job is ending.  Slurm ends one with SIGCONT and then
 * SIGTERM, and if we stayed, it would wait out KillWait. */
static void take_signal(struct recorder *self)
{
    struct signalfd_siginfo info = {0};

    if (read(self->signal_fd, &info, sizeof(info)) <= 0)
        return;
    if (info.ssi_signo == SIGTERM)
        self->terminated_us = clock_now_us();
    else
        self->continued_us = clock_now_us();
    if (self->continued_us > 0 && llabs(self->terminated_us - self->continued_us) < SECOND_US)
        self->job_ends = true;
    if (info.ssi_signo == SIGCONT)
        self->session.suspension.continued = true;
    session_sample_now(&self->session);
}

static void serve(void *owner)
{
    struct recorder *self = owner;

    if (self->stage != RECORDER_LISTENING)
        return;
    if (self->signals_polled != POLL_IDLE)
        take_signal(self);
    if (self->orders_polled != POLL_IDLE && !obey(self))
        self->stage = RECORDER_FINISHING;
}

static const struct session_hooks hooks = {.watch = watch, .serve = serve};

/* Block every signal, since `scancel --signal` is meant for the user's steps but comes to every
 * one. Return a descriptor that gives the two with which Slurm ends a job, or -1. */
static int block_signals(void)
{
    sigset_t signals;

    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCONT);
    sigaddset(&signals, SIGTERM);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void open_samplers(struct recorder *self, struct sampler_plan *plan)
{
    plan->scope.job = self->identity.place.job;
    plan->gpus = GPUS_CLAIMED;
    plan->environment = environ;
    plan->never_takes_over = true;
    plan->kind = SAMPLER_GPU;
    samplers_open(&self->session.samplers, plan);
    plan->kind = SAMPLER_HOST;
    samplers_open(&self->session.samplers, plan);
}

/* Tell the run if our tasks have changed, so that it knows whose marks count. */
static void report_tasks(struct recorder *self)
{
    const struct sampler_clients *samplers = &self->session.samplers;

    if (samplers->running == self->said_running && samplers->leads == self->said_leads)
        return;
    self->said_running = samplers->running;
    self->said_leads = samplers->leads;
    sink_give(
        &self->encoder.sink, FRAME_ACK,
        json_pack("{sIsb}", "running", (json_int_t)samplers->running, "leads", samplers->leads));
}

/* Record until we are told to finish, nobody listens, or the job's last task has gone.  Everything
 * is sent at once: when a job is cancelled, its steps are killed with little warning. */
static void record(struct recorder *self)
{
    self->stage = RECORDER_LISTENING;
    while (self->stage == RECORDER_LISTENING) {
        if (wire_send(STDOUT_FILENO, self->identity.node, &self->encoder) != 0)
            break;
        session_serve(&self->session, NEVER_US);
        report_tasks(self);
        if (self->job_ends && self->session.samplers.running == 0)
            break;
    }
    self->stage = RECORDER_FINISHING;
}

static void finish(struct recorder *self)
{
    struct session *session = &self->session;
    struct session_ending ending = {0};

    session->end_us = clock_now_us();
    ending.fact = json_pack("{sI}", "time_us", (json_int_t)session->end_us);
    session_finish(session, &ending);
    session_close(session, clock_now_us() + SAMPLERS_GONE_WITHIN_US, NEVER_US);
    wire_send(STDOUT_FILENO, self->identity.node, &self->encoder);
    encoder_free(&self->encoder);
}

void recorder_main(struct sampler_plan *plan, const char *marks_path)
{
    static struct recorder self;

    self.signal_fd = block_signals();
    self.interval_us = plan->interval_us;
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    identity_read(&self.identity, ROLE_RECORDER, NULL);
    text_copy(self.identity.id, sizeof(self.identity.id), plan->scope.run);
    encoder_init(&self.encoder);
    session_init(&self.session, &self.encoder.sink, &hooks, &self);
    self.session.forwards_marks = true;
    open_samplers(&self, plan);
    marks_open_remote(&self.session.marks, marks_path);
    session_await_ready(&self.session, clock_now_us() + READY_WITHIN_US);
    sink_give(&self.encoder.sink, FRAME_ACK, json_object());
    record(&self);
    finish(&self);
}
