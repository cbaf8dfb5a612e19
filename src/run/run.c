#include "run/run.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "run/environment.h"
#include "run/facts.h"
#include "run/lane.h"
#include "run/marks.h"
#include "run/relay.h"
#include "run/writer.h"

/* Whatever hangs, the command starts within 2 s, and we return within 2 s of its end.  These are
 * counted from our start, and from its end. */
#define READY_BY_US (1400 * MS_US)
#define STARTED_BY_US (1600 * MS_US)
#define LAST_MARKS_BY_US (500 * MS_US)
#define LAST_ROWS_BY_US (800 * MS_US)
#define SAMPLERS_GONE_BY_US (1000 * MS_US)
#define WRITTEN_BY_US (1600 * MS_US)
#define ALL_GONE_BY_US (1700 * MS_US)

#define EXEC_BY_US (20 * MS_US)

enum { HELPER_COUNT = WITNESS_COUNT + 1 + LANE_COUNT };

struct supervisor {
    struct sink sink; /* passes each event to the caller and to the file */
    const struct run_options *options;
    char node[HOST_NAME_MAX + 1];
    struct command command;
    struct relay relay;
    struct marks marks;
    struct writer writer;
    struct lane lanes[LANE_COUNT];
    struct child *helpers[HELPER_COUNT];
    bool released, marked, warned;
};

static void tee_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct supervisor *self = (struct supervisor *)sink;

    self->options->sink->fact(self->options->sink, type, body);
    self->writer.encoder.sink.fact(&self->writer.encoder.sink, type, body);
}

static void tee_row(struct sink *sink, const struct row *row)
{
    struct supervisor *self = (struct supervisor *)sink;

    self->options->sink->row(self->options->sink, row);
    self->writer.encoder.sink.row(&self->writer.encoder.sink, row);
}

