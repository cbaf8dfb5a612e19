/* elect_printer.h - which task of `srun gpuward run` prints the summary: the last to finish.
 *
 * They hold a knockout through their folder, first on each node and then between nodes.  Of two
 * rivals, the first to come makes an empty file and leaves; the second removes it and goes on.
 * That needs only O_EXCL, so it works on NFS, nobody waits, and nothing is left behind.
 */
#ifndef RUN_ELECT_PRINTER_H
#define RUN_ELECT_PRINTER_H

#include "run/identity.h"

/* Call once our file is closed.  It may block.  Returns 1 if we are the one, 0 if not, or -1. */
int elect_printer(const struct identity *identity, const char *folder, int64_t began_us);

#endif
