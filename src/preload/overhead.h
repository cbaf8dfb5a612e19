/* overhead.h - memory that the driver takes for this process, and that no call asks for: contexts,
 * code, stacks and padding.  It is what NVML says that the process uses, less what is charged. */
#ifndef PRELOAD_OVERHEAD_H
#define PRELOAD_OVERHEAD_H

#include "preload/driver.h"

/* Load and start NVML, unless that has been tried.  Without it the overhead is a guess. */
void overhead_load_nvml(void);

/* Charge the overhead as it is now, even past the cap: the memory is already taken. */
void overhead_measure(CUdevice device);

/* Charge the overhead if it fits.  Otherwise count a refusal and return CUDA_ERROR_OUT_OF_MEMORY,
 * and the caller must undo what it did. */
CUresult overhead_measure_within(CUdevice device);

/* Measure the overhead if the last time was in another second, or before overhead_has_changed().
 * Code is loaded at a kernel's first launch, which we do not see. */
void overhead_keep_fresh(CUdevice device);

/* Have the next overhead_keep_fresh() of every device measure. */
void overhead_has_changed(void);

/* These add to what goes into the overhead besides NVML's figure: managed memory, and the contexts
 * other than the primary. */
void overhead_count_managed(CUdevice device, int64_t bytes);
void overhead_count_contexts(CUdevice device, int count);

#endif
