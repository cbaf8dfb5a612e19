/* caps.h - the caps on GPU memory that a command is under, and which GPU processes escape them. */
#ifndef MEASURE_CAPS_H
#define MEASURE_CAPS_H

#include <sys/types.h>

#include "ledger/terms.h"
#include "record/sink.h"

enum { CAPS_MAX_PROCESSES = 256 };

struct caps {
    struct cap_terms terms[TERMS_MAX_NESTED];
    size_t count;

    /* These are the GPU processes that were checked.  The oldest make way for new ones. */
    struct checked_process {
        pid_t pid;
        bool cleared;
        int64_t suspect_since_us;
    } checked[CAPS_MAX_PROCESSES];
    size_t checked_count;
    bool warned;
};

/* Add the caps in `environment` that bind its job to `caps`, which starts zeroed.  A NULL
 * environment has none. */
void caps_read(struct caps *caps, char *const *environment);

/* Check a process of the command that is seen on a GPU.  The first that stays out of a cap's ledger
 * gets a warning in the recording. */
void caps_check_process(struct caps *caps, pid_t pid, struct sink *sink);

#endif
