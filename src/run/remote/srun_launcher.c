#include "run/remote/srun_launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/exec.h"
#include "base/poll.h"
#include "base/self.h"
#include "base/text.h"
#include "run/local/launcher.h"
#include "run/remote/saved_answer.h"
#include "run/remote/srun_args.h"
#include "run/remote/wire.h"

#define ANSWER_WITHIN_US (15 * SECOND_US)
#define LAST_ANSWER_WITHIN_US (2 * SECOND_US)

enum { MAX_SRUNS = 256, MAX_SRUN_WORDS = 64 };

_Static_assert(1 + MAX_SRUNS <= POLL_SET_MAX, "we wait for our orders and for every srun");

struct srun {
    const struct srun_args *args;
    struct child child;
    int orders_fd, output_fd;
    enum poll_state polled;
    struct buf partial_line;
    char complaint[256]; /* the first line that was not a recorder's */
    bool heard;          /* a recorder has answered through it */
};

struct srun_launcher {
    int fd;
    const struct srun_launcher_plan *plan;
    struct encoder encoder;
    struct allocation allocation;
    struct srun_args *args;
    struct srun sruns[MAX_SRUNS];
    size_t count;
    bool launching, started, finishing;
    int64_t ask_us, limit_us, give_up_us;
};

/* Send the parent our state, and any frames that were waiting. */
static void acknowledge(struct srun_launcher *self, bool asking)
{
    uint64_t expected = 0;

    for (size_t i = 0; i < self->count; i++)
        if (self->sruns[i].output_fd >= 0 || self->sruns[i].heard)
            expected += self->sruns[i].args->node_count;
    sink_give(&self->encoder.sink, FRAME_ACK,
              json_pack("{sbsIsb}", "launching", self->launching, "expected", (json_int_t)expected,
                        "asking", asking));
    wire_send(self->fd, WIRE_LAUNCHER, &self->encoder);
}

/* Record an answer about the job, which the controller gave at `time_us`.  If the job outlives its
 * time limit, that may have been raised, so plan to ask again then. */
static void record_answer(struct srun_launcher *self, const struct allocation *allocation,
                          int64_t time_us)
{
    json_t *facts = allocation_facts(allocation);

    json_object_set_new(facts, "time_us", json_integer(time_us));
    sink_give(&self->encoder.sink, FRAME_JOB, facts);

    const struct job_outcome *outcome = &allocation->outcome;
    uint64_t left_s = rise(outcome->run_time_s.value, outcome->time_limit_s.value);
    self->limit_us = NEVER_US;
    if (left_s > 0 && !outcome->is_over)
        self->limit_us = time_us + (int64_t)(left_s + 1) * SECOND_US;
}

/* Ask the controller about the job, and record and save the answer. */
static int ask(struct srun_launcher *self, int64_t within_us, struct allocation *allocation,
               struct err *err)
{
    const struct identity *identity = self->plan->identity;
    const struct job_place *place = &identity->place;
    AUTO_BUF struct buf answer = {0};

    acknowledge(self, true);
    if (allocation_fetch(&self->plan->site, place->job, clock_now_us() + within_us, &answer, err) !=
            0 ||
        allocation_parse(buf_text(&answer), place->job, place->restarts, allocation, err) != 0)
        return -1;

    int64_t time_us = clock_now_us();
    record_answer(self, allocation, time_us);
    if (!allocation->outcome.is_over && !allocation->outcome.is_suspended)
        saved_answer_write(identity, buf_text(&answer), time_us);
    return 0;
}

/* Record what the job was given.  The controller is asked only if no earlier step here has. */
static int learn_allocation(struct srun_launcher *self, struct allocation *allocation,
                            struct err *err)
{
    const struct identity *identity = self->plan->identity;
    const struct job_place *place = &identity->place;
    AUTO_BUF struct buf answer = {0};
    int64_t time_us;

