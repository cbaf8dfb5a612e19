#include "health/kernel_log/event_table.h"

#include "health/remedy.h"

#define NO_START "Read the driver's lines just before this one, and reboot the node."
#define LESS_MEMORY "Give the program more memory, or make it use less. The node needs nothing."
#define READ_IT "Read the line. Jobs can go on, unless they fail or a check finds more."
#define CHECK_AND_RESET "Run 'gpuward check', and reset the GPU or reboot if that fails."
#define TRY_OR_REBOOT "Try a job on the GPU. If that hangs or fails, drain and reboot the node."
#define CHECK_AND_REBOOT                                                                           \
    "If the GPU no longer works, drain and reboot the node. If it comes back, reseat the GPU and " \
    "its riser."

static const struct event_row rows[GPU_EVENT_KIND_COUNT] = {
    [GPU_EVENT_SXID] = {"sxid", {SEVERITY_WARN, BLAME_HARDWARE, "an NVSwitch had an error", LINK}},
    [GPU_EVENT_OFF_BUS] = {"gpu.lost",
                           {SEVERITY_FAIL, BLAME_HARDWARE, "the GPU fell off the PCIe bus",
                            REBOOT}},
    [GPU_EVENT_INIT_FAILED] = {"gpu.init_failed",
                               {SEVERITY_FAIL, BLAME_UNCLEAR, "the driver could not start a GPU",
                                REBOOT}},
    [GPU_EVENT_NOT_LOADED] = {"log.not_loaded",
                              {SEVERITY_WARN, BLAME_SETUP,
                               "NVIDIA's driver did not load, or did not take a GPU",
                               "Read the lines around this one. The driver may not fit the kernel "
                               "or the GPU, or another driver may hold the GPU."}},
    [GPU_EVENT_MISMATCH] = {"log.mismatch",
                            {SEVERITY_WARN, BLAME_SETUP,
                             "a program used an NVIDIA library of another version than the driver",
                             "After a driver upgrade, reboot. If 'gpuward check' finds no "
                             "mismatch, that program or its container has a stale library."}},
    [GPU_EVENT_RESET_REQUIRED] =
        {"log.reset_required",
         {SEVERITY_WARN, BLAME_OTHER, "the driver refused work because a GPU needed a reset",
          "Run 'gpuward check' to learn which, and whether it still does."}},
    [GPU_EVENT_UNREACHABLE] =
        {"log.unreachable",
         {SEVERITY_FAIL, BLAME_OTHER, "the driver could no longer reach a GPU",
          "Run 'gpuward check' to learn which, and reboot the node if it is still lost."}},
    [GPU_EVENT_PROBE_FAILED] = {"gpu.init_failed",
                                {SEVERITY_FAIL, BLAME_UNCLEAR, "the driver could not start the GPU",
                                 NO_START}},
    [GPU_EVENT_FIRMWARE] = {"log.firmware",
                            {SEVERITY_WARN, BLAME_DRIVER,
                             "a GPU's firmware stalled or reported an error", CHECK_AND_RESET}},
    [GPU_EVENT_UVM_FATAL] =
        {"uvm.fatal",
         {SEVERITY_FAIL, BLAME_OTHER, "the driver of unified memory has stopped for all GPUs",
          "Drain and reboot the node. An Xid just before it may name the GPU that caused it."}},
    [GPU_EVENT_UVM_ERROR] = {"uvm.error",
                             {SEVERITY_WARN, BLAME_UNCLEAR,
                              "the driver of unified memory had an error", CHECK_AND_RESET}},
    [GPU_EVENT_OUT_OF_MEMORY] = {"log.out_of_memory",
                                 {SEVERITY_OK, BLAME_PROGRAM,
                                  "a program asked for more memory than there was", LESS_MEMORY}},
    [GPU_EVENT_ASSERTION] = {"log.assertion",
                             {SEVERITY_OK, BLAME_UNCLEAR,
                              "NVIDIA's driver refused a call, or complained of its own state",
                              "Healthy nodes log this too. It matters only beside another error."}},
    [GPU_EVENT_UNKNOWN] = {"log.unknown",
                           {SEVERITY_WARN, BLAME_UNCLEAR,
                            "NVIDIA's driver logged an error that gpuward does not know", READ_IT}},

    [GPU_EVENT_AMD_RESET_BEGIN] = {"amd.reset_unfinished",
                                   {SEVERITY_FAIL, BLAME_UNCLEAR,
                                    "the driver began to reset the GPU, and has not finished",
                                    "If no line says that the reset succeeded, reboot the node."}},
    [GPU_EVENT_AMD_RESET_OK] = {"amd.reset",
                                {SEVERITY_OK, BLAME_OTHER, "the driver reset the GPU with success",
                                 "Run again what was on the GPU. The node needs nothing."}},
    [GPU_EVENT_AMD_RESET_FAILED] = {"amd.reset_failed",
                                    {SEVERITY_FAIL, BLAME_HARDWARE,
                                     "the driver could not reset the GPU", REBOOT}},
    [GPU_EVENT_AMD_UNCORRECTED] = {"amd.uncorrected",
                                   {SEVERITY_FAIL, BLAME_HARDWARE,
                                    "the GPU had an error that could not be corrected",
                                    "Drain and reboot the node. If it comes back, have the GPU "
                                    "serviced."}},
    [GPU_EVENT_AMD_RING_TIMEOUT] = {"amd.ring_timeout",
                                    {SEVERITY_WARN, BLAME_UNCLEAR,
                                     "work on the GPU did not finish in time", RERUN}},
    [GPU_EVENT_AMD_RING_RESET_FAILED] =
        {"amd.ring_reset_failed",
         {SEVERITY_WARN, BLAME_DRIVER, "a stuck queue could not be reset by itself",
          "See whether the reset of the whole GPU then succeeded."}},
    [GPU_EVENT_AMD_VRAM_LOST] = {"amd.vram_lost",
                                 {SEVERITY_WARN, BLAME_OTHER, "a reset wiped the GPU's memory",
                                  "Run again what was on the GPU."}},
    [GPU_EVENT_AMD_RESUME_FAILED] = {"amd.resume_failed",
                                     {SEVERITY_FAIL, BLAME_UNCLEAR,
                                      "the GPU did not come back after a reset or a sleep",
                                      REBOOT}},
    [GPU_EVENT_AMD_INIT_FAILED] = {"gpu.init_failed",
                                   {SEVERITY_FAIL, BLAME_UNCLEAR,
                                    "the driver could not start the GPU", NO_START}},
    [GPU_EVENT_AMD_OFF_BUS] = {"gpu.lost",
                               {SEVERITY_FAIL, BLAME_HARDWARE, "the GPU fell off the PCIe bus",
                                REBOOT}},
    [GPU_EVENT_AMD_POISON] =
        {"amd.poison",
         {SEVERITY_WARN, BLAME_HARDWARE, "data on the GPU was damaged, and was marked as bad",
          "Run again any program that it stopped. If it keeps coming, have the GPU serviced."}},
    [GPU_EVENT_AMD_CORRECTED] = {"amd.corrected",
                                 {SEVERITY_OK, BLAME_HARDWARE,
                                  "the GPU had errors, and corrected them", NOTHING}},
    [GPU_EVENT_AMD_BAD_PAGES] = {"amd.bad_pages",
                                 {SEVERITY_FAIL, BLAME_HARDWARE,
                                  "the GPU has reached its limit of bad pages of memory", SERVICE}},
    [GPU_EVENT_AMD_BAD_PAGES_NEAR] = {"amd.bad_pages_near",
                                      {SEVERITY_WARN, BLAME_HARDWARE,
                                       "the GPU is near its limit of bad pages of memory",
                                       "Jobs can go on. Plan to have the GPU serviced."}},
    [GPU_EVENT_AMD_RING_TEST_FAILED] = {"amd.ring_test_failed",
                                        {SEVERITY_WARN, BLAME_UNCLEAR,
                                         "one of the GPU's queues failed the driver's test",
                                         TRY_OR_REBOOT}},
    [GPU_EVENT_AMD_SCHEDULER_HANG] =
        {"amd.scheduler_hang",
         {SEVERITY_WARN, BLAME_DRIVER,
          "the firmware that schedules the GPU's work stopped answering", TRY_OR_REBOOT}},
    [GPU_EVENT_AMD_SMU_HANG] = {"amd.smu_hang",
                                {SEVERITY_WARN, BLAME_DRIVER,
                                 "the firmware that manages the GPU's power stopped answering",
                                 TRY_OR_REBOOT}},
    [GPU_EVENT_AMD_OVERHEATED] = {"amd.overheated",
                                  {SEVERITY_FAIL, BLAME_HARDWARE,
                                   "the GPU reached a critical temperature",
                                   "Drain the node, and check its cooling."}},
    [GPU_EVENT_AMD_THROTTLED] = {"amd.throttled",
                                 {SEVERITY_OK, BLAME_HARDWARE,
                                  "the GPU slowed down, for heat or power",
                                  "Jobs can go on. If it keeps coming, check the node's cooling."}},
    [GPU_EVENT_AMD_PROGRAM_FAULT] =
        {"amd.program_fault",
         {SEVERITY_OK, BLAME_PROGRAM,
          "a program used an address that it does not own, or an illegal instruction",
          "Debug the program, for example under rocgdb. The node needs nothing."}},
    [GPU_EVENT_AMD_OUT_OF_MEMORY] = {"log.out_of_memory",
                                     {SEVERITY_OK, BLAME_PROGRAM,
                                      "a program asked for more memory than there was",
                                      LESS_MEMORY}},
    [GPU_EVENT_AMD_UNKNOWN] = {"log.unknown",
                               {SEVERITY_WARN, BLAME_UNCLEAR,
                                "AMD's driver logged an error that gpuward does not know",
                                READ_IT}},

    [GPU_EVENT_PCIE_CORRECTED] =
        {"pcie.corrected",
         {SEVERITY_OK, BLAME_HARDWARE, "the PCIe link had errors, and corrected them",
          "Jobs can go on. If there are very many, reseat the card and its riser."}},
    [GPU_EVENT_PCIE_UNCORRECTED] = {"pcie.uncorrected",
                                    {SEVERITY_WARN, BLAME_UNCLEAR,
                                     "a transfer over PCIe failed, though the link stayed up",
                                     RESEAT_IF_AGAIN}},
    [GPU_EVENT_PCIE_FATAL] = {"pcie.fatal",
                              {SEVERITY_FAIL, BLAME_HARDWARE, "the PCIe link had a fatal error",
                               CHECK_AND_REBOOT}},
    [GPU_EVENT_PCIE_UNRECOVERED] = {"pcie.unrecovered",
                                    {SEVERITY_FAIL, BLAME_HARDWARE,
                                     "the kernel could not recover the device after a PCIe error",
                                     CHECK_AND_REBOOT}},
    [GPU_EVENT_PCIE_RECOVERED] = {"pcie.recovered",
                                  {SEVERITY_WARN, BLAME_OTHER,
                                   "the kernel recovered the device after a PCIe error",
                                   RESEAT_IF_AGAIN}},
    [GPU_EVENT_PCIE_LINK_DOWN] = {"pcie.link_down",
                                  {SEVERITY_FAIL, BLAME_HARDWARE, "the PCIe link went down",
                                   CHECK_AND_REBOOT}},
    [GPU_EVENT_PCIE_LINK_UP] = {"pcie.link_up",
                                {SEVERITY_OK, BLAME_OTHER, "the PCIe link came up", NOTHING}},
    [GPU_EVENT_PCIE_UNKNOWN] = {"log.unknown",
                                {SEVERITY_WARN, BLAME_UNCLEAR,
                                 "a PCIe port logged an error that gpuward does not know",
                                 READ_IT}},
};

