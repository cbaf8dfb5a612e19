#include "run/local/run.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "run/facts.h"
#include "run/local/environment.h"
#include "run/local/launcher.h"
#include "run/local/supervisor.h"

/* Whatever hangs, the command starts within 2 s, and we return within 2 s of its end.  These are
 * counted from our start, and from its end. */
#define DECIDED_BY_US (400 * MS_US)
#define READY_BY_US (1400 * MS_US)
#define STARTED_BY_US (1600 * MS_US)
#define LAST_MARKS_BY_US (500 * MS_US)
#define LAST_ROWS_BY_US (800 * MS_US)
#define SAMPLERS_GONE_BY_US (1000 * MS_US)
#define WRITTEN_BY_US (1600 * MS_US)
#define ALL_GONE_BY_US (1700 * MS_US)

/* A sensor shows work late, which matters in a run between these lengths.  In a shorter one no
 * program has reached a GPU.  A wait for the sensor beyond the third puts the deadlines back. */
#define SHORTEST_GPU_RUN_US (4 * MS_US)
#define SHORT_RUN_US (10 * SECOND_US)
#define SENSOR_BY_US (400 * MS_US)

#define EXEC_BY_US (20 * MS_US)

/* Recorders on other nodes put both clocks back, by this much at most. */
#define RECORDERS_READY_BY_US (30 * SECOND_US)
#define RECORDERS_GONE_BY_US (AGENT_GONE_BY_US + SECOND_US)

static struct sink *add_node(const char *node, void *arg)
{
    struct supervisor *self = arg;
    char name[NAME_MAX];

    identity_file_name(&self->identity, node, name, sizeof(name));
    text_append(name, sizeof(name), ".steps");

    struct sink *part = self->options->add_part(node, self->options->arg);
    struct sink *file = part ? writer_add_file(&self->writer, name) : NULL;
    struct tee **slot =
        file ? array_push(&self->remote, &self->remote_count, sizeof(void *)) : NULL;
    return slot && (*slot = memory_alloc(sizeof(**slot))) ? tee_init(*slot, part, file) : NULL;
}

static void warn_once(struct supervisor *self, bool last_chance)
{
    if (self->writer.failure.text[0] && !self->warned && self->identity.place.local_task == 0)
        self->warned = self->options->recording_failed(&self->writer.failure, last_chance);
}

static bool user_gave_up(const struct supervisor *self)
{
    return relay_holds(&self->relay, SIGINT) || relay_holds(&self->relay, SIGTERM);
}

static bool is_decided(const struct supervisor *self)
{
    return self->remotes.decided;
}

static bool is_ready(const struct supervisor *self)
{
    return samplers_reached(&self->samplers, STAGE_READY) && self->writer.answered;
}

static bool recorders_are_ready(const struct supervisor *self)
{
    return remote_recorders_ready(&self->remotes);
}

static bool has_started(const struct supervisor *self)
{
    return samplers_reached(&self->samplers, STAGE_STARTED);
}

static bool recorders_are_gone(const struct supervisor *self)
{
    return self->remotes.child.fd < 0;
}

static bool has_finished(const struct supervisor *self)
{
    return samplers_reached(&self->samplers, STAGE_FINISHED) && recorders_are_gone(self);
}

static void await(struct supervisor *self, bool (*done)(const struct supervisor *self),
                  int64_t deadline_us)
{
    while (!done(self) && !user_gave_up(self) && clock_now_us() < deadline_us)
        supervisor_serve(self, deadline_us);
}

static void start_samplers(struct supervisor *self)
{
    const struct run_options *options = self->options;
    AUTO_FREE char **environment = environment_of_command(options->argv, environ);
    bool only_launches = self->identity.role == ROLE_LAUNCHER;
    struct sampler_plan plan = {
        .interval_us = options->interval_us,
        .sys_root = options->sys_root,
        .driver_dir = options->driver_dir,
        .devices = options->devices,
        .gpus = self->remotes.launching ? GPUS_REACHABLE : GPUS_VISIBLE,
        .environment = environment ?: environ,
        .without_meters = only_launches,
        .scope = identity_scope(&self->identity),
        .command = {.pid = self->command.pid, .reaper = getpid(), .reaped = self->command.reaped},
    };

    plan.kind = SAMPLER_GPU;
    if (!only_launches)
        samplers_open(&self->samplers, &plan);

    /* The host's sampler is the last, so it knows every helper but itself. */
    _Static_assert((int)HELPER_COUNT <= (int)PLAN_MAX_HELPERS, "");
    for (size_t i = 0; i < HELPER_COUNT; i++)
        plan.command.helpers[i] = self->helpers[i]->pid;
    plan.kind = SAMPLER_HOST;
    samplers_open(&self->samplers, &plan);
}