    self->ask_us = NEVER_US;
    if (saved_answer_read(identity, &answer, &time_us) &&
        allocation_parse(buf_text(&answer), place->job, place->restarts, allocation, NULL) == 0) {
        record_answer(self, allocation, time_us);
        return 0;
    }
    allocation_free(allocation);
    return ask(self, ANSWER_WITHIN_US, allocation, err);
}

/* Learn about the job only to record that, or why it is unknown.  With `afresh`, something has
 * happened to the job, so a saved answer will not do. */
static void ask_for_the_record(struct srun_launcher *self, bool afresh)
{
    AUTO_ALLOCATION struct allocation allocation = {0};
    struct err err;
    int result;

    self->ask_us = NEVER_US;
    if (afresh)
        result = ask(self, LAST_ANSWER_WITHIN_US, &allocation, &err);
    else
        result = learn_allocation(self, &allocation, &err);
    if (result != 0)
        sink_note(&self->encoder.sink, SEVERITY_OK, "job.controller",
                  "What the job asked for, or why it ended, may be unknown: %s.", err.text);
    acknowledge(self, false);
}

/* Run srun with a pipe for its stdin, and another for both its outputs.  Our ends do not block. */
static int exec_with_pipes(struct srun *srun, const struct exec_request *request, struct err *err)
{
    int in[2], out[2];

    if (pipe2(in, O_CLOEXEC) != 0)
        return err_set(err, errno, "cannot run %s", request->path);

    AUTO_CLOSE int its_input = in[0];
    srun->orders_fd = in[1];
    if (pipe2(out, O_CLOEXEC) != 0)
        return err_set(err, errno, "cannot run %s", request->path);

    AUTO_CLOSE int its_output = out[1];
    srun->output_fd = out[0];
    fcntl(srun->orders_fd, F_SETFL, O_NONBLOCK);
    fcntl(srun->output_fd, F_SETFL, O_NONBLOCK);
    return exec_start(request, (int[]){its_input, its_output, its_output}, &srun->child, err);
}

/* Start the recorders that `args` describes, and fill `srun`, even on failure. */
static int start_srun(const struct srun_launcher *self, const struct srun_args *args,
                      struct srun *srun, struct err *err)
{
    AUTO_FREE const char **environment = srun_args_environment();
    char path[PATH_MAX], program[PATH_MAX];
    const char *argv[MAX_SRUN_WORDS] = {"srun"};
    size_t count = 1;

    *srun = (struct srun){.args = args, .orders_fd = -1, .output_fd = -1};
    if (exec_find("srun", self->plan->site.bin_dir, path, err) != 0 ||
        self_program(program, err) != 0)
        return -1;

    /* Without one of its options, the step might take what the user's steps need. */
    if (memory_ran_out())
        return err_set(err, ENOMEM, "cannot run %s", path);
    for (size_t i = 0; i < args->options.count; i++)
        argv[count++] = args->options.names[i];
    argv[count++] = program;
    for (const char *const *word = self->plan->recorder_words; *word; word++)
        argv[count++] = *word;

    const struct exec_request request = {.path = path, .argv = argv, .env = environment};
    return exec_with_pipes(srun, &request, err);
}

/* Send an order to the recorders of one srun. */
static void tell(const struct srun *srun, char order)
{
    fs_write_all(srun->orders_fd, (char[]){order, '\n'}, 2);
}

/* Send an order to every recorder. */
static void pass_on(struct srun_launcher *self, char order)
{
    for (size_t i = 0; i < self->count; i++)
        tell(&self->sruns[i], order);
}

