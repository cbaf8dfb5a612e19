#include "run/remote/srun_launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/exec.h"
#include "base/poll.h"
#include "base/self.h"
#include "base/text.h"
#include "run/local/launcher.h"
#include "run/remote/srun_args.h"
#include "run/remote/wire.h"

#define ANSWER_WITHIN_US (15 * SECOND_US)
#define LAST_ANSWER_WITHIN_US (2 * SECOND_US)

enum { MAX_SRUNS = 256 };

struct srun {
    const struct srun_args *args;
    struct child child;
    int orders_fd, output_fd;
    struct buf partial_line;
    char complaint[256]; /* the first line that was not a recorder's */
    bool heard;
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
    int64_t start_us, ask_us, give_up_us;
};

static void acknowledge(struct srun_launcher *self, bool asking)
{
    uint64_t expected = 0;

    for (size_t i = 0; i < self->count; i++)
        if (self->sruns[i].output_fd >= 0 || self->sruns[i].heard)
            expected += self->sruns[i].args->node_count;
    sink_give(&self->encoder.sink, FRAME_ACK,
              json_pack("{sbsIsb}", "launching", self->launching, "expected", (json_int_t)expected,
                        "asking", asking));
    wire_send(self->fd, WIRE_AGENT, &self->encoder);
}

static int ask(struct srun_launcher *self, int64_t within_us, struct allocation *allocation,
               struct err *err)
{
    self->ask_us = NEVER_US;
    acknowledge(self, true);
    if (allocation_ask(&self->plan->site, self->plan->identity->place.job,
                       self->plan->identity->place.restarts, clock_now_us() + within_us, allocation,
                       err) != 0)
        return -1;

    json_t *facts = allocation_facts(allocation);
    json_object_set_new(facts, "time_us", json_integer(clock_now_us()));
    if (!allocation->ended_by)
        json_object_set_new(facts, "asked_after_us",
                            json_integer(self->started ? clock_now_us() - self->start_us : 0));
    sink_give(&self->encoder.sink, FRAME_JOB, facts);
    return 0;
}

static void ask_for_the_record(struct srun_launcher *self, int64_t within_us)
{
    AUTO_ALLOCATION struct allocation allocation = {0};
    struct err err;

    if (ask(self, within_us, &allocation, &err) != 0)
        sink_note(&self->encoder.sink, NOTE_INFO, "job.controller",
                  "What the job asked for, or why it ended, may be unknown: %s.", err.text);
    acknowledge(self, false);
}

static int start_srun(struct srun_launcher *self, struct srun *srun, struct err *err)
{
    AUTO_FREE const char **environment = srun_args_environment();
    const struct fs_names *options = &srun->args->options;
    char path[PATH_MAX], program[PATH_MAX];
    const char *argv[64] = {"srun"}, **next = argv + 1;
    int in[2] = {-1, -1}, out[2] = {-1, -1};

    srun->orders_fd = srun->output_fd = -1;
    if (exec_find("srun", self->plan->site.bin_dir, path, err) != 0 ||
        self_program(program, err) != 0)
        return -1;
    for (size_t i = 0; i < options->count; i++)
        *next++ = options->names[i];
    *next++ = program;
    for (const char *const *word = self->plan->recorder_words; *word; word++)
        *next++ = *word;

    int result = environment && pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0
                     ? exec_start(&(struct exec_request){path, argv, environment},
                                  (int[]){in[0], out[1], out[1]}, &srun->child, err)
                     : err_set(err, errno, "cannot run %s", path);
    fs_close(&in[0]);
    fs_close(&out[1]);
    srun->orders_fd = in[1];
    srun->output_fd = out[0];
    fcntl(srun->orders_fd, F_SETFL, O_NONBLOCK);
    return result;
}

static void tell(const struct srun *srun, char order)
{
    fs_write_all(srun->orders_fd, (char[]){order, '\n'}, 2);
}

static void pass_on(struct srun_launcher *self, char order)
{
    for (size_t i = 0; i < self->count; i++)
        tell(&self->sruns[i], order);
}

static int start_recorders(struct srun_launcher *self, struct err *err)
{
    AUTO_BUF struct buf nodes = {0};
    unsigned release = 0;

    if (ask(self, ANSWER_WITHIN_US, &self->allocation, err) != 0 ||
        slurm_release(&self->plan->site, clock_now_us() + ANSWER_WITHIN_US, &release, err) != 0)
        return -1;

    size_t count = srun_args_make(&self->allocation, release, &self->args);
    if (count == 0 || count > MAX_SRUNS)
        return err_set(err, 0, "the job has %zu kinds of node", count);
    for (size_t i = 0; i < count; i++)
        buf_printf(&nodes, "%s%s", i > 0 ? "," : "", buf_text(&self->args[i].nodes));
    sink_give(&self->encoder.sink, FRAME_JOB,
              json_pack("{so}", "recorded_nodes", json_from_text(buf_text(&nodes))));
    for (; self->count < count; self->count++) {
        self->sruns[self->count].args = &self->args[self->count];
        if (start_srun(self, &self->sruns[self->count], err) != 0)
            return -1;
    }
    return 0;
}

static void note_failure(struct srun_launcher *self, const char *nodes, const char *why)
{
    sink_note(&self->encoder.sink, NOTE_WARNING, "job.recorders",
              "No recorder ran on %.200s, so the steps there were not measured: %s. Try gpuward "
              "inside srun: srun ... gpuward run PROGRAM",
              nodes, why);
}

