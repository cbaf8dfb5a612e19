#include "run/plugin/step.h"

#include <errno.h>
#include <grp.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/poll.h"
#include "base/text.h"
#include "node/syslog.h"
#include "record/thin.h"
#include "run/facts.h"
#include "run/final_summary.h"
#include "run/marks.h"
#include "run/plugin/job_account.h"
#include "run/remote/remote_recorders.h"
#include "run/sampler_client.h"
#include "run/writer.h"

/* The tasks wait for the first two, and the step's end for the others. */
#define READY_BY_US (1400 * MS_US)
#define STARTED_BY_US (1700 * MS_US)
#define LAST_ROWS_BY_US (800 * MS_US)
#define WRITTEN_BY_US (3 * SECOND_US)

enum { KEPT, DIGEST, WRITER_COUNT };

struct step {
    struct plugin_link *link;
    const struct plugin_request *request;
    const struct settings *settings;
    struct identity identity;
    char folder[PATH_MAX]; /* "" unless the user asked for one */
    int account_fd;

    struct sink *sink;
    struct tee both;
    struct thin thin;
    struct writer writers[WRITER_COUNT];
    struct sampler_clients samplers;
    struct marks marks;
    struct remote_recorders remotes;
    int worst_status;
    bool finishing;
};

char *step_folder(const char *pattern, const struct job_place *place, char path[PATH_MAX])
{
    char label[IDENTITY_ID_SIZE];

    job_place_label(place, label, sizeof(label));
    *path = '\0';
    for (const char *at; (at = strstr(pattern, "%j")); pattern = at + 2)
        text_append(path, PATH_MAX, "%.*s%s", (int)(at - pattern), pattern, label);
    return text_append(path, PATH_MAX, "%s", pattern);
}

/* The user can then signal us, but not trace us or reach the descriptors that root opened. */
static int become_user(const struct plugin_request *request, struct err *err)
{
    if (setgroups(request->group_count, request->groups) != 0 ||
        setresgid(request->gid, request->gid, request->gid) != 0 ||
        setresuid(request->uid, request->uid, request->uid) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0)
        return err_set(err, errno, "cannot become user %u", request->uid);
    return 0;
}

static void on_mark(const char *name, void *arg)
{
    struct step *self = arg;

    sink_give(self->sink, FRAME_MARK, facts_mark(name, clock_now_us()));
    samplers_order(&self->samplers, (struct sampler_order){.kind = ORDER_MARK});
}

static void take_exit(struct step *self, const char *at)
{
    uint64_t number = text_take_number(&at).value;
    int status = (int)text_take_number(&at).value;
    struct row totals = {0};

    row_set(&totals, TASK_CPU_US, text_take_number(&at));
    row_set(&totals, TASK_SYSTEM_MS, reading_scale(text_take_number(&at), 1, 1000));
    row_set(&totals, TASK_MINOR_FAULTS, text_take_number(&at));
    row_set(&totals, TASK_MAJOR_FAULTS, text_take_number(&at));

    json_t *fact = facts_ending(status, &totals, clock_now_us());
    json_object_set_new(fact, "task", json_from_reading(reading_of(number)));
    sink_give(self->sink, FRAME_TASK_EXIT, fact);
    if (status != 0 && (self->worst_status & 0x7f) == 0) /* a signal is worse than any code */
        self->worst_status = status & 0x7f ? status : MAX(status, self->worst_status);
}

static void listen_to_plugin(struct step *self)
{
    self->finishing |= !plugin_link_receive(self->link);
    for (const char *record, *value; (record = plugin_link_next(self->link));) {
        if ((value = text_after(record, "exit=")))
            take_exit(self, value);
        self->finishing |= text_after(record, "finish=") != NULL;
    }
}

static void serve(struct step *self, int64_t deadline_us)
{
    enum { PLUGIN, MARKS, FLEET, FIRST_WRITER, FIRST_LANE = FIRST_WRITER + WRITER_COUNT };
    struct pollfd fds[FIRST_LANE + SAMPLER_KIND_COUNT] = {
        [PLUGIN] = {.fd = self->finishing ? -1 : self->link->fd, .events = POLLIN},
        [MARKS] = {.fd = self->marks.watch_fd, .events = POLLIN},
        [FLEET] = {.fd = self->remotes.child.fd, .events = POLLIN},
    };

    for (size_t i = 0; i < WRITER_COUNT; i++) {
        fds[FIRST_WRITER + i] = writer_pollfd(&self->writers[i]);
        deadline_us = MIN(deadline_us, self->writers[i].flush_us);
    }
    samplers_pollfds(&self->samplers, fds + FIRST_LANE);
    poll_until(fds, COUNT_OF(fds), MIN(deadline_us, self->marks.next_look_us));
    if (fds[MARKS].revents || clock_now_us() >= self->marks.next_look_us)
        marks_look(&self->marks, false, on_mark, self);
    if (fds[FLEET].revents)
        remote_recorders_receive(&self->remotes);
    samplers_receive(&self->samplers, fds + FIRST_LANE);
    if (fds[PLUGIN].revents)
        listen_to_plugin(self);
    for (size_t i = 0; i < WRITER_COUNT; i++)
        writer_serve(&self->writers[i], fds[FIRST_WRITER + i].revents, clock_now_us());
}

