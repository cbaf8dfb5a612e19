/* What gpuward and its plugin start for themselves.  None of it is an interface. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "doctor/selftest/selftest.h"
#include "live/admit.h"
#include "node/syslog.h"
#include "run/final_summary.h"
#include "run/plugin/job_account.h"
#include "run/plugin/step.h"
#include "run/remote/recorder.h"

enum { RUN, STEP, JOB, MARKS, INTERVAL, DEVICES };

/* The account of a long job takes longer, and is finished after the epilog has returned. */
#define ACCOUNTED_WITHIN_US (500 * MS_US)

static int be_recorder(struct cli_call *call)
{
    recorder_main(
        &(struct sampler_plan){
            .interval_us = (int64_t)text_number(call->values[INTERVAL] ?: "").value,
            .sys_root = call->settings.sys_root,
            .driver_dir = call->settings.driver_dir,
            .devices = call->values[DEVICES],
            .scope = {.run = call->values[RUN] ?: "", .own_step = call->values[STEP] ?: ""},
        },
        call->values[MARKS]);
    return EXIT_SUCCESS;
}

/* Returns false if the step is not to run.  The request then has the tasks' new variables. */
static bool admit(const struct plugin_link *link, struct plugin_request *request,
                  const struct settings *settings)
{
    static struct admission admission;
    const struct fs_names *added = &admission.variables;

    cap_apply(&(struct cap_apply_request){(uint32_t)text_number(request->job).value, request->step,
                                          request->uid, request->tasks->pid,
                                          request->environment.names},
              settings, &admission);
    for (size_t i = 0; i < added->count; i++)
        plugin_link_send(link, "setenv", "%s", added->names[i]);
    if (admission.warning.text[0])
        plugin_link_send(link, "say", "gpuward: warning: %s", admission.warning.text);
    if (admission.refusal.text[0])
        plugin_link_send(link, "refuse", "%s", admission.refusal.text);
    request->environment.names =
        text_overlay(added->names, added->count, request->environment.names)
            ?: request->environment.names;
    return !admission.refusal.text[0];
}

/* It leaves slurmstepd's children, which Slurm signals and reaps as if they were tasks. */
static int be_step(struct cli_call *call)
{
    struct plugin_link link = {.fd = STDIN_FILENO};
    struct plugin_request request;
    struct err err;
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    child_close_others(NULL, 0);
    if (fork() != 0 || setsid() < 0 || chdir("/") != 0)
        _exit(EXIT_SUCCESS);
    if (plugin_link_read_request(&link, &request, &err) != 0)
        syslog_send(LOG_WARNING, "%s", err.text);
    else if (admit(&link, &request, &call->settings) && strcmp(request.step, "extern") != 0)
        step_record(&link, &request, &call->settings);
    _exit(EXIT_SUCCESS);
}

/* For srun and salloc, as they exit. */
static int print_final_summary(struct cli_call *call)
{
    struct page page = {.colour = page_colour_allowed(STDERR_FILENO)};
    char folder[PATH_MAX], job[IDENTITY_ID_SIZE];
    struct identity identity;
    struct err err;

    if (call->values[JOB] && strcmp(call->values[JOB], getenv("SLURM_JOB_ID") ?: "") != 0) {
        unsetenv("SLURM_ARRAY_JOB_ID");
        unsetenv("SLURM_RESTART_COUNT");
        setenv("SLURM_JOB_ID", call->values[JOB], 1);
    }
    identity_read_step(&identity, call->values[STEP] ?: "", 0);
    if (final_summary_make(
            &(struct final_summary_request){
                .folder =
                    step_folder(getenv(PLUGIN_FOLDER_VARIABLE) ?: "", &identity.place, folder),
                .job = identity_job_name(&identity, call->values[STEP], job),
                .tolerance = call->settings.power_tolerance,
                .colour = page.colour,
            },
            &page.text, &err) != 0)
        cli_say("warning: there is no summary: %s", err.text);
    fs_write_all(STDERR_FILENO, page.text.data, page.text.size);
    buf_free(&page.text);
    return EXIT_SUCCESS;
}

static int print_job_account(struct cli_call *call)
{
    const struct plugin_link link = {.fd = STDIN_FILENO};
    struct page page = {0};

    job_account_render(&call->settings, call->values[JOB] ?: "", &page, NULL);
    plugin_link_say(&link, buf_text(&page.text));
    buf_free(&page.text);
    return EXIT_SUCCESS;
}

struct job_left {
    const struct settings *settings;
    const char *job;
};

static void job_left_main(int fd, void *arg)
{
    const struct job_left *left = arg;

    (void)fd;
    cap_forget((uint32_t)text_number(left->job).value, left->settings);
    job_account_log(left->settings, left->job);
}

void cli_job_left(const struct settings *settings, const char *job)
{
    struct child child = CHILD_NONE;

    if (job && text_number(job).known &&
        child_start(&child, "gw-account", 0, job_left_main, &(struct job_left){settings, job},
                    NULL) == 0)
        child_wait(&child, clock_now_us() + ACCOUNTED_WITHIN_US);
    fs_close(&child.fd);
}

static int log_account(struct cli_call *call)
{
    cli_job_left(&call->settings, call->values[JOB]);
    return EXIT_SUCCESS;
}

static int be_worker(struct cli_call *call)
{
    (void)call;
    selftest_worker_main(STDIN_FILENO);
    _exit(EXIT_SUCCESS);
}

static int internal_main(struct cli_call *call)
{
    static const struct {
        const char *name;
        int (*main)(struct cli_call *call);
    } roles[] = {
        {"recorder", be_recorder},     {"step", be_step},        {"recap", print_final_summary},
        {"digest", print_job_account}, {"account", log_account}, {"selftest", be_worker},
    };

    for (size_t i = 0; i < COUNT_OF(roles) && call->operand_count == 1; i++)
        if (strcmp(call->operands[0], roles[i].name) == 0)
            return roles[i].main(call);
    return cli_usage_error(call, "this is only for gpuward itself to call");
}

const struct cli_command cli_internal = {
    .name = "internal",
    .operands = "ROLE",
    .details =
        "gpuward and its Slurm plugin start this for themselves. It may change in any release.",
    .options =
        {
            [RUN] = {"run", 0, "ID", "the run to record for"},
            [STEP] = {"step", 0, "STEP", "the step"},
            [JOB] = {"job", 0, "ID", "the job"},
            [MARKS] = {"marks", 0, "FILE", "the run's file of marks"},
            [INTERVAL] = {"interval", 0, "MICROSECONDS", "between rows"},
            [DEVICES] = {"devices", 0, "LIST", "as for run"},
        },
    .quiet_settings = true,
    .judges_settings = true,
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = internal_main,
};
