/* event_table.h - what each kind of event means, other than an Xid, and which events end which. */
#ifndef HEALTH_KERNEL_LOG_EVENT_TABLE_H
#define HEALTH_KERNEL_LOG_EVENT_TABLE_H

#include "health/kernel_log/xid_table.h"

struct xid_row {
    enum severity verdict;
    enum blame blame;
    const char *text, *advice;
};

struct event_row {
    const char *id;
    struct xid_row row;
};

/* Return the row of this kind.  xid_lookup() gives the same for a whole event. */
const struct event_row *event_row(enum gpu_event_kind kind);

/* A set of kinds has this bit for each. */
#define EVENT_BIT(kind) (UINT64_C(1) << (kind))
_Static_assert(GPU_EVENT_KIND_COUNT <= 64, "a set of kinds has 64 bits");

/* Return the set of kinds that an event of this kind shows to be over, on the same device or where
 * no device was named. */
uint64_t event_kinds_ended_by(enum gpu_event_kind kind);

/* Return true if an event of this kind can end another, or be ended. */
bool event_kind_needs_order(enum gpu_event_kind kind);

#endif
