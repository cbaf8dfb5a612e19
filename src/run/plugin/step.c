#include "run/plugin/step.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/text.h"
#include "node/process_list.h"
#include "node/syslog.h"
#include "record/thin.h"
#include "run/facts.h"
#include "run/final_summary.h"
#include "run/plugin/job_account.h"
#include "run/session.h"

/* The tasks wait for the first two, and the step's end for the last three.  Nothing waits for the
 * GPU driver to start, or for the user's file system until the end. */
#define BECOMES_USER_WITHIN_US (500 * MS_US)
#define FOLLOWED_BY_US (1400 * MS_US)
#define TASK_SPEAKS_WITHIN_US (2 * SECOND_US)
#define DRIVER_STARTS_WITHIN_US (400 * MS_US)
#define WRITTEN_BY_US (3 * SECOND_US)
#define SAMPLERS_GONE_WITHIN_US (200 * MS_US)
#define ALL_GONE_WITHIN_US (100 * MS_US)

struct plugin_step {
    struct plugin_link *link;
    const struct plugin_request *request;
    const struct settings *settings;
    struct identity identity;
    char folder[PATH_MAX]; /* "" unless the user asked for one */
    int64_t interval_us;
    int account_fd;
    int restarts_fd; /* the pipe on which a batch script's task will speak; or -1 */
    int task_root;   /* the root folder as the tasks see it, if their /tmp may be another; or -1 */

    struct session session;
    struct tee both; /* passes each event to the two writers */
    struct writer user_writer;
    struct thin thin; /* in front of the account's writer */
    struct writer account_writer;

    enum poll_state link_polled;
    int worst_status;
    bool finishing;
};

char *step_folder(const char *pattern, const struct job_place *place, char path[PATH_MAX])
{
    char label[IDENTITY_ID_SIZE];
    const char *at;

    job_place_label(place, label, sizeof(label));
    *path = '\0';
    while ((at = strstr(pattern, "%j")) != NULL) {
        text_append(path, PATH_MAX, "%.*s%s", (int)(at - pattern), pattern, label);
        pattern = at + strlen("%j");
    }
    return text_append(path, PATH_MAX, "%s", pattern);
}

/* Drop root for good.  The user can then signal us, but not trace us or reach the descriptors that
 * root opened. */
static int become_user(const struct plugin_request *request, struct err *err)
{
    if (setgroups(request->group_count, request->groups) != 0 ||
        setresgid(request->gid, request->gid, request->gid) != 0 ||
        setresuid(request->uid, request->uid, request->uid) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0)
        return err_set(err, errno, "cannot become user %u", request->uid);
    return 0;
}

/* Return the worse of two statuses from wait().  The first signal is worse than any exit code. */
static int worse_status(int so_far, int status)
{
    if (!WIFEXITED(so_far))
        return so_far;
    if (!WIFEXITED(status))
        return status;
    return MAX(so_far, status);
}

/* Record a task's end, from the value of an "exit" record. */
static void take_exit(struct plugin_step *self, const char *at)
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
    sink_give(self->session.sink, FRAME_TASK_EXIT, fact);
    self->worst_status = worse_status(self->worst_status, status);
}

static int64_t watch(void *owner, struct poll_set *set)
{
    struct plugin_step *self = owner;

    if (!self->finishing)
        poll_set_add(set, self->link->fd, POLLIN, &self->link_polled);
    return NEVER_US;
}

static void serve(void *owner)
{
    struct plugin_step *self = owner;
    const char *record;

    if (self->finishing || self->link_polled == POLL_IDLE)
        return;
    if (!plugin_link_receive(self->link))
        self->finishing = true;
    while ((record = plugin_link_next(self->link)) != NULL) {
        if (text_after(record, "exit="))
            take_exit(self, record + strlen("exit="));
        else if (text_after(record, "finish="))
            self->finishing = true;
    }
}

/* Learn which attempt at the job this is.  Slurm tells that to nobody but a batch script's own
 * task, once that is let go. */
static void read_restarts(struct plugin_step *self)
{
    char count[16] = "";

    if (self->restarts_fd < 0)
        return;
    if (poll_one(self->restarts_fd, POLLIN, clock_now_us() + TASK_SPEAKS_WITHIN_US) > 0 &&
        read(self->restarts_fd, count, sizeof(count) - 1) > 0)
        self->identity.place.restarts = text_number(count).value;
    fs_close(&self->restarts_fd);
}

static void open_sampler(struct plugin_step *self, enum sampler_kind kind)
{
    struct sampler_plan plan = {
        .kind = kind,
        .interval_us = self->interval_us,
        .sys_root = self->settings->sys_root,
        .driver_dir = self->settings->driver_dir,
        .gpus = GPUS_OF_STEP,
        .environment = self->request->environment.names,
        .without_meters = self->settings->share_root_counters,
        .tasks = self->request->tasks,
        .task_count = self->request->task_count,
    };

    if (kind != SAMPLER_ROOT)
        plan.scope = identity_scope(&self->identity);
    samplers_open(&self->session.samplers, &plan);
}