static void note_silence(struct srun_launcher *self, const struct srun *srun)
{
    note_failure(self, buf_text(&srun->args->nodes),
                 *srun->complaint ? srun->complaint : "its step never started");
}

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

static void take_line(struct srun_launcher *self, struct srun *srun, const char *line,
                      size_t length, struct buf *out)
{
    if (text_after(line, "gw ")) {
        buf_append(out, line, length + 1);
        srun->heard = true;
    } else if (!*srun->complaint && !self->finishing) {
        text_copy_until(srun->complaint, sizeof(srun->complaint), line, '\n');
    }
}

/* Returns false if there is nothing else to try. */
static bool retry_by_node(struct srun_launcher *self, const struct srun *refused)
{
    struct srun_args *halves; /* kept for as long as we run */
    size_t count = srun_args_split(refused->args, &halves);
    struct err err;

    if (count == 0 || count > MAX_SRUNS - self->count || self->finishing) {
        srun_args_free(halves, count);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        struct srun *srun = &self->sruns[self->count++];

        srun->args = &halves[i];
        if (start_srun(self, srun, &err) != 0)
            text_copy(srun->complaint, sizeof(srun->complaint), err.text);
        else if (self->started)
            tell(srun, WIRE_START);
    }
    return true;
}

static void read_srun(struct srun_launcher *self, struct srun *srun)
{
    static char block[64 * 1024];
    AUTO_BUF struct buf out = {0};
    struct buf *text = &srun->partial_line;
    ssize_t length = read(srun->output_fd, block, sizeof(block));
    size_t at = 0;

    buf_append(text, block, (size_t)MAX(length, 0));
    for (const char *end; (end = memchr(buf_text(text) + at, '\n', text->size - at));
         at = (size_t)(end + 1 - text->data))
        take_line(self, srun, text->data + at, (size_t)(end - text->data) - at, &out);
    buf_consume(text, at);
    fs_write_all(self->fd, out.data, out.size);
    if (length > 0)
        return;
    fs_close(&srun->output_fd);
    child_wait(&srun->child, clock_now_us() + 100 * MS_US);
    if (!srun->heard && !retry_by_node(self, srun))
        note_silence(self, srun);
    acknowledge(self, false);
}

static void obey(struct srun_launcher *self)
{
    char orders[256];
    ssize_t length = read(self->fd, orders, sizeof(orders));

    if (length <= 0)
        orders[0] = WIRE_FINISH;
    for (ssize_t i = 0; i < MAX(length, 1); i++) {
        if (orders[i] == WIRE_START) {
            self->started = true;
            self->start_us = clock_now_us();
        }
        if (orders[i] == WIRE_LAUNCH)
            launch(self);
        else if (orders[i] == WIRE_ASK)
            ask_for_the_record(self, LAST_ANSWER_WITHIN_US);
        else
            pass_on(self, orders[i]);
        self->finishing |= orders[i] == WIRE_FINISH;
    }
    self->give_up_us = self->finishing ? clock_now_us() + AGENT_GONE_BY_US : NEVER_US;
}

/* Returns false when there is nothing more to wait for. */
static bool serve(struct srun_launcher *self)
{
    struct pollfd fds[1 + MAX_SRUNS] = {{.fd = self->finishing ? -1 : self->fd, .events = POLLIN}};
    bool any = !self->finishing;

    for (size_t i = 0; i < self->count; i++) {
        fds[1 + i] = (struct pollfd){.fd = self->sruns[i].output_fd, .events = POLLIN};
        any |= self->sruns[i].output_fd >= 0;
    }
    if (!any || clock_now_us() >= self->give_up_us)
        return false;
    poll_until(fds, 1 + self->count, MIN(self->ask_us, self->give_up_us));
    for (size_t i = 0, polled = self->count; i < polled; i++)
        if (fds[1 + i].revents)
            read_srun(self, &self->sruns[i]);
    if (fds[0].revents)
        obey(self);
    if (clock_now_us() >= self->ask_us)
        ask_for_the_record(self, ANSWER_WITHIN_US);
    return true;
}

void srun_launcher_main(int fd, void *plan)
{
    static struct srun_launcher self;

    self = (struct srun_launcher){.fd = fd, .plan = plan, .give_up_us = NEVER_US};
    self.ask_us =
        self.plan->ask_after_us == NEVER_US ? NEVER_US : clock_now_us() + self.plan->ask_after_us;
    encoder_init(&self.encoder);
    if (self.plan->recorders == RECORDERS_ALWAYS ||
        (self.plan->recorders == RECORDERS_AUTO && launcher_is_likely(self.plan->argv)))
        launch(&self);
    else if (self.plan->ask_after_us == 0)
        ask_for_the_record(&self, ANSWER_WITHIN_US);
    else
        acknowledge(&self, false);
    while (serve(&self))
        continue;

    /* Not SIGKILL: srun has to cancel its step. */
    for (struct srun *srun = self.sruns; srun < self.sruns + self.count; srun++) {
        if (!child_reap(&srun->child))
            kill(srun->child.pid, SIGTERM);
        if (srun->output_fd >= 0 && !srun->heard)
            note_silence(&self, srun);
    }
    acknowledge(&self, false);
}
