/* This advises a job to ask for less, or for more.  People paste these lines without a second look,
 * so a line is given only where the job is known to run with it.  Otherwise the advice says what
 * was seen, and leaves the decision to the reader. */
#include "report/diagnose/rules.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "report/summary/judge.h"
#include "slurm/gres_option.h"

/* GPUs are starved if they are less busy than the first share, and the CPUs reach the second. */
#define STARVED 0.4
#define CPUS_SATURATED 0.85

/* Work between two readings of use still shows in the power, as a rise by this share of the limit.
 */
#define WORK_SHOWS_AS 0.2

/* Memory that was used before a run shows in the cgroup's peak, but a GPU's use does not.  So no
 * line takes GPUs from a job that ran unrecorded for longer than this. */
#define MOST_UNWATCHED_S 5.0

static bool in_slurm(const struct summary *summary)
{
    return *summary->job.id != '\0';
}

/* Return true if the run has ended, and nothing shows that it missed any of its job's work.  The
 * nodes and GPUs of a job that moved each saw only some of it. */
static bool saw_all_work(const struct summary *summary)
{
    const struct tally *tally = summary->tally;
    bool followed = false;

    if (summary->state != RUN_FINISHED || summary_lacks_job_work(summary) ||
        summary->job.others_elsewhere || summary->job.has_moved)
        return false;
    for (size_t i = 0; i < json_array_size(summary->warnings); i++)
        if (fact_says(json_array_get(summary->warnings, i), "id", "process.launcher"))
            return false;
    for (size_t i = 0; i < tally->part_count; i++)
        if (role_follows(tally->parts[i]->role))
            followed = true;

    bool lacks_tasks = json_real_at(summary->run, "job_tasks") > (double)summary->task_count;
    return followed || !lacks_tasks;
}

/* A program that failed may have stopped before it needed what it was given.  A script can succeed
 * although one of its steps failed, so every task counts. */
static bool succeeded(const struct summary *summary)
{
    uint64_t restarts = summary->attempts[summary->attempt_count - 1].tally->restarts;

    if (summary->ending.code != 0 || *summary->job.ended_by || summary->usage.oom_kills > 0)
        return false;
    for (size_t i = 0; i < summary->task_count; i++) {
        const struct task_summary *task = &summary->tasks[i];

        if (task->restarts == restarts && (task->ending.code > 0 || task->ending.signal > 0))
            return false;
    }
    return !fact_is_true(summary->job.facts, "failed");
}

/* Return true if one line in the script can shrink the job.  If it cannot, end the advice with what
 * the reader should do instead.  `less` is "fewer" or "less". */
static bool can_shrink(const struct summary *summary, const char *less, struct advice *advice)
{
    const struct job_summary *job = &summary->job;
    const size_t size = sizeof(advice->text);

    if (*json_text_at(summary->run, "array_job_id")) {
        text_append(advice->text, size, " If the array's other tasks are alike, ask for %s.", less);
        return false;
    }
    if (json_real_at(job->facts, "components") > 1) {
        text_append(advice->text, size, " Ask for %s in that component of the job.", less);
        return false;
    }
    if (fact_is_true(job->facts, "is_exclusive")) {
        text_append(advice->text, size,
                    " It has whole nodes, as with --exclusive. If it can share them, ask for %s.",
                    less);
        return false;
    }
    if (job->cover == COVER_WHOLE && !job->skips_steps &&
        job->unrecorded_end_s <= JOB_ENDS_WITHIN_S)
        return true;
    if (summary->tally->job_is_over || job->cover == COVER_WHOLE || !text_number(job->id).known) {
        text_append(advice->text, size, " If the job runs nothing that needs more, ask for %s.",
                    less);
        return false;
    }
    text_append(advice->text, size, " When the job has ended, this says what to ask for:");
    text_format(advice->paste, sizeof(advice->paste), "gpuward report %s", job->id);
    return false;
}

/* Return true if the job launched steps, which may repeat its request. */
static bool has_steps(const struct summary *summary)
{
    for (size_t i = 0; i < summary->step_count; i++)
        if (text_number(summary->steps[i].step).known)
            return true;
    return false;
}

/* End the advice with `words` that lead to its line. */
static void lead_to_line(const struct summary *summary, const char *words, struct advice *advice)
{
    if (has_steps(summary))
        text_append(advice->text, sizeof(advice->text),
                    " If an srun has a request of its own, lower that too.");
    text_append(advice->text, sizeof(advice->text), " %s:", words);
}

/* Give an option as the line to paste: for the script, or else for salloc or srun. */
static void paste_option(const struct summary *summary, const char *option, struct advice *advice)
{
    if (*advice->paste)
        text_append(advice->paste, sizeof(advice->paste), " ");
    else if (!fact_is_true(summary->job.facts, "is_interactive"))
        text_copy(advice->paste, sizeof(advice->paste), "#SBATCH ");
    text_append(advice->paste, sizeof(advice->paste), "%s", option);
}

