/* archive.h - one file of a recording, written from data that is already there. */
#ifndef CONVERT_ARCHIVE_H
#define CONVERT_ARCHIVE_H

#include "record/encoder.h"

/* It holds no descriptor between writes, so thousands can be open. */
struct archive {
    struct encoder encoder; /* events go to encoder.sink */
    char *path;
    uint64_t written;
    int code; /* errno of the first failure */
};

/* A fact that must come early in the file, but is known only at the end. */
struct archive_slot {
    enum frame_type type;
    uint32_t sequence;
    uint64_t offset;
    size_t size;
};

/* Make NAME.gwr in `folder`, or NAME.2.gwr if that is taken. */
int archive_open(struct archive *archive, const char *folder, const char *name, struct err *err);

/* Write out what has gathered, if that is `size` bytes or more. */
void archive_drain(struct archive *archive, size_t size);

/* Both take over `body`.  The first needs only what the encoder does: a series' id and kind. */
struct archive_slot archive_reserve(struct archive *archive, enum frame_type type, json_t *body);
void archive_fill(struct archive *archive, const struct archive_slot *slot, json_t *body);

/* End the run at `end_us`, and report any failure so far. */
int archive_finish(struct archive *archive, int64_t end_us, struct err *err);
void archive_free(struct archive *archive);

#endif
