/* xid_table.h - what an event in the kernel's log means for the next job. */
#ifndef HEALTH_KERNEL_LOG_XID_TABLE_H
#define HEALTH_KERNEL_LOG_XID_TABLE_H

#include "gpu/event.h"
#include "health/verdict.h"

enum blame { BLAME_PROGRAM, BLAME_DRIVER, BLAME_HARDWARE, BLAME_SETUP, BLAME_OTHER, BLAME_UNCLEAR };

struct xid_entry {
    char id[HEALTH_ID_SIZE]; /* "xid.79" */
    char text[160];          /* a clause: "Xid 79: the GPU fell off the PCIe bus" */
    const char *advice;      /* whole sentences */
    enum blame blame;
    enum verdict verdict;
};

struct xid_entry xid_lookup(const struct gpu_event *event);

/* A word for JSON, and a sentence for people. */
const char *blame_name(enum blame blame);
const char *blame_sentence(enum blame blame);

/* "a reset", "a reboot of the node". */
const char *recovery_text(uint64_t action);

#endif
