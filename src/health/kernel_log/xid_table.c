#include "health/kernel_log/xid_table.h"

#include "base/text.h"
#include "health/kernel_log/event_table.h"
#include "health/remedy.h"

#define DEBUG "Debug the program, for example under compute-sanitizer. The node needs nothing."
#define RESET_FABRIC "Drain the node, and reset all its GPUs and NVSwitches, or reboot."

/* In a line that says "fatal" or asks for a reset, a warning becomes a failure.  The actions follow
 * NVIDIA's Xid catalog, and the names its open kernel modules (nverror.h). */
static const struct {
    const char *codes;
    struct xid_row row;
} xids[] = {
    {"8", {SEVERITY_OK, BLAME_PROGRAM, "a program's work on the GPU stalled", RERUN}},
    {"11,25,32,69,80",
     {SEVERITY_OK, BLAME_PROGRAM, "a program sent the GPU commands that it could not run", RERUN}},
    {"13", {SEVERITY_OK, BLAME_PROGRAM, "a program's kernel did something illegal", DEBUG}},
    {"31",
     {SEVERITY_OK, BLAME_PROGRAM, "a program used a GPU address that it does not own", DEBUG}},
    {"43", {SEVERITY_OK, BLAME_PROGRAM, "a program's work was stopped after its fault", DEBUG}},
    {"45,174",
     {SEVERITY_OK, BLAME_OTHER, "the driver cleaned up after a killed program or another error",
      "Look for another Xid just before it. By itself it needs nothing."}},
    {"137", {SEVERITY_OK, BLAME_PROGRAM, "a program made a forbidden access over NVLink", DEBUG}},
    {"39-41,70-72,75-77,85,126-135",
     {SEVERITY_OK, BLAME_PROGRAM, "a copy engine faulted on a program's work", RERUN}},
    {"60,68,82-84,86,88,89,96-105,139",
     {SEVERITY_OK, BLAME_PROGRAM, "a video or image engine faulted on a program's work", RERUN}},
    {"93", {SEVERITY_OK, BLAME_HARDWARE, "the GPU's InfoROM has been rewritten often", NOTHING}},
    {"106,107,152,153",
     {SEVERITY_OK, BLAME_DRIVER, "a notice that NVIDIA says can be ignored", NOTHING}},
    {"37,38,44,66,67,141,142",
     {SEVERITY_WARN, BLAME_DRIVER, "the driver or firmware hit an error, and went on", WATCH}},
    {"63",
     {SEVERITY_WARN, BLAME_HARDWARE, "a bad piece of GPU memory was marked for replacement",
      RESET_LATER}},
    {"74,144-150,166,170", {SEVERITY_WARN, BLAME_HARDWARE, "an NVLink had an error", LINK}},
    {"78",
     {SEVERITY_WARN, BLAME_SETUP, "a virtual GPU could not start",
      "Bring the host's and the guest's drivers to matching versions."}},
    {"92", {SEVERITY_WARN, BLAME_HARDWARE, "GPU memory has many errors, all corrected", WATCH}},
    {"94",
     {SEVERITY_WARN, BLAME_HARDWARE, "a memory error hit one program, and was confined to it",
      "Run that program again. Other jobs can go on."}},
    {"109",
     {SEVERITY_WARN, BLAME_UNCLEAR, "switching between programs took too long",
      "Run 'gpuward check', and reset the GPU if that fails."}},
    {"121,159,173",
     {SEVERITY_WARN, BLAME_HARDWARE, "the link between CPU and GPU had an error", LINK}},
    {"157,160,161",
     {SEVERITY_WARN, BLAME_HARDWARE, "a faulty unit of the GPU is due to be replaced, or cannot be",
      RESET_LATER}},
    {"162-165",
     {SEVERITY_WARN, BLAME_HARDWARE, "the GPU's circuit for smoothing power is hot or worn",
      WATCH}},
    {"167,176", {SEVERITY_WARN, BLAME_HARDWARE, "the GPU's PCIe link had an error", LINK}},
    {"168,175", {SEVERITY_WARN, BLAME_HARDWARE, "part of the GPU's memory has a fault", WATCH}},
    {"169", {SEVERITY_WARN, BLAME_DRIVER, "the GPU's security processor halted", WATCH}},
    {"154",
     {SEVERITY_WARN, BLAME_OTHER, "the recovery that the GPU needs has changed",
      "Run 'gpuward check' to learn which it needs now."}},
    {"46,158", {SEVERITY_FAIL, BLAME_HARDWARE, "the GPU stopped answering", RESET}},
    {"48,171,172",
     {SEVERITY_FAIL, BLAME_HARDWARE, "GPU memory had an error that could not be corrected", RESET}},
    {"54", {SEVERITY_FAIL, BLAME_HARDWARE, "a power cable of the GPU is not connected", CABLES}},
    {"62", {SEVERITY_FAIL, BLAME_DRIVER, "a controller on the GPU halted", RESET}},
    {"64",
     {SEVERITY_FAIL, BLAME_HARDWARE, "a bad piece of GPU memory could not be replaced", SERVICE}},
    {"79", {SEVERITY_FAIL, BLAME_HARDWARE, "the GPU fell off the PCIe bus", REBOOT}},
    {"95",
     {SEVERITY_FAIL, BLAME_HARDWARE, "a memory error could not be confined to one program", RESET}},
    {"110", {SEVERITY_FAIL, BLAME_HARDWARE, "the GPU had a security fault", RESET}},
    {"119", {SEVERITY_FAIL, BLAME_DRIVER, "the GPU's firmware (GSP) stopped answering", RESET}},
    {"120", {SEVERITY_FAIL, BLAME_DRIVER, "the GPU's firmware (GSP) crashed", RESET}},
    {"136,155", {SEVERITY_FAIL, BLAME_HARDWARE, "an NVLink went down, or did not come up", RESET}},
    {"140", {SEVERITY_FAIL, BLAME_HARDWARE, "the GPU did not recover from a memory error", RESET}},
    {"143", {SEVERITY_FAIL, BLAME_HARDWARE, "the GPU failed to start", RESET}},
    {"151",
     {SEVERITY_FAIL, BLAME_DRIVER, "confidential computing could not change its keys",
      "Restart the virtual machine."}},
    {"156", {SEVERITY_FAIL, BLAME_HARDWARE, "a faulty unit of the GPU was retired", RESET}},
};

