#include "job/request.h"

#include <sched.h>

#include "base/text.h"

static struct reading variable(const char *name)
{
    const char *value = getenv(name);

    return value ? text_number(value) : (struct reading){0};
}

static struct reading usable_cpus(void)
{
    cpu_set_t sets[8]; /* one holds only 1024 */

    if (sched_getaffinity(0, sizeof(sets), sets) != 0)
        return (struct reading){0};
    return reading_of((uint64_t)CPU_COUNT_S(sizeof(sets), sets));
}

void job_request_read(struct job_request *request)
{
    const char *id = getenv("SLURM_JOB_ID");
    struct reading allocated = variable("SLURM_CPUS_ON_NODE");

    *request = (struct job_request){.cpus = usable_cpus()};
    if (!id || !text_number(id).known)
        return;
    text_copy(request->id, sizeof(request->id), id);

    /* Without task/affinity a job may run on more CPUs than it was given. */
    if (allocated.value > 0)
        reading_keep_min(&request->cpus, allocated);

    /* --mem=0 means all there is, which is no figure to compare with. */
    uint64_t mib = variable("SLURM_MEM_PER_NODE").value;
    if (mib == 0)
        mib = variable("SLURM_MEM_PER_CPU").value * allocated.value;
    if (mib == 0)
        mib = variable("SLURM_MEM_PER_GPU").value * variable("SLURM_GPUS_ON_NODE").value;
    request->memory_bytes = (struct reading){mib > 0, mib * MIB};
}
