/* overhead.h - memory that the driver takes for this process, and that no call asks for: contexts,
 * code, stacks and padding.  It is what NVML says that the process uses, less what is charged. */
#ifndef PRELOAD_OVERHEAD_H
#define PRELOAD_OVERHEAD_H

#include "preload/driver.h"

void overhead_load_nvml(void);

/* Charge it as it is now, even past the cap: the memory is already taken. */
void overhead_measure(CUdevice device);

/* The same if it fits; else count a refusal, and the caller must undo what it did. */
CUresult overhead_measure_within(CUdevice device);

/* Measure it if the last time was in another second, or before overhead_has_changed().  Code is
 * loaded at a kernel's first launch, which we do not see. */
void overhead_keep_fresh(CUdevice device);
void overhead_has_changed(void);

/* What goes into it besides NVML's figure.  The contexts are those other than the primary. */
void overhead_count_managed(CUdevice device, int64_t bytes);
void overhead_count_contexts(CUdevice device, int count);

#endif