static const struct xid_row unknown_xid = {
    .verdict = SEVERITY_WARN,
    .blame = BLAME_UNCLEAR,
    .text = "an error that this release of gpuward does not know",
    .advice = "Look the number up in NVIDIA's Xid catalog, and run 'gpuward check'.",
};

/* Return true if `code` is in a list of numbers and ranges, such as "39-41,85". */
static bool is_listed(const char *codes, unsigned code)
{
    char range[16];

    while (text_take_entry(&codes, range, sizeof(range))) {
        const char *at = range;
        uint64_t low = text_take_number(&at).value;
        uint64_t high = low;

        if (*at == '-')
            high = text_number(at + 1).value;
        if (code >= low && code <= high)
            return true;
    }
    return false;
}

static const struct xid_row *find_row(const struct gpu_event *event)
{
    if (event->kind != GPU_EVENT_XID)
        return &event_row(event->kind)->row;
    for (size_t i = 0; i < COUNT_OF(xids); i++)
        if (is_listed(xids[i].codes, event->code))
            return &xids[i].row;
    return &unknown_xid;
}

const char *recovery_text(uint64_t action)
{
    static const char *const texts[] = {
        [GPU_RECOVERY_NONE] = "no recovery",
        [GPU_RECOVERY_RESET] = "a reset",
        [GPU_RECOVERY_REBOOT] = "a reboot of the node",
        [GPU_RECOVERY_DRAIN_PEERS] = "all traffic with its peers to stop",
        [GPU_RECOVERY_DRAIN_AND_RESET] = "its work to end, and then a reset",
        [GPU_RECOVERY_IMEX] = "its IMEX domain to be restarted",
        [GPU_RECOVERY_BUS_RESET] = "a reset of its PCIe bus",
        [GPU_RECOVERY_SYSTEM_REBOOT] = "a reboot of the whole system",
    };

    if (action >= COUNT_OF(texts))
        return "a recovery that we do not know";
    return texts[action];
}

/* Complete the entry of an Xid 154, which says that the GPU now needs `action`. */
static void describe_recovery(uint64_t action, struct xid_entry *entry)
{
    text_append(entry->text, sizeof(entry->text), "the GPU now needs %s", recovery_text(action));
    entry->blame = BLAME_OTHER;
    if (gpu_recovery_is_needed(action)) {
        entry->verdict = SEVERITY_FAIL;
        entry->advice = RESET;
        if (gpu_recovery_needs_reboot(action))
            entry->advice = REBOOT;
    } else if (action == GPU_RECOVERY_NONE) {
        entry->verdict = SEVERITY_OK;
        entry->advice = NOTHING;
    } else {
        entry->verdict = SEVERITY_WARN;
        entry->advice = "Jobs within this node can go on.";
    }
}

struct xid_entry xid_lookup(const struct gpu_event *event)
{
    const struct xid_row *row = find_row(event);
    struct xid_entry entry = {.advice = row->advice, .blame = row->blame, .verdict = row->verdict};

    if (event->kind == GPU_EVENT_XID) {
        text_format(entry.id, sizeof(entry.id), "xid.%u", event->code);
        text_format(entry.text, sizeof(entry.text), "Xid %u: ", event->code);
    } else if (event->kind == GPU_EVENT_SXID) {
        text_format(entry.id, sizeof(entry.id), "%s.%u", event_row(event->kind)->id, event->code);
        text_format(entry.text, sizeof(entry.text), "SXid %u: ", event->code);
    } else {
        text_copy(entry.id, sizeof(entry.id), event_row(event->kind)->id);
    }
    if (event->recovery.known) {
        describe_recovery(event->recovery.value, &entry);
        return entry;
    }
    text_append(entry.text, sizeof(entry.text), "%s", row->text);
    if (event->fatal) {
        text_append(entry.text, sizeof(entry.text), ", and a reset is needed");
        entry.verdict = SEVERITY_FAIL;
        entry.advice = event->kind == GPU_EVENT_SXID ? RESET_FABRIC : RESET;
    }
    return entry;
}

static const struct {
    const char *name, *sentence;
} blames[] = {
    [BLAME_PROGRAM] = {"program", "This is most likely the program's fault, not the node's."},
    [BLAME_DRIVER] = {"driver", "The driver or firmware is at fault, not the program."},
    [BLAME_HARDWARE] = {"hardware", "The hardware is at fault, not the program."},
    [BLAME_SETUP] = {"setup", "The installed software is at fault, not the hardware."},
    [BLAME_OTHER] = {"consequence", "This follows from something else, and is no cause itself."},
    [BLAME_UNCLEAR] = {"unclear", "The line does not show whose fault this is."},
};

const char *blame_name(enum blame blame)
{
    return blames[blame].name;
}

const char *blame_sentence(enum blame blame)
{
    return blames[blame].sentence;
}
