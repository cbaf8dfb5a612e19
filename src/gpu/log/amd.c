/* This file has the messages of amdgpu, with its KFD and its power management.  Where kernels
 * differ in their wording, each form has a row. */
#include "gpu/log/parse.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

enum { ERESTARTSYS = 512 }; /* the kernel keeps it from programs, but not from its log */

static const struct log_row rows[] = {
    /* A reset is over only when "GPU reset(N)" says how it went.  "Trying to resume" is its middle,
     * and is also logged by a driver that resets the GPUs as it loads. */
    {"GPU reset begin", "", GPU_EVENT_AMD_RESET_BEGIN},
    {"GPU reset succeeded, trying to resume", "", HARMLESS},
    {"GPU reset(", ") succe", GPU_EVENT_AMD_RESET_OK},
    {"GPU reset(", ") failed", GPU_EVENT_AMD_RESET_FAILED},
    {"GPU reset(", "", GPU_EVENT_AMD_UNKNOWN},
    {"GPU reset end with ret = -", "", GPU_EVENT_AMD_RESET_FAILED},
    {"GPU Recovery Failed", "", GPU_EVENT_AMD_RESET_FAILED},
    {"GPU pre asic reset failed", "", GPU_EVENT_AMD_RESET_FAILED},
    {"GPU mode", " reset failed", GPU_EVENT_AMD_RESET_FAILED},
    {"Mode2 reset failed", "", GPU_EVENT_AMD_RESET_FAILED},
    {"ASIC reset failed", "", GPU_EVENT_AMD_RESET_FAILED},
    {"PCIe error recovery failed", "", GPU_EVENT_AMD_RESET_FAILED},
    {"soft reset failed, will fallback", "", HARMLESS},
    {"VRAM is lost", "", GPU_EVENT_AMD_VRAM_LOST},
    {"PSP resume failed", "", GPU_EVENT_AMD_RESUME_FAILED},
    {"resume of IP block <", "> failed", GPU_EVENT_AMD_RESUME_FAILED},
    {"amdgpu_device_ip_resume failed", "", GPU_EVENT_AMD_RESUME_FAILED},
    {"device lost from bus", "", GPU_EVENT_AMD_OFF_BUS},

    {"Fatal error during GPU init", "", GPU_EVENT_AMD_INIT_FAILED},
    {"amdgpu_device_ip_init failed", "", GPU_EVENT_AMD_INIT_FAILED},
    {"amdgpu_device_ip_late_init failed", "", GPU_EVENT_AMD_INIT_FAILED},
    {"early_init of IP block <", "> failed", GPU_EVENT_AMD_INIT_FAILED},
    {"sw_init of IP block <", "> failed", GPU_EVENT_AMD_INIT_FAILED},
    {"hw_init of IP block <", "> failed", GPU_EVENT_AMD_INIT_FAILED},
    {"late_init of IP block <", "> failed", GPU_EVENT_AMD_INIT_FAILED},
    {"asic reset on init failed", "", GPU_EVENT_AMD_INIT_FAILED},
    {"probe with driver amdgpu failed", "", GPU_EVENT_AMD_INIT_FAILED},
    {"socket: ", ", fw_status: ", GPU_EVENT_AMD_INIT_FAILED}, /* the firmware's own tests */

    {"uncorrectable hardware error", "", GPU_EVENT_AMD_UNCORRECTED},
    {"Uncorrectable error detected in UMC", "", GPU_EVENT_AMD_UNCORRECTED},
    {"Poison is created", "", GPU_EVENT_AMD_POISON},
    {"Poison detected in", "", GPU_EVENT_AMD_POISON},
    {"poison is consumed", "", GPU_EVENT_AMD_POISON},
    {"GPU reset for ", "RAS poison consumption", GPU_EVENT_AMD_POISON},
    {"Deferred error", "", GPU_EVENT_AMD_POISON},
    {"Saved bad pages ", " reaches threshold", GPU_EVENT_AMD_BAD_PAGES},
    {"RAS records:", " exceed threshold", GPU_EVENT_AMD_BAD_PAGES},
    {"RAS records:", " exceeds 90%", GPU_EVENT_AMD_BAD_PAGES_NEAR},

    {"ring ", " test failed", GPU_EVENT_AMD_RING_TEST_FAILED},
    {"IB test failed", "", GPU_EVENT_AMD_RING_TEST_FAILED},
    {"IB test timed out", "", GPU_EVENT_AMD_RING_TEST_FAILED},
    {"ib ring test failed", "", GPU_EVENT_AMD_RING_TEST_FAILED},
    {"ring ", " timeout", GPU_EVENT_AMD_RING_TIMEOUT},
    {"Ring ", " reset fail", GPU_EVENT_AMD_RING_RESET_FAILED},

    {"MES", " failed to respon", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"MES might be in unrecoverable state", "", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"MES ring buffer is full", "", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"failed to ", " hardware queue", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"failed to ", " gangs from MES", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"failed to reg_write_reg_wait", "", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"failed to unmap legacy queue", "", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"qcm fence wait loop timeout", "", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"The cp might be in an unrecoverable state", "", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"cp queue ", "preemption ", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"Queue preemption failed", "", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"XCC ", "Queue preemption failed", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"HIQ MQD's queue_doorbell_id0 is not 0", "", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"Failed to evict ", "queue", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"Failed to quiesce KFD", "", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"timeout waiting for kiq fence", "", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"Timeout waiting for ", "VM flush", GPU_EVENT_AMD_SCHEDULER_HANG},
    {"GPU recovery disabled", "", GPU_EVENT_AMD_SCHEDULER_HANG},

    {"SMU: I'm not done with your previous command", "", GPU_EVENT_AMD_SMU_HANG},
    {"SMU: response:0xFFFFFFFF", "", GPU_EVENT_AMD_SMU_HANG},
    {"SMU: No response", "", GPU_EVENT_AMD_SMU_HANG},
    {"SMU is in hanged state", "", GPU_EVENT_AMD_SMU_HANG},
    {"No response from smu", "", GPU_EVENT_AMD_SMU_HANG},
    {"Msg issuing pre-check failed", "", GPU_EVENT_AMD_SMU_HANG},

    {"ERROR: GPU over temperature range", "", GPU_EVENT_AMD_OVERHEATED},
    {"ERROR: GPU HW Critical Temperature Fault", "", GPU_EVENT_AMD_OVERHEATED},
    {"WARN: GPU ", "throttl", GPU_EVENT_AMD_THROTTLED},

    {"[", "page fault (src_id:", GPU_EVENT_AMD_PROGRAM_FAULT},
    {"GPU fault detected", "", GPU_EVENT_AMD_PROGRAM_FAULT},
    {"Illegal ", " in command stream", GPU_EVENT_AMD_PROGRAM_FAULT},
    {"sq_intr: ", "", GPU_EVENT_AMD_PROGRAM_FAULT},
    {"Process ", " got unhandled exception", GPU_EVENT_AMD_PROGRAM_FAULT},
    {"bo ", " conflict with ", GPU_EVENT_AMD_PROGRAM_FAULT},
    {"Address: ", " already allocated by SVM", GPU_EVENT_AMD_PROGRAM_FAULT},
    {"User Buffer Address: ", " already allocated by SVM", GPU_EVENT_AMD_PROGRAM_FAULT},
    {"Queue p", " must be between ", GPU_EVENT_AMD_PROGRAM_FAULT},
    {"Ring size must be a power of 2", "", GPU_EVENT_AMD_PROGRAM_FAULT},
    {"Failed to copy ", " user", GPU_EVENT_AMD_PROGRAM_FAULT},
    {"Process ", " (32-bit) failed to open", GPU_EVENT_AMD_PROGRAM_FAULT},
    {"Can't create new usermode queue because", "", GPU_EVENT_AMD_OUT_OF_MEMORY},
    {"Cannot open more queues for process", "", GPU_EVENT_AMD_OUT_OF_MEMORY},
    {"No more ", "SDMA queue to allocate", GPU_EVENT_AMD_OUT_OF_MEMORY},
    {"Signal event wasn't created because", "", GPU_EVENT_AMD_OUT_OF_MEMORY},
    {"Not enough memory for command submission", "", GPU_EVENT_AMD_OUT_OF_MEMORY},
    {"SVM mapping failed, exceeds resident system memory", "", GPU_EVENT_AMD_OUT_OF_MEMORY},
    {"init_user_pages: Failed to ", "", GPU_EVENT_AMD_PROGRAM_FAULT},

    {"AMD-Vi: Event logged", "", GPU_EVENT_AMD_UNKNOWN}, /* the IOMMU's has no word for trouble */

    /* These only add to a line of their own, and some hold a process's name. */
    {"for process ", "", HARMLESS},
    {"in process ", "", HARMLESS},
    {"Process ", " pid ", HARMLESS},
    {"Queues reset on process ", "", HARMLESS},
    {"Send", " to process ", HARMLESS},
    {"in page starting at address", "", HARMLESS},
    {"cookie node_id ", "", HARMLESS},
    {"VM fault (", "", HARMLESS},
    {"Faulty UTCL2 client ID", "", HARMLESS},
    {"MORE_FAULTS: ", "", HARMLESS},
    {"WALKER_ERROR: ", "", HARMLESS},
    {"PERMISSION_FAULTS: ", "", HARMLESS},
    {"MAPPING_ERROR: ", "", HARMLESS},
    {"RW: ", "", HARMLESS},
    {"VM_", "_PROTECTION_FAULT_", HARMLESS},
    {"GCVM_L2_PROTECTION_FAULT_", "", HARMLESS},
    {"MMVM_L2_PROTECTION_FAULT_", "", HARMLESS},
    {"Can't decode VM fault info", "", HARMLESS},
    {"Starting ", " ring reset", HARMLESS},
    {"Ring ", " reset succe", HARMLESS},
    {"queue id ", " is reset", HARMLESS},
    {"Error Address(PA)", "", HARMLESS},
    {"[Hardware Error]: ", "", HARMLESS}, /* registers; a count says what kind of error it was */
    {"PCI error: ", " callback", HARMLESS},
    {"PCIe error recovery succeeded", "", HARMLESS},

    /* Healthy machines log these, most of them at boot. */
    {"Direct firmware load for", "", HARMLESS}, /* a start that fails for it says so itself */
    {"firmware: failed to load", "", HARMLESS},
    {"Invalid PCI ROM ", "", HARMLESS},
    {"Cannot find any crtc", "", HARMLESS},
    {"Failed to setup vendor infoframe", "", HARMLESS},
    {"Registered ", " planes with drm panic", HARMLESS},
    {"No EDID read", "", HARMLESS},
    {"REG_WAIT timeout", "", HARMLESS},
    {"Secure display: ", "", HARMLESS},
    {"SECUREDISPLAY: ", "", HARMLESS},
    {"psp gfx command LOAD_TA", "", HARMLESS},
    {"psp gfx command INVOKE_CMD", "", HARMLESS},
    {"Disabling VM faults because of PRT", "", HARMLESS},
    {"Power consumption will be higher", "", HARMLESS},
    {"Fence fallback timer expired", "", HARMLESS},
    {"lockup timeout disabled", "", HARMLESS},
    {"XGMI RAS error query not supported", "", HARMLESS},
    {"PPT feature is not enabled", "", HARMLESS},
    {"Cannot get clockgating state when", "", HARMLESS},
    {0},
};

