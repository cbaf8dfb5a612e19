#include "job/request.h"

#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/text.h"

/* Return the number in a variable, which is unknown if the variable is unset or holds none. */
static struct reading variable(const char *name)
{
    return text_number(text_or(getenv(name), ""));
}

static struct reading usable_cpus(void)
{
    cpu_set_t sets[8]; /* one holds only 1024 */

    if (sched_getaffinity(0, sizeof(sets), sets) != 0)
        return (struct reading){0};
    return reading_of((uint64_t)CPU_COUNT_S(sizeof(sets), sets));
}

/* Fill in the memory from the first of Slurm's three options that gives a figure. */
static void read_memory(struct job_request *request)
{
    static const struct {
        const char *option, *mib, *multiple;
    } ways[] = {
        {"mem", "SLURM_MEM_PER_NODE", NULL},
        {"mem-per-cpu", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"},
        {"mem-per-gpu", "SLURM_MEM_PER_GPU", "SLURM_GPUS_ON_NODE"},
    };

    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        uint64_t multiple = 1;

        if (ways[i].multiple)
            multiple = variable(ways[i].multiple).value;

        uint64_t mib = variable(ways[i].mib).value * multiple;
        if (mib == 0) /* --mem=0 means all there is, which is no figure to compare with */
            continue;
        request->memory_bytes = reading_of(mib * MIB);
        request->memory_option = ways[i].option;
        request->memory_multiple = multiple;
        return;
    }
}

static void read_machine(struct job_request *request)
{
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    struct sysinfo machine;

    if (cpus > 0)
        request->machine_cpus = reading_of((uint64_t)cpus);
    if (sysinfo(&machine) == 0)
        request->machine_memory_bytes = reading_of((uint64_t)machine.totalram * machine.mem_unit);
}

void job_request_read(struct job_request *request)
{
    struct reading allocated = variable("SLURM_CPUS_ON_NODE");

    *request = (struct job_request){.cpus = usable_cpus()};
    if (!variable("SLURM_JOB_ID").known)
        return;

    /* Without task/affinity a job may run on more CPUs than it was given. */
    if (allocated.value > 0)
        reading_keep_min(&request->cpus, allocated);

    request->tasks = variable("SLURM_NTASKS");
    request->by_gpus_per_node = getenv("SLURM_GPUS_PER_NODE") != NULL;
    request->has_tasks_per_gpu = getenv("SLURM_NTASKS_PER_GPU") != NULL;
    read_memory(request);
    read_machine(request);
}
