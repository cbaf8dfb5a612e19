/* metrics.h - the amdgpu driver's binary gpu_metrics file.  No I/O happens here. */
#ifndef GPU_AMD_METRICS_H
#define GPU_AMD_METRICS_H

#include "base/util.h"

/* The energy field has 64 bits, but some GPUs fill it from a counter of 32. */
#define AMD_NARROW_COUNTER_UJ UINT64_C(65536000000)

/* An idle Instinct shows up to about 300 MiB as used. */
#define AMD_IDLE_BYTES (512 * MIB)

struct amd_metrics {
    bool is_apu;
    struct reading energy_uj;
    struct reading throttle; /* of enum gpu_throttle, less the hot spot's part */
    bool blames_hot_spot;
    unsigned hot_spot_c; /* set if it is blamed */
};

/* Return the figures in the bytes of a gpu_metrics file.  In a layout that we do not know, they
 * stay unknown. */
struct amd_metrics amd_metrics_parse(const uint8_t *data, size_t size);

#endif