static bool is_idle(const struct gpu_summary *gpu)
{
    if (gpu->peak_w - gpu->least_w > WORK_SHOWS_AS * gpu->limit_w && !gpu->shared)
        return false;

    /* Under MIG there is no figure of use, and only the processes can tell. */
    if (isnan(gpu->busy))
        return gpu->never_used && !gpu->has_strangers;
    return gpu->never_busy;
}

/* Which GPUs a job needs, as far as its run shows. */
struct gpu_need {
    size_t most;   /* that did work on one node */
    bool is_plain; /* those come first on each node, and no process was ever on the others */
};

/* Return the most tasks that one step had on a node, but no more than the node had GPUs. */
static size_t tasks_at_once(const struct node_summary *node)
{
    size_t most = 0;

    for (size_t done = 0; done < node->task_count;) {
        const struct task_summary *tasks = &node->tasks[done];
        size_t count = count_tasks_of_step(tasks, node->task_count - done);

        if (text_number(tasks->step).known)
            most = MAX(most, count);
        done += count;
    }
    return MIN(most, node->gpu_count);
}

static struct gpu_need find_need(const struct summary *summary)
{
    struct gpu_need need = {.is_plain = true};

    for (size_t n = 0; n < summary->node_count; n++) {
        const struct node_summary *node = &summary->nodes[n];
        size_t working = 0;

        for (size_t i = 0; i < node->gpu_count; i++) {
            const struct gpu_summary *gpu = &node->gpus[i];

            if (is_idle(gpu) && !gpu->never_used) /* the program would miss it, or its memory */
                need.is_plain = false;
            if (is_idle(gpu))
                continue;
            if (working != i) /* the program may name it by its number */
                need.is_plain = false;
            working++;
        }
        if (working < tasks_at_once(node) &&
            tasks_at_once(node) > 1) /* its srun may give each task a GPU */
            need.is_plain = false;
        need.most = MAX(need.most, working);
    }
    return need;
}

/* Give as the line to paste a command that counts only the GPUs that are not idle. */
static void paste_working_devices(const struct summary *summary, struct advice *advice)
{
    const char *separator = "";

    text_copy(advice->paste, sizeof(advice->paste), "gpuward run --devices ");
    for (size_t i = 0; i < summary->gpu_count; i++) {
        if (is_idle(&summary->gpus[i]))
            continue;
        text_append(advice->paste, sizeof(advice->paste), "%s%u", separator,
                    summary->gpus[i].index);
        separator = ",";
    }
}

/* Write the option that gives the job `count` GPUs on each node, in the form that it used itself,
 * since only that overrides its own.  Return false if no one option is sure to. */
static bool write_gpu_option(const struct summary *summary, size_t count, char *option, size_t size)
{
    const json_t *facts = summary->job.facts;
    const char *per_node = json_text_at(facts, "gres_per_node");
    const char *per_job = json_text_at(facts, "gres_per_job");

    if (fact_is_true(facts, "gres_per_task") || fact_is_true(facts, "gpus_scale_others") ||
        (*per_node && *per_job))
        return false;
    if (fact_is_true(summary->run, "has_tasks_per_gpu"))
        return false;

    /* The recording may have measured only some of the job's GPUs. */
    if (summary->job.gpus != (double)summary->gpu_count)
        return false;
    if (*per_job)
        return summary->node_count == 1 &&
               gres_option_write(GRES_OPTION_GPUS, per_job, count, option, size);
    if (fact_is_true(summary->run, "by_gpus_per_node"))
        return gres_option_write(GRES_OPTION_GPUS_PER_NODE, per_node, count, option, size);
    return gres_option_write(GRES_OPTION_GRES, per_node, count, option, size);
}

static void advise_fewer_gpus(const struct summary *summary, const struct gpu_group *idle,
                              struct advice *advice)
{
    const struct job_summary *job = &summary->job;
    const struct gpu_need need = find_need(summary);
    const size_t size = sizeof(advice->text);
    char option[sizeof(advice->paste) / 2];

    if (idle->first->node->gpu_count <= need.most) {
        text_append(advice->text, size, " See that each task picks a GPU of its own.");
        return;
    }

    /* A script's nvidia-smi, or a program that opens its GPU between two samples, would fail with
     * none.  So no line asks for that. */
    if (need.most == 0) {
        text_append(advice->text, size,
                    " If it should use one, check that it was built for the GPU. If nothing in the "
                    "job needs one, leave out the request.");
        return;
    }
    if (!need.is_plain) {
        text_append(advice->text, size, " If the program can run without, ask for fewer.");
        return;
    }
    if (!can_shrink(summary, "fewer", advice))
        return;
    if (job->unrecorded_s > MOST_UNWATCHED_S && !run_is_batch_step(summary->run)) {
        text_append(advice->text, size, " If the rest of the job needs no more, ask for fewer.");
        return;
    }
    if (!write_gpu_option(summary, need.most, option, sizeof(option))) {
        text_append(advice->text, size,
                    " Ask for %zu on each node, and mind what goes with that number.", need.most);
        return;
    }
    lead_to_line(summary, "Ask for only those it uses", advice);
    paste_option(summary, option, advice);
}

