/* event.h - what the GPU drivers and the PCIe bus write to the kernel's log.  The messages are
 * in the tables of gpu/log/.  No I/O happens here. */
#ifndef GPU_EVENT_H
#define GPU_EVENT_H

#include "gpu/gpu.h"

/* The kinds come in three runs: NVIDIA's, AMD's, and those of the PCIe bus.  Only their names are
 * stored. */
enum gpu_event_kind {
    GPU_EVENT_XID,
    GPU_EVENT_SXID, /* of an NVSwitch, which has a PCI address of its own */
    GPU_EVENT_OFF_BUS,
    GPU_EVENT_UNREACHABLE,
    GPU_EVENT_INIT_FAILED,
    GPU_EVENT_PROBE_FAILED,
    GPU_EVENT_NOT_LOADED,
    GPU_EVENT_MISMATCH,
    GPU_EVENT_RESET_REQUIRED,
    GPU_EVENT_FIRMWARE,
    GPU_EVENT_UVM_FATAL,
    GPU_EVENT_UVM_ERROR,
    GPU_EVENT_OUT_OF_MEMORY,
    GPU_EVENT_ASSERTION,
    GPU_EVENT_UNKNOWN,

    GPU_EVENT_AMD_RESET_BEGIN,
    GPU_EVENT_AMD_RESET_OK,
    GPU_EVENT_AMD_RESET_FAILED,
    GPU_EVENT_AMD_RESUME_FAILED,
    GPU_EVENT_AMD_INIT_FAILED,
    GPU_EVENT_AMD_OFF_BUS,
    GPU_EVENT_AMD_UNCORRECTED,
    GPU_EVENT_AMD_POISON,
    GPU_EVENT_AMD_CORRECTED,
    GPU_EVENT_AMD_BAD_PAGES,
    GPU_EVENT_AMD_BAD_PAGES_NEAR,
    GPU_EVENT_AMD_RING_TIMEOUT,
    GPU_EVENT_AMD_RING_RESET_FAILED,
    GPU_EVENT_AMD_RING_TEST_FAILED,
    GPU_EVENT_AMD_SCHEDULER_HANG,
    GPU_EVENT_AMD_SMU_HANG,
    GPU_EVENT_AMD_VRAM_LOST,
    GPU_EVENT_AMD_OVERHEATED,
    GPU_EVENT_AMD_THROTTLED,
    GPU_EVENT_AMD_PROGRAM_FAULT,
    GPU_EVENT_AMD_OUT_OF_MEMORY,
    GPU_EVENT_AMD_UNKNOWN,

    GPU_EVENT_PCIE_CORRECTED,
    GPU_EVENT_PCIE_UNCORRECTED,
    GPU_EVENT_PCIE_FATAL,
    GPU_EVENT_PCIE_UNRECOVERED,
    GPU_EVENT_PCIE_RECOVERED,
    GPU_EVENT_PCIE_LINK_DOWN,
    GPU_EVENT_PCIE_LINK_UP,
    GPU_EVENT_PCIE_UNKNOWN,
    GPU_EVENT_KIND_COUNT
};

/* What a GPU needs before it can be trusted again, numbered as NVIDIA's driver does. */
enum gpu_recovery {
    GPU_RECOVERY_NONE,
    GPU_RECOVERY_RESET,
    GPU_RECOVERY_REBOOT,
    GPU_RECOVERY_DRAIN_PEERS,
    GPU_RECOVERY_DRAIN_AND_RESET,
    GPU_RECOVERY_IMEX,
    GPU_RECOVERY_BUS_RESET,
    GPU_RECOVERY_SYSTEM_REBOOT,
};

enum { GPU_XID_RECOVERY_CHANGED = 154 };

/* The address of a PCIe event is that of any device or port.  Whoever knows the machine must find
 * out whether that concerns a GPU. */
struct gpu_event {
    enum gpu_event_kind kind;
    unsigned code;           /* of an Xid or SXid */
    char pci[GPU_PCI_SIZE];  /* "" if the line names no device */
    struct reading instance; /* MIG's GPU instance */
    struct reading recovery; /* the new action, in Xid 154 */
    struct reading total;    /* of AMD's errors so far, if the line only repeats that */
    bool fatal;              /* the line says so, or asks for a reset */
    bool follows;            /* it only adds detail to the line before */
};

