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

/* Make a file, put its name in `path`, and return its descriptor.  The file counts as wanted until
 * that is closed.  On failure, return -1 and leave `path` empty. */
int scratch_create(enum scratch_kind kind, char *path, size_t size, struct err *err);

/* Make a file that was opened by name count as wanted, until `fd` is closed. */
void scratch_hold(int fd);

/* Remove this user's files that nobody wants any more. */
void scratch_sweep(void);

#endif
