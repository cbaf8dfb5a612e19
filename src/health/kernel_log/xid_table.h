/* xid_table.h - what an event in the kernel's log means for the next job. */
#ifndef HEALTH_KERNEL_LOG_XID_TABLE_H
#define HEALTH_KERNEL_LOG_XID_TABLE_H

#include "gpu/event.h"
#include "health/findings.h"

enum blame { BLAME_PROGRAM, BLAME_DRIVER, BLAME_HARDWARE, BLAME_SETUP, BLAME_OTHER, BLAME_UNCLEAR };

struct xid_entry {
    char id[HEALTH_ID_SIZE]; /* "xid.79" */
    char text[160];          /* a clause: "Xid 79: the GPU fell off the PCIe bus" */
    const char *advice;      /* whole sentences */
    enum blame blame;
    enum severity verdict;
};

/* Return what the event means, and what to do about it.  An unknown Xid is a warning. */
struct xid_entry xid_lookup(const struct gpu_event *event);

/* Return the blame as a word for JSON. */
const char *blame_name(enum blame blame);

/* Return the blame as a sentence for people. */
const char *blame_sentence(enum blame blame);

/* Return what an action of enum gpu_recovery asks for, such as "a reset". */
const char *recovery_text(uint64_t action);

#endif
