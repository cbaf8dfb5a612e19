/* This file has the messages of NVIDIA's kernel modules, other than Xids.  Their wording is that of
 * the open modules, which the closed ones share where they say anything. */
#include "gpu/log/parse.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

/* These follow "NVRM: GPU ADDRESS: ". */
static const struct log_row of_a_gpu[] = {
    {"GPU has fallen off the bus", "", GPU_EVENT_OFF_BUS},
    {"has fallen off the bus", "", GPU_EVENT_OFF_BUS},
    {"RmInitAdapter failed", "", GPU_EVENT_INIT_FAILED},
    {"rm_init_adapter failed", "", GPU_EVENT_INIT_FAILED},
    {"GPU does not have the necessary power cables", "", GPU_EVENT_INIT_FAILED},
    {"No interrupts of any type are available", "", GPU_EVENT_INIT_FAILED},
    {"Failed to enable MSI", "", HARMLESS}, /* another kind of interrupt is then used */
    {"Open failed as GPU is locked for unbind", "", HARMLESS},
    {0},
};

/* These follow "NVRM: ", and the GPU's number and the function's name where those are given. */
static const struct log_row of_the_driver[] = {
    {"RmInitAdapter failed", "", GPU_EVENT_INIT_FAILED},
    {"rm_init_adapter failed", "", GPU_EVENT_INIT_FAILED},
    {"The NVIDIA probe routine failed", "", GPU_EVENT_INIT_FAILED},
    {"None of the NVIDIA devices were initialized", "", GPU_EVENT_INIT_FAILED},
    {"This PCI I/O region assigned to your NVIDIA device is invalid", "", GPU_EVENT_INIT_FAILED},
    {"The NVIDIA probe routine was not called", "", GPU_EVENT_NOT_LOADED},
    {"No NVIDIA ", "", GPU_EVENT_NOT_LOADED},
    {"installed in this system is not supported", "", GPU_EVENT_NOT_LOADED},
    {"installed in this system requires", "", GPU_EVENT_NOT_LOADED},
    {"", "supported through the NVIDIA ", GPU_EVENT_NOT_LOADED},
    {"API mismatch", "", GPU_EVENT_MISMATCH},
    {"uvm encountered global fatal error", "", GPU_EVENT_UVM_FATAL},

    {"GSP RM heartbeat timed out", "", GPU_EVENT_FIRMWARE},
    {"LibOS heartbeat timed out", "", GPU_EVENT_FIRMWARE},
    {"Heartbeat timed out", "", GPU_EVENT_FIRMWARE},
    {"Fatal GSP-FMC Error", "", GPU_EVENT_FIRMWARE},
    {"NV_PGSP_FALCON_IRQSTAT_FATAL_ERROR", "", GPU_EVENT_FIRMWARE},
    {"NV_PGSP_FALCON_ECC_STATUS_UNCORRECTED", "", GPU_EVENT_FIRMWARE},
    {"Received signal from GSP that PMU has halted", "", GPU_EVENT_FIRMWARE},
    {"Timed out waiting for GSP", "", GPU_EVENT_FIRMWARE},
    {"unexpected WPR2 already up", "", GPU_EVENT_FIRMWARE},
    {"RC watchdog: GPU is ", " locked", GPU_EVENT_FIRMWARE},
    {"Rate limiting GSP RPC error prints", "", GPU_EVENT_FIRMWARE},
    {"*", "GSP-CrashCat Report", GPU_EVENT_FIRMWARE},

    /* These only add to an Xid. */
    {"RC all ", "channels for critical error", HARMLESS},
    {"*", "GSP Timeout", HARMLESS},
    {"Note: Please also check logs above", "", HARMLESS},

    /* Healthy machines log these, most of them at boot. */
    {"loading NVIDIA", "", HARMLESS},
    {"*** Chipset Setup Function Error", "", HARMLESS},
    {"Failed to read PCI extended capability header", "", HARMLESS},
    {"Unable to read NV_PF0_INITIAL_AND_TOTAL_VFS", "", HARMLESS},
    {"Failed to handle Power Source change", "", HARMLESS},
    {"Failed to handle ACPI D-Notifier", "", HARMLESS},
    {"PlatformRequestHandler failed", "", HARMLESS},
    {"Assertion failed", "platform_request_handler", HARMLESS},
    {"Assertion failed", "[NV_ERR_NOT_SUPPORTED]", HARMLESS},
    {"Check failed", "[NV_ERR_NOT_SUPPORTED]", HARMLESS},

    /* Any function may pass a status on, by its name or by its number. */
    {"", "[NV_ERR_RESET_REQUIRED]", GPU_EVENT_RESET_REQUIRED},
    {"", "[NV_ERR_GPU_IS_LOST]", GPU_EVENT_UNREACHABLE},
    {"rpcSendMessage failed with status 0x0000000f", "", GPU_EVENT_UNREACHABLE},
    {"API_GPU_ATTACHED_SANITY_CHECK failed", "", GPU_EVENT_UNREACHABLE},
    {"", "[NV_ERR_NO_MEMORY]", GPU_EVENT_OUT_OF_MEMORY},
    {"GspRmAlloc failed", "status=0x00000051", GPU_EVENT_OUT_OF_MEMORY},
    {"failed to allocate", "", GPU_EVENT_OUT_OF_MEMORY},
    {"nv_alloc_", "failed to allocate", GPU_EVENT_OUT_OF_MEMORY},
    {"Cannot allocate sysmem", "", GPU_EVENT_OUT_OF_MEMORY},
    {"Invalid page table allocation", "", GPU_EVENT_OUT_OF_MEMORY},
    {0},
};