/* Return what amdgpu says after naming itself, or NULL if the message is another's.  Set `pci` if
 * it names the device.  Older kernels name the function, or only "[drm]", where newer ones name the
 * device. */
static const char *take_head(const struct log_message *message, char pci[GPU_PCI_SIZE])
{
    const char *whole = message->whole;

    if (log_is_from(message, "amdgpu")) {
        text_copy(pci, GPU_PCI_SIZE, message->pci);
        return message->text;
    }
    if (text_after(whole, "amdgpu: ") || log_skip_drm_function(whole, "amdgpu"))
        return whole;
    if (text_after(whole, "[drm:amdgpu_")) /* it is built into the kernel */
        return log_skip(strchrnul(whole, ']'), "] ");
    if (text_after(whole, "[drm] VRAM is lost"))
        return whole;
    return text_after(whole, "kfd kfd: ");
}

/* Return `text` less the tags that stand before the driver's own words.  Set *is_error if one of
 * them says so. */
static const char *skip_tags(const char *text, bool *is_error)
{
    const char *before;

    do {
        before = text;
        text += strspn(text, " \t");
        text = log_skip(text, "\\x09"); /* a tab, as /dev/kmsg spells it */
        text = log_skip(text, "amdgpu: ");
        text = log_skip(text, "[drm] ");
        text = log_skip(text, "[powerplay] ");
        text = text_or(log_skip_drm_function(text, "amdgpu"), text);
        if (text_after(text, "*ERROR* "))
            *is_error = true;
        text = log_skip(text, "*ERROR* ");
        if (*text == '{') /* the number of a RAS event */
            text = log_skip(text + 1 + strspn(text + 1, "0123456789"), "}");
    } while (text != before);
    return text;
}