static int start_recorders(struct srun_launcher *self, struct err *err)
{
    AUTO_BUF struct buf nodes = {0};
    unsigned release = 0;

    if (learn_allocation(self, &self->allocation, err) != 0 ||
        slurm_release(&self->plan->site, clock_now_us() + ANSWER_WITHIN_US, &release, err) != 0)
        return -1;

    size_t count = srun_args_make(&self->allocation, release, &self->args);
    if (count == 0 || count > MAX_SRUNS)
        return err_set(err, 0, "the job has %zu kinds of node", count);
    buf_puts(&nodes, buf_text(&self->args[0].nodes));
    for (size_t i = 1; i < count; i++)
        buf_printf(&nodes, ",%s", buf_text(&self->args[i].nodes));
    sink_give(&self->encoder.sink, FRAME_JOB,
              json_pack("{so}", "recorded_nodes", json_from_text(buf_text(&nodes))));
    for (size_t i = 0; i < count; i++) {
        if (start_srun(self, &self->args[i], &self->sruns[i], err) != 0)
            return -1;
        self->count++;
    }
    return 0;
}

static void note_failure(struct srun_launcher *self, const char *nodes, const char *why)
{
    sink_note(&self->encoder.sink, SEVERITY_WARN, "job.recorders",
              "No recorder ran on %.200s, so the steps there were not measured: %s. Try gpuward "
              "inside srun: srun ... gpuward run PROGRAM",
              nodes, why);
}

/* Record why no recorder answered through this srun. */
static void note_silence(struct srun_launcher *self, const struct srun *srun)
{
    const char *why = srun->complaint;

    if (!*why)
        why = "its step never started";
    note_failure(self, buf_text(&srun->args->nodes), why);
}

/* Start the recorders, unless that has been tried. */
static void launch(struct srun_launcher *self)
{
    struct err err;

    if (self->launching)
        return;
    self->launching = true;
    if (start_recorders(self, &err) != 0)
        note_failure(self, "the job's nodes", err.text);
    if (self->started)
        pass_on(self, WIRE_START);
    acknowledge(self, false);
}

/* Append a recorder's line to `out`.  Keep the first line of any other kind, which is srun's. */
static void take_line(struct srun_launcher *self, struct srun *srun, const char *line,
                      struct buf *out)
{
    if (text_after(line, WIRE_LINE_PREFIX)) {
        buf_puts(out, line);
        buf_puts(out, "\n");
        srun->heard = true;
    } else if (!*srun->complaint && !self->finishing) {
        text_copy(srun->complaint, sizeof(srun->complaint), line);
    }
}

/* Replace a step that Slurm refused with one for each of its nodes.  Return false if that is not
 * worth trying. */
static bool retry_by_node(struct srun_launcher *self, const struct srun *refused)
{
    struct srun_args *by_node; /* kept for as long as we run */
    size_t count = srun_args_split(refused->args, &by_node);
    struct err err;

    if (count == 0 || count > MAX_SRUNS - self->count || self->finishing) {
        srun_args_free(by_node, count);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        struct srun *srun = &self->sruns[self->count];

        self->count++;
        if (start_srun(self, &by_node[i], srun, &err) != 0)
            text_copy(srun->complaint, sizeof(srun->complaint), err.text);
        else if (self->started)
            tell(srun, WIRE_START);
    }
    return true;
}

/* Send the parent each whole line from a recorder that these bytes complete. */
static void forward_output(struct srun_launcher *self, struct srun *srun, const char *data,
                           size_t size)
{
    AUTO_BUF struct buf out = {0};
    size_t taken = 0;
    const char *line;

    buf_append(&srun->partial_line, data, size);
    while ((line = wire_next_line(&srun->partial_line, &taken)) != NULL)
        take_line(self, srun, line, &out);
    buf_consume(&srun->partial_line, taken);
    if (!out.failed)
        fs_write_all(self->fd, out.data, out.size);
}

/* Read what an srun has printed.  If it has ended with no recorder heard, try again or say why. */
static void read_srun(struct srun_launcher *self, struct srun *srun)
{
    static char block[64 * 1024];
    ssize_t length = read(srun->output_fd, block, sizeof(block));

    if (length < 0 && errno == EAGAIN)
        return;
    if (length > 0) {
        forward_output(self, srun, block, (size_t)length);
        return;
    }
    fs_close(&srun->output_fd);
    child_wait(&srun->child, clock_now_us() + 100 * MS_US);
    if (!srun->heard && !retry_by_node(self, srun))
        note_silence(self, srun);
    acknowledge(self, false);
}

