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

    /* The GPU processes that were checked; the oldest make way. */
    struct checked_process {
        pid_t pid;
        bool cleared;
        int64_t suspect_since_us;
    } checked[CAPS_MAX_PROCESSES];
    size_t checked_count;
    bool warned;
};

/* `environment` may be NULL. */
void caps_read(struct caps *caps, char *const *environment);

/* Call it whenever a process of the command is seen on a GPU.  Warns of the first that stays out of
 * a cap's ledger. */
void caps_check_process(struct caps *caps, pid_t pid, struct sink *sink);

#endif