/* Parse "[socket: S, die: D[,] ]N [new ]KIND hardware errors detected".  Without "new", N is the
 * count so far, which the driver may log again whenever someone reads it. */
static enum log_match parse_count(const char *text, struct gpu_event *event)
{
    static const struct log_row kinds[] = {
        {"uncorrectable hardware errors", "", GPU_EVENT_AMD_UNCORRECTED},
        {"correctable hardware errors", "", GPU_EVENT_AMD_CORRECTED},
        {"deferred hardware errors", "", GPU_EVENT_AMD_POISON},
        {0},
    };
    const char *at = text_after(text, "socket: ");

    if (at && text_take_number(&at).known)
        at = text_after(at, ", die: ");
    if (at && text_take_number(&at).known)
        text = log_skip(at, ",");

    struct reading count = text_take_number(&text);
    if (!count.known)
        return LOG_UNMATCHED;

    bool is_new = text_after(text, " new ") != NULL;
    enum log_match match = log_match_rows(kinds, log_skip(log_skip(text, " "), "new "), event);
    if (match != LOG_EVENT)
        return match;
    if (count.value == 0)
        return LOG_HARMLESS;
    if (!is_new)
        event->total = count;
    event->follows = !is_new;
    return LOG_EVENT;
}

/* Judge a line that ends with the number of an error, where that number tells enough. */
static enum log_match parse_errno(const char *text, struct gpu_event *event)
{
    const char *minus = strrchr(text, '-');

