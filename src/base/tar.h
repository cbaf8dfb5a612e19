/* tar.h - writing an archive that any tar unpacks. */
#ifndef BASE_TAR_H
#define BASE_TAR_H

#include <sys/types.h>

#include "base/buf.h"

/* It belongs to root, under no name. */
struct tar_entry {
    const char *path;
    mode_t mode;      /* with the type: a file, a folder, a link or a character device */
    const char *data; /* a file's bytes, or a link's target */
    size_t size;      /* of a file */
    dev_t device;
};

void tar_add(struct buf *archive, const struct tar_entry *entry);
void tar_finish(struct buf *archive);

/* Append `archive` to `out` as gzip.  If memory runs out, out->failed is set. */
void tar_compress(const struct buf *archive, struct buf *out);

#endif