static void obey(struct srun_launcher *self, char order)
{
    switch (order) {
    case WIRE_LAUNCH:
        launch(self);
        return;
    case WIRE_ASK:
        ask_for_the_record(self, true);
        return;
    case WIRE_START:
        self->started = true;
        break;
    case WIRE_FINISH:
        self->finishing = true;
        self->limit_us = NEVER_US;
        break;
    default:
        break;
    }
    pass_on(self, order);
}

/* Carry out the orders that have come.  If the parent has gone, finish. */
static void read_orders(struct srun_launcher *self)
{
    char orders[256];
    ssize_t length = recv(self->fd, orders, sizeof(orders), MSG_DONTWAIT);

    if (length < 0 && errno == EAGAIN)
        return;
    if (length <= 0)
        obey(self, WIRE_FINISH);
    for (ssize_t i = 0; i < length; i++)
        obey(self, orders[i]);
    if (self->finishing)
        self->give_up_us = clock_now_us() + SRUN_LAUNCHER_GONE_BY_US;
}

/* Wait for something to happen, and deal with it.  Return false if there is nothing to wait for. */
static bool serve(struct srun_launcher *self)
{
    enum poll_state orders = POLL_IDLE;
    struct poll_set set = {0};

    if (!self->finishing)
        poll_set_add(&set, self->fd, POLLIN, &orders);
    for (size_t i = 0; i < self->count; i++)
        poll_set_add(&set, self->sruns[i].output_fd, POLLIN, &self->sruns[i].polled);
    if (set.count == 0 || clock_now_us() >= self->give_up_us)
        return false;
    poll_set_wait(&set, MIN(MIN(self->ask_us, self->limit_us), self->give_up_us));
    for (size_t i = 0; i < self->count; i++) {
        if (self->sruns[i].polled != POLL_IDLE)
            read_srun(self, &self->sruns[i]);
    }
    if (orders != POLL_IDLE)
        read_orders(self);
    if (clock_now_us() >= self->ask_us)
        ask_for_the_record(self, false);
    if (clock_now_us() >= self->limit_us) {
        self->limit_us = NEVER_US;
        ask_for_the_record(self, true);
    }
    return true;
}

static bool should_launch_at_once(const struct srun_launcher_plan *plan)
{
    if (plan->recorders == RECORDERS_AUTO)
        return launcher_is_likely(plan->argv);
    return plan->recorders == RECORDERS_ALWAYS;
}

/* Ask each srun that still runs to end.  SIGKILL would not let it cancel its step. */
static void end_sruns(struct srun_launcher *self)
{
    for (size_t i = 0; i < self->count; i++) {
        struct srun *srun = &self->sruns[i];

        if (!child_reap(&srun->child))
            kill(srun->child.pid, SIGTERM);
        if (srun->output_fd >= 0 && !srun->heard)
            note_silence(self, srun);
    }
}

void srun_launcher_main(int fd, void *plan)
{
    static struct srun_launcher self;

    self = (struct srun_launcher){
        .fd = fd, .plan = plan, .ask_us = NEVER_US, .limit_us = NEVER_US, .give_up_us = NEVER_US};
    if (self.plan->ask_after_us != NEVER_US)
        self.ask_us = clock_now_us() + self.plan->ask_after_us;
    encoder_init(&self.encoder);
    if (should_launch_at_once(self.plan))
        launch(&self);
    else if (self.plan->ask_after_us == 0)
        ask_for_the_record(&self, false);
    else
        acknowledge(&self, false);
    while (serve(&self))
        continue;
    end_sruns(&self);
    acknowledge(&self, false);
}
