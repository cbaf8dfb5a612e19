/* This file has what Linux logs of the PCIe bus: error reporting (AER), containment (DPC), hot plug
 * and the firmware's reports (GHES).  It also finds what a log shows of who is where on the bus. */
#include "gpu/log/parse.h"

#include <string.h>

#include "base/text.h"

/* Linux said "Corrected" and "Uncorrected" before 6.8, and says "Correctable" and "Uncorrectable"
 * since. */
static const struct log_row severities[] = {
    {"Correct", "", GPU_EVENT_PCIE_CORRECTED},
    {"Uncorrect", "(Non-Fatal)", GPU_EVENT_PCIE_UNCORRECTED},
    {"Uncorrect", "(Fatal)", GPU_EVENT_PCIE_FATAL},
    {"", "", GPU_EVENT_PCIE_UNKNOWN},
    {0},
};

/* These follow "[Hardware Error]: Error N, type: ". */
static const struct log_row firmware_severities[] = {
    {"corrected", "", GPU_EVENT_PCIE_CORRECTED},
    {"recoverable", "", GPU_EVENT_PCIE_UNCORRECTED},
    {"fatal", "", GPU_EVENT_PCIE_FATAL},
    {0},
};

/* These are logged for any device or port, and may follow the name of the port's service. */
static const struct log_row rows[] = {
    {"can't recover (no error_detected", "", GPU_EVENT_PCIE_UNRECOVERED},
    {"Can't recover (no error_detected", "", GPU_EVENT_PCIE_UNRECOVERED},
    {"device has no AER-aware driver", "", GPU_EVENT_PCIE_UNRECOVERED},
    {"can't recover (state transition", "", GPU_EVENT_PCIE_UNRECOVERED},
    {"subordinate device reset failed", "", GPU_EVENT_PCIE_UNRECOVERED},
    {"not ready ", "; giving up", GPU_EVENT_PCIE_UNRECOVERED},
    {"Unable to change power state", "device inaccessible", GPU_EVENT_PCIE_UNRECOVERED},
    {"can't change power state", "inaccessible", GPU_EVENT_PCIE_UNRECOVERED},
    {"containment event", "", GPU_EVENT_PCIE_FATAL},
    {"DPC containment event", "", GPU_EVENT_PCIE_FATAL},
    {"Slot(", "): Link Down/Up ignored", HARMLESS}, /* a reset did that, and the link is back */
    {"Slot(", "): Link Down", GPU_EVENT_PCIE_LINK_DOWN},
    {"Slot(", "): Card not present", GPU_EVENT_PCIE_LINK_DOWN},
    {"Slot(", "): Power fault", GPU_EVENT_PCIE_LINK_DOWN},
    {"Slot(", "): No link", GPU_EVENT_PCIE_LINK_DOWN},
    {"Slot(", "): Cannot train link", GPU_EVENT_PCIE_LINK_DOWN},
    {"Slot(", "): Link Up", GPU_EVENT_PCIE_LINK_UP},
    {"Data Link Layer Link Active not set", "", GPU_EVENT_PCIE_UNKNOWN},

    /* These only add to a line of their own. */
    {"device [", "error status/mask=", HARMLESS},
    {"TLP Header", "", HARMLESS},
    {"TLP Prefix", "", HARMLESS},
    {"Error of this Agent", "", HARMLESS},
    {"aer_status: ", "", HARMLESS},
    {"aer_cor_status: ", "", HARMLESS},
    {"aer_uncor_status: ", "", HARMLESS},
    {"aer_layer=", "", HARMLESS},
    {"can't find device of ID", "", HARMLESS},
    {"found no error details", "", HARMLESS},
    {"broadcast ", " message", HARMLESS},
    {"unmasked uncorrectable error detected", "", HARMLESS},
    {"RP PIO ", "", HARMLESS},
    {"rp_pio_status: ", "", HARMLESS},

    /* Healthy machines log these at boot. */
    {"error containment capabilities", "", HARMLESS},
    {"DPC error containment capabilities", "", HARMLESS},
    {"can't derive routing", "", HARMLESS},
    {"can't find IRQ", "", HARMLESS},
    {"can't disable ASPM", "", HARMLESS},
    {"Timeout on hotplug command", "", HARMLESS}, /* many ports never confirm one */
    {"bridge configuration invalid", "reconfiguring", HARMLESS},
    {"BAR ", "", HARMLESS},
    {"VF BAR ", "", HARMLESS},
    {"ROM [", "", HARMLESS},
    {"bridge window ", "", HARMLESS},
    {0},
};