bool advise_idle_gpu(const struct summary *summary, struct advice *advice)
{
    const struct gpu_group idle = gpus_where(summary, is_idle);
    const size_t size = sizeof(advice->text);
    double joules = 0;

    if (!idle.first || !saw_all_work(summary) || !succeeded(summary))
        return false;

    /* A job that asked for no GPU cannot ask for fewer. */
    if (summary->job.gpus == 0)
        return false;
    for (size_t i = 0; i < summary->gpu_count; i++)
        if (is_idle(&summary->gpus[i]))
            joules += summary->gpus[i].energy.joules;
    text_format(advice->text, size, "The command left %s idle", idle.names);
    if (!isnan(joules))
        text_append(advice->text, size, " (%s)", units_energy(joules).text);
    text_append(advice->text, size, ".");

    if (in_slurm(summary)) {
        advise_fewer_gpus(summary, &idle, advice);
    } else if (idle.count == summary->gpu_count) {
        text_append(
            advice->text, size,
            " If it should use one, check that it was built for the GPU, and what it can see:");
        text_copy(advice->paste, sizeof(advice->paste), "gpuward doctor");
    } else {
        text_append(advice->text, size, " To count only those it uses:");
        paste_working_devices(summary, advice);
    }
    return true;
}

/* Return the most memory that the job needed on a node.  Slurm limits the job's whole cgroup, which
 * also holds its files in /dev/shm and whatever ran before the command.  Without one it may add up
 * the processes, and so count shared pages many times. */
static double memory_need_bytes(const struct node_summary *node)
{
    double summed_bytes = NAN;

    if (!isnan(node->job_peak_bytes))
        return fmax(node->memory.bytes, node->job_peak_bytes);
    for (size_t i = 0; i < node->task_count; i++)
        add_known(&summed_bytes, levels_greatest(&node->tasks[i].tally->levels, TASK_RSS_KIB, KIB));
    return fmax(node->memory.bytes, summed_bytes);
}

/* Return the memory to ask for on a node, in whole GiB.  A peak that is not a cgroup's may be only
 * a lower bound, and needs more room. */
static double enough_memory_bytes(const struct node_summary *node)
{
    double margin = 1.25;

    if (isnan(node->job_peak_bytes) && node->memory.basis != MEMORY_CGROUP)
        margin = 1.5;
    return fmax(ceil(memory_need_bytes(node) * margin / GIB), 1) * GIB;
}

/* Give as the line to paste `share` of what the job asked for.  Slurm refuses a mix of --mem and
 * --mem-per-cpu, so it is in the job's own terms. */
static void paste_memory_request(const struct summary *summary, double share, struct advice *advice)
{
    const json_t *run = summary->run;
    const char *name = json_text_at(run, "memory_option");
    double multiple = fmax(json_real_at(run, "memory_multiple"), 1);
    double each_mib =
        ceil(share * json_real_at(run, "memory_requested_bytes") / multiple / MIB - 1e-6);
    char option[64];

    if (fmod(each_mib, 1024) == 0)
        text_format(option, sizeof(option), "--%s=%.0fG", name, each_mib / 1024);
    else
        text_format(option, sizeof(option), "--%s=%.0fM", name, each_mib);
    paste_option(summary, option, advice);
}

/* Return true if a step was given less memory than the job has on its node.  Its srun may then ask
 * for an amount of its own, which a smaller job could not give. */
static bool step_has_own_memory(const struct summary *summary)
{
    double requested_bytes = 0;

    for (size_t i = 0; i < summary->node_count; i++) {
        const struct node_summary *node = &summary->nodes[i];

        requested_bytes += node->requested_memory_bytes;
        for (size_t k = 0; k < node->task_count; k++)
            if (node->tasks[k].memory_limit_bytes < 0.9 * node->requested_memory_bytes)
                return true;
    }
    return requested_bytes < summary->job.memory_bytes;
}

/* Return true if the figures show all that Slurm would hold against a smaller request, and the run
 * knows the job's own option. */
static bool can_write_memory_request(const struct summary *summary)
{
    for (size_t i = 0; i < summary->node_count; i++)
        if (isnan(summary->nodes[i].job_peak_bytes) && !isnan(summary->nodes[i].memory_limit_bytes))
            return false;
    return text_list_has("mem,mem-per-cpu,mem-per-gpu",
                         json_text_at(summary->run, "memory_option")) &&
           json_real_at(summary->run, "memory_requested_bytes") > 0;
}

