#include "measure/other_work.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "job/plugin_protocol.h"
#include "node/process_list.h"

/* A search reads a file of every process, so a short command does not pay for one. */
#define FIRST_SEARCH_US (400 * MS_US)
#define SEARCH_EVERY_US (600 * SECOND_US)

/* A shell, tee or a monitor stays below these. */
#define LARGE_KIB (48 * KIB)
#define BUSY_US (2 * SECOND_US)

void other_work_open(struct other_work *work, const struct sampler_plan *plan)
{
    *work = (struct other_work){.reaper = plan->command.reaper,
                                .next_search_us = clock_now_us() + FIRST_SEARCH_US};
    if (plan->command.pid > 0 && plan->scope.job && *plan->scope.own_step)
        work->job = plan->scope.job;

    /* One search on each node is enough. */
    if (text_number(text_or(getenv("SLURM_LOCALID"), "")).value > 0)
        work->next_search_us = NEVER_US;
}

static bool only_launches(const char *name)
{
    return text_list_has("gpuward,srun,slurmstepd", name) || text_after(name, "gw-");
}

void other_work_consider(struct other_work *work, pid_t pid, struct sink *sink)
{
    struct proc_stat stat;

    if (!work->job || !proc_read_stat(pid, &stat) || only_launches(stat.name))
        return;

    AUTO_FREE char **environment = proc_read_environment(pid, "SLURM");
    if (!environment ||
        strcmp(text_or(text_variable(environment, "SLURM_JOB_ID"), ""), work->job) != 0)
        return;
    if (text_variable(environment, JOB_RUNS_VARIABLE) ||
        text_variable(environment, PLUGIN_FOLDER_VARIABLE))
        return;
    if (proc_kinship(pid, work->reaper) != KIN_STRANGER)
        return;
    sink_give(sink, FRAME_JOB, json_pack("{so}", "other_work", json_from_text(stat.name)));
    work->job = NULL;
}

void other_work_search(struct other_work *work, int64_t now_us, struct sink *sink)
{
    AUTO_PROCESS_LIST struct process_list list = {0};

    if (!work->job || now_us < work->next_search_us)
        return;
    work->next_search_us = now_us + SEARCH_EVERY_US;
    process_list_read(&list);
    for (size_t i = 0; i < list.count && work->job; i++) {
        struct proc_stat stat;

        if (!proc_read_stat(list.processes[i].pid, &stat))
            continue;
        if (stat.rss_kib >= LARGE_KIB || stat.own.of[USAGE_CPU_US] >= BUSY_US)
            other_work_consider(work, stat.pid, sink);
    }
}