/* A parser starts zeroed, and is kept from each message to the next, since some events span
 * several lines. */
struct gpu_event_parser {
    char named_pci[GPU_PCI_SIZE]; /* the GPU of NVIDIA's message of three lines */
    unsigned lines_left;          /* of that message */

    char announced_pci[GPU_PCI_SIZE];  /* a port has reported an error of this device */
    char recovering_pci[GPU_PCI_SIZE]; /* the last device with an uncorrected error */
    bool in_firmware_report;
    enum gpu_event_kind firmware_kind; /* the severity that the firmware's report has given */
};

/* Fill `event` from a message of the kernel.  Return false if it is no event.  `is_error` says that
 * the message is known to have the level of an error.  Fields are taken only from their fixed
 * places, since a message can hold a process's name, which its user chose. */
bool gpu_event_parse(struct gpu_event_parser *parser, const char *message, bool is_error,
                     struct gpu_event *event);

/* Return true if the parser holds something for a later line. */
bool gpu_event_parser_is_busy(const struct gpu_event_parser *parser);

/* Return true if a driver's event starts anywhere in `text`.  `message` is the part of it that
 * gpu_event_parse() has been given, or NULL. */
bool gpu_event_is_quoted_in(const char *text, const char *message);

/* What a message shows of a device on the PCI bus. */
struct pci_clue {
    enum {
        PCI_IS_GPU,
        PCI_IS_OTHER,      /* it has the driver of a network card, a disk or the like */
        PCI_LEADS_TO,      /* it is a port, and these buses are all that lie below it */
        PCI_LEADS_ALSO_TO, /* it is a port, and these buses are among those below it */
    } role;
    char pci[GPU_PCI_SIZE];
    unsigned first_bus, last_bus;
};

/* Fill `clue` from a message of the kernel.  Return false if it has none. */
bool gpu_event_find_clue(const char *message, struct pci_clue *clue);

/* Return the number of the bus in a full PCI address. */
unsigned gpu_event_bus_of(const char *pci);

/* Return true if a PCI device of this vendor and class is a GPU whose messages are known here. */
bool gpu_event_knows_device(unsigned long vendor, unsigned long class);

/* Return true if the message is the kernel's report of a crash, which has a process's name and a
 * file's, both chosen by a user. */
bool gpu_event_quotes_user(const char *message);

/* Return the kind's name, as JSON spells it. */
const char *gpu_event_kind_name(enum gpu_event_kind kind);

/* Return the kind with this name, or GPU_EVENT_KIND_COUNT if there is none. */
enum gpu_event_kind gpu_event_kind_named(const char *name);

/* Return true if the event comes from AMD's driver. */
static inline bool gpu_event_is_amd(const struct gpu_event *event)
{
    return event->kind >= GPU_EVENT_AMD_RESET_BEGIN && event->kind <= GPU_EVENT_AMD_UNKNOWN;
}

/* Return true if the event comes from the PCIe bus. */
static inline bool gpu_event_is_pcie(const struct gpu_event *event)
{
    return event->kind >= GPU_EVENT_PCIE_CORRECTED;
}

/* Return true if the event is an error that no table has. */
static inline bool gpu_event_is_unknown(const struct gpu_event *event)
{
    return event->kind == GPU_EVENT_UNKNOWN || event->kind == GPU_EVENT_AMD_UNKNOWN ||
           event->kind == GPU_EVENT_PCIE_UNKNOWN;
}

/* Return true if the event's kind says so little that its line must be shown. */
static inline bool gpu_event_needs_its_line(const struct gpu_event *event)
{
    return gpu_event_is_unknown(event) || event->kind == GPU_EVENT_ASSERTION;
}

/* Return true if no job should start until this recovery is done.  That holds for any action that a
 * later driver adds. */
static inline bool gpu_recovery_is_needed(uint64_t action)
{
    return action != GPU_RECOVERY_NONE && action != GPU_RECOVERY_IMEX;
}

/* Return true if this recovery is needed, and a reset of the GPU alone may not do. */
static inline bool gpu_recovery_needs_reboot(uint64_t action)
{
    return action == GPU_RECOVERY_REBOOT || action >= GPU_RECOVERY_BUS_RESET;
}

#endif