bool advise_unused_memory(const struct summary *summary, struct advice *advice)
{
    const struct node_summary *tightest = summary->nodes;
    double share = 0;

    if (!saw_all_work(summary) || !succeeded(summary))
        return false;
    for (size_t i = 0; i < summary->node_count; i++) {
        const struct node_summary *node = &summary->nodes[i];
        double needed = enough_memory_bytes(node) / node->requested_memory_bytes;

        if (isnan(memory_need_bytes(node)) || !(needed <= 0.5))
            return false;
        if (needed > share ||
            (needed == share && memory_need_bytes(node) > memory_need_bytes(tightest))) {
            share = needed;
            tightest = node;
        }
    }
    text_format(advice->text, sizeof(advice->text), "The job asked for %s of memory",
                units_bytes(tightest->requested_memory_bytes).text);
    if (summary->node_count > 1)
        text_append(advice->text, sizeof(advice->text), " on %.64s", tightest->name);
    text_append(advice->text, sizeof(advice->text), ", and used %s in all.",
                units_bytes(memory_need_bytes(tightest)).text);
    if (!can_shrink(summary, "less", advice))
        return true;
    if (step_has_own_memory(summary)) {
        text_append(advice->text, sizeof(advice->text),
                    " Ask for less, both for the job and in each srun that asks for its own.");
        return true;
    }
    if (!can_write_memory_request(summary)) {
        text_append(advice->text, sizeof(advice->text),
                    " If it keeps no files in /dev/shm and runs nothing larger, ask for less.");
        return true;
    }
    lead_to_line(summary, "A smaller request will start sooner", advice);
    paste_memory_request(summary, share, advice);
    return true;
}

/* Return true if each of the job's nodes has room for twice its CPUs, and for the memory that goes
 * with them, and the job's own request does not forbid --cpus-per-task. */
static bool can_double_cpus(const struct summary *summary)
{
    const json_t *run = summary->run;
    bool memory_doubles = fact_says(run, "memory_option", "mem-per-cpu");

    if (fact_is_true(summary->job.facts, "gpus_scale_others") ||
        json_real_at(summary->job.facts, "components") > 1)
        return false;
    for (size_t i = 0; i < summary->node_count; i++) {
        const struct node_summary *node = &summary->nodes[i];

        if (node->task_count == 0)
            return false;

        const json_t *own = node->tasks->tally->part->run;
        if (!(2 * node->cpus <= json_real_at(own, "machine_cpus")))
            return false;

        /* Slurm gives jobs less than all of a node's memory. */
        if (memory_doubles &&
            !(2 * node->requested_memory_bytes <= 0.75 * json_real_at(own, "machine_memory_bytes")))
            return false;
    }
    return true;
}

bool advise_starved_gpu(const struct summary *summary, struct advice *advice)
{
    bool gpus_wait = summary->gpu_busy < STARVED;
    bool cpus_are_full = summary->usage.cpu_s >= CPUS_SATURATED * summary->cpus * summary->active_s;
    double tasks = fmax(json_real_at(summary->run, "job_tasks"), 1);

    if (!in_slurm(summary) || !gpus_wait || !cpus_are_full || !saw_all_work(summary))
        return false;
    if (gpus_where(summary, is_idle).first)
        return false;
    text_format(advice->text, sizeof(advice->text),
                "GPU use was %s while every CPU was busy, so the CPUs may be holding it back.",
                units_percent(summary->gpu_busy).text);
    if (!can_double_cpus(summary)) {
        text_append(advice->text, sizeof(advice->text),
                    " Ask for more CPUs, if the node has them.");
        return true;
    }
    if (summary->main_step)
        tasks = fmax(tasks, (double)summary->main_step->task_count);

    double each = ceil(2 * summary->cpus / tasks);
    char option[64];

    text_append(advice->text, sizeof(advice->text), " Try more");
    if (has_steps(summary))
        text_append(advice->text, sizeof(advice->text), ", also in any srun that has its own -c");
    text_append(advice->text, sizeof(advice->text), ":");
    paste_option(summary, text_format(option, sizeof(option), "--cpus-per-task=%.0f", each),
                 advice);
    if (!has_steps(summary))
        return true;

    /* Otherwise an srun with its own -c fills the new CPUs with more tasks. */
    if (isnan(json_real_at(summary->run, "job_tasks")))
        paste_option(summary, text_format(option, sizeof(option), "--ntasks=%.0f", tasks), advice);

    /* In some releases, srun does not inherit the option. */
    if (!fact_is_true(summary->job.facts, "is_interactive"))
        text_append(advice->paste, sizeof(advice->paste), "\nexport SRUN_CPUS_PER_TASK=%.0f", each);
    return true;
}