/* These end a recovery.  A port logs them, for the device whose error began it. */
static const struct log_row outcomes[] = {
    {"device recovery failed", "", GPU_EVENT_PCIE_UNRECOVERED},
    {"Device recovery failed", "", GPU_EVENT_PCIE_UNRECOVERED},
    {"device recovery successful", "", GPU_EVENT_PCIE_RECOVERED},
    {"Device recovery successful", "", GPU_EVENT_PCIE_RECOVERED},
    {0},
};

/* These list an error's bits.  Where the firmware reports, nothing else gives the severity. */
static const struct log_row details[] = {
    {"aer_uncor_severity: ", "", GPU_EVENT_PCIE_UNCORRECTED},
    {"[ 0] RxErr", "", GPU_EVENT_PCIE_CORRECTED},
    {"[ 6] BadTLP", "", GPU_EVENT_PCIE_CORRECTED},
    {"[ 7] BadDLLP", "", GPU_EVENT_PCIE_CORRECTED},
    {"[ 8] Rollover", "", GPU_EVENT_PCIE_CORRECTED},
    {"[12] Timeout", "", GPU_EVENT_PCIE_CORRECTED},
    {"[13] NonFatalErr", "", GPU_EVENT_PCIE_CORRECTED},
    {"[14] CorrIntErr", "", GPU_EVENT_PCIE_CORRECTED},
    {"[15] HeaderOF", "", GPU_EVENT_PCIE_CORRECTED},
    {"[ ", "", HARMLESS},
    {"[1", "", HARMLESS},
    {"[2", "", HARMLESS},
    {"[3", "", HARMLESS},
    {0},
};

/* Return true if the message is from the driver of a port, or from one of its services. */
static bool is_from_port(const struct log_message *message)
{
    return log_is_from(message, "pcieport") || log_is_from(message, "pciehp") ||
           log_is_from(message, "dpc") || log_is_from(message, "aer");
}

/* Return the message's text less the name of the service that wrote it. */
static const char *skip_service(const struct log_message *message)
{
    const char *text = log_skip(message->text, "AER: ");

    text = log_skip(text, "DPC: ");
    text = log_skip(text, "pciehp: ");
    return text + strspn(text, " ");
}

/* If a port's `text` announces another device's error, return what it says of the severity, and put
 * that device in `source`.  That is "" if the port does not know it.  Otherwise return NULL. */
static const char *take_announcement(const char *text, char source[GPU_PCI_SIZE])
{
    const char *severity = log_skip(text, "Multiple ");

    if (!text_after(severity, "Correct") && !text_after(severity, "Uncorrect"))
        return NULL;

    const char *error = strstr(severity, " error ");
    if (!error)
        return NULL;
    if (!log_take_pci(error, " error message received from ", source) &&
        !log_take_pci(error, " error received: ", source))
        source[0] = '\0';
    if (text_ends_with(source, ":00:00.0"))
        source[0] = '\0';
    return severity;
}

/* Parse a line of the firmware's report, which names the severity first and the device later. */
static enum log_match parse_firmware(struct gpu_event_parser *parser, const char *message,
                                     struct gpu_event *event)
{
    const char *text = text_after(strchrnul(message, '}'), "}[Hardware Error]:");

    if (!text)
        return LOG_UNMATCHED;
    text += strspn(text, " ");

    const char *type = strstr(text, ", type: ");
    if (type) {
        type += strlen(", type: ");
        parser->in_firmware_report = log_match_rows(firmware_severities, type, event) == LOG_EVENT;
        parser->firmware_kind = event->kind;
    }
    if (!parser->in_firmware_report || !log_take_pci(text, "device_id: ", event->pci))
        return LOG_HARMLESS;
    parser->in_firmware_report = false;
    event->kind = parser->firmware_kind;
    return LOG_EVENT;
}