static void on_mark(const char *name, void *arg)
{
    struct supervisor *self = arg;

    sink_give(&self->sink, FRAME_MARK,
              json_pack("{sIso}", "time_us", (json_int_t)MIN(clock_now_us(), self->command.end_us),
                        "name", json_from_text(name)));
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

static void order_lanes(struct supervisor *self, enum sampler_order order)
{
    for (size_t i = 0; i < LANE_COUNT; i++)
        lane_order(&self->lanes[i], order);
}

static void warn_once(struct supervisor *self, bool last_chance)
{
    if (self->writer.failure.text[0] && !self->warned)
        self->warned = self->options->recording_failed(&self->writer.failure, last_chance);
}

/* Wait for one thing to happen, until the deadline at most, and deal with it. */
static void serve(struct supervisor *self, int64_t deadline_us)
{
    enum { SIGNALS, MARKS, WRITER, FIRST_LANE };
    bool running = self->released && !self->command.ended;
    struct pollfd fds[FIRST_LANE + LANE_COUNT] = {
        [SIGNALS] = {.fd = self->relay.fd, .events = POLLIN},
        [MARKS] = {.fd = running ? self->marks.watch_fd : -1, .events = POLLIN},
        [WRITER] = writer_pollfd(&self->writer),
    };

    for (size_t i = 0; i < LANE_COUNT; i++)
        fds[FIRST_LANE + i] = (struct pollfd){.fd = self->lanes[i].child.fd, .events = POLLIN};
    if (running)
        deadline_us = MIN(MIN(deadline_us, relay_due_us(&self->relay)),
                          MIN(self->marks.next_look_us, self->writer.flush_us));
    clock_poll_until(fds, COUNT_OF(fds), deadline_us);

    int64_t now_us = clock_now_us();
    if (fds[MARKS].revents || (running && now_us >= self->marks.next_look_us))
        marks_look(&self->marks, false, on_mark, self);
    if (self->marked)
        order_lanes(self, ORDER_MARK);
    self->marked = false;
    if (fds[SIGNALS].revents && relay_receive(&self->relay))
        command_reap(&self->command, reap_helper, self);
    if (self->command.ended)
        relay_forget_command(&self->relay);
    else if (running)
        relay_deliver(&self->relay, now_us);
    for (size_t i = 0; i < LANE_COUNT; i++)
        if (fds[FIRST_LANE + i].revents)
            lane_receive(&self->lanes[i]);
    writer_serve(&self->writer, fds[WRITER].revents, now_us);
}

/* A lane that missed the stage before is not waited for again. */
static bool lanes_reached(const struct supervisor *self, enum sampler_stage stage)
{
    for (size_t i = 0; i < LANE_COUNT; i++)
        if (!lane_reached(&self->lanes[i], stage) &&
            (stage != STAGE_STARTED || lane_reached(&self->lanes[i], STAGE_READY)))
            return false;
    return true;
}

static bool user_gave_up(const struct supervisor *self)
{
    return relay_holds(&self->relay, SIGINT) || relay_holds(&self->relay, SIGTERM);
}

static void await(struct supervisor *self, enum sampler_stage stage, int64_t deadline_us)
{
    while (!(lanes_reached(self, stage) && (stage != STAGE_READY || self->writer.answered)) &&
           !user_gave_up(self) && clock_now_us() < deadline_us)
        serve(self, deadline_us);
}

static void start_helpers(struct supervisor *self)
{
    const struct run_options *options = self->options;
    AUTO_FREE char **environment = environment_of_command(options->argv, environ);
    struct sampler_plan plan = {
        .interval_us = options->interval_us,
        .sys_root = options->sys_root,
        .driver_dir = options->driver_dir,
        .devices = options->devices,
        .environment = environment ?: environ,
        .tree = {.reaper = getpid(), .command = self->command.pid},
        .reaped = self->command.reaped,
    };
    size_t count = 0;

    relay_open(&self->relay,
               &(struct witness_setup){options->argv, self->command.pid, self->marks.path});
    for (size_t i = 0; i < WITNESS_COUNT; i++)
        self->helpers[count++] = &self->relay.witnesses[i].child;
    writer_open(&self->writer, options->output, self->node);
    self->helpers[count++] = &self->writer.child;

    /* The host's sampler is the last, so it knows every helper but itself. */
    _Static_assert(LANE_HOST == LANE_COUNT - 1 && (int)HELPER_COUNT <= (int)TREE_MAX_HELPERS, "");
    for (plan.lane = 0; plan.lane < LANE_COUNT; plan.lane++) {
        for (size_t i = 0; i < count; i++)
            plan.tree.helpers[i] = self->helpers[i]->pid;
        lane_open(&self->lanes[plan.lane], &plan, &self->sink);
        self->helpers[count++] = &self->lanes[plan.lane].child;
    }
}

static int check_can_start(const struct supervisor *self, struct err *err)
{
    if (self->relay.fd < 0)
        return err_set(err, EMFILE, "cannot watch for signals");
    if (self->writer.failure.code == EEXIST && self->options->output)
        return err_set(err, 0, "%s already holds a recording; remove it, or choose another -o",
                       self->options->output);
    for (size_t i = 0; i < LANE_COUNT; i++)
        if (self->lanes[i].refusal.text[0])
            return err_set(err, 0, "%s", self->lanes[i].refusal.text);
    return 0;
}

static void supervise(struct supervisor *self)
{
    relay_deliver_all(&self->relay);

    int64_t start_us = clock_now_us();
    command_release(&self->command);
    self->released = true;
    sink_give(&self->sink, FRAME_RUN,
              facts_run(self->options->argv, self->node, self->options->interval_us, start_us));
    writer_begin(&self->writer, start_us);

    /* From now on the file opens, whatever happens.  But a mistyped command should leave none. */
    if (command_exec_error(&self->command, start_us + EXEC_BY_US) == 0)
        writer_flush(&self->writer);
    while (!self->command.ended) {
        warn_once(self, false);
        serve(self, NEVER_US);
        if (self->command.stop_signal != 0 && !self->command.ended) {
            writer_flush(&self->writer);
            relay_stop_with_command(&self->relay, self->command.stop_signal);
        }
        self->command.stop_signal = 0;
    }
}

/* A helper that has been reaped left its total, and one that lives still has a clock. */
static int64_t own_cpu_us(struct supervisor *self, int64_t deadline_us)
{
    int64_t cpu_us = 0;

    for (size_t i = 0; i < LANE_COUNT; i++)
        child_wait(&self->lanes[i].child, deadline_us);
    for (size_t i = 0; i < HELPER_COUNT; i++) {
        clockid_t clock;

        if (self->helpers[i]->pid > 0 && clock_getcpuclockid(self->helpers[i]->pid, &clock) == 0)
            cpu_us += MAX(clock_read_us(clock), 0);
        cpu_us += self->helpers[i]->cpu_us;
    }
    return cpu_us + clock_read_us(CLOCK_PROCESS_CPUTIME_ID);
}

static void take_last_marks(struct supervisor *self)
{
    while (marks_look(&self->marks, true, on_mark, self)) {
        if (clock_now_us() >= self->command.end_us + LAST_MARKS_BY_US) {
            sink_note(&self->sink, NOTE_WARNING, "marks.file",
                      "The last marks came faster than they could be read, and are missing.");
            return;
        }
    }
}

static void finish(struct supervisor *self, bool keep)
{
    int64_t end_us = self->command.end_us;

    if (keep) {
        order_lanes(self, ORDER_FINISH);
        take_last_marks(self);
        sink_give(&self->sink, FRAME_EXIT, facts_exit(&self->command));
        await(self, STAGE_FINISHED, end_us + LAST_ROWS_BY_US);
    }
    for (size_t i = 0; i < LANE_COUNT; i++)
        lane_close(&self->lanes[i]);
    sink_give(&self->sink, FRAME_END,
              json_pack("{sI}", "own_cpu_us",
                        (json_int_t)own_cpu_us(self, end_us + SAMPLERS_GONE_BY_US)));
    for (size_t i = 0; i < WITNESS_COUNT; i++)
        child_kill(&self->relay.witnesses[i].child);
    writer_finish(&self->writer, !keep, end_us + WRITTEN_BY_US);
    child_kill(&self->writer.child);
    marks_close(&self->marks);
    for (size_t i = 0; i < HELPER_COUNT; i++)
        child_wait(self->helpers[i], end_us + ALL_GONE_BY_US);
    if (keep)
        warn_once(self, true);
    relay_close(&self->relay);
    command_free(&self->command);
}

int run_command(const struct run_options *options, struct run_result *result, struct err *err)
{
    static struct supervisor self; /* large, and there is only ever one */
    int64_t begin_us = clock_now_us();
    struct sigaction on_child;
    struct err no_marks = {0};
    sigset_t all, mask;

    self.sink = (struct sink){tee_fact, tee_row};
    self.options = options;
    facts_node_name(self.node, sizeof(self.node));

    /* The command is forked before anything else, so that it is in our group for every signal
     * that a witness sees, and inherits nothing of ours. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    marks_open(&self.marks, &no_marks);
    if (command_fork(&self.command, options->argv, &mask, &on_child, self.marks.fd, err) != 0) {
        marks_close(&self.marks);
        return -1;
    }
    start_helpers(&self);
    if (no_marks.text[0])
        sink_note(&self.sink, NOTE_WARNING, "marks.file", "Phases were not recorded: %s.",
                  no_marks.text);

    await(&self, STAGE_READY, begin_us + READY_BY_US);
    if (check_can_start(&self, err) != 0) {
        command_cancel(&self.command);
        finish(&self, false);
        return -1;
    }
    order_lanes(&self, ORDER_START);
    await(&self, STAGE_STARTED, begin_us + STARTED_BY_US);

    supervise(&self);
    result->status = self.command.status;
    result->exec_error = command_exec_error(&self.command, 0);
    finish(&self, result->exec_error == 0);
    text_copy(result->recording, sizeof(result->recording), self.writer.path);
    return 0;
}
