/* What NVML says of one GPU's health. */
#include "gpu/health_backend.h"

#include <string.h>

#include "base/text.h"

struct session {
    struct nvml_device device;
    struct gpu_health *health;
    bool is_coherent;
};

/* Both note their errors, and are true on success: for a function of NVML, and for one of ours. */
#define ASK(session, function, ...)                                                                \
    NOTE(session, #function, NVML_CALL_ON((session)->device, function, ##__VA_ARGS__))
#define NOTE(session, step, call)                                                                  \
    (driver_note_call(&(session)->health->errors, step),                                           \
     nvml_note(&(session)->health->errors, call))

/* The value of a call whose last parameter receives a number. */
#define READ(type, session, function, ...)                                                         \
    ({                                                                                             \
        type value_ = 0;                                                                           \
        bool known_ = ASK(session, function, ##__VA_ARGS__, &value_);                              \
        (struct reading){known_, known_ ? value_ : 0};                                             \
    })

static void read_fields(const struct session *session, struct gpu_health *health)
{
    nvmlFieldValue_t fields[] = {
        {.fieldId = NVML_FI_DEV_GET_GPU_RECOVERY_ACTION},
        {.fieldId = NVML_FI_DEV_RETIRED_SBE},
        {.fieldId = NVML_FI_DEV_RETIRED_DBE},
    };

    driver_note_call(&health->errors, "nvmlDeviceGetFieldValues");
    nvml_read_fields(session->device, fields, COUNT_OF(fields));
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        nvml_note(&health->errors, fields[i].nvmlReturn);
    health->recovery = nvml_field_value(&fields[0]);
    reading_add(&health->retired_pages, nvml_field_value(&fields[1]));
    reading_add(&health->retired_pages, nvml_field_value(&fields[2]));
}

/* Only these two calls report a corrupt InfoROM, and they do so by their code. */
static void check_inforom(const struct session *session)
{
    unsigned checksum;

    ASK(session, nvmlDeviceValidateInforom);
    ASK(session, nvmlDeviceGetInforomConfigurationChecksum, &checksum);
}

static void read_modes(const struct session *session, struct gpu_health *health)
{
    struct reading persistence = READ(nvmlEnableState_t, session, nvmlDeviceGetPersistenceMode);
    unsigned current = 0, pending = 0;

    health->persistence_off = persistence.known && persistence.value == NVML_FEATURE_DISABLED;

    uint64_t mode = READ(nvmlComputeMode_t, session, nvmlDeviceGetComputeMode).value;
    health->compute_prohibited = mode == NVML_COMPUTEMODE_PROHIBITED;
    health->compute_exclusive = mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS;
    if (ASK(session, nvmlDeviceGetMigMode, &current, &pending)) {
        health->mig_on = current == NVML_DEVICE_MIG_ENABLE;
        health->mig_pending = pending != current;
    }
}

static void read_memory_errors(const struct session *session, struct gpu_health *health)
{
    nvmlEccSramErrorStatus_t sram = {.version = nvmlEccSramErrorStatus_v1};
    nvmlRepairStatus_t repair = {.version = nvmlRepairStatus_v1};
    nvmlUnrepairableMemoryStatus_v1_t memory = {0};
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0;
    int major = 0, minor = 0;

    health->confines_errors =
        !ASK(session, nvmlDeviceGetCudaComputeCapability, &major, &minor) || major >= 8;
    health->corrected = READ(unsigned long long, session, nvmlDeviceGetTotalEccErrors,
                             NVML_MEMORY_ERROR_TYPE_CORRECTED, NVML_VOLATILE_ECC);
    health->uncorrected = READ(unsigned long long, session, nvmlDeviceGetTotalEccErrors,
                               NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC);
    if (ASK(session, nvmlDeviceGetRemappedRows, &corrected, &uncorrected, &pending, &failed)) {
        health->remapped_rows = reading_of(uncorrected);
        health->remap_pending = pending;
        health->remap_failed = failed;
    }
    health->retire_pending =
        READ(nvmlEnableState_t, session, nvmlDeviceGetRetiredPagesPendingStatus).value;
    health->sram_worn =
        ASK(session, nvmlDeviceGetSramEccErrorStatus, &sram) && sram.bThresholdExceeded;
    health->repair_pending = ASK(session, nvmlDeviceGetRepairStatus, &repair) &&
                             (repair.bChannelRepairPending || repair.bTpcRepairPending);
    health->unrepairable =
        ASK(session, nvmlDeviceGetUnrepairableMemoryFlag_v1, &memory) && memory.bUnrepairableMemory;
}

static bool fabric_has(unsigned mask, unsigned shift)
{
    return (mask >> shift & NVML_GPU_FABRIC_HEALTH_MASK_WIDTH_DEGRADED_BW) ==
           NVML_GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_TRUE;
}

/* Before release 580 the driver gives only the mask, and no summary of it. */
static enum gpu_fabric summarise_fabric(unsigned mask)
{
    unsigned configuration = mask >> NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION &
                             NVML_GPU_FABRIC_HEALTH_MASK_WIDTH_INCORRECT_CONFIGURATION;

    if (fabric_has(mask, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY) ||
        configuration > NVML_GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_NONE)
        return GPU_FABRIC_BROKEN;
    if (fabric_has(mask, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW) ||
        fabric_has(mask, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_RECOVERY) ||
        fabric_has(mask, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_TIMEOUT_RECOVERY))
        return GPU_FABRIC_LIMITED;
    return GPU_FABRIC_FINE;
}

static enum gpu_fabric read_fabric(const struct session *session)
{
    nvmlGpuFabricInfoV_t fabric = {0};

    NOTE(session, "nvmlDeviceGetGpuFabricInfo", nvml_read_fabric(session->device, &fabric));
    if (fabric.state == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED)
        return GPU_FABRIC_FINE;
    if (fabric.state != NVML_GPU_FABRIC_STATE_COMPLETED)
        return GPU_FABRIC_STARTING;
    if ((fabric.status != NVML_SUCCESS && fabric.status != NVML_ERROR_NOT_SUPPORTED) ||
        fabric.healthSummary == NVML_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY)
        return GPU_FABRIC_BROKEN;
    if (fabric.healthSummary == NVML_GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY)
        return GPU_FABRIC_LIMITED;
    if (fabric.healthSummary == NVML_GPU_FABRIC_HEALTH_SUMMARY_NOT_SUPPORTED)
        return summarise_fabric(fabric.healthMask);
    return GPU_FABRIC_FINE;
}

static struct reading count_nvlinks_up(const struct session *session)
{
    struct driver_errors *errors = &session->health->errors;
    struct reading up = {0};

    driver_note_call(errors, "nvmlDeviceGetNvLinkState");
    for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; link++) {
        nvmlEnableState_t active = NVML_FEATURE_DISABLED;
        nvmlReturn_t code = NVML_CALL_ON(session->device, nvmlDeviceGetNvLinkState, link, &active);

        /* That is the answer for a link that the GPU does not have. */
        if (code == NVML_ERROR_INVALID_ARGUMENT || nvml_is_refusal(code))
            continue;
        if (!nvml_note(errors, code))
            return (struct reading){0};
        reading_add(&up, reading_of(active));
    }
    return up;
}

static void read_links(const struct session *session, struct gpu_health *health)
{
    health->links_up = count_nvlinks_up(session);
    health->fabric = read_fabric(session);
    if (session->is_coherent)
        return;
    health->lanes = READ(unsigned, session, nvmlDeviceGetCurrPcieLinkWidth);
    health->max_lanes = READ(unsigned, session, nvmlDeviceGetMaxPcieLinkWidth);
}

static unsigned read_slowdown(const struct session *session)
{
    struct reading reasons = {0};
    unsigned slowdown = 0;

    NOTE(session, "nvmlDeviceGetCurrentClocksEventReasons",
         nvml_read_clock_reasons(session->device, &reasons));
    if (reasons.value & nvmlClocksThrottleReasonHwSlowdown)
        slowdown |= GPU_SLOWED;
    if (reasons.value & nvmlClocksThrottleReasonHwThermalSlowdown)
        slowdown |= GPU_SLOWED_BY_HEAT;
    if (reasons.value & nvmlClocksThrottleReasonHwPowerBrakeSlowdown)
        slowdown |= GPU_SLOWED_BY_BRAKE;
    return slowdown;
}

/* Add every kind of process to `users`.  False if the list may lack some. */
static bool list_users(const struct session *session, struct gpu_users *users)
{
    struct driver_errors *errors = &session->health->errors;

    driver_note_call(errors, "nvmlDeviceGetComputeRunningProcesses");

    nvmlReturn_t code = nvml_list_compute_users(session->device, users);
    if (nvml_is_refusal(code))
        driver_note_skipped(errors, "the driver does not list its processes");
    if (!nvml_note(errors, code))
        return false;
    driver_note_call(errors, "listing its graphics and MPS processes");
    code = nvml_list_other_users(session->device, users);
    return nvml_note(errors, code) || nvml_is_refusal(code);
}

static void read_unit(const struct session *session)
{
    struct gpu_health *health = session->health;
    struct gpu_unit *unit = &health->units[health->unit_count];
    struct gpu_users users = {0};
    struct nvml_memory memory;

    if (session->device.is_slice)
        ASK(session, nvmlDeviceGetUUID, unit->slice, sizeof(unit->slice));
    unit->users_unknown = !list_users(session, &users);
    if (!session->is_coherent &&
        NOTE(session, "nvmlDeviceGetMemoryInfo", nvml_read_memory(session->device, &memory))) {
        unit->used_bytes = reading_of(rise(memory.idle_bytes, memory.used_bytes));
        unit->total_bytes = reading_of(memory.total_bytes);
    }

    /* A process that has started since the list accounts for its share. */
    if (!unit->users_unknown && users.count == 0 && unit->used_bytes.value >= 16 * MIB)
        unit->users_unknown = !list_users(session, &users);
    health_add_tenants(health, health->unit_count++, &users);
    free(users.users);
}

static void read_units(const struct session *session)
{
    struct nvml_device slices[GPU_MAX_PARTS];
    struct session of_slice = *session;
    size_t count = 0;

    if (!session->health->mig_on) {
        read_unit(session);
        return;
    }
    session->health->slices_unknown = !NOTE(session, "nvmlDeviceGetMigDeviceHandleByIndex",
                                            nvml_list_slices(session->device, slices, &count));
    for (size_t i = 0; i < count; i++) {
        of_slice.device = slices[i];
        read_unit(&of_slice);
    }
}

static bool open_device(struct session *session, const struct gpu_board *board)
{
    struct gpu_health *health = session->health;
    struct driver_errors *errors = &health->errors;

    driver_note_call(errors, "nvmlDeviceGetHandleByPciBusId_v2");

    nvmlReturn_t code = NVML_CALL(session->device.nvml, nvmlDeviceGetHandleByPciBusId_v2,
                                  board->pci, &session->device.handle);
    if (code == NVML_SUCCESS) {
        driver_note_call(errors, "nvmlDeviceGetUUID");
        text_copy(health->uuid, sizeof(health->uuid), board->uuid);
        code = NVML_CALL_ON(session->device, nvmlDeviceGetUUID, health->uuid, sizeof(health->uuid));
        if (code == NVML_SUCCESS || nvml_is_refusal(code))
            return true;
    }
    if (nvml_note_fault(errors, code))
        return false;
    if (code == NVML_ERROR_NO_PERMISSION)
        driver_note_fault(errors, GPU_FAULT_DENIED, "the driver does not let this process use it");
    else if (code == NVML_ERROR_NOT_FOUND || code == NVML_ERROR_GPU_NOT_FOUND)
        driver_note_fault(errors, GPU_FAULT_NOT_FOUND, "the driver's library does not find it");
    else
        driver_note_fault(errors, GPU_FAULT_OTHER, "the driver cannot open it (%s gave error %u)",
                          errors->step, code);
    return false;
}

void nvidia_read_health(const struct gpu_options *options, const struct gpu_board *board,
                        struct gpu_health *health)
{
    struct session session = {.device.nvml = nvidia_start_noting(options, &health->errors),
                              .health = health};

    if (!session.device.nvml)
        return;

    /* For root the library makes missing device files, so they are looked at afterwards. */
    health->answers = open_device(&session, board);
    nvidia_check_devices(options, board, &health->errors);
    if (!health->answers)
        return;

    /* In doubt, the checks that would be wrong on a coherent link are left out. */
    session.is_coherent = true;
    NOTE(&session, "nvmlDeviceGetC2cModeInfoV",
         nvml_read_coherence(session.device, &session.is_coherent));
    read_modes(&session, health);
    read_fields(&session, health);
    read_memory_errors(&session, health);
    check_inforom(&session);
    read_links(&session, health);
    health->slowdown = read_slowdown(&session);
    read_units(&session);
}
