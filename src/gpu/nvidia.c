/* Reading an NVIDIA GPU through NVML. */
#include "gpu/nvidia.h"

#include "base/text.h"
#include "gpu/sensor.h"

/* The value of an NVML call whose last parameter receives a number. */
#define NVML_READ(type, state, function, ...)                                                      \
    ({                                                                                             \
        type value_ = 0;                                                                           \
        bool known_ = NVML_CALL((state)->nvml, function, __VA_ARGS__, &value_) == NVML_SUCCESS;    \
        (struct reading){known_, known_ ? value_ : 0};                                             \
    })

enum { MAX_USERS = 512 };

struct reading nvidia_read_field(void *nvml, nvmlDevice_t device, unsigned id, unsigned scope)
{
    nvmlFieldValue_t field = {.fieldId = id, .scopeId = scope};

    if (NVML_CALL(nvml, nvmlDeviceGetFieldValues, device, 1, &field) != NVML_SUCCESS ||
        field.nvmlReturn != NVML_SUCCESS)
        return (struct reading){0};
    switch (field.valueType) {
    case NVML_VALUE_TYPE_UNSIGNED_INT:
        return reading_of(field.value.uiVal);
    case NVML_VALUE_TYPE_UNSIGNED_LONG:
        return reading_of(field.value.ulVal);
    case NVML_VALUE_TYPE_UNSIGNED_LONG_LONG:
        return reading_of(field.value.ullVal);
    }
    return (struct reading){0};
}

/* The plain power call is a mean over a whole second on most GPUs since Ampere; this is not. */
static struct reading read_instant_mw(const struct nvidia_state *state)
{
    /* The module scope would add a Grace CPU's power to the GPU's. */
    return nvidia_read_field(state->nvml, state->device, NVML_FI_DEV_POWER_INSTANT,
                             NVML_POWER_SCOPE_GPU);
}

static void read_power(struct gpu *gpu, struct gpu_power *power, struct err *err)
{
    const struct nvidia_state *state = gpu->state;
    struct reading mw = state->has_instant_power ? read_instant_mw(state) : (struct reading){0};

    if (!mw.known) {
        unsigned plain_mw;
        nvmlReturn_t code =
            NVML_CALL(state->nvml, nvmlDeviceGetPowerUsage, state->device, &plain_mw);

        if (code == NVML_SUCCESS)
            mw = reading_of(plain_mw);
        else
            err_format(err, 0, "%s", nvml_explain(code));
    }
    power->power_uw = reading_scale(mw, 1000, 1);
    power->energy_uj = reading_scale(
        NVML_READ(unsigned long long, state, nvmlDeviceGetTotalEnergyConsumption, state->device),
        1000, 1);
}

/* The devices that hold the command's memory and processes: its slices, or else the board. */
static size_t selected_devices(const struct gpu *gpu, nvmlDevice_t devices[GPU_MAX_PARTS])
{
    const struct nvidia_state *state = gpu->state;
    size_t count = 0;

    for (size_t i = 0; i < gpu->part_count; i++)
        if (gpu->parts[i].selected)
            devices[count++] = state->slices[i];
    if (count == 0)
        devices[count++] = state->device;
    return count;
}

static void read_memory(struct gpu *gpu, struct reading *used, struct reading *total)
{
    const struct nvidia_state *state = gpu->state;
    nvmlDevice_t devices[GPU_MAX_PARTS];

    gpu->memory_reserved_bytes = 0;
    for (size_t i = 0, count = selected_devices(gpu, devices); i < count; i++) {
        /* The older call counts what the driver reserves as used. */
        nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
        nvmlMemory_t old;

        if (NVML_CALL(state->nvml, nvmlDeviceGetMemoryInfo_v2, devices[i], &memory) !=
            NVML_SUCCESS) {
            if (NVML_CALL(state->nvml, nvmlDeviceGetMemoryInfo, devices[i], &old) != NVML_SUCCESS)
                continue;
            memory = (nvmlMemory_v2_t){.total = old.total, .used = old.used};
        }
        reading_add(used, reading_of(memory.used));
        reading_add(total, reading_of(memory.total));
        gpu->memory_reserved_bytes += memory.reserved;
    }
}

