/* This file works out what is kept for the GPUs, and what that leaves for CPU jobs. */
#include "config/plan/parts.h"

enum { USUAL_CPUS_PER_GPU = 2, LEAST_MIB_PER_CPU = 16 };

/* Keep cores for each GPU on its own socket, and count those that are left.  Fail if a socket has
 * too few. */
static int keep_cores(const struct plan *plan, struct plan_split *split, struct err *err)
{
    const struct machine *machine = &split->machine;
    uint64_t cpus = plan->request->cpus_per_gpu;

    if (cpus == 0)
        cpus = USUAL_CPUS_PER_GPU;
    split->cores_per_gpu = (unsigned)howmany(cpus, split->cpus_per_core);
    split->free_cores = arena_alloc(plan->arena, machine->sockets * sizeof(unsigned));
    for (unsigned socket = 0; socket < machine->sockets; socket++) {
        /* Slurm takes the system's cores from each socket in turn, starting at the last. */
        unsigned system = (split->system_cores + socket) / machine->sockets;
        unsigned for_jobs = (unsigned)rise(system, machine->cores);
        unsigned gpus = plan_gpus_on_socket(split, socket);
        unsigned kept = gpus * split->cores_per_gpu;

        if (gpus + system > machine->cores)
            return err_set(err, 0,
                           "socket %u has %u GPU%s but only %u cores for jobs, so none can be "
                           "spared for CPU jobs",
                           socket, gpus, units_plural(gpus), for_jobs);
        if (kept > for_jobs)
            return err_set(err, 0,
                           "%" PRIu64
                           " CPUs are %u core%s, and socket %u has %u GPU%s: %u x %u = %u cores, "
                           "but it has only %u; ask for at most --cpus-per-gpu %u",
                           cpus, split->cores_per_gpu, units_plural(split->cores_per_gpu), socket,
                           gpus, units_plural(gpus), gpus, split->cores_per_gpu, kept, for_jobs,
                           for_jobs / MAX(gpus, 1) * split->cpus_per_core);
        split->free_cores[socket] = for_jobs - kept;
    }
    return 0;
}

/* Set how many CPUs the CPU jobs get, on the node and on each socket.  Fail if that is none. */
static int cap_cpus(const struct plan *plan, struct plan_split *split, struct err *err)
{
    const struct machine *machine = &split->machine;
    bool caps_sockets = plan->release >= 2302 && !plan_restricts(plan);
    unsigned total = 0;
    unsigned least = UINT16_MAX;

    for (unsigned socket = 0; socket < machine->sockets; socket++) {
        total += split->free_cores[socket];
        least = MIN(least, split->free_cores[socket]);
    }
    if (total == 0)
        return err_set(err, 0,
                       "%zu GPUs x %u CPUs = %zu CPUs, which leaves none of its %u for CPU jobs; "
                       "lower --cpus-per-gpu",
                       machine->gpus.count, split->cores_per_gpu * split->cpus_per_core,
                       machine->gpus.count * split->cores_per_gpu * split->cpus_per_core,
                       plan_cpus(split));

    /* One MaxCPUsPerSocket serves all sockets, so it must suit the fullest. */
    if (caps_sockets && machine->sockets > 1 && least > 0) {
        split->socket_cap = least * split->cpus_per_core;
        total = least * machine->sockets;
    }
    split->node_cap = total * split->cpus_per_core;
    return 0;
}

/* Set the MaxMemPerCPU that keeps each GPU's memory from CPU jobs, if that was asked for.  Fail if
 * too little is left for them. */
static int cap_memory(const struct plan *plan, struct plan_split *split, struct err *err)
{
    uint64_t each = plan->request->mem_per_gpu_mib;
    uint64_t gpus = split->machine.gpus.count;
    uint64_t left = rise(gpus * each, split->usable_mib);
    uint64_t least_for_cpus = (uint64_t)split->node_cap * LEAST_MIB_PER_CPU;
    uint64_t most = rise(least_for_cpus, split->usable_mib) / MAX(gpus, 1);

    if (each == 0)
        return 0;
    split->mem_per_cpu_cap = left / split->node_cap;
    if (split->mem_per_cpu_cap >= LEAST_MIB_PER_CPU)
        return 0;
    if (most == 0)
        return err_set(err, 0,
                       "the node has only %" PRIu64 " MiB for jobs, so none can be kept for its "
                       "GPUs; check RealMemory",
                       split->usable_mib);
    return err_set(err, 0,
                   "%" PRIu64 " GPUs x %" PRIu64 " MiB = %" PRIu64 " MiB, but the node has %" PRIu64
                   " MiB for jobs, which leaves %" PRIu64
                   " for %u CPUs of CPU jobs; ask for at most --mem-per-gpu %" PRIu64,
                   gpus, each, gpus * each, split->usable_mib, left, split->node_cap, most);
}

/* Count the shards of each GPU, if any were asked for.  Fail if a GPU's memory is unknown, or less
 * than one shard. */
static int cut_shards(const struct plan *plan, struct plan_split *split, struct err *err)
{
    struct machine_gpus gpus = split->machine.gpus;
    uint64_t size = plan->request->shard_mib;

    if (size == 0)
        return 0;
    split->shards = arena_alloc(plan->arena, gpus.count * sizeof(uint64_t));
    for (size_t i = 0; i < gpus.count; i++) {
        uint64_t mib = gpus.items[i]->memory_bytes.value / MIB;

        if (!gpus.items[i]->memory_bytes.known)
            return err_set(
                err, 0,
                "shards need the GPUs' memory, which %s does not show; give it with --gpu-memory",
                split->machine.source);
        split->shards[i] = mib / size;
        if (split->shards[i] == 0)
            return err_set(err, 0,
                           "a shard of %" PRIu64 " MiB does not fit in a GPU of %" PRIu64 " MiB",
                           size, mib);
    }
    return 0;
}

int plan_split(const struct plan *plan, struct plan_split *split, struct err *err)
{
    if (keep_cores(plan, split, err) != 0 || cap_cpus(plan, split, err) != 0 ||
        cap_memory(plan, split, err) != 0)
        return -1;
    return cut_shards(plan, split, err);
}