/* Open the root folder of a held task, or return -1.  Slurm may give each job a /tmp of its own,
 * and a task has joined that by the time that it has become the user. */
static int open_task_root(const struct plugin_request *request)
{
    int64_t deadline_us = clock_now_us() + BECOMES_USER_WITHIN_US;
    pid_t pid = request->tasks[0].pid;
    char path[64];

    while (clock_now_us() < deadline_us) {
        struct reading uid = process_uid(pid);

        if (!uid.known || uid.value == request->uid)
            break;
        clock_sleep_for(200);
    }
    text_format(path, sizeof(path), "/proc/%d/root", pid);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Create the step's account file, and start the sampler of the meters that only root can read. */
static void open_as_root(struct plugin_step *self)
{
    const struct plugin_request *request = self->request;
    struct err err;

    if (self->settings->profile_all_jobs) {
        self->account_fd = job_account_create(self->settings, request, self->folder, &err);
        if (self->account_fd < 0)
            syslog_send(LOG_WARNING, "no account of job %s: %s", request->job, err.text);
    }
    if (*self->folder)
        self->task_root = open_task_root(request);
    if (*request->restarts_pipe)
        self->restarts_fd = open(request->restarts_pipe, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (self->settings->share_root_counters)
        open_sampler(self, SAMPLER_ROOT);
}

static void open_writers(struct plugin_step *self)
{
    struct appender_plan plan;
    char pattern[PATH_MAX];

    if (*self->folder) {
        text_copy(pattern, sizeof(pattern), self->folder);
        step_folder(pattern, &self->identity.place, self->folder);
        identity_plan_folder(&self->identity, self->folder, &plan);
        writer_open(&self->user_writer, &plan);
    }
    if (self->account_fd >= 0)
        writer_open(&self->account_writer, &(struct appender_plan){.fd = self->account_fd});
    fs_close(&self->account_fd);
}

/* Start the child that asks the controller about the job.  It starts no recorder. */
static void open_srun_launcher(struct plugin_step *self)
{
    const struct remote_recorders_owner nobody = {0};
    const struct srun_launcher_plan plan = {
        .identity = &self->identity,
        .site = settings_slurm(self->settings),
        .recorders = RECORDERS_NEVER,
        .ask_after_us = 0,
    };

    remote_recorders_open(&self->session.remotes, &plan, &nobody);
}

/* Let the tasks go, and only then start what they need not wait for. */
static void release(void *owner)
{
    struct plugin_step *self = owner;

    plugin_link_send(self->link, "ready", "");
    read_restarts(self);
    open_writers(self);
    if (*self->folder && self->identity.place.task == 0)
        open_srun_launcher(self);
}

static const struct session_hooks hooks = {.watch = watch, .serve = serve, .release = release};

static void init_session(struct plugin_step *self)
{
    struct sink *account =
        thin_init(&self->thin, JOB_ACCOUNT_INTERVAL_US, &self->account_writer.encoder.sink);

    tee_init(&self->both, &self->user_writer.encoder.sink, account);
    session_init(&self->session, &self->both.sink, &hooks, self);

    /* The account is closed first, since the user's file system may hang. */
    session_add_writer(&self->session, &self->account_writer);
    session_add_writer(&self->session, &self->user_writer);
}

/* Make a file of marks, and have the plugin give its name to the tasks. */
static void open_marks(struct plugin_step *self)
{
    struct marks *marks = &self->session.marks;
    char variable[sizeof(MARKS_VARIABLE "=") + sizeof(marks->path)];

    marks_open_below(marks, self->task_root, NULL);
    self->session.local_tasks = self->request->task_count;
    text_format(variable, sizeof(variable), MARKS_VARIABLE "=%s",
                *marks->path ? marks->path : "/dev/null");
    plugin_link_send(self->link, "setenv", variable);
}

static void open_as_user(struct plugin_step *self)
{
    const struct job_place *place = &self->identity.place;

    environ = self->request->environment.names;
    identity_read_step(&self->identity, self->request->step, self->request->tasks[0].number);
    if (!*self->folder) /* an account is of one node, and lacks no other */
        self->identity.place.step_nodes = "";
    open_sampler(self, SAMPLER_HOST);
    if (job_gpus_of(environ, job_step_is_numbered(place->step)).count > 0)
        open_sampler(self, SAMPLER_GPU);
    if (*self->folder)
        open_marks(self);
}

static bool follows_tasks(const struct session *session)
{
    const struct sampler_client *host = &session->samplers.all[SAMPLER_HOST];

    return session->samplers.running > 0 || host->stage >= STAGE_READY || host->child.fd < 0;
}

/* Let the tasks go as soon as they are followed.  Each sampler starts when it is ready. */
static void start(struct plugin_step *self, int64_t begin_us)
{
    struct session *session = &self->session;
    char *const *argv = NULL;
    char sharers[PATH_MAX + JOB_ID_SIZE];

    if (job_step_is_numbered(self->request->step))
        argv = self->request->argv.names;
    text_format(sharers, sizeof(sharers), "%s %s", self->request->job, self->folder);
    session_start_sampling(session, identity_share_key(&self->identity, sharers, 0, 0));
    session_await(session, follows_tasks, begin_us + FOLLOWED_BY_US);
    session_begin(session, &self->identity, argv, self->interval_us);
    suspension_expect(&session->suspension, self->request->tasks[0].pid);
    writer_flush(&self->user_writer);
    writer_flush(&self->account_writer);
}

/* Do without a GPU sampler that the driver still keeps from starting. */
static void drop_late_gpu_sampler(struct session *session)
{
    if (!samplers_drop_unready(&session->samplers, SAMPLER_GPU))
        return;
    if (session->end_us - session->start_us > DRIVER_STARTS_WITHIN_US)
        samplers_note_hang(&session->samplers, SAMPLER_GPU);
    else
        sink_note(session->sink, SEVERITY_OK, "gpu.late",
                  "A step was over before the GPU driver had started, and so read no GPU itself.");
}

/* Return true if Slurm may have ended the job.  A script may catch its signal and exit as it likes,
 * and there is only one script.  Steps may fail by the thousand. */
static bool should_ask_why(const struct plugin_step *self)
{
    if (!job_step_is_numbered(self->request->step))
        return self->worst_status != 0;
    return status_shows_signal(self->worst_status);
}

static void finish(struct plugin_step *self)
{
    struct session *session = &self->session;
    const struct row no_totals = {0};
    int64_t end_us = clock_now_us();
    const struct session_ending ending = {
        .fact = facts_ending(self->worst_status, &no_totals, end_us),
        .asks_slurm = should_ask_why(self),
    };

    session->end_us = end_us;
    drop_late_gpu_sampler(session);
    session_finish(session, &ending);
    session_close(session, clock_now_us() + SAMPLERS_GONE_WITHIN_US, end_us + WRITTEN_BY_US);

    /* Slurm is about to remove our cgroup. */
    session_reap(session, clock_now_us() + ALL_GONE_WITHIN_US);
}

/* Show the user a warning: `what` happened, and why. */
static void say_why(const struct plugin_step *self, const char *what, const struct err *why)
{
    AUTO_BUF struct buf line = {0};

    buf_printf(&line, "gpuward: warning: %s: ", what);
    escape_terminal(&line, why->text, SIZE_MAX);
    plugin_link_say(self->link, buf_text(&line));
}

/* Show the user the summary of all that the job has left in its folder. */
static void say_summary(const struct plugin_step *self)
{
    AUTO_BUF struct buf text = {0};
    char job[IDENTITY_ID_SIZE];
    struct err err;
    const struct final_summary_request request = {
        .folder = self->user_writer.path,
        .job = identity_job_name(&self->identity, false, job),
        .tolerance = self->settings->power_tolerance,
    };

    if (final_summary_make(&request, &text, &err) != 0)
        say_why(self, "there is no summary", &err);
    else
        plugin_link_say(self->link, buf_text(&text));
}

/* Warn of a recording that failed, and at the end of a batch script give the job's summary. */
static void tell_user(const struct plugin_step *self)
{
    const struct writer *writer = &self->user_writer;

    if (writer->failure.text[0] && self->identity.place.task == 0)
        say_why(self, "the recording is missing or incomplete", &writer->failure);
    if (memory_ran_out() && *self->folder)
        plugin_link_say(self->link,
                        "gpuward: warning: the recording is incomplete: gpuward ran out of memory");
    if (strcmp(self->request->step, "batch") != 0)
        return;
    if (*writer->path)
        say_summary(self);
    else if (self->settings->profile_all_jobs)
        plugin_link_send(self->link, PLUGIN_ACCOUNT_SUMMARY, "");
}

void step_record(struct plugin_link *link, const struct plugin_request *request,
                 const struct settings *settings)
{
    static struct plugin_step self;
    char *const *environment = request->environment.names;
    const char *pattern = text_or(text_variable(environment, PLUGIN_FOLDER_VARIABLE), "");
    int64_t begin_us = clock_now_us();
    struct err err;

    self = (struct plugin_step){
        .link = link,
        .request = request,
        .settings = settings,
        .account_fd = -1,
        .restarts_fd = -1,
        .task_root = -1,
    };
    if (*pattern == '/' && !text_variable(environment, JOB_RECORDER_VARIABLE))
        text_copy(self.folder, sizeof(self.folder), pattern);
    else if (settings->profile_all_jobs)
        self.interval_us = JOB_ACCOUNT_INTERVAL_US;
    else
        return;
    init_session(&self);
    open_as_root(&self);
    if (become_user(request, &err) != 0) {
        say_why(&self, "this step is not recorded", &err);
        return;
    }
    open_as_user(&self);
    start(&self, begin_us);
    while (!self.finishing)
        session_serve(&self.session, NEVER_US);
    finish(&self);
    tell_user(&self);
}
