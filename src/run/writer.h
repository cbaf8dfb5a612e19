/* writer.h - put a recording on disk through a child, so that a full or hung file system costs
 * only the recording. */
#ifndef RUN_WRITER_H
#define RUN_WRITER_H

#include <limits.h>

#include "base/child.h"
#include "base/poll.h"
#include "record/encoder.h"
#include "run/appender.h"

struct writer {
    struct encoder encoder; /* send it the events of our own file */
    struct child child;
    bool answered;          /* the folder is made, or has failed */
    char path[PATH_MAX];    /* of the folder; "" until it is made */
    uint64_t device, inode; /* of the folder */
    struct err failure;     /* the first; its code is EEXIST if the folder held a recording */
    int64_t hurry_until_us; /* for the caller to set: until then we may be killed at any moment */
    int64_t time_limit_us;  /* likewise: when the job reaches its limit; or 0 */

    enum poll_state polled;
    struct encoder **others; /* of the files that were added */
    size_t other_count;
    struct buf inbox, outbox;
    int64_t sent_us;   /* when the child last took any of the outbox */
    int64_t wanted_us; /* a flush out of turn is due then; or NEVER_US */
    int64_t last_wanted_us;
    int64_t flush_us, flush_spacing_us, repeat_us;
};

/* Prepare a writer.  Until it is opened, it drops what it is sent. */
void writer_init(struct writer *writer);

/* Start the child, which makes the folder.  A failure shows in ->failure, now or later. */
void writer_open(struct writer *writer, const struct appender_plan *plan);

/* Add a file to the folder.  Return where to send its events, or NULL if memory runs out. */
struct sink *writer_add_file(struct writer *writer, const char *name);

/* Start the schedule of writes, when the command has been let go. */
void writer_begin(struct writer *writer, int64_t now_us);

/* Add the child's socket to the set, which is to wait until writer_due_us() at most.  After the
 * wait, writer_serve() takes the child's answers and sends it what is due. */
void writer_watch(struct writer *writer, struct poll_set *set);
void writer_serve(struct writer *writer);

static inline int64_t writer_due_us(const struct writer *writer)
{
    return MIN(writer->flush_us, writer->wanted_us);
}

/* Have the events flushed once more, at this time at the latest. */
void writer_flush_by(struct writer *writer, int64_t time_us);

/* Send every event so far on its way to the disk.  It never waits. */
void writer_flush(struct writer *writer);

/* Wait, until the deadline at most, for what has been flushed to be written and the files to be
 * closed.  Then kill the child, and free everything.  If nothing was ever flushed, the files are
 * removed. */
void writer_close(struct writer *writer, int64_t deadline_us);

#endif
