/* scratch.h - the small local files that a run shares with its command.
 *
 * Slurm can kill all of a run's processes at once, and nobody is then left to remove these.  So a
 * file is locked while it is wanted, and the user's next run on the node removes those that are
 * not.
 */
#ifndef RUN_SCRATCH_H
#define RUN_SCRATCH_H

#include <stddef.h>

#include "base/err.h"

enum scratch_kind { SCRATCH_MARKS, SCRATCH_LEDGER, SCRATCH_KIND_COUNT };

/* Make one, which is wanted until the descriptor is closed.  On failure: -1, and an empty path. */
int scratch_create(enum scratch_kind kind, char *path, size_t size, struct err *err);

/* The same claim on a file that was made by name. */
void scratch_hold(int fd);

void scratch_sweep(void);

#endif