static struct sampler_plan plan_of(const struct step *self, enum sampler_kind lane)
{
    return (struct sampler_plan){
        .kind = lane,
        .interval_us = *self->folder ? 0 : JOB_ACCOUNT_INTERVAL_US,
        .sys_root = self->settings->sys_root,
        .driver_dir = self->settings->driver_dir,
        .gpus = GPUS_OF_STEP,
        .environment = self->request->environment.names,
        .without_meters = self->settings->share_root_counters,
        .tasks = self->request->tasks,
        .task_count = self->request->task_count,
    };
}

static void open_sampler(struct step *self, enum sampler_kind lane)
{
    struct sampler_plan plan = plan_of(self, lane);

    if (lane != SAMPLER_ROOT)
        plan.scope = identity_scope(&self->identity);
    samplers_open(&self->samplers, &plan);
}

static void open_as_root(struct step *self)
{
    const struct plugin_request *request = self->request;
    struct err err;

    self->account_fd = -1;
    if (self->settings->profile_all_jobs &&
        (self->account_fd = job_account_create(self->settings, request->job, request->step,
                                               request->uid, &err)) < 0)
        syslog_send(LOG_WARNING, "no account of job %s: %s", request->job, err.text);
    for (size_t i = 0; i < WRITER_COUNT; i++)
        writer_init(&self->writers[i]);
    self->sink = tee_init(
        &self->both, &self->writers[KEPT].encoder.sink,
        thin_init(&self->thin, JOB_ACCOUNT_INTERVAL_US, &self->writers[DIGEST].encoder.sink));
    samplers_init(&self->samplers, self->sink);
    if (self->settings->share_root_counters)
        open_sampler(self, SAMPLER_ROOT);
}

static void open_as_user(struct step *self)
{
    const struct job_place *place = &self->identity.place;
    struct srun_launcher_plan agent = {
        &self->identity, settings_slurm(self->settings), RECORDERS_NEVER, NULL, NULL, 0};
    struct appender_plan plan;
    char pattern[PATH_MAX];

    environ = self->request->environment.names;
    identity_read_step(&self->identity, self->request->step, self->request->tasks[0].number);
    if (!*self->folder) /* a digest is of one node, and lacks no other */
        self->identity.place.step_nodes = "";
    if (*self->folder) {
        step_folder(text_copy(pattern, sizeof(pattern), self->folder), place, self->folder);
        identity_plan_folder(&self->identity, self->folder, &plan);
        writer_open(&self->writers[KEPT], &plan);
    }
    if (self->account_fd >= 0)
        writer_open(&self->writers[DIGEST], &(struct appender_plan){.fd = self->account_fd});
    fs_close(&self->account_fd);

    /* A step with no GPU must not wait for a driver, or hang in one. */
    if (job_gpus_of(environ, job_step_is_numbered(place->step)).count > 0)
        open_sampler(self, SAMPLER_GPU);
    open_sampler(self, SAMPLER_HOST);
    remote_recorders_open(&self->remotes, *self->folder && place->task == 0 ? &agent : NULL,
                          &(struct remote_recorders_owner){.sink = self->sink});
    marks_open_remote(&self->marks, NULL);
    if (*self->folder && marks_open(&self->marks, NULL) == 0)
        plugin_link_send(self->link, "setenv", MARKS_VARIABLE "=%s", self->marks.path);
}

