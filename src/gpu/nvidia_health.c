/* What NVML says of one GPU's health. */
#include "gpu/health_backend.h"

#include <string.h>

#include "base/text.h"

struct session {
    void *nvml;
    nvmlDevice_t device;
    struct gpu_health *health;
};

#define ASK(session, function, ...)                                                                \
    NVML_ASK(&(session)->health->trail, (session)->nvml, function, (session)->device, __VA_ARGS__)

/* The value of a call whose last parameter receives a number. */
#define READ(type, session, function, ...)                                                         \
    ({                                                                                             \
        type value_ = 0;                                                                           \
        bool known_ = ASK(session, function, ##__VA_ARGS__, &value_);                              \
        (struct reading){known_, known_ ? value_ : 0};                                             \
    })

static struct reading read_field(const struct session *session, unsigned id)
{
    trail_step(&session->health->trail, "nvmlDeviceGetFieldValues");
    return nvidia_read_field(session->nvml, session->device, id, 0);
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
    health->recovery = read_field(session, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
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
    reading_add(&health->retired_pages, read_field(session, NVML_FI_DEV_RETIRED_SBE));
    reading_add(&health->retired_pages, read_field(session, NVML_FI_DEV_RETIRED_DBE));
    health->sram_worn =
        ASK(session, nvmlDeviceGetSramEccErrorStatus, &sram) && sram.bThresholdExceeded;
    health->repair_pending = ASK(session, nvmlDeviceGetRepairStatus, &repair) &&
                             (repair.bChannelRepairPending || repair.bTpcRepairPending);
    health->unrepairable =
        ASK(session, nvmlDeviceGetUnrepairableMemoryFlag_v1, &memory) && memory.bUnrepairableMemory;
}

static enum gpu_fabric read_fabric(const struct session *session)
{
    nvmlGpuFabricInfoV_t fabric = {.version = nvmlGpuFabricInfo_v3};
    nvmlGpuFabricInfo_t old = {0};

    if (!ASK(session, nvmlDeviceGetGpuFabricInfoV, &fabric)) {
        if (!ASK(session, nvmlDeviceGetGpuFabricInfo, &old))
            return GPU_FABRIC_FINE;
        fabric = (nvmlGpuFabricInfoV_t){.state = old.state, .status = old.status};
    }
    if (fabric.state == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED)
        return GPU_FABRIC_FINE;
    if (fabric.state != NVML_GPU_FABRIC_STATE_COMPLETED)
        return GPU_FABRIC_STARTING;
    if ((fabric.status != NVML_SUCCESS && fabric.status != NVML_ERROR_NOT_SUPPORTED) ||
        fabric.healthSummary == NVML_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY)
        return GPU_FABRIC_BROKEN;
    return fabric.healthSummary == NVML_GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY
               ? GPU_FABRIC_LIMITED
               : GPU_FABRIC_FINE;
}

static void read_links(const struct session *session, struct gpu_health *health)
{
    /* A link that the GPU does not have is an error, and says nothing about the others. */
    for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; link++)
        reading_add(&health->links_up,
                    READ(nvmlEnableState_t, session, nvmlDeviceGetNvLinkState, link));
    health->fabric = read_fabric(session);
    health->lanes = READ(unsigned, session, nvmlDeviceGetCurrPcieLinkWidth);
    health->max_lanes = READ(unsigned, session, nvmlDeviceGetMaxPcieLinkWidth);
}

static unsigned read_slowdown(const struct session *session)
{
    trail_step(&session->health->trail, "nvmlDeviceGetCurrentClocksEventReasons");

    uint64_t bits = nvidia_read_clock_reasons(session->nvml, session->device).value;
    return (bits & nvmlClocksThrottleReasonHwSlowdown ? GPU_SLOWED : 0U) |
           (bits & nvmlClocksThrottleReasonHwThermalSlowdown ? GPU_SLOWED_BY_HEAT : 0U) |
           (bits & nvmlClocksThrottleReasonHwPowerBrakeSlowdown ? GPU_SLOWED_BY_BRAKE : 0U);
}

/* Beside a Grace CPU, Linux keeps its file cache in the GPU's memory, where it counts as used. */
static bool lends_memory(const struct gpu_board *board)
{
    return strstr(board->model, " GH") || strstr(board->model, " GB");
}

/* The older call for memory is no use here: it counts what the driver reserves as used. */
static void read_unit(const struct session *session, const struct gpu_board *board, bool is_slice)
{
    struct gpu_health *health = session->health;
    struct gpu_unit *unit = &health->units[health->unit_count];
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    struct gpu_users users = {0};

    if (is_slice)
        ASK(session, nvmlDeviceGetUUID, unit->slice, sizeof(unit->slice));

    /* Processes are listed on both sides, so that one that starts or ends accounts for its share.
     */
    trail_step(&health->trail, "nvmlDeviceGetComputeRunningProcesses");
    if (nvidia_list_users(session->nvml, session->device, &users) &&
        ASK(session, nvmlDeviceGetMemoryInfo_v2, &memory) && !lends_memory(board)) {
        unit->used_bytes = reading_of(memory.used);
        unit->total_bytes = reading_of(memory.total);
        if (users.count == 0 && memory.used >= 16 * MIB)
            nvidia_list_users(session->nvml, session->device, &users);
    }
    health_add_tenants(health, health->unit_count++, &users);
    free(users.users);
}

static void read_units(const struct session *session, const struct gpu_board *board)
{
    nvmlDevice_t slices[GPU_MAX_PARTS];

    if (!session->health->mig_on) {
        read_unit(session, board, false);
        return;
    }
    trail_step(&session->health->trail, "nvmlDeviceGetMigDeviceHandleByIndex");
    for (size_t i = 0, count = nvidia_list_slices(session->nvml, session->device, slices);
         i < count; i++)
        read_unit(&(struct session){session->nvml, slices[i], session->health}, board, true);
}

static bool open_device(struct session *session, const struct gpu_board *board)
{
    struct gpu_health *health = session->health;
    struct gpu_trail *trail = &health->trail;

    trail_step(trail, "nvmlDeviceGetHandleByPciBusId_v2");

    nvmlReturn_t code =
        NVML_CALL(session->nvml, nvmlDeviceGetHandleByPciBusId_v2, board->pci, &session->device);
    if (code == NVML_SUCCESS) {
        trail_step(trail, "nvmlDeviceGetUUID");
        code = NVML_CALL(session->nvml, nvmlDeviceGetUUID, session->device, health->uuid,
                         sizeof(health->uuid));
    }
    if (nvml_note(trail, code) || gpu_trail_has_faults(trail))
        return code == NVML_SUCCESS;
    if (code == NVML_ERROR_NO_PERMISSION)
        trail_fault(trail, GPU_FAULT_DENIED, "the driver does not let this process use it");
    else if (code == NVML_ERROR_NOT_FOUND || code == NVML_ERROR_GPU_NOT_FOUND)
        trail_fault(trail, GPU_FAULT_NOT_FOUND, "the driver's library does not find it");
    else
        trail_fault(trail, GPU_FAULT_OTHER, "the driver cannot open it (%s gave error %u)",
                    trail->step, code);
    return false;
}

void nvidia_read_health(const struct gpu_options *options, const struct gpu_board *board,
                        struct gpu_health *health)
{
    struct session session = {nvidia_start_noting(options, &health->trail), .health = health};

    if (!session.nvml)
        return;

    /* For root the library makes missing device files, so they are looked at afterwards. */
    health->answers = open_device(&session, board);
    nvidia_check_devices(options, board, &health->trail);
    if (!health->answers)
        return;
    read_modes(&session, health);
    read_memory_errors(&session, health);
    read_links(&session, health);
    health->slowdown = read_slowdown(&session);
    read_units(&session, board);
}