/* Healthy nodes log these too, and most follow from a program's wrong or interrupted call. */
static const struct log_row assertions[] = {
    {"Assertion failed", "", GPU_EVENT_ASSERTION},
    {"Check failed", "", GPU_EVENT_ASSERTION},
    {"GspRmAlloc failed", "", GPU_EVENT_ASSERTION},
    {"GspRmFree failed", "", GPU_EVENT_ASSERTION},
    {"invalid mmap", "", GPU_EVENT_ASSERTION},
    {"invalid ioctl", "", GPU_EVENT_ASSERTION},
    {"failed to copy ", "ioctl", GPU_EVENT_ASSERTION},
    {0},
};

/* An assertion with one of these statuses is no everyday matter. */
static const char *const grave_statuses[] = {
    "[NV_ERR_TIMEOUT]", "[NV_ERR_ECC_", "[NV_ERR_MEMORY_",
    "[NV_ERR_NVLINK_",  "[NV_ERR_GPU_", "[NV_ERR_INSUFFICIENT_POWER]",
};

/* These follow "nvidia-uvm: FILE:LINE FUNCTION[pid:N] ". */
static const struct log_row of_uvm[] = {
    {"Encountered a global fatal error", "", GPU_EVENT_UVM_FATAL},
    {"", "[NV_ERR_NO_MEMORY]", GPU_EVENT_OUT_OF_MEMORY},
    {"", "[NV_ERR_GPU_IS_LOST]", GPU_EVENT_UNREACHABLE},
    {"ECC error encountered", "", GPU_EVENT_UVM_ERROR},
    {"Detected a channel error", "", GPU_EVENT_UVM_ERROR},
    {"Channel error likely caused by", "", GPU_EVENT_UVM_ERROR},
    {"Servicing interrupts failed", "", GPU_EVENT_UVM_ERROR},
    {"Warning: stuck waiting", "", GPU_EVENT_UVM_ERROR},
    {"Assert failed", "", GPU_EVENT_UVM_ERROR},
    {"uvm", "init", GPU_EVENT_UVM_ERROR},
    {0},
};

/* These are whole messages of the other modules. */
static const struct log_row of_other_modules[] = {
    {"nvidia: module verification failed", "", HARMLESS},
    {"nvidia", ": disagrees about version of symbol", GPU_EVENT_NOT_LOADED},
    {"nvidia", ": Unknown symbol", GPU_EVENT_NOT_LOADED},
    {"nvidia-modeset: WARNING: ", "", HARMLESS},
    {"nvidia-modeset: Loading", "", HARMLESS},
    {"nvidia-peermem ", "detected invalid context", HARMLESS},
    {"nvidia-nvswitch: Major: ", "", HARMLESS},
    {"nvidia-nvswitch: Version mismatch", "", GPU_EVENT_MISMATCH},
    {"nvidia-modeset: Version mismatch", "", GPU_EVENT_MISMATCH},
    {"[drm:", "Failed to grab modeset ownership", HARMLESS},
    {0},
};

/* These follow "nvidia ADDRESS: ". */
static const struct log_row of_a_device[] = {
    {"probe with driver nvidia failed", "", GPU_EVENT_PROBE_FAILED},
    {"AMD-Vi: Event logged", "",
     GPU_EVENT_UNKNOWN},                        /* the IOMMU's, which has no word for trouble */
    {"Direct firmware load for", "", HARMLESS}, /* a start that fails for it says so itself */
    {"firmware: failed to load", "", HARMLESS},
    {"[drm] Cannot find any crtc", "", HARMLESS},
    {0},
};

/* Return `text` less the "GPU3 " and the "FUNCTION: " that it may start with. */
static const char *skip_origin(const char *text)
{
    const char *number = text_after(text, "GPU");

    if (number && isdigit((unsigned char)*number) && text_take_number(&number).known)
        text = log_skip(number, " ");

    size_t length = strcspn(text, " ");
    if (length > 0 && text[length - 1] == ':')
        return log_skip(text + length, " ");
    return text;
}

/* Return true if what follows "NVRM: " names the function that wrote it.  The open modules log such
 * a line only for a complaint, though it may have no word for trouble. */
