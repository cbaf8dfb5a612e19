/* This advises what to change in the next run.  Each rule returns true, with its advice filled in,
 * if it applies. */
#include "report/diagnose/remarks.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "gpu/gpu.h"

enum { MAX_ADVICE = 3 };

/* A shorter run is start-up, and says nothing about the work. */
#define SHORTEST_RUN_S 1.0

/* GPUs are starved if they are less busy than the first share, and the CPUs reach the second. */
#define STARVED 0.4
#define CPUS_SATURATED 0.85

struct advice {
    char text[512];
    char paste[512]; /* a line for the job script or the shell */
};

static bool in_slurm(const struct summary *summary)
{
    return *summary->job.id != '\0';
}

/* Return true if the run has ended, and saw all of its job's work.  Only from such a run can a job
 * be resized. */
static bool saw_whole_job(const struct summary *summary)
{
    const struct tally *tally = summary->tally;
    bool followed = false;

    for (size_t i = 0; i < json_array_size(summary->warnings); i++)
        if (fact_says(json_array_get(summary->warnings, i), "id", "process.launcher"))
            return false;
    for (size_t i = 0; i < tally->part_count; i++) {
        if (!tally->parts[i]->exit)
            return false;
        if (role_follows(tally->parts[i]->role))
            followed = true;
    }
    if (json_object_size(summary->job.missing_nodes) > 0)
        return false;

    bool lacks_tasks = json_real_at(summary->run, "job_tasks") > (double)summary->task_count;
    return followed || !lacks_tasks;
}

static bool is_idle(const struct gpu_summary *gpu)
{
    /* With other processes on it, or under MIG, utilisation cannot speak for the command. */
    if (gpu->has_strangers || isnan(gpu->busy))
        return gpu->never_used;
    return gpu->never_busy;
}

