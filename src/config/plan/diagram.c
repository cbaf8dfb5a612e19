/* A split as a picture. */
#include "config/plan/parts.h"

enum { BAR = 32, MOST_SOCKETS = 16 };

/* A cell for each of `total`, or to scale if that would be too wide. */
static const char *bar(const struct plan *plan, uint64_t kept, uint64_t open, uint64_t total)
{
    size_t width = MIN(total, BAR), first = howmany(kept * width, total),
           last = first + MIN(howmany(open * width, total), width - first);
    char *cells = memset(arena_alloc(plan->arena, width + 1), '-', width);

    memset(cells, '.', last);
    memset(cells, 'G', first);
    return plan_text(plan, "[%s]", cells);
}

static const char *socket_row(const struct plan *plan, const struct plan_split *split,
                              unsigned socket)
{
    const struct machine *machine = &split->machine;
    unsigned gpus = 0, open = split->free_cores[socket];

    if (plan->limits.socket_cap)
        open = MIN(open, (unsigned)plan->limits.socket_cap / split->cpus_per_core);
    list_each (gpu, machine->gpus)
        gpus += gpu->socket.value == socket;
    return plan_text(plan, "  socket %-2u %s  %u core%s for %u GPU%s, %u shared", socket,
                     bar(plan, (uint64_t)gpus * split->cores_per_gpu, open, machine->cores),
                     gpus * split->cores_per_gpu, units_plural(gpus * split->cores_per_gpu), gpus,
                     units_plural(gpus), open);
}

struct texts plan_diagram(const struct plan *plan, const struct plan_split *split)
{
    const struct machine *machine = &split->machine;
    unsigned cpus = plan_shared_cpus(plan, split);
    uint64_t open = plan->limits.mem_per_cpu_cap ? plan->limits.mem_per_cpu_cap * cpus
                                                 : split->usable_mib,
             kept = split->usable_mib - open;
    struct texts rows = {0};

    list_add(plan->arena, rows,
             plan_text(plan, "%.200s: %u socket%s x %u cores x %u thread%s, %zu GPU%s",
                       split->names, machine->sockets, units_plural(machine->sockets),
                       machine->cores, machine->threads, units_plural(machine->threads),
                       machine->gpus.count, units_plural(machine->gpus.count)));
    for (unsigned socket = 0; socket < MIN(machine->sockets, MOST_SOCKETS); socket++)
        list_add(plan->arena, rows, socket_row(plan, split, socket));
    list_add(plan->arena, rows,
             plan_text(plan, "  memory    %s  %s%s%s shared",
                       bar(plan, kept, open, MAX(split->usable_mib, 1)),
                       kept ? units_bytes((double)(kept * MIB)).text : "", kept ? " kept, " : "",
                       units_bytes((double)(open * MIB)).text));
    list_add(plan->arena, rows,
             plan_text(plan, "  G: only GPU jobs   .: any job   CPU jobs get %u of the %u CPUs",
                       cpus, plan_cpus(split)));
    return rows;
}
