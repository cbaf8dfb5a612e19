/* In slurmstepd, as root.  Its tasks are forked one by one, and held until all have been. */
#include "spank/spank.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define READY_WITHIN_US (15 * SECOND_US) /* gpuward has shorter deadlines of its own */
#define FORGOTTEN_WITHIN_US (3 * SECOND_US)
#define SENT_WITHIN_US (100 * MS_US)
#define DONE_WITHIN_US (25 * SECOND_US) /* well under UnkillableStepTimeout */

#define BATCH_STEP UINT32_C(0xfffffffb)
#define EXTERN_STEP UINT32_C(0xfffffffc)
#define INTERACTIVE_STEP UINT32_C(0xfffffffa)

enum { FOR_TASKS_SIZE = 256 * 1024 };

static struct helper recorder = {.fd = -1};
static struct buf request;
static uint32_t forked, ended;
static struct rusage reaped;

/* gpuward's records for the tasks.  They are forked before it answers, so the memory is shared. */
static char *for_tasks;

void remote_begin(void)
{
    void *shared =
        mmap(NULL, FOR_TASKS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    for_tasks = shared == MAP_FAILED ? NULL : shared;
}

/* Every item that we ask for this way has 32 bits. */
static uint32_t item(spank_t spank, spank_item_t which)
{
    uint32_t value = UINT32_MAX;

    spank_get_item(spank, which, &value);
    return value;
}

struct digits {
    char text[16];
};

static struct digits digits_of(uint32_t number)
{
    struct digits digits;

    text_format(digits.text, sizeof(digits.text), "%" PRIu32, number);
    return digits;
}

static struct digits name_of_step(uint32_t step)
{
    if (step == BATCH_STEP)
        return (struct digits){"batch"};
    if (step == EXTERN_STEP)
        return (struct digits){"extern"};
    return step == INTERACTIVE_STEP ? (struct digits){"interactive"} : digits_of(step);
}

static void describe_step(spank_t spank)
{
    uint32_t step = item(spank, S_JOB_STEPID);
    char **argv = NULL, **environment = NULL;
    int group_count = 0, argc = 0;
    gid_t *groups = NULL;
    uint16_t cpus = 0;
    char text[128];

    helper_put(&request, "job", digits_of(item(spank, S_JOB_ID)).text);
    helper_put(&request, "step", name_of_step(step).text);
    helper_put(&request, "uid", digits_of(item(spank, S_JOB_UID)).text);
    helper_put(&request, "gid", digits_of(item(spank, S_JOB_GID)).text);
    spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &groups, &group_count);
    for (int i = 0; i < group_count; i++)
        helper_put(&request, "group", digits_of(groups[i]).text);
    spank_get_item(spank, S_JOB_ARGV, &argc, &argv);
    for (int i = 0; i < argc && argv && argv[i]; i++)
        helper_put(&request, "arg", argv[i]);

    /* Until a task starts, its environment has these of the node that ran srun.  The first wins. */
    helper_put(
        &request, "env",
        text_format(text, sizeof(text), "SLURMD_NODENAME=%s", getenv("SLURMD_NODENAME") ?: ""));
    if (step < INTERACTIVE_STEP && spank_get_item(spank, S_JOB_NCPUS, &cpus) == ESPANK_SUCCESS)
        helper_put(&request, "env", text_format(text, sizeof(text), "SLURM_CPUS_ON_NODE=%u", cpus));
    spank_get_item(spank, S_JOB_ENV, &environment);
    for (; environment && *environment; environment++)
        helper_put(&request, "env", *environment);
    helper_put(&request, "start", "");
}

static void start_recorder(spank_t spank, const struct plugin_settings *site)
{
    int64_t deadline_us = clock_now_us() + READY_WITHIN_US;
    const char *record;
    size_t used = 0;

    describe_step(spank);
    helper_start(&recorder, site, (const char *[]){"step", NULL});
    helper_send(&recorder, &request, deadline_us);
    while ((record = helper_next(&recorder, deadline_us)) && !text_after(record, "ready=")) {
        if (for_tasks && used + strlen(record) + 2 <= FOR_TASKS_SIZE)
            used += strlen(text_copy(for_tasks + used, FOR_TASKS_SIZE - used, record)) + 1;
    }
    helper_reap(&recorder, deadline_us);
    if (!record) /* it has nothing to do, or is too slow to be waited for again */
        helper_close(&recorder);
    getrusage(RUSAGE_CHILDREN, &reaped);
}