/* Parse a message about a device or a port.  Set event->pci only if it is about another device. */
static enum log_match parse_device(struct gpu_event_parser *parser,
                                   const struct log_message *message, struct gpu_event *event)
{
    const char *text = skip_service(message);
    const char *severity = take_announcement(text, event->pci);

    if (severity) {
        text_copy(parser->announced_pci, GPU_PCI_SIZE, event->pci);
        if (!*event->pci)
            return LOG_HARMLESS; /* the next line names the device */
        return log_match_rows(severities, severity, event);
    }
    severity = text_after(text, "PCIe Bus Error: severity=");
    if (severity) {
        event->follows = strcmp(parser->announced_pci, message->pci) == 0;
        parser->announced_pci[0] = '\0';
        return log_match_rows(severities, severity, event);
    }
    if (log_match_rows(outcomes, text, event) == LOG_EVENT) {
        text_copy(event->pci, sizeof(event->pci), parser->recovering_pci);
        event->follows = true;
        return LOG_EVENT;
    }

    enum log_match match = log_match_rows(details, text, event);
    if (match != LOG_UNMATCHED) {
        event->follows = true;
        return match;
    }
    match = log_match_rows(rows, text, event);
    if (match == LOG_UNMATCHED && is_from_port(message))
        return log_match_unknown(message, text, GPU_EVENT_PCIE_UNKNOWN, event);
    return match;
}

enum log_match log_parse_pcie(struct gpu_event_parser *parser, const struct log_message *message,
                              struct gpu_event *event)
{
    enum log_match match = LOG_UNMATCHED;

    if (*message->whole == '{')
        match = parse_firmware(parser, message->whole, event);
    else if (message->text)
        match = parse_device(parser, message, event);
    if (match != LOG_EVENT) {
        *event = (struct gpu_event){0};
        return match;
    }
    if (!*event->pci)
        text_copy(event->pci, sizeof(event->pci), message->pci);

    bool is_outcome = event->kind == GPU_EVENT_PCIE_RECOVERED ||
                      (event->kind == GPU_EVENT_PCIE_UNRECOVERED && event->follows);
    if (is_outcome)
        parser->recovering_pci[0] = '\0';
    else if (event->kind == GPU_EVENT_PCIE_UNCORRECTED || event->kind == GPU_EVENT_PCIE_FATAL)
        text_copy(parser->recovering_pci, GPU_PCI_SIZE, event->pci);
    return LOG_EVENT;
}

bool gpu_event_knows_device(unsigned long vendor, unsigned long class)
{
    enum { NVIDIA = 0x10de, AMD = 0x1002, DISPLAY = 0x03, ACCELERATOR = 0x12 };
    unsigned long base_class = class >> 16;

    if (vendor != NVIDIA && vendor != AMD)
        return false;
    return base_class == DISPLAY || base_class == ACCELERATOR;
}

/* Fill `clue` from what is logged as the bus is scanned: "[VENDOR:DEVICE] type 00 class 0xCLASS" or
 * "PCI bridge to [bus FIRST[-LAST]]". */
static bool read_scan(const char *text, struct pci_clue *clue)
{
    const char *buses = text_after(text, "PCI bridge to [bus ");
    const char *class = strstr(text, " class 0x");
    char *end;

    if (buses) {
        clue->role = PCI_LEADS_TO;
        clue->first_bus = (unsigned)strtoul(buses, &end, 16);
        clue->last_bus = clue->first_bus;
        if (*end == '-')
            clue->last_bus = (unsigned)strtoul(end + 1, NULL, 16);
        return true;
    }
    if (*text != '[' || !class)
        return false;
    clue->role = PCI_IS_GPU;
    return gpu_event_knows_device(strtoul(text + 1, NULL, 16),
                                  strtoul(class + strlen(" class "), NULL, 16));
}

bool gpu_event_find_clue(const char *message, struct pci_clue *clue)
{
    struct log_message split = {.whole = message};
    char source[GPU_PCI_SIZE];

    log_split_device(&split);
    if (!split.text) {
        clue->role = PCI_IS_GPU;
        return log_take_pci(message, "NVRM: GPU at PCI:", clue->pci) != NULL;
    }
    memcpy(clue->pci, split.pci, sizeof(clue->pci));
    if (log_is_from(&split, "nvidia") || log_is_from(&split, "amdgpu")) {
        clue->role = PCI_IS_GPU;
        return true;
    }
    if (log_is_from(&split, "pci"))
        return read_scan(split.text, clue);
    if (!is_from_port(&split)) {
        clue->role = PCI_IS_OTHER;
        return true;
    }
    if (!take_announcement(skip_service(&split), source) || !*source)
        return false;
    clue->role = PCI_LEADS_ALSO_TO;
    clue->first_bus = gpu_event_bus_of(source);
    clue->last_bus = clue->first_bus;
    return strcmp(source, split.pci) != 0;
}

unsigned gpu_event_bus_of(const char *pci)
{
    return (unsigned)strtoul(log_skip(strchrnul(pci, ':'), ":"), NULL, 16);
}
