/* child_call.h - one piece of work that may block for ever, done by a child under a deadline. */
#ifndef BASE_CHILD_CALL_H
#define BASE_CHILD_CALL_H

#include "base/buf.h"
#include "base/child.h"

enum child_outcome {
    CHILD_OK,          /* the work returned, and all of its answer came */
    CHILD_TIMED_OUT,   /* the deadline passed, or the child was judged stuck */
    CHILD_CRASHED,     /* it died or exited in the middle, or one of us ran out of memory */
    CHILD_NOT_STARTED, /* the system gave us no process or no socket */
};

struct child_call {
    /* The caller sets these.  The last two are optional. */
    const char *name;                /* what `ps` and messages call the child */
    void (*work)(int fd, void *arg); /* runs in the child, and writes its answer to `fd` */
    void *arg;
    int64_t deadline_us;
    const int *kept_fd;                              /* a descriptor that the child inherits */
    bool (*is_stuck)(const struct child_call *call); /* asked ten times a second, in the parent */

    /* The call sets these. */
    struct buf answer; /* what the child wrote, even if it did not finish */
    int64_t heard_us;  /* when it last wrote, or else when it started */
    struct err why;    /* says what happened, unless the outcome is CHILD_OK */
    struct child child;
};

#define AUTO_CHILD_CALL __attribute__((cleanup(child_call_free)))

/* Run the work in a child, collect its answer, and end the child.  The child is isolated as
 * child_start() describes, and dies with us. */
enum child_outcome child_call(struct child_call *call);

/* The two halves of child_call(), so that several children can work side by side. */
void child_call_start(struct child_call *call);
enum child_outcome child_call_finish(struct child_call *call);

/* Release the answer. */
void child_call_free(struct child_call *call);

/* Run work(record) in a child, and copy the child's record over ours.  With any outcome but
 * CHILD_OK, the record stays as it was and `err` says why. */
enum child_outcome child_call_record(const char *name, void (*work)(void *record), void *record,
                                     size_t size, int64_t deadline_us, struct err *err);

#endif