void remote_task_forked(spank_t spank, const struct plugin_settings *site)
{
    char task[32];

    /* It has no task, but adopted logins will join its cgroup, which we are in. */
    if (item(spank, S_JOB_STEPID) == EXTERN_STEP) {
        helper_put(&request, "task", text_format(task, sizeof(task), "0 %d", getpid()));
        start_recorder(spank, site);
        return;
    }
    text_format(task, sizeof(task), "%" PRIu32 " %" PRIu32, item(spank, S_TASK_GLOBAL_ID),
                item(spank, S_TASK_PID));
    helper_put(&request, "task", task);
    if (++forked == item(spank, S_JOB_LOCAL_TASK_COUNT))
        start_recorder(spank, site);
}

static void set_variable(spank_t spank, const char *variable)
{
    const char *value = strchr(variable, '=');
    char name[128];

    text_copy_until(name, sizeof(name), variable, '=');
    if (value && value[1])
        spank_setenv(spank, name, value + 1, 1);
    else
        spank_unsetenv(spank, name);
}

/* This is the task's own process.  Slurm would ignore the failure of an optional plugin. */
void remote_task_starts(spank_t spank)
{
    for (const char *record = for_tasks ?: "", *value; *record; record += strlen(record) + 1) {
        if ((value = text_after(record, "setenv=")))
            set_variable(spank, value);
        if (!(value = text_after(record, "refuse=")))
            continue;
        if (item(spank, S_TASK_ID) == 0)
            dprintf(STDERR_FILENO, "gpuward: %s\n", value);
        _exit(EXIT_FAILURE);
    }
}

/* slurmstepd reaps one task at a time, so the rise in its children's usage is this task's. */
void remote_task_ended(spank_t spank, const struct plugin_settings *site)
{
    const struct rusage before = reaped;
    char line[160];

    if (recorder.fd < 0)
        return;
    getrusage(RUSAGE_CHILDREN, &reaped);
    text_format(line, sizeof(line), "%" PRIu32 " %" PRIu32 " %" PRId64 " %" PRId64 " %ld %ld",
                item(spank, S_TASK_GLOBAL_ID), item(spank, S_TASK_EXIT_STATUS),
                clock_cpu_us(&reaped) - clock_cpu_us(&before),
                clock_timeval_us(reaped.ru_stime) - clock_timeval_us(before.ru_stime),
                reaped.ru_minflt - before.ru_minflt, reaped.ru_majflt - before.ru_majflt);
    helper_put(&request, "exit", line);
    helper_send(&recorder, &request, clock_now_us() + SENT_WITHIN_US);
    if (++ended == forked) /* by slurm_spank_exit(), the cgroups are gone */
        remote_end(spank, site);
}

void remote_end(spank_t spank, const struct plugin_settings *site)
{
    int64_t deadline_us = clock_now_us() + DONE_WITHIN_US;
    bool has_account = false;

    helper_put(&request, "finish", "");
    helper_send(&recorder, &request, clock_now_us() + SENT_WITHIN_US);
    for (const char *record; (record = helper_next(&recorder, deadline_us));)
        has_account |= text_after(record, "digest=") != NULL;
    helper_close(&recorder);
    if (has_account)
        helper_run(site,
                   (const char *[]){"digest", "--job", digits_of(item(spank, S_JOB_ID)).text, NULL},
                   deadline_us);
}

void remote_job_left(spank_t spank, const struct plugin_settings *site)
{
    helper_run(site,
               (const char *[]){"account", "--job", digits_of(item(spank, S_JOB_ID)).text, NULL},
               clock_now_us() + FORGOTTEN_WITHIN_US);
}
