/* The GPUs of a scenario that are real ones: the model of each, from its answers. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "scenario.h"

#define UNIFIED_MEMORY_MIB 131072

/* Its sensor behaves as that of the last model that is no newer. */
static void choose_model(struct sim_gpu *gpu, const struct answers *answers, int index)
{
    const char *call = "nvmlDeviceGetCudaComputeCapability";
    int major = (int)fmin(answers_value(answers, call, index, "", 0, 9), 99);
    int minor = (int)fmin(answers_value(answers, call, index, "", 1, 0), 9);
    double bytes = answers_value(answers, "nvmlDeviceGetMemoryInfo", index, "", 0, 0);

    bytes = answers_value(answers, "nvmlDeviceGetMemoryInfo_v2", index, "", 0, bytes);
    gpu->own_model = *sim_model_like(major, minor);
    gpu->own_model.major = major;
    gpu->own_model.minor = minor;
    gpu->own_model.memory_mib = bytes >= 2 * GIB ? bytes / MIB : UNIFIED_MEMORY_MIB;
    gpu->own_model.limit_w =
        answers_value(answers, "nvmlDeviceGetEnforcedPowerLimit", index, "", 0, 100000) / 1000;
    gpu->model = &gpu->own_model;
}

static void take_power(struct sim_gpu *gpu, const struct answers *answers, int index)
{
    const char *fields = "nvmlDeviceGetFieldValues",
               *counter = "nvmlDeviceGetTotalEnergyConsumption";
    double milliwatts = answers_value(answers, "nvmlDeviceGetPowerUsage", index, "", 0, 0);
    double rise_mj = answers_value(answers, counter, index, "", 1, NAN);
    double rise_us = answers_value(answers, counter, index, "", 2, 0);

    if (answers_value(answers, fields, index, "186,0", 0, 1) == 0)
        milliwatts = answers_value(answers, fields, index, "186,0", 1, 0);
    gpu->idle_w = fmax(milliwatts / 1000, 1);
    gpu->busy_w = fmax(0.85 * gpu->model->limit_w, gpu->idle_w);
    if (!isnan(rise_mj))
        gpu->counter_gain = rise_us > 0 ? rise_mj * 1000 / rise_us / gpu->idle_w : 0;
}

static void take_uuid(char *uuid, size_t size, const struct answers *answers, int index, int slice)
{
    const struct answer *answer = answers_find(answers, "nvmlDeviceGetUUID", index, slice, "");

    if (answer && strlen(answer->text) == strlen("GPU-") + 36)
        text_copy(uuid, size, answer->text);
}

static void take_identity(struct sim_gpu *gpu, const struct answers *answers, int index)
{
    const char *pci = "nvmlDeviceGetPciInfo_v3";

    gpu->domain = answers_value(answers, pci, index, "", 0, 0xffff);
    gpu->bus = answers_value(answers, pci, index, "", 1, gpu->bus);
    gpu->device = answers_value(answers, pci, index, "", 2, 0);
    gpu->minor = answers_value(answers, "nvmlDeviceGetMinorNumber", index, "", 0, gpu->minor);
    take_uuid(gpu->uuid, sizeof(gpu->uuid), answers, index, OF_BOARD);
    if (answers_value(answers, "nvmlDeviceGetMigMode", index, "", 0, 0) != 0)
        gpu->slices = -1;
    for (int slice = 0; slice < SIM_MAX_SLICES; slice++) {
        if (answers_find(answers, "nvmlDeviceGetGpuInstanceId", index, slice, ""))
            gpu->slices = slice + 1;
        take_uuid(gpu->slice_uuids[slice], sizeof(gpu->slice_uuids[slice]), answers, index, slice);
    }
}

void sim_gpu_take_answers(struct sim_gpu *gpu, const struct answers *answers, int index)
{
    gpu->answers = answers;
    gpu->answers_index = index;
    gpu->wrong_results = answers_find(answers, "wrong_results", index, OF_BOARD, "") != NULL;
    choose_model(gpu, answers, index);
    take_power(gpu, answers, index);
    take_identity(gpu, answers, index);
}
