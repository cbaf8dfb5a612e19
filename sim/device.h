/* device.h - what the files of the simulated libnvidia-ml.so.1 share. */
#ifndef SIM_DEVICE_H
#define SIM_DEVICE_H

#include "board.h"
#include "gpu/nvidia/nvml_api.h"

struct nvmlDevice_st {
    const struct sim_gpu *gpu;
    bool is_slice;
    size_t slice;
};

/* Since Ampere a GPU replaces bad rows of its memory; before that it retired whole pages. */
static inline bool remaps_rows(const struct sim_gpu *gpu)
{
    return gpu->model->major >= 8;
}

/* Why this call on this device must fail, or NVML_SUCCESS. */
nvmlReturn_t nvml_enter(const char *call, nvmlDevice_t device);

/* The first statement of every call that takes a device. */
#define ENTER(device)                                                                              \
    do {                                                                                           \
        nvmlReturn_t code_ = nvml_enter(__func__, device);                                         \
        if (code_ != NVML_SUCCESS)                                                                 \
            return code_;                                                                          \
    } while (0)

/* The same for one that a MIG slice cannot answer. */
#define ENTER_BOARD(device)                                                                        \
    do {                                                                                           \
        ENTER(device);                                                                             \
        if ((device)->is_slice)                                                                    \
            return NVML_ERROR_INVALID_ARGUMENT;                                                    \
    } while (0)

/* Where a call wants one of its results. */
struct result {
    void *at; /* NULL ends a list */
    size_t size;
};

#define INTO(variable)                                                                             \
    {                                                                                              \
        &(variable), sizeof(variable)                                                              \
    }

/* What the real driver answered to this call on this device; NULL if it was not asked. */
const struct answer *nvml_recorded(const char *call, nvmlDevice_t device, const char *with);

/* Act as the real driver did in that call, and set `results` from its values. */
nvmlReturn_t nvml_replay(const char *call, nvmlDevice_t device, const char *with,
                         const struct result *results);

#define REPLAYED(device, with, ...)                                                                \
    nvml_replay(__func__, device, with, (struct result[]){__VA_ARGS__, {0}})

/* After ENTER(): a real GPU's answer is the whole of the call. */
#define REPLAY(device, with, ...)                                                                  \
    do {                                                                                           \
        if ((device)->gpu->answers)                                                                \
            return REPLAYED(device, with, __VA_ARGS__);                                            \
    } while (0)

#endif