struct reading nvidia_read_clock_reasons(void *nvml, nvmlDevice_t device)
{
    unsigned long long bits = 0;
    bool known =
        NVML_CALL(nvml, nvmlDeviceGetCurrentClocksEventReasons, device, &bits) == NVML_SUCCESS ||
        NVML_CALL(nvml, nvmlDeviceGetCurrentClocksThrottleReasons, device, &bits) == NVML_SUCCESS;

    return (struct reading){known, known ? bits : 0};
}

static void read_status(struct gpu *gpu, struct gpu_status *status)
{
    const struct nvidia_state *state = gpu->state;
    struct reading total = {0};
    nvmlUtilization_t busy;

    if (NVML_CALL(state->nvml, nvmlDeviceGetUtilizationRates, state->device, &busy) == NVML_SUCCESS)
        status->busy_percent = reading_of(busy.gpu);
    read_memory(gpu, &status->memory_used_bytes, &total);
    status->temperature_c =
        NVML_READ(unsigned, state, nvmlDeviceGetTemperature, state->device, NVML_TEMPERATURE_GPU);
    status->clock_mhz =
        NVML_READ(unsigned, state, nvmlDeviceGetClockInfo, state->device, NVML_CLOCK_SM);
    status->memory_clock_mhz =
        NVML_READ(unsigned, state, nvmlDeviceGetClockInfo, state->device, NVML_CLOCK_MEM);
    status->throttle = nvidia_throttle(nvidia_read_clock_reasons(state->nvml, state->device));
}

/* These calls all have one prototype.  Version 2 is tried first: in the first drivers of the 535
 * series, version 3 filled in longer records. */
static bool list_users(void *nvml, const char *kind, nvmlDevice_t device, struct gpu_users *users)
{
    typeof(nvmlDeviceGetComputeRunningProcesses_v3) *list = NULL;
    static nvmlProcessInfo_t found[MAX_USERS];
    unsigned count = MAX_USERS;
    char name[64];

    for (int version = 2; version <= 3 && !list; version++)
        list = (typeof(list))dlsym(
            nvml,
            text_format(name, sizeof(name), "nvmlDeviceGet%sRunningProcesses_v%d", kind, version));
    if (!list || list(device, &count, found) != NVML_SUCCESS)
        return false;
    for (unsigned i = 0; i < MIN(count, MAX_USERS); i++) {
        bool known = found[i].usedGpuMemory != (unsigned long long)NVML_VALUE_NOT_AVAILABLE;

        gpu_users_put(users, (pid_t)found[i].pid,
                      (struct reading){known, known ? found[i].usedGpuMemory : 0}, false);
    }
    return true;
}

bool nvidia_list_users(void *nvml, nvmlDevice_t device, struct gpu_users *users)
{
    if (!list_users(nvml, "Compute", device, users))
        return false;
    list_users(nvml, "Graphics", device, users);
    list_users(nvml, "MPSCompute", device, users);
    return true;
}

static bool read_users(struct gpu *gpu, struct gpu_users *users)
{
    void *nvml = ((const struct nvidia_state *)gpu->state)->nvml;
    nvmlDevice_t devices[GPU_MAX_PARTS];

    for (size_t i = 0, count = selected_devices(gpu, devices); i < count; i++)
        if (!nvidia_list_users(nvml, devices[i], users))
            return false;
    return true;
}

static void prepare(struct gpu_list *list, struct gpu *gpu)
{
    struct nvidia_state *state = gpu->state;
    struct reading used = {0};
    int major = 0, minor = 0;

    (void)list;
    NVML_CALL(state->nvml, nvmlDeviceGetCudaComputeCapability, state->device, &major, &minor);
    state->has_instant_power = read_instant_mw(state).known;
    gpu->sensor = nvidia_sensor(major, minor, state->has_instant_power);
    gpu->power_limit_uw = reading_scale(
        NVML_READ(unsigned, state, nvmlDeviceGetEnforcedPowerLimit, state->device), 1000, 1);
    read_memory(gpu, &used, &gpu->memory_total_bytes);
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
};
