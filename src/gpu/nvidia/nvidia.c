/* Reading an NVIDIA GPU through NVML. */
#include "gpu/nvidia/nvidia.h"

#include "gpu/sensor.h"

/* The plain power call is a mean over a whole second on most GPUs since Ampere; this is not. */
static const nvmlFieldValue_t power_field = {.fieldId = NVML_FI_DEV_POWER_INSTANT,
                                             .scopeId = NVML_POWER_SCOPE_GPU};
static const nvmlFieldValue_t counter_field = {.fieldId = NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION};
static const nvmlFieldValue_t module_power_field = {.fieldId = NVML_FI_DEV_POWER_INSTANT,
                                                    .scopeId = NVML_POWER_SCOPE_MODULE};

static struct reading read_plain_power_mw(struct nvml_device board, struct err *err)
{
    unsigned milliwatts = 0;
    nvmlReturn_t code = NVML_CALL_ON(board, nvmlDeviceGetPowerUsage, &milliwatts);

    if (code != NVML_SUCCESS)
        err_format(err, 0, "%s", nvml_explain(code));
    return (struct reading){code == NVML_SUCCESS, milliwatts};
}

static struct reading read_plain_counter_mj(struct nvml_device board)
{
    unsigned long long millijoules = 0;
    nvmlReturn_t code = NVML_CALL_ON(board, nvmlDeviceGetTotalEnergyConsumption, &millijoules);

    return (struct reading){code == NVML_SUCCESS, millijoules};
}

static void read_power(struct gpu *gpu, struct gpu_power *power, struct err *err)
{
    const struct nvidia_state *state = gpu->state;
    bool wants_counter = !power->counter_skipped && !gpu->counter_covers_module;
    nvmlFieldValue_t fields[] = {power_field, counter_field};
    struct reading mw = {0}, mj = {0};

    if (state->has_power_field && wants_counter && state->has_counter_field) {
        nvml_read_fields(state->board, fields, 2);
        mw = nvml_field_value(&fields[0]);
        mj = nvml_field_value(&fields[1]);
    } else if (state->has_power_field) {
        nvml_read_fields(state->board, fields, 1);
        mw = nvml_field_value(&fields[0]);
    }
    if (!mw.known)
        mw = read_plain_power_mw(state->board, err);
    if (wants_counter && !mj.known)
        mj = read_plain_counter_mj(state->board);
    power->power_uw = reading_scale(mw, 1000, 1);
    power->energy_uj = reading_scale(mj, 1000, 1);
}

static bool repeats_instance(const struct gpu *gpu, size_t part)
{
    const struct reading instance = gpu->parts[part].instance;

    for (size_t i = 0; i < part && instance.known; i++)
        if (gpu->parts[i].selected && gpu->parts[i].instance.known &&
            gpu->parts[i].instance.value == instance.value)
            return true;
    return false;
}

enum device_use { FOR_PROCESSES, FOR_MEMORY };

/* The devices that hold the command's processes: its slices, or else the board.  For memory, one
 * slice stands for all of its GPU instance. */
static size_t selected_devices(const struct gpu *gpu, enum device_use use,
                               struct nvml_device devices[GPU_MAX_PARTS])
{
    const struct nvidia_state *state = gpu->state;
    size_t count = 0;

    for (size_t i = 0; i < gpu->part_count; i++)
        if (gpu->parts[i].selected && !(use == FOR_MEMORY && repeats_instance(gpu, i)))
            devices[count++] = state->slices[i];
    if (count == 0)
        devices[count++] = state->board;
    return count;
}

/* Sum the memory of the selected devices.  False if any of them does not give it. */
static bool read_memory(const struct gpu *gpu, struct nvml_memory *sum)
{
    struct nvml_device devices[GPU_MAX_PARTS];
    size_t count = selected_devices(gpu, FOR_MEMORY, devices);

    *sum = (struct nvml_memory){0};
    for (size_t i = 0; i < count; i++) {
        struct nvml_memory memory;

        if (nvml_read_memory(devices[i], &memory) != NVML_SUCCESS)
            return false;
        sum->total_bytes += memory.total_bytes;
        sum->used_bytes += memory.used_bytes;
        sum->reserved_bytes += memory.reserved_bytes;
        sum->idle_bytes += memory.idle_bytes;
    }
    return true;
}

static struct reading read_clock_mhz(struct nvml_device board, nvmlClockType_t type)
{
    unsigned mhz = 0;
    nvmlReturn_t code = NVML_CALL_ON(board, nvmlDeviceGetClockInfo, type, &mhz);

