/* gpu_choice.h - which GPUs a sampler reads, and what the recording says of each. */
#ifndef MEASURE_GPU_CHOICE_H
#define MEASURE_GPU_CHOICE_H

#include "measure/source.h"

/* Select them, and note why there is none, or what kept one from being found. */
void gpu_choice_make(struct gpu_list *list, const struct sampler_plan *plan, struct outlet *outlet);

static inline bool gpu_choice_has_claims(const struct sampler_plan *plan)
{
    return !plan->devices && (plan->gpus == GPUS_REACHABLE || plan->gpus == GPUS_CLAIMED);
}

/* The attributes of its series. */
json_t *gpu_choice_describe(const struct gpu *gpu, const struct sampler_plan *plan);

#endif
