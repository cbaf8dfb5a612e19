/* snapshot.h - the hardware files that gpuward reads and the answers of NVIDIA's driver, as an
 * archive for --sysroot and the simulator to replay. */
#ifndef DOCTOR_SNAPSHOT_SNAPSHOT_H
#define DOCTOR_SNAPSHOT_SNAPSHOT_H

#include "settings/settings.h"

#define SNAPSHOT_FOLDER "gpuward-snapshot"

struct snapshot_counts {
    size_t files;
    size_t unread; /* they are in it as empty files, and its README says why */
};

/* Append a tar of SNAPSHOT_FOLDER to `archive`.  Only children touch the hardware, so this does not
 * hang, but fails if they do. */
int snapshot_take(const struct settings *settings, struct buf *archive,
                  struct snapshot_counts *counts, struct err *err);

#endif