static void start_helpers(struct supervisor *self, int64_t begin_us)
{
    const struct run_options *options = self->options;
    const struct job_place *place = &self->identity.place;
    struct appender_plan folder;
    size_t count = 0;

    relay_open(&self->relay,
               &(struct sentinel_setup){options->argv, self->command.pid, self->marks.path});
    identity_plan_folder(&self->identity, options->output, &folder);
    writer_init(&self->writer);
    writer_open(&self->writer, &folder);
    samplers_init(&self->samplers, &self->own.sink);
    arrange_agent(&self->arrangement, options, &self->identity, self->marks.path);

    /* On a node of the job, its first task is here, and writes to our own file of marks. */
    remote_recorders_open(
        &self->remotes, self->arrangement.has_agent ? &self->arrangement.plan : NULL,
        &(struct remote_recorders_owner){&self->own.sink, add_node,
                                         place->off_allocation ? supervisor_mark : NULL, self});
    for (size_t i = 0; i < SENTINEL_COUNT; i++)
        self->helpers[count++] = &self->relay.sentinels[i].child;
    self->helpers[count++] = &self->writer.child;
    self->helpers[count++] = &self->remotes.child;
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++)
        self->helpers[count++] = &self->samplers.all[i].child;

    self->task_exit_fd = place->task_pid > 0 && place->task_pid != getpid() &&
                                 proc_kinship(getpid(), place->task_pid) == KIN_DESCENDANT
                             ? proc_open_pidfd(place->task_pid)
                             : -1;
    await(self, is_decided, begin_us + DECIDED_BY_US);
    if (self->remotes.launching && (place->off_allocation || launcher_is_srun(options->argv)))
        self->identity.role = ROLE_LAUNCHER;
    start_samplers(self);
}

/* Tasks of one step share what they both see only if they also share the folder. */
static uint64_t share_key(const struct supervisor *self)
{
    const struct identity *identity = &self->identity;

    if (identity->has_siblings)
        return *self->writer.path ? identity_share_key(identity, identity->id, self->writer.device,
                                                       self->writer.inode)
                                  : 0;
    return *identity->place.job ? identity_share_key(identity, identity->id, 0, 0) : 0;
}

static int check_can_start(const struct supervisor *self, struct err *err)
{
    if (self->relay.fd < 0)
        return err_set(err, EMFILE, "cannot watch for signals");
    if (self->writer.failure.code == EEXIST && self->options->output)
        return err_set(err, 0, "%s already holds a recording; remove it, or choose another -o",
                       self->options->output);
    return self->samplers.refusal.text[0] ? err_set(err, 0, "%s", self->samplers.refusal.text) : 0;
}

static void supervise(struct supervisor *self)
{
    relay_deliver_all(&self->relay);

    int64_t start_us = self->start_us = clock_now_us();
    remote_recorders_order(&self->remotes, WIRE_START);
    command_release(&self->command);
    self->released = true;
    sink_give(
        &self->own.sink, FRAME_RUN,
        facts_run(&self->identity, self->options->argv, self->options->interval_us, start_us));
    writer_begin(&self->writer, start_us);
    if (!*self->identity.place.job && launcher_is_srun(self->options->argv))
        text_copy(self->samplers.launcher, sizeof(self->samplers.launcher), "srun");

    /* From now on the file opens, whatever happens.  But a mistyped command should leave none. */
    if (command_exec_error(&self->command, start_us + EXEC_BY_US) == 0)
        writer_flush(&self->writer);
    while (!self->command.ended) {
        warn_once(self, false);
        supervisor_serve(self, NEVER_US);
        if (self->command.stop_signal != 0 && !self->command.ended) {
            writer_flush(&self->writer);
            relay_stop_with_command(&self->relay, self->command.stop_signal);
        }
        self->command.stop_signal = 0;
    }
}

static void take_last_marks(struct supervisor *self)
{
    while (marks_look(&self->marks, true, supervisor_mark, self)) {
        if (clock_now_us() >= self->command.end_us + LAST_MARKS_BY_US) {
            sink_note(&self->own.sink, NOTE_WARNING, "marks.file",
                      "The last marks came faster than they could be read, and are missing.");
            return;
        }
    }
}

/* A job that Slurm is ending has no time to spare. */
static bool should_await_sensor(const struct supervisor *self)
{
    int64_t lasted_us = self->command.end_us - self->start_us;

    return lasted_us >= SHORTEST_GPU_RUN_US && lasted_us < SHORT_RUN_US &&
           self->command.end_us >= self->hurry_until_us && !WIFSIGNALED(self->command.status);
}

