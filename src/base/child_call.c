#include "base/child_call.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/poll.h"

#define LOOK_EVERY_US (100 * MS_US)

/* The child sends this after a whole answer.  Its exit status could not say as much: a caller may
 * inherit an ignored SIGCHLD, and a process that has a driver open can take long to exit. */
static const char end_mark[] = "\0end of the answer";

/* In the child, do the work, and mark the answer as whole unless memory ran out. */
static void call_main(int fd, void *arg)
{
    const struct child_call *call = arg;

    call->work(fd, call->arg);
    if (!memory_ran_out())
        fs_write_all(fd, end_mark, sizeof(end_mark));
    shutdown(fd, SHUT_WR);
}

void child_call_start(struct child_call *call)
{
    int kept_fd = -1;

    if (call->kept_fd)
        kept_fd = *call->kept_fd;
    buf_free(&call->answer);
    call->heard_us = clock_now_us();
    child_start_with(&call->child, call->name, CHILD_DIES_WITH_US, kept_fd, call_main, call,
                     &call->why);
}

/* Remove the end mark from the answer.  Return false if it is not there. */
static bool take_end_mark(struct buf *answer)
{
    if (answer->failed || answer->size < sizeof(end_mark))
        return false;

    size_t size = answer->size - sizeof(end_mark);
    if (memcmp(answer->data + size, end_mark, sizeof(end_mark)) != 0)
        return false;
    answer->size = size; /* the mark's first byte terminates the text */
    return true;
}

/* Append what the child writes to the answer, until it closes its socket or is given up. */
static enum child_outcome collect_answer(struct child_call *call)
{
    /* The caller may come late, after waiting for another child. */
    const int64_t latest_us = MAX(call->deadline_us, clock_now_us());
    for (;;) {
        char block[16384];
        ssize_t length = read(call->child.fd, block, sizeof(block));
        int64_t until_us = call->deadline_us;

        if (length == 0 || (length < 0 && errno != EAGAIN))
            break;
        if (length > 0) {
            buf_append(&call->answer, block, (size_t)length);
            call->heard_us = clock_now_us();

            /* An answer that is already waiting still counts, but not one that never ends. */
            if (call->heard_us - LOOK_EVERY_US < latest_us)
                continue;
        }
        if (clock_now_us() >= call->deadline_us || (call->is_stuck && call->is_stuck(call)))
            return CHILD_TIMED_OUT;
        if (call->is_stuck)
            until_us = MIN(until_us, clock_now_us() + LOOK_EVERY_US);
        if (poll_one(call->child.fd, POLLIN, until_us) < 0)
            break;
    }
    if (!take_end_mark(&call->answer))
        return CHILD_CRASHED;
    return CHILD_OK;
}

enum child_outcome child_call_finish(struct child_call *call)
{
    if (call->child.fd < 0)
        return CHILD_NOT_STARTED;

    enum child_outcome outcome = collect_answer(call);
    child_end(&call->child);
    if (outcome == CHILD_TIMED_OUT)
        err_format(&call->why, 0, "%s gave no answer in time", call->name);
    else if (outcome == CHILD_CRASHED)
        err_format(&call->why, 0, "%s crashed or ran out of memory", call->name);
    return outcome;
}

enum child_outcome child_call(struct child_call *call)
{
    child_call_start(call);
    return child_call_finish(call);
}

void child_call_free(struct child_call *call)
{
    buf_free(&call->answer);
}

struct record_work {
    void (*work)(void *record);
    void *record;
    size_t size;
};

/* In the child, do the work of child_call_record(), and send the record. */
static void fill_record(int fd, void *arg)
{
    const struct record_work *self = arg;

    self->work(self->record);
    fs_write_all(fd, self->record, self->size);
}

enum child_outcome child_call_record(const char *name, void (*work)(void *record), void *record,
                                     size_t size, int64_t deadline_us, struct err *err)
{
    struct record_work self = {.work = work, .record = record, .size = size};
    AUTO_CHILD_CALL struct child_call call = {
        .name = name, .work = fill_record, .arg = &self, .deadline_us = deadline_us};
    enum child_outcome outcome = child_call(&call);

    if (outcome == CHILD_OK && call.answer.size != size) {
        err_format(err, 0, "%s gave only a part of its answer", name);
        return CHILD_CRASHED;
    }
    if (outcome == CHILD_OK)
        memcpy(record, call.answer.data, size);
    else
        err_format(err, 0, "%s", call.why.text);
    return outcome;
}