/* Return how many GPUs are not idle, on the node that uses the most. */
static size_t count_working(const struct summary *summary)
{
    size_t most = 0;

    for (size_t n = 0; n < summary->node_count; n++) {
        size_t working = 0;

        for (size_t i = 0; i < summary->nodes[n].gpu_count; i++)
            if (!is_idle(&summary->nodes[n].gpus[i]))
                working++;
        most = MAX(most, working);
    }
    return most;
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

static bool idle_gpu(const struct summary *summary, struct advice *advice)
{
    const struct gpu_group idle = gpus_where(summary, is_idle);
    size_t working = count_working(summary);
    double joules = 0;

    if (!idle.first)
        return false;
    for (size_t i = 0; i < summary->gpu_count; i++)
        if (is_idle(&summary->gpus[i]))
            joules += summary->gpus[i].energy.joules;
    text_format(advice->text, sizeof(advice->text), "The command left %s idle", idle.names);
    if (!isnan(joules))
        text_append(advice->text, sizeof(advice->text), " (%s)", units_energy(joules).text);

    const char *remedy;
    if (idle.first->node->gpu_count <= working) {
        remedy = "See that each task picks a GPU of its own, or give it one:";
        text_copy(advice->paste, sizeof(advice->paste), "#SBATCH --gpus-per-task=1");
    } else if (in_slurm(summary) && working > 0) {
        remedy = "Ask for only those it uses:";
        text_format(advice->paste, sizeof(advice->paste), "#SBATCH --gpus-per-node=%zu", working);
    } else if (in_slurm(summary)) {
        remedy = "Check that it was built for the GPU, or ask for none:";
        text_copy(advice->paste, sizeof(advice->paste), "#SBATCH --gres=none");
    } else if (working == 0) {
        remedy = "If it should use one, check that it was built for the GPU, and what it can see:";
        text_copy(advice->paste, sizeof(advice->paste), "gpuward doctor");
    } else {
        remedy = "To count only those it uses:";
        paste_working_devices(summary, advice);
    }
    text_append(advice->text, sizeof(advice->text), ". %s", remedy);
    return true;
}

/* Return the share of the run for which heat or a hardware slowdown throttled a GPU. */
static double slowed(const struct gpu_summary *gpu)
{
    return fmax(gpu->throttled[THROTTLE_THERMAL], gpu->throttled[THROTTLE_HARDWARE]);
}

static bool is_slowed(const struct gpu_summary *gpu)
{
    return slowed(gpu) >= 0.05;
}

/* Return true if the power limit throttled a GPU for half of the run.  Touching the limit is normal
 * for a busy GPU, so it has to last. */
static bool is_power_bound(const struct gpu_summary *gpu)
{
    return gpu->throttled[THROTTLE_POWER] >= 0.5;
}

/* Give as the line to paste a command that shows a GPU's state. */
static void paste_inspection(const struct gpu_summary *gpu, bool of_power, struct advice *advice)
{
    const char *vendor = json_text_at(gpu->about, "vendor");
    const char *pci = json_text_at(gpu->about, "pci");

    /* A recording may be someone else's, and its text must not reach the reader's shell. */
    if (strspn(pci, "0123456789abcdefABCDEF:.") != strlen(pci))
        pci = "ADDRESS";
    gpu_format_inspection(vendor, pci, of_power, advice->paste, sizeof(advice->paste));
}

static bool throttled_gpu(const struct summary *summary, struct advice *advice)
{
    const struct gpu_group gpus = gpus_where(summary, is_slowed);
    const char *cause = "A hardware slowdown";

    if (!gpus.first)
        return false;
    if (gpus.first->throttled[THROTTLE_THERMAL] >= slowed(gpus.first))
        cause = "Heat";
    text_format(
        advice->text, sizeof(advice->text),
        "%s throttled %s for %s of the run. Tell an administrator, with what this shows on %s:",
        cause, gpus.names, units_percent(slowed(gpus.first)).text, gpus.first->node->name);
    paste_inspection(gpus.first, false, advice);
    return true;
}

static bool power_bound_gpu(const struct summary *summary, struct advice *advice)
{
    const struct gpu_group gpus = gpus_where(summary, is_power_bound);

    if (!gpus.first)
        return false;
    text_format(
        advice->text, sizeof(advice->text),
        "The power limit throttled %s for %s of the run. See whether it is below the default:",
        gpus.names, units_percent(gpus.first->throttled[THROTTLE_POWER]).text);
    paste_inspection(gpus.first, true, advice);
    return true;
}

/* Give as the line to paste a request for `node_gib` on each node.  Slurm refuses a mix of --mem
 * and --mem-per-cpu, so it is in the job's own terms. */
static void paste_memory_request(const json_t *run, double node_gib, struct advice *advice)
{
    const char *option = json_text_at(run, "memory_option");
    double multiple = fmax(json_real_at(run, "memory_multiple"), 1);
    double each_mib = ceil(fmax(node_gib, 1) * 1024 / multiple);

    if (!*option)
        option = "mem";
    if (fmod(each_mib, 1024) == 0)
        text_format(advice->paste, sizeof(advice->paste), "#SBATCH --%s=%.0fG", option,
                    each_mib / 1024);
    else
        text_format(advice->paste, sizeof(advice->paste), "#SBATCH --%s=%.0fM", option, each_mib);
}

static bool unused_memory(const struct summary *summary, struct advice *advice)
{
    const struct node_summary *node = summary->fullest;
    const char *per_node = summary->node_count > 1 ? " a node" : "";
    double margin = 1.25;

    /* A run that did not finish may not have reached its peak. */
    if (summary->ending.code != 0)
        return false;

    /* A peak that is not a cgroup's may be only a lower bound, and needs more room. */
    if (node->memory.basis != MEMORY_CGROUP)
        margin = 1.5;

    double enough_gib = ceil(node->memory.bytes * margin / GIB);
    bool half_would_do = enough_gib * GIB <= node->requested_memory_bytes / 2;
    if (!half_would_do)
        return false;
    text_format(advice->text, sizeof(advice->text),
                "The job asked for %s of memory%s, and the command used %s. If it is the job's "
                "largest, a smaller request will start sooner:",
                units_bytes(node->requested_memory_bytes).text, per_node,
                units_bytes(node->memory.bytes).text);
    paste_memory_request(summary->run, enough_gib, advice);
    return true;
}

static bool starved_gpu(const struct summary *summary, struct advice *advice)
{
    bool gpus_wait = summary->gpu_busy < STARVED;
    bool cpus_are_full = summary->usage.cpu_s >= CPUS_SATURATED * summary->cpus * summary->wall_s;
    size_t tasks = 1;

    if (!in_slurm(summary) || !gpus_wait || !cpus_are_full)
        return false;
    if (gpus_where(summary, is_idle).first)
        return false;
    if (summary->main_step)
        tasks = summary->main_step->task_count;
    text_format(
        advice->text, sizeof(advice->text),
        "GPU use was %s while every CPU was busy, so the CPUs may be holding it back. Try more:",
        units_percent(summary->gpu_busy).text);
    text_format(advice->paste, sizeof(advice->paste), "#SBATCH --cpus-per-task=%.0f",
                ceil(2 * summary->cpus / (double)tasks));
    return true;
}

static const struct {
    const char *id; /* stable */
    bool (*applies)(const struct summary *summary, struct advice *advice);
    bool resizes; /* the job */
} rules[] = {
    {"gpu.idle", idle_gpu, true},
    {"gpu.throttled", throttled_gpu, false},
    {"memory.unused", unused_memory, true},
    {"gpu.starved", starved_gpu, true},
    {"gpu.power_bound", power_bound_gpu, false},
};

const struct finding_words advice_words = {0};

json_t *advice_about(const struct summary *summary)
{
    json_t *list = json_array();

    /* Another program's file has no command to change, and may show GPUs that are not the job's. */
    if (run_is_imported(summary->run))
        return list;
    if (summary->wall_s < SHORTEST_RUN_S)
        return list;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct advice advice;

        if (rules[i].resizes && !saw_whole_job(summary))
            continue;
        if (!rules[i].applies(summary, &advice))
            continue;

        const struct finding finding = {
            .id = rules[i].id, .severity = SEVERITY_OK, .text = advice.text, .paste = advice.paste};
        json_array_append_new(list, finding_to_json(&finding, &advice_words));
        if (json_array_size(list) == MAX_ADVICE)
            break;
    }
    return list;
}