/* Returns `end_us`, put back by any long wait for a sensor. */
static int64_t await_samplers(struct supervisor *self, int64_t end_us)
{
    for (;;) {
        await(self, has_finished, end_us + LAST_ROWS_BY_US);
        if (self->samplers.lingers_until_us - SENSOR_BY_US <= end_us)
            return end_us;
        end_us = self->samplers.lingers_until_us - SENSOR_BY_US;
    }
}

/* Returns the time that the remaining deadlines count from. */
static int64_t take_last_rows(struct supervisor *self)
{
    int64_t end_us = self->command.end_us;
    bool worth_asking =
        self->remotes.launching || (self->arrangement.plan.ask_after_us <= end_us - self->start_us);

    samplers_order(
        &self->samplers,
        (struct sampler_order){.kind = ORDER_FINISH, .awaits_sensor = should_await_sensor(self)});
    take_last_marks(self);
    sink_give(&self->own.sink, FRAME_EXIT, facts_exit(&self->command));
    if (self->command.status != 0 && worth_asking)
        remote_recorders_order(&self->remotes, WIRE_ASK);
    remote_recorders_order(&self->remotes, WIRE_FINISH);
    end_us = await_samplers(self, end_us);
    if (!self->remotes.launching)
        return end_us;
    await(self, recorders_are_gone, end_us + RECORDERS_GONE_BY_US);
    return MAX(end_us, clock_now_us() - LAST_ROWS_BY_US);
}

static void finish(struct supervisor *self, bool keep)
{
    int64_t end_us = keep ? take_last_rows(self) : self->command.end_us;

    remote_recorders_close(&self->remotes);
    samplers_close(&self->samplers, end_us + SAMPLERS_GONE_BY_US);
    sink_give(&self->own.sink, FRAME_END, facts_end(self->helpers, HELPER_COUNT));
    for (size_t i = 0; i < SENTINEL_COUNT; i++)
        child_kill(&self->relay.sentinels[i].child);
    writer_finish(&self->writer, !keep, end_us + WRITTEN_BY_US);
    child_kill(&self->writer.child);
    marks_close(&self->marks);
    for (size_t i = 0; i < HELPER_COUNT; i++)
        child_wait(self->helpers[i], end_us + ALL_GONE_BY_US);
    if (keep)
        warn_once(self, true);
    relay_close(&self->relay);
    fs_close(&self->task_exit_fd);
    command_free(&self->command);
    for (size_t i = 0; i < self->remote_count; i++)
        free(self->remote[i]);
    free(self->remote);
}

int run_command(const struct run_options *options, struct run_result *result, struct err *err)
{
    static struct supervisor self; /* large, and there is only ever one */
    int64_t begin_us = clock_now_us();
    struct sigaction on_child;
    struct err no_marks = {0};
    sigset_t all, mask;

    self.options = options;
    identity_read(&self.identity, ROLE_COMMAND, options->output);
    identity_export(&self.identity);

    struct sink *part = options->add_part(self.identity.node, options->arg);
    if (!part)
        return err_set(err, ENOMEM, "cannot start");
    tee_init(&self.own, part, &self.writer.encoder.sink);

    /* The command is forked before anything else, so that it is in our group for every signal
     * that a sentinel sees, and inherits nothing of ours. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    marks_open(&self.marks, &no_marks);
    if (command_fork(&self.command, options->argv, &mask, &on_child,
                     (int[]){self.marks.fd, options->ledger_fd}, err) != 0) {
        marks_close(&self.marks);
        return -1;
    }
    start_helpers(&self, begin_us);
    if (no_marks.text[0])
        sink_note(&self.own.sink, NOTE_WARNING, "marks.file", "Phases were not recorded: %s.",
                  no_marks.text);

    await(&self, is_ready, begin_us + READY_BY_US);
    if (check_can_start(&self, err) != 0) {
        command_cancel(&self.command);
        finish(&self, false);
        return -1;
    }
    await(&self, recorders_are_ready, begin_us + RECORDERS_READY_BY_US);
    if (self.remotes.launching)
        begin_us = MAX(begin_us, clock_now_us() - READY_BY_US);
    samplers_order(&self.samplers,
                   (struct sampler_order){.kind = ORDER_START, .share_key = share_key(&self)});
    await(&self, has_started, begin_us + STARTED_BY_US);

    supervise(&self);
    result->status = self.command.status;
    result->exec_error = command_exec_error(&self.command, 0);
    finish(&self, result->exec_error == 0);
    text_copy(result->recording, sizeof(result->recording), self.writer.path);
    result->identity = self.identity;
    return 0;
}