    return (struct reading){code == NVML_SUCCESS, mhz};
}

static struct reading read_status(struct gpu *gpu, enum gpu_status_part part)
{
    const struct nvidia_state *state = gpu->state;
    struct reading value = {0};
    struct nvml_memory memory;
    nvmlUtilization_t busy;

    switch (part) {
    case GPU_STATUS_BUSY:
        if (NVML_CALL_ON(state->board, nvmlDeviceGetUtilizationRates, &busy) == NVML_SUCCESS)
            value = reading_of(busy.gpu);
        return value;
    case GPU_STATUS_MEMORY:
        if (read_memory(gpu, &memory))
            value = reading_of(memory.used_bytes);
        return value;
    case GPU_STATUS_THROTTLE:
        nvml_read_clock_reasons(state->board, &value);
        return nvidia_throttle(value);
    case GPU_STATUS_CLOCK:
        return read_clock_mhz(state->board, NVML_CLOCK_SM);
    case GPU_STATUS_TEMPERATURE:
        nvml_read_temperature(state->board, &value);
        return value;
    case GPU_STATUS_MEMORY_CLOCK:
        return read_clock_mhz(state->board, NVML_CLOCK_MEM);
    default:
        return value;
    }
}

static bool read_users(struct gpu *gpu, struct gpu_users *users)
{
    struct nvml_device devices[GPU_MAX_PARTS];
    size_t count = selected_devices(gpu, FOR_PROCESSES, devices);

    for (size_t i = 0; i < count; i++)
        if (nvml_list_compute_users(devices[i], users) != NVML_SUCCESS)
            return false;
    return true;
}

static void add_other_users(struct gpu *gpu, struct gpu_users *users)
{
    struct nvml_device devices[GPU_MAX_PARTS];
    size_t count = selected_devices(gpu, FOR_PROCESSES, devices);

    for (size_t i = 0; i < count; i++)
        nvml_list_other_users(devices[i], users);
}

static void prepare_sensor(struct gpu *gpu)
{
    struct nvidia_state *state = gpu->state;
    nvmlFieldValue_t fields[] = {power_field, counter_field, module_power_field};
    unsigned limit_mw = 0, least_mw = 0, most_mw = 0;
    int major = 0, minor = 0;

    nvml_read_fields(state->board, fields, COUNT_OF(fields));
    state->has_power_field = nvml_field_value(&fields[0]).known;
    state->has_counter_field = nvml_field_value(&fields[1]).known;

    /* Where the GPU is part of a module with a CPU, its counter is that of the whole module. */
    gpu->counter_covers_module = nvml_field_value(&fields[2]).value > 0;

    NVML_CALL_ON(state->board, nvmlDeviceGetCudaComputeCapability, &major, &minor);
    gpu->sensor = nvidia_sensor(major, minor, state->has_power_field);
    if (NVML_CALL_ON(state->board, nvmlDeviceGetEnforcedPowerLimit, &limit_mw) == NVML_SUCCESS)
        gpu->power_limit_uw = reading_scale(reading_of(limit_mw), 1000, 1);
    if (NVML_CALL_ON(state->board, nvmlDeviceGetPowerManagementLimitConstraints, &least_mw,
                     &most_mw) == NVML_SUCCESS)
        gpu->highest_limit_uw = reading_scale(reading_of(most_mw), 1000, 1);
}

static void prepare(struct gpu_list *list, struct gpu *gpu)
{
    const struct nvidia_state *state = gpu->state;
    struct nvml_memory memory;

    (void)list;
    prepare_sensor(gpu);
    nvml_read_coherence(state->board, &gpu->memory_is_shared);
    if (!read_memory(gpu, &memory))
        return;
    gpu->memory_total_bytes = reading_of(memory.total_bytes);
    gpu->memory_reserved_bytes = memory.reserved_bytes;
    gpu->memory_idle_bytes = memory.idle_bytes;
}

/* NVIDIA_VISIBLE_DEVICES is not here: a container's runtime has applied it before we start. */
static const char *const variables[] = {"CUDA_VISIBLE_DEVICES", NULL};

const struct gpu_backend gpu_nvidia = {
    .vendor = "NVIDIA",
    .variables = variables,
    .find = nvidia_find,
    .visible = nvidia_visible,
    .prepare = prepare,
    .read_power = read_power,
    .read_status = read_status,
    .read_users = read_users,
    .add_other_users = add_other_users,
};
