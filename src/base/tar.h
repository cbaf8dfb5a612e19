/* tar.h - writing an archive that any tar unpacks. */
#ifndef BASE_TAR_H
#define BASE_TAR_H

#include <sys/types.h>

#include "base/buf.h"

/* One member of an archive.  It is stored as owned by uid 0, with no user name. */
struct tar_entry {
    const char *path;
    mode_t mode;      /* with the type: a file, a folder, a link or a character device */
    const char *data; /* a file's bytes, or a link's target */
    size_t size;      /* of a file */
    dev_t device;
};

/* Append the entry to the archive. */
void tar_add(struct buf *archive, const struct tar_entry *entry);

/* Append the blocks that end an archive. */
void tar_finish(struct buf *archive);

/* Append `archive` to `out` as gzip.  If memory runs out, out->failed is set. */
void tar_compress(const struct buf *archive, struct buf *out);

#endif
