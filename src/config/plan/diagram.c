/* This file draws a split: a bar for each socket, and one for the memory. */
#include "config/plan/parts.h"

enum { MAX_BAR_WIDTH = 32, MAX_SOCKETS_SHOWN = 16 };

/* Return a bar with a cell for each of `total`, or to scale if that would be too wide. */
static const char *bar(const struct plan *plan, uint64_t kept, uint64_t shared, uint64_t total)
{
    size_t width = MIN(total, MAX_BAR_WIDTH);
    size_t kept_cells = howmany(kept * width, total);
    size_t shared_cells = MIN(howmany(shared * width, total), width - kept_cells);
    char *cells = arena_alloc(plan->arena, width + 1);

    memset(cells, '-', width);
    memset(cells, 'G', kept_cells);
    memset(cells + kept_cells, '.', shared_cells);
    return plan_text(plan, "[%s]", cells);
}

static const char *title_row(const struct plan *plan, const struct plan_split *split)
{
    const struct machine *machine = &split->machine;

    return plan_text(plan, "%.200s: %u socket%s x %u cores x %u thread%s, %zu GPU%s", split->names,
                     machine->sockets, units_plural(machine->sockets), machine->cores,
                     machine->threads, units_plural(machine->threads), machine->gpus.count,
                     units_plural(machine->gpus.count));
}

static const char *socket_row(const struct plan *plan, const struct plan_split *split,
                              unsigned socket)
{
    unsigned gpus = plan_gpus_on_socket(split, socket);
    unsigned kept = gpus * split->cores_per_gpu;
    unsigned shared = split->free_cores[socket];

    if (split->socket_cap)
        shared = MIN(shared, split->socket_cap / split->cpus_per_core);
    return plan_text(plan, "  socket %-2u %s  %u core%s for %u GPU%s, %u shared", socket,
                     bar(plan, kept, shared, split->machine.cores), kept, units_plural(kept), gpus,
                     units_plural(gpus), shared);
}

static const char *memory_row(const struct plan *plan, const struct plan_split *split)
{
    uint64_t shared_mib = split->usable_mib;
    const char *kept_text = "";

    if (split->limits->mem_per_cpu_cap)
        shared_mib = split->limits->mem_per_cpu_cap * split->node_cap;

    uint64_t kept_mib = split->usable_mib - shared_mib;
    if (kept_mib > 0)
        kept_text = plan_text(plan, "%s kept, ", units_bytes((double)(kept_mib * MIB)).text);
    return plan_text(plan, "  memory    %s  %s%s shared",
                     bar(plan, kept_mib, shared_mib, MAX(split->usable_mib, 1)), kept_text,
                     units_bytes((double)(shared_mib * MIB)).text);
}

static const char *legend_row(const struct plan *plan, const struct plan_split *split)
{
    return plan_text(plan, "  G: only GPU jobs   .: any job   CPU jobs get %u of the %u CPUs",
                     split->node_cap, plan_cpus(split));
}

struct texts plan_diagram(const struct plan *plan, const struct plan_split *split)
{
    struct texts rows = {0};

    list_add(plan->arena, rows, title_row(plan, split));
    for (unsigned socket = 0; socket < MIN(split->machine.sockets, MAX_SOCKETS_SHOWN); socket++)
        list_add(plan->arena, rows, socket_row(plan, split, socket));
    list_add(plan->arena, rows, memory_row(plan, split));
    list_add(plan->arena, rows, legend_row(plan, split));
    return rows;
}