static bool names_function(const char *text)
{
    const char *rest = skip_origin(text);

    return rest - text >= 2 && rest[-2] == ':';
}

static bool has_grave_status(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(grave_statuses); i++)
        if (strstr(text, grave_statuses[i]))
            return true;
    return false;
}

/* Return true if this line ends the message of three lines that says that a GPU is off the bus. */
static bool ends_off_bus(struct gpu_event_parser *parser, const char *text, struct gpu_event *event)
{
    if (log_take_pci(text, "The NVIDIA GPU ", parser->named_pci))
        parser->lines_left = 3;
    if (parser->lines_left == 0 || !strstr(text, "fallen off the bus and is not responding"))
        return false;
    parser->lines_left = 0;
    text_copy(event->pci, sizeof(event->pci), parser->named_pci);
    event->kind = GPU_EVENT_OFF_BUS;
    return true;
}

/* Parse what follows "NVRM: ". */
static enum log_match parse_core(struct gpu_event_parser *parser, const struct log_message *message,
                                 const char *text, struct gpu_event *event)
{
    if (log_parse_xid(text, event))
        return LOG_EVENT;
    if (text_after(text, "Xid (") || strcmp(text, "Xid") == 0) { /* cut short, or of a new form */
        *event = (struct gpu_event){.kind = GPU_EVENT_UNKNOWN};
        return LOG_EVENT;
    }
    if (ends_off_bus(parser, text, event))
        return LOG_EVENT;

    const char *rest = log_take_pci(text, "GPU at ", event->pci);
    if (!rest)
        rest = log_take_pci(text, "GPU ", event->pci);
    if (rest)
        return log_match_rows(of_a_gpu, rest + strspn(rest, ": "), event);

    rest = skip_origin(text);
    enum log_match match = log_match_rows(of_the_driver, rest, event);
    if (match == LOG_UNMATCHED)
        match = log_match_rows(assertions, rest, event);
    if (match == LOG_EVENT && event->kind == GPU_EVENT_ASSERTION && has_grave_status(rest))
        event->kind = GPU_EVENT_UNKNOWN;
    if (match != LOG_UNMATCHED || !names_function(text))
        return match;
    if (log_match_unknown(message, text, GPU_EVENT_UNKNOWN, event) == LOG_HARMLESS)
        event->kind = GPU_EVENT_ASSERTION;
    return LOG_EVENT;
}

/* Parse what follows "nvidia-uvm: ". */
static enum log_match parse_uvm(const char *text, struct gpu_event *event)
{
    const char *pid = strstr(text, "[pid:");

    if (pid)
        text = log_skip(strchrnul(pid, ']'), "] ");
    return log_match_rows(of_uvm, text, event);
}

/* Parse a message of any other of NVIDIA's modules. */
static enum log_match parse_module(const char *message, struct gpu_event *event)
{
    if (log_parse_sxid(message, event))
        return LOG_EVENT;
    *event = (struct gpu_event){0};

    const char *rest = log_take_pci(message, "nvidia: probe of ", event->pci);
    if (rest && text_after(rest, " failed")) {
        event->kind = GPU_EVENT_PROBE_FAILED;
        return LOG_EVENT;
    }
    return log_match_rows(of_other_modules, message, event);
}

/* Return true if the message starts with the name of a module that has no parser of its own.  Many
 * a program's name starts with "nvidia-" too. */
static bool is_of_other_module(const char *message)
{
    static const char *const names[] = {
        ": ", "_uvm: ", "-modeset: ", "-nvlink: ", "-nvswitch", "-peermem ",
    };
    const char *rest = text_after(message, "nvidia");

    for (size_t i = 0; rest && i < COUNT_OF(names); i++)
        if (text_after(rest, names[i]))
            return true;
    return log_skip_drm_function(message, "nvidia_drm") != NULL;
}

enum log_match log_parse_nvidia(struct gpu_event_parser *parser, const struct log_message *message,
                                struct gpu_event *event)
{
    const char *text = message->whole;
    enum log_match match;

    if (*text != 'N' && *text != 'n' && *text != '[')
        return LOG_UNMATCHED;

    /* The first open modules left the colon out. */
    if (text_after(text, "NVRM: ") || text_after(text, "NVRM ")) {
        text += strcspn(text, " ") + 1;
        match = parse_core(parser, message, text, event);
    } else if (log_is_from(message, "nvidia")) {
        text = message->text;
        text_copy(event->pci, sizeof(event->pci), message->pci);
        match = log_match_rows(of_a_device, text, event);
    } else if (text_after(text, "nvidia-uvm: ")) {
        match = parse_uvm(text + strlen("nvidia-uvm: "), event);
    } else if (is_of_other_module(text)) {
        match = parse_module(text, event);
    } else {
        return LOG_UNMATCHED;
    }
    if (match != LOG_UNMATCHED)
        return match;
    return log_match_unknown(message, text, GPU_EVENT_UNKNOWN, event);
}
