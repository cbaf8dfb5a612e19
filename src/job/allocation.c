#include "job/allocation.h"

#include <string.h>

enum { MAX_SHARES_STORED = 2000 }; /* a frame is bounded */

/* Return the figure as JSON, or null for 0, which is what Slurm shows when it does not say. */
static json_t *unless_zero(uint64_t value)
{
    return json_from_reading((struct reading){.known = value > 0, .value = value});
}

static json_t *shares_json(const struct allocation *allocation)
{
    json_t *shares = json_array();

    for (size_t i = 0; i < MIN(allocation->share_count, MAX_SHARES_STORED); i++) {
        const struct allocation_share *share = &allocation->shares[i];

        json_array_append_new(shares, json_object_of((struct json_member[]){
                                          {"nodes", json_from_text(share->nodes)},
                                          {"cpus", unless_zero(share->cpus)},
                                          {"memory_bytes", unless_zero(share->memory_bytes)},
                                          {0},
                                      }));
    }
    return shares;
}

json_t *allocation_facts(const struct allocation *allocation)
{
    uint64_t cpus = 0;
    uint64_t memory_bytes = 0;
    struct reading gpus = reading_of(0);
    struct reading run_time_s = {0};
    json_t *shares = json_null();

    for (size_t i = 0; i < allocation->share_count; i++) {
        const struct allocation_share *share = &allocation->shares[i];

        cpus += share->node_count * share->cpus;
        memory_bytes += share->node_count * share->memory_bytes;
        gpus.value += share->node_count * share->gres_count;
        if (*share->gres && strcmp(share->gres, "gpu") != 0)
            gpus.known = false; /* shards and MPS shares are no count of GPUs */
    }
    if (cpus > 0)
        shares = shares_json(allocation);
    else
        gpus.known = false;
    if (allocation->outcome.is_over && gpus.value == 0) /* they may have been taken back */
        gpus.known = false;
    if (!allocation->outcome.is_over)
        run_time_s = allocation->outcome.run_time_s;
    return json_object_of((struct json_member[]){
        {"name", json_from_text(allocation->name)},
        {"partition", json_from_text(allocation->partition)},
        {"cpus", unless_zero(cpus)},
        {"memory_bytes", unless_zero(memory_bytes)},
        {"gpus", json_from_reading(gpus)},
        {"time_limit_s", json_from_reading(allocation->outcome.time_limit_s)},
        {"run_time_s", json_from_reading(run_time_s)},
        {"allocation", shares},
        {"components", unless_zero(allocation->component_count)},
        {"gres_per_node", json_text_or_null(allocation->gres.per_node)},
        {"gres_per_job", json_text_or_null(allocation->gres.per_job)},
        {"gres_per_task", json_boolean(allocation->gres.has_other_forms)},
        {"gpus_scale_others", json_boolean(allocation->gres.scales_others)},
        {"is_exclusive", json_boolean(allocation->is_exclusive)},
        {"is_interactive", json_boolean(allocation->is_interactive)},
        {"ended_by", json_from_text(allocation->outcome.ended_by)},
        {0},
    });
}
