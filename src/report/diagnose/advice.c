#include "report/diagnose/remarks.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum { MAX_ADVICE = 3 };

/* A shorter run is start-up, and says nothing about the work. */
#define SHORTEST_RUN_S 1.0
#define STARVED 0.4
#define CPUS_SATURATED 0.85

struct advice {
    char text[512];
    char paste[512]; /* a line for the job script or the shell */
};

static bool in_slurm(const struct summary *summary)
{
    return *summary->job.id;
}

/* A job can be resized only from a run that has ended, and that saw all of its work. */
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
        followed |= role_follows(tally->parts[i]->role);
    }
    return json_object_size(summary->job.missing_nodes) == 0 &&
           (followed || !(json_real_at(summary->run, "job_tasks") > (double)summary->task_count));
}

static bool is_idle(const struct gpu_summary *gpu)
{
    /* With strangers on it, or under MIG, utilisation cannot speak for the command. */
    return gpu->has_strangers || isnan(gpu->busy) ? gpu->never_used : gpu->never_busy;
}

/* On the node that uses the most. */
static size_t count_working(const struct summary *summary)
{
    size_t most = 0;

    for (size_t n = 0; n < summary->node_count; n++) {
        size_t working = 0;

        for (size_t i = 0; i < summary->nodes[n].gpu_count; i++)
            working += !is_idle(&summary->nodes[n].gpus[i]);
        most = MAX(most, working);
    }
    return most;
}

static bool idle_gpu(const struct summary *summary, struct advice *advice)
{
    const struct gpu_group idle = gpus_where(summary, is_idle);
    size_t working = count_working(summary);
    double joules = 0;

    if (!idle.first)
        return false;
    text_copy(advice->paste, sizeof(advice->paste), "gpuward run --devices ");
    for (size_t i = 0, listed = 0; i < summary->gpu_count; i++) {
        if (is_idle(&summary->gpus[i]))
            joules += summary->gpus[i].energy.joules;
        else
            text_append(advice->paste, sizeof(advice->paste), "%s%u", listed++ ? "," : "",
                        summary->gpus[i].index);
    }
    text_format(advice->text, sizeof(advice->text), "The command left %s idle", idle.names);
    if (!isnan(joules))
        text_append(advice->text, sizeof(advice->text), " (%s)", units_energy(joules).text);

    const char *remedy = "To count only those it uses:";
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
    }
    text_append(advice->text, sizeof(advice->text), ". %s", remedy);
    return true;
}

static double slowed(const struct gpu_summary *gpu)
{
    return fmax(gpu->throttled[THROTTLE_THERMAL], gpu->throttled[THROTTLE_HARDWARE]);
}

static bool is_slowed(const struct gpu_summary *gpu)
{
    return slowed(gpu) >= 0.05;
}

/* Touching the power limit is normal for a busy GPU, so it has to last. */
static bool is_power_bound(const struct gpu_summary *gpu)
{
    return gpu->throttled[THROTTLE_POWER] >= 0.5;
}

static void paste_inspection(const struct gpu_summary *gpu, const char *topics,
                             struct advice *advice)
{
    const char *vendor = json_text_at(gpu->about, "vendor"), *pci = json_text_at(gpu->about, "pci");

    if (strcmp(vendor, "NVIDIA") == 0)
        text_format(advice->paste, sizeof(advice->paste), "nvidia-smi -q -d %s -i %s", topics, pci);
    else
        text_format(advice->paste, sizeof(advice->paste),
                    "grep . /sys/bus/pci/devices/%s/hwmon/*/{temp,power}*", pci);
}

static bool throttled_gpu(const struct summary *summary, struct advice *advice)
{
    const struct gpu_group gpus = gpus_where(summary, is_slowed);

    if (!gpus.first)
        return false;
    text_format(
        advice->text, sizeof(advice->text),
        "%s throttled %s for %s of the run. Tell an administrator, with what this shows on %s:",
        gpus.first->throttled[THROTTLE_THERMAL] >= slowed(gpus.first) ? "Heat"
                                                                      : "A hardware slowdown",
        gpus.names, units_percent(slowed(gpus.first)).text, gpus.first->node->name);
    paste_inspection(gpus.first, "PERFORMANCE,TEMPERATURE", advice);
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
    paste_inspection(gpus.first, "POWER", advice);
    return true;
}

static bool unused_memory(const struct summary *summary, struct advice *advice)
{
    /* A lower bound needs more room, and a run that did not finish may not have reached its peak.
     */
    const struct node_summary *node = summary->fullest;
    double enough_gib =
        ceil(node->memory.bytes * (node->memory.basis == MEMORY_CGROUP ? 1.25 : 1.5) / GIB);

    if (summary->ending.code != 0 || !(enough_gib * GIB <= node->requested_memory_bytes / 2))
        return false;
    text_format(advice->text, sizeof(advice->text),
                "The job asked for %s of memory%s, and the command used %s. If it is the job's "
                "largest, a smaller request will start sooner:",
                units_bytes(node->requested_memory_bytes).text,
                summary->node_count > 1 ? " a node" : "", units_bytes(node->memory.bytes).text);
    /* Slurm refuses a mix of --mem and --mem-per-cpu, so the answer is in the job's own terms. */
    const char *option = json_text_at(summary->run, "memory_option");
    double each_mib =
        ceil(fmax(enough_gib, 1) * 1024 / fmax(json_real_at(summary->run, "memory_multiple"), 1));
    bool whole_gib = fmod(each_mib, 1024) == 0;
    text_format(advice->paste, sizeof(advice->paste), "#SBATCH --%s=%.0f%s",
                *option ? option : "mem", whole_gib ? each_mib / 1024 : each_mib,
                whole_gib ? "G" : "M");
    return true;
}

static bool starved_gpu(const struct summary *summary, struct advice *advice)
{
    if (!in_slurm(summary) || gpus_where(summary, is_idle).first ||
        !(summary->gpu_busy < STARVED) ||
        !(summary->usage.cpu_s >= CPUS_SATURATED * summary->cpus * summary->wall_s))
        return false;
    text_format(
        advice->text, sizeof(advice->text),
        "GPU use was %s while every CPU was busy, so the CPUs may be holding it back. Try more:",
        units_percent(summary->gpu_busy).text);
    text_format(advice->paste, sizeof(advice->paste), "#SBATCH --cpus-per-task=%.0f",
                ceil(2 * summary->cpus /
                     (summary->main_step ? (double)summary->main_step->task_count : 1)));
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

json_t *advice_about(const struct summary *summary)
{
    json_t *list = json_array();

    /* Another program's file has no command to change, and may show GPUs that are not the job's. */
    if (run_is_imported(summary->run))
        return list;
    for (size_t i = 0; i < COUNT_OF(rules) && json_array_size(list) < MAX_ADVICE; i++) {
        struct advice advice;

        if (summary->wall_s >= SHORTEST_RUN_S && (!rules[i].resizes || saw_whole_job(summary)) &&
            rules[i].applies(summary, &advice))
            json_array_append_new(list, json_pack("{sssoso}", "id", rules[i].id, "text",
                                                  json_from_text(advice.text), "paste",
                                                  json_from_text(advice.paste)));
    }
    return list;
}
