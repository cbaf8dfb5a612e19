/* archive.h - one file of a recording, written from data that is already there. */
#ifndef CONVERT_ARCHIVE_H
#define CONVERT_ARCHIVE_H

#include "record/encoder.h"

/* An archive holds no descriptor between writes, so thousands can be open.  A failure to write is
 * kept in `code`, and archive_finish() reports it. */
struct archive {
    struct encoder encoder; /* events go to encoder.sink */
    char *path;
    uint64_t written;
    int code; /* errno of the first failure */
};

/* Room for a fact that must come early in the file, but is known only at the end. */
struct archive_slot {
    enum frame_type type;
    uint32_t sequence;
    uint64_t offset;
    size_t size;
};

/* Make NAME.gwr in `folder`, or NAME.2.gwr if that is taken.  Return -1 if it cannot be made. */
int archive_open(struct archive *archive, const char *folder, const char *name, struct err *err);

/* Write out what has gathered, if that is `size` bytes or more. */
void archive_drain(struct archive *archive, size_t size);

/* Leave room for a fact, and return where it is.  This takes over `body`, which needs only what the
 * encoder does: a series' id and kind. */
struct archive_slot archive_reserve(struct archive *archive, enum frame_type type, json_t *body);

/* Write the whole fact into the room that was left for it.  This takes over `body`. */
void archive_fill(struct archive *archive, const struct archive_slot *slot, json_t *body);

/* End the run at `end_us`.  Return -1 if any write to the file has failed, or if the file may lack
 * something because memory ran out. */
int archive_finish(struct archive *archive, int64_t end_us, struct err *err);

/* Release the archive's memory.  Its file stays. */
void archive_free(struct archive *archive);

#endif
