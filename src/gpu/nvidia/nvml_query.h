/* nvml_query.h - the questions to NVML that take more than one plain call.
 *
 * Where a call has several versions, the newest is tried first, and an older one only if the driver
 * refuses that.  Each function returns NVML's code, and sets its result only on success.
 */
#ifndef GPU_NVIDIA_NVML_QUERY_H
#define GPU_NVIDIA_NVML_QUERY_H

#include "gpu/gpu.h"
#include "gpu/nvidia/library.h"
#include "gpu/processes.h"

/* A board or a MIG slice, and the library that it came from. */
struct nvml_device {
    void *nvml;
    nvmlDevice_t handle;
    bool is_slice;
};

/* Call a function whose first parameter is the device. */
#define NVML_CALL_ON(device, function, ...)                                                        \
    NVML_CALL((device).nvml, function, (device).handle, ##__VA_ARGS__)

/* True if the code only says that this GPU or driver does not have the call. */
bool nvml_is_refusal(nvmlReturn_t code);

/* The value of one field after nvmlDeviceGetFieldValues(); unknown if that field failed. */
struct reading nvml_field_value(const nvmlFieldValue_t *field);

/* Ask for several fields in one call.  If the call fails, each field gets its code. */
void nvml_read_fields(struct nvml_device device, nvmlFieldValue_t *fields, size_t count);

struct nvml_memory {
    uint64_t total_bytes, used_bytes;
    uint64_t reserved_bytes; /* for the driver; 0 if the driver counts that as used */
    uint64_t idle_bytes;     /* as in struct gpu_device */
};

nvmlReturn_t nvml_read_memory(struct nvml_device device, struct nvml_memory *memory);
nvmlReturn_t nvml_read_temperature(struct nvml_device device, struct reading *celsius);

/* NVML's bits for why the clocks are held down. */
nvmlReturn_t nvml_read_clock_reasons(struct nvml_device device, struct reading *reasons);

/* Members that an older version lacks are 0, which NVML defines as "not supported". */
nvmlReturn_t nvml_read_fabric(struct nvml_device device, nvmlGpuFabricInfoV_t *fabric);

/* Whether the GPU shares memory with its CPU over a coherent link, as beside a Grace.  Linux then
 * keeps its file cache in the GPU's memory, and the GPU's PCIe link carries no data. */
nvmlReturn_t nvml_read_coherence(struct nvml_device device, bool *is_coherent);

/* A board's MIG slices.  After a failure, those that were found are still given. */
nvmlReturn_t nvml_list_slices(struct nvml_device board, struct nvml_device slices[GPU_MAX_PARTS],
                              size_t *count);

enum { NVML_MAX_LISTED = 512 };

/* In the first drivers of the 535 series, version 3 filled in records that are a third longer. */
struct nvml_process_list {
    unsigned count;
    nvmlProcessInfo_t records[NVML_MAX_LISTED * 4 / 3 + 1];
};

/* Call one of the functions that list processes, by its name.  They all have one prototype. */
nvmlReturn_t nvml_call_lister(struct nvml_device device, const char *name,
                              struct nvml_process_list *list);

/* Both add to `processes`: the compute processes; the graphics processes and the clients of MPS. */
nvmlReturn_t nvml_list_compute_processes(struct nvml_device device,
                                         struct gpu_processes *processes);
nvmlReturn_t nvml_list_other_processes(struct nvml_device device, struct gpu_processes *processes);

#endif
