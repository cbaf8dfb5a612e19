/* event.h - what the GPU drivers write to the kernel's log.  No I/O happens here. */
#ifndef GPU_EVENT_H
#define GPU_EVENT_H

#include "gpu/gpu.h"

enum gpu_event_kind {
    GPU_EVENT_XID,
    GPU_EVENT_SXID, /* of an NVSwitch, which has a PCI address of its own */
    GPU_EVENT_OFF_BUS,
    GPU_EVENT_INIT_FAILED,
    GPU_EVENT_MISMATCH,
    GPU_EVENT_RESET_REQUIRED,
    GPU_EVENT_AMD_RESET_BEGIN,
    GPU_EVENT_AMD_RESET_OK,
    GPU_EVENT_AMD_RESET_FAILED,
    GPU_EVENT_AMD_UNCORRECTED,
    GPU_EVENT_AMD_RING_TIMEOUT,
    GPU_EVENT_AMD_RING_RESET_FAILED,
    GPU_EVENT_AMD_VRAM_LOST,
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

struct gpu_event {
    enum gpu_event_kind kind;
    unsigned code;           /* of an Xid or SXid */
    char pci[GPU_PCI_SIZE];  /* "" if the line names no device */
    struct reading instance; /* MIG's GPU instance */
    struct reading recovery; /* the new action, in Xid 154 */
    bool fatal;              /* the line says so, or asks for a reset */
    bool follows;            /* it only adds detail to the line before */
};

/* A parser starts zeroed, and is kept from each message to the next, since one event spans three
 * lines. */
struct gpu_event_parser {
    char named_pci[GPU_PCI_SIZE];
    unsigned lines_left;
};

/* Fill `event` from a message of the kernel.  Return false if it is no event.  Fields are taken
 * only from their fixed places, since a message can hold a process's name, which its user chose. */
bool gpu_event_parse(struct gpu_event_parser *parser, const char *message, struct gpu_event *event);

/* Return true if the message is the kernel's report of a crash, which has a process's name and a
 * file's, both chosen by a user. */
bool gpu_event_quotes_user(const char *message);

/* Return the kind's name, as JSON spells it. */
const char *gpu_event_kind_name(enum gpu_event_kind kind);

/* Return the kind with this name, or GPU_EVENT_KIND_COUNT if there is none. */
enum gpu_event_kind gpu_event_kind_named(const char *name);

static inline bool gpu_event_is_amd(const struct gpu_event *event)
{
    return event->kind >= GPU_EVENT_AMD_RESET_BEGIN;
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
