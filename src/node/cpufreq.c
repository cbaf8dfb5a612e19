#include "node/cpufreq.h"

#include <sched.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"

/* A read can interrupt the CPU it asks about, so only a few of the busiest are asked. */
enum { MAX_READS = 4 };

int cpufreq_open(struct cpufreq *cpufreq, int root, struct err *err)
{
    char text[2048];

    *cpufreq = (struct cpufreq){.root = root};
    if (cpufreq_read_mhz(cpufreq, (unsigned)MAX(sched_getcpu(), 0)).known)
        return 0;

    fs_read(root, "proc/cpuinfo", NULL, text, sizeof(text), NULL);
    const char *field = text_field(text, "cpu MHz");
    if (field && *field == ':') {
        field++;
        cpufreq->nominal_mhz = text_take_number(&field);
    }
    if (!cpufreq->nominal_mhz.known)
        return err_set(err, 0, "this kernel has no cpufreq driver loaded");
    return 0;
}

struct reading cpufreq_read_mhz(const struct cpufreq *cpufreq, unsigned cpu)
{
    char dir[FS_PATH_SIZE];

    if (cpufreq->nominal_mhz.known)
        return cpufreq->nominal_mhz;
    text_format(dir, sizeof(dir), "sys/devices/system/cpu/cpu%u/cpufreq", cpu);
    return reading_scale(fs_read_number(cpufreq->root, dir, "scaling_cur_freq"), 1, 1000);
}

struct reading cpufreq_of_tree(const struct cpufreq *cpufreq, const struct tree *tree)
{
    uint64_t busiest_us = 0;
    uint64_t weight = 0;
    uint64_t sum = 0;
    int reads = 0;

    for (size_t i = 0; i < tree->count; i++)
        busiest_us = MAX(busiest_us, tree->processes[i]->ran_us);
    for (size_t i = 0; i < tree->count && reads < MAX_READS; i++) {
        const struct tree_process *process = tree->processes[i];

        if (process->ran_us <= busiest_us / 2)
            continue;
        reads++;

        struct reading mhz = cpufreq_read_mhz(cpufreq, process->stat.last_cpu);
        if (mhz.known) {
            weight += process->ran_us;
            sum += mhz.value * process->ran_us;
        }
    }
    if (weight == 0)
        return (struct reading){0};
    return reading_of(sum / weight);
}
