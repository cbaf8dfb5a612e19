/* writer.h - put a recording on disk through a child, so that a full or hung file system costs
 * only the recording. */
#ifndef RUN_WRITER_H
#define RUN_WRITER_H

#include <limits.h>
#include <poll.h>

#include "base/child.h"
#include "record/encoder.h"
#include "run/appender.h"

struct writer {
    struct encoder encoder; /* send it the events of our own file */
    struct child child;
    bool answered;          /* the folder is made, or has failed */
    char path[PATH_MAX];    /* of the folder; "" until it is made */
    uint64_t device, inode; /* of the folder */
    struct err failure;     /* the first; its code is EEXIST if the folder held a recording */
    bool hurried;           /* for the caller to set, when we may be killed at any moment */

    struct encoder **others;
    size_t other_count;
    struct buf inbox, outbox;
    int64_t flush_us, flush_spacing_us, repeat_us;
};

/* Until it is opened, it drops what it is sent. */
void writer_init(struct writer *writer);

/* A failure shows in ->failure, now or later. */
void writer_open(struct writer *writer, const struct appender_plan *plan);

/* One more file in the folder.  Returns where to send its events, or NULL. */
struct sink *writer_add_file(struct writer *writer, const char *name);

/* The command has been let go: start the schedule of writes. */
void writer_begin(struct writer *writer, int64_t now_us);

/* Poll for this, until ->flush_us at most, then call writer_serve(). */
struct pollfd writer_pollfd(const struct writer *writer);
void writer_serve(struct writer *writer, short revents, int64_t now_us);

/* Send everything so far on its way. */
void writer_flush(struct writer *writer);

/* Wait, until the deadline at most, for the file to be closed.  With `discard` nothing more is
 * sent, and a file that was sent nothing at all is removed. */
void writer_finish(struct writer *writer, bool discard, int64_t deadline_us);

#endif
