/* gpu_choice.h - which GPUs a sampler reads, and what the recording says of each. */
#ifndef MEASURE_GPU_CHOICE_H
#define MEASURE_GPU_CHOICE_H

#include "gpu/device.h"
#include "measure/source.h"

/* Take the inventory, and select from it as the plan says.  Note why there is no GPU, or what kept
 * one from being found.  A wrong --devices is the outlet's refusal. */
void gpu_choice_make(struct gpu_inventory *inventory, struct gpu_selection *selection,
                     const struct gpu_options *options, const struct sampler_plan *plan,
                     struct outlet *outlet);

/* Return true if a GPU counts for the run only while one of the run's steps holds it. */
bool gpu_choice_has_claims(const struct sampler_plan *plan);

/* Return the attributes of a device's series. */
json_t *gpu_choice_describe(const struct gpu_device *device, const struct sampler_plan *plan);

#endif
