/* errand.h - one question that may block, or take much memory, answered by a child. */
#ifndef LIVE_ERRAND_H
#define LIVE_ERRAND_H

#include "base/util.h"

/* Run work(record) in a child that `ps` calls `name`, and copy its record back over ours.  False,
 * with the record as it was, if the child fails or the deadline passes. */
bool errand_run(const char *name, void (*work)(void *record), void *record, size_t size,
                int64_t deadline_us);

#endif