    if (!minus || minus == text || !strchr(" (=:", minus[-1]))
        return LOG_UNMATCHED;

    const char *rest = minus + 1;
    uint64_t number = text_take_number(&rest).value;
    if (rest[strspn(rest, ")!. ")] != '\0')
        return LOG_UNMATCHED;
    if (number == ECANCELED || number == ERESTARTSYS)
        return LOG_HARMLESS; /* a reset or a signal ended the program's work */
    if (number != ENOMEM)
        return LOG_UNMATCHED;
    event->kind = GPU_EVENT_AMD_OUT_OF_MEMORY;
    return LOG_EVENT;
}

enum log_match log_parse_amd(const struct log_message *message, struct gpu_event *event)
{
    if (!strchr("ak[", *message->whole))
        return LOG_UNMATCHED;

    const char *text = take_head(message, event->pci);
    if (!text)
        return LOG_UNMATCHED;

    struct log_message tagged = *message;
    text = skip_tags(text, &tagged.is_error);

    const char *rest = log_take_pci(text, "probe of ", event->pci);
    if (rest && text_after(rest, " failed")) {
        event->kind = GPU_EVENT_AMD_INIT_FAILED;
        return LOG_EVENT;
    }

    enum log_match match = log_match_rows(rows, text, event);
    if (match == LOG_UNMATCHED)
        match = parse_count(text, event);
    if (match == LOG_UNMATCHED)
        match = parse_errno(text, event);
    if (match == LOG_UNMATCHED)
        match = log_match_unknown(&tagged, text, GPU_EVENT_AMD_UNKNOWN, event);
    return match;
}
