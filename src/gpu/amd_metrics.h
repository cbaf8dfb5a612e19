/* amd_metrics.h - the amdgpu driver's binary gpu_metrics file.  No I/O happens here. */
#ifndef GPU_AMD_METRICS_H
#define GPU_AMD_METRICS_H

#include "base/util.h"

struct amd_metrics {
    struct reading energy_uj;
    struct reading throttle; /* of enum gpu_throttle */
};

/* What a layout that we do not know would hold stays unknown. */
struct amd_metrics amd_metrics_parse(const uint8_t *data, size_t size);

#endif