const struct event_row *event_row(enum gpu_event_kind kind)
{
    return &rows[kind];
}

static const uint64_t ended[GPU_EVENT_KIND_COUNT] = {
    [GPU_EVENT_AMD_RESET_OK] =
        EVENT_BIT(GPU_EVENT_AMD_RESET_BEGIN) | EVENT_BIT(GPU_EVENT_AMD_RESET_FAILED) |
        EVENT_BIT(GPU_EVENT_AMD_RESUME_FAILED) | EVENT_BIT(GPU_EVENT_AMD_RING_RESET_FAILED) |
        EVENT_BIT(GPU_EVENT_AMD_RING_TEST_FAILED) | EVENT_BIT(GPU_EVENT_AMD_SCHEDULER_HANG) |
        EVENT_BIT(GPU_EVENT_AMD_SMU_HANG) | EVENT_BIT(GPU_EVENT_AMD_OFF_BUS),
    [GPU_EVENT_AMD_RESET_FAILED] = EVENT_BIT(GPU_EVENT_AMD_RESET_BEGIN),
    [GPU_EVENT_PCIE_RECOVERED] =
        EVENT_BIT(GPU_EVENT_PCIE_FATAL) | EVENT_BIT(GPU_EVENT_PCIE_UNRECOVERED),
    [GPU_EVENT_PCIE_LINK_UP] = EVENT_BIT(GPU_EVENT_PCIE_LINK_DOWN),
};

uint64_t event_kinds_ended_by(enum gpu_event_kind kind)
{
    return ended[kind];
}

bool event_kind_needs_order(enum gpu_event_kind kind)
{
    for (size_t other = 0; other < COUNT_OF(ended); other++)
        if (ended[other] & EVENT_BIT(kind))
            return true;
    return ended[kind] != 0;
}
