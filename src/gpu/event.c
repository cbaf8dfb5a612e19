#include "gpu/event.h"

#include <string.h>

#include "base/text.h"
#include "gpu/log/parse.h"

static const char *const kind_names[GPU_EVENT_KIND_COUNT] = {
    [GPU_EVENT_XID] = "xid",
    [GPU_EVENT_SXID] = "sxid",
    [GPU_EVENT_OFF_BUS] = "offbus",
    [GPU_EVENT_UNREACHABLE] = "unreachable",
    [GPU_EVENT_INIT_FAILED] = "initfail",
    [GPU_EVENT_PROBE_FAILED] = "probe_failed",
    [GPU_EVENT_NOT_LOADED] = "not_loaded",
    [GPU_EVENT_MISMATCH] = "mismatch",
    [GPU_EVENT_RESET_REQUIRED] = "reset_required",
    [GPU_EVENT_FIRMWARE] = "firmware",
    [GPU_EVENT_UVM_FATAL] = "uvm_fatal",
    [GPU_EVENT_UVM_ERROR] = "uvm_error",
    [GPU_EVENT_OUT_OF_MEMORY] = "out_of_memory",
    [GPU_EVENT_ASSERTION] = "assertion",
    [GPU_EVENT_UNKNOWN] = "unknown",
    [GPU_EVENT_AMD_RESET_BEGIN] = "amd_reset_begin",
    [GPU_EVENT_AMD_RESET_OK] = "amd_reset_ok",
    [GPU_EVENT_AMD_RESET_FAILED] = "amd_reset_failed",
    [GPU_EVENT_AMD_RESUME_FAILED] = "amd_resume_failed",
    [GPU_EVENT_AMD_INIT_FAILED] = "amd_initfail",
    [GPU_EVENT_AMD_OFF_BUS] = "amd_offbus",
    [GPU_EVENT_AMD_UNCORRECTED] = "amd_ras_ue",
    [GPU_EVENT_AMD_POISON] = "amd_poison",
    [GPU_EVENT_AMD_CORRECTED] = "amd_ras_ce",
    [GPU_EVENT_AMD_BAD_PAGES] = "amd_bad_pages",
    [GPU_EVENT_AMD_BAD_PAGES_NEAR] = "amd_bad_pages_near",
    [GPU_EVENT_AMD_RING_TIMEOUT] = "amd_ring_timeout",
    [GPU_EVENT_AMD_RING_RESET_FAILED] = "amd_ring_reset_failed",
    [GPU_EVENT_AMD_RING_TEST_FAILED] = "amd_ring_test_failed",
    [GPU_EVENT_AMD_SCHEDULER_HANG] = "amd_scheduler_hang",
    [GPU_EVENT_AMD_SMU_HANG] = "amd_smu_hang",
    [GPU_EVENT_AMD_VRAM_LOST] = "amd_vram_lost",
    [GPU_EVENT_AMD_OVERHEATED] = "amd_overheated",
    [GPU_EVENT_AMD_THROTTLED] = "amd_throttled",
    [GPU_EVENT_AMD_PROGRAM_FAULT] = "amd_program_fault",
    [GPU_EVENT_AMD_OUT_OF_MEMORY] = "amd_out_of_memory",
    [GPU_EVENT_AMD_UNKNOWN] = "amd_unknown",
    [GPU_EVENT_PCIE_CORRECTED] = "pcie_corrected",
    [GPU_EVENT_PCIE_UNCORRECTED] = "pcie_uncorrected",
    [GPU_EVENT_PCIE_FATAL] = "pcie_fatal",
    [GPU_EVENT_PCIE_UNRECOVERED] = "pcie_unrecovered",
    [GPU_EVENT_PCIE_RECOVERED] = "pcie_recovered",
    [GPU_EVENT_PCIE_LINK_DOWN] = "pcie_link_down",
    [GPU_EVENT_PCIE_LINK_UP] = "pcie_link_up",
    [GPU_EVENT_PCIE_UNKNOWN] = "pcie_unknown",
};

const char *gpu_event_kind_name(enum gpu_event_kind kind)
{
    return kind_names[kind];
}

enum gpu_event_kind gpu_event_kind_named(const char *name)
{
    enum gpu_event_kind kind = 0;

    while (kind < GPU_EVENT_KIND_COUNT && strcmp(kind_names[kind], name) != 0)
        kind++;
    return kind;
}

bool gpu_event_quotes_user(const char *message)
{
    return strstr(message, "]: segfault at ") || text_after(message, "traps: ");
}

/* Match the line of an oops, a warning or a lockup that says in which module the kernel was. */
static enum log_match parse_crash(const char *message, struct gpu_event *event)
{
    static const struct log_row modules[] = {
        {"RIP: ", " [nvidia", GPU_EVENT_UNKNOWN},
        {"pc : ", " [nvidia", GPU_EVENT_UNKNOWN},
        {"RIP: ", " [amdgpu]", GPU_EVENT_AMD_UNKNOWN},
        {"pc : ", " [amdgpu]", GPU_EVENT_AMD_UNKNOWN},
        {0},
    };

    return log_match_rows(modules, message, event);
}

bool gpu_event_parse(struct gpu_event_parser *parser, const char *message, bool is_error,
                     struct gpu_event *event)
{
    struct log_message split = {.whole = message, .is_error = is_error};

    *event = (struct gpu_event){0};
    if (parser->lines_left > 0)
        parser->lines_left--;
    log_split_device(&split);

    enum log_match match = log_parse_pcie(parser, &split, event);
    if (match == LOG_UNMATCHED)
        match = log_parse_nvidia(parser, &split, event);
    if (match == LOG_UNMATCHED)
        match = log_parse_amd(&split, event);
    if (match == LOG_UNMATCHED)
        match = parse_crash(message, event);
    if (match != LOG_EVENT)
        return false;

    /* An Xid's head is longer than a process's name, so only the driver can have written it. */
    if (event->kind == GPU_EVENT_XID || event->kind == GPU_EVENT_SXID)
        return true;
    return !gpu_event_quotes_user(message);
}

bool gpu_event_parser_is_busy(const struct gpu_event_parser *parser)
{
    return parser->lines_left > 0 || *parser->announced_pci || *parser->recovering_pci ||
           parser->in_firmware_report;
}

bool gpu_event_is_quoted_in(const char *text, const char *message)
{
    static const char *const drivers[] = {"NVRM", "nvidia", "amdgpu", "[drm", "pcieport"};

    /* A driver's own line may name it again, as in "[drm] Initialized amdgpu". */
    for (size_t i = 0; message && i < COUNT_OF(drivers); i++)
        if (*message == *drivers[i] && text_after(message, drivers[i]))
            return false;
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        const char *start = strstr(text, drivers[i]);
        struct gpu_event_parser parser;
        struct gpu_event event;

        if (!start)
            continue;
        parser = (struct gpu_event_parser){0};
        if (gpu_event_parse(&parser, start, false, &event))
            return true;
    }

    /* A wrapped line has left the driver's name behind. */
    return strstr(text, "(PCI:0") || strstr(text, "PCIe Bus Error");
}
