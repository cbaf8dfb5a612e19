/* What gpuward and its plugin start for themselves.  None of it is an interface. */
#include <signal.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "base/child.h"
#include "base/text.h"
#include "cli/cli.h"
#include "run/digest.h"
#include "run/recap.h"
#include "run/recorder.h"
#include "run/step.h"

enum { RUN, STEP, JOB, MARKS, INTERVAL, DEVICES };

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
    if (plugin_link_read_request(&link, &request, &err) == 0)
        step_record(&link, &request, &call->settings);
    else
        syslog(LOG_DAEMON | LOG_WARNING, "%s", err.text);
    _exit(EXIT_SUCCESS);
}

/* For srun and salloc, as they exit. */
static int print_recap(struct cli_call *call)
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
    if (recap_make(
            &(struct recap){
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

static int print_digest(struct cli_call *call)
{
    const struct plugin_link link = {.fd = STDIN_FILENO};
    struct page page = {0};

    digest_render(&call->settings, call->values[JOB] ?: "", &page, NULL);
    plugin_link_say(&link, buf_text(&page.text));
    buf_free(&page.text);
    return EXIT_SUCCESS;
}

static int log_account(struct cli_call *call)
{
    digest_account(&call->settings, call->values[JOB] ?: "");
    return EXIT_SUCCESS;
}

static int internal_main(struct cli_call *call)
{
    static const struct {
        const char *name;
        int (*main)(struct cli_call *call);
    } roles[] = {
        {"recorder", be_recorder}, {"step", be_step},        {"recap", print_recap},
        {"digest", print_digest},  {"account", log_account},
    };

    openlog("gpuward", 0, LOG_DAEMON);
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