static void start(struct step *self, int64_t begin_us)
{
    const struct writer *kept = &self->writers[KEPT];
    char *const *argv =
        job_step_is_numbered(self->request->step) ? self->request->argv.names : NULL;

    while (!(samplers_reached(&self->samplers, STAGE_READY) && kept->answered) &&
           clock_now_us() < begin_us + READY_BY_US)
        serve(self, begin_us + READY_BY_US);
    samplers_order(&self->samplers, (struct sampler_order){.kind = ORDER_START,
                                                           .share_key = identity_share_key(
                                                               &self->identity, self->request->job,
                                                               kept->device, kept->inode)});
    samplers_await(&self->samplers, STAGE_STARTED, begin_us + STARTED_BY_US);

    int64_t start_us = clock_now_us();
    sink_give(self->sink, FRAME_RUN,
              facts_run(&self->identity, argv, plan_of(self, SAMPLER_HOST).interval_us, start_us));
    remote_recorders_order(&self->remotes, WIRE_START);
    plugin_link_send(self->link, "ready", "%s", "");
    for (size_t i = 0; i < WRITER_COUNT; i++) {
        writer_begin(&self->writers[i], start_us);
        writer_flush(&self->writers[i]);
    }
}

static void finish(struct step *self)
{
    struct child *const helpers[] = {&self->samplers.all[SAMPLER_GPU].child,
                                     &self->samplers.all[SAMPLER_ROOT].child,
                                     &self->samplers.all[SAMPLER_HOST].child,
                                     &self->writers[KEPT].child,
                                     &self->writers[DIGEST].child,
                                     &self->remotes.child};
    int64_t end_us = clock_now_us();

    samplers_order(&self->samplers, (struct sampler_order){.kind = ORDER_FINISH});
    marks_look(&self->marks, true, on_mark, self);
    marks_close(&self->marks);
    self->marks.next_look_us = NEVER_US;
    sink_give(self->sink, FRAME_EXIT, facts_ending(self->worst_status, &(struct row){0}, end_us));
    if (self->worst_status != 0)
        remote_recorders_order(&self->remotes, WIRE_ASK);
    remote_recorders_order(&self->remotes, WIRE_FINISH);
    while (!(samplers_reached(&self->samplers, STAGE_FINISHED) && self->remotes.child.fd < 0) &&
           clock_now_us() < end_us + LAST_ROWS_BY_US)
        serve(self, end_us + LAST_ROWS_BY_US);
    remote_recorders_close(&self->remotes);
    samplers_close(&self->samplers, clock_now_us() + 200 * MS_US);
    sink_give(self->sink, FRAME_END, facts_end(helpers, COUNT_OF(helpers)));
    for (size_t i = WRITER_COUNT; i-- > 0;) {
        writer_finish(&self->writers[i], false, end_us + WRITTEN_BY_US);
        child_kill(&self->writers[i].child);
    }
    for (size_t i = 0; i < COUNT_OF(helpers); i++) /* Slurm is about to remove our cgroup */
        child_wait(helpers[i], clock_now_us() + 100 * MS_US);
}

static void say_why(const struct step *self, const char *what, const struct err *why)
{
    AUTO_BUF struct buf line = {0};

    buf_printf(&line, "gpuward: warning: %s: ", what);
    escape_terminal(&line, why->text, SIZE_MAX);
    plugin_link_say(self->link, buf_text(&line));
}

static void tell_user(const struct step *self)
{
    const struct writer *kept = &self->writers[KEPT];
    AUTO_BUF struct buf text = {0};
    char job[IDENTITY_ID_SIZE];
    struct err err;

    if (kept->failure.text[0] && self->identity.place.task == 0)
        say_why(self, "the recording is missing or incomplete", &kept->failure);
    if (strcmp(self->request->step, "batch") != 0)
        return;
    if (!*kept->path && self->settings->profile_all_jobs)
        plugin_link_send(self->link, "digest", "%s", "");
    else if (*kept->path && final_summary_make(
                                &(struct final_summary_request){
                                    .folder = kept->path,
                                    .job = identity_job_name(&self->identity, false, job),
                                    .tolerance = self->settings->power_tolerance},
                                &text, &err) != 0)
        say_why(self, "there is no summary", &err);
    plugin_link_say(self->link, buf_text(&text));
}

void step_record(struct plugin_link *link, const struct plugin_request *request,
                 const struct settings *settings)
{
    static struct step self;
    char *const *environment = request->environment.names;
    const char *pattern = text_variable(environment, PLUGIN_FOLDER_VARIABLE) ?: "";
    int64_t begin_us = clock_now_us();
    struct err err;

    self = (struct step){.link = link, .request = request, .settings = settings};
    if (*pattern == '/' && !text_variable(environment, JOB_RECORDER_VARIABLE))
        text_copy(self.folder, sizeof(self.folder), pattern);
    if (!*self.folder && !settings->profile_all_jobs)
        return;
    open_as_root(&self);
    if (become_user(request, &err) != 0) {
        say_why(&self, "this step is not recorded", &err);
        return;
    }
    open_as_user(&self);
    start(&self, begin_us);
    while (!self.finishing)
        serve(&self, NEVER_US);
    finish(&self);
    tell_user(&self);
}
