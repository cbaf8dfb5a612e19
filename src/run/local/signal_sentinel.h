/* signal_sentinel.h - an idle process that tells us which signals it was sent.
 *
 * Nothing in a signal says whether it went to us alone, to our process group or to every process
 * of a job.  But if a sentinel got it too, so did the command.
 */
#ifndef RUN_LOCAL_SIGNAL_SENTINEL_H
#define RUN_LOCAL_SIGNAL_SENTINEL_H

#include "base/child.h"

struct sentinel_setup {
    char *const *argv; /* the command's, inside our own argument block */
    pid_t command;
    const char *leftover; /* a file to remove if we are killed; "" for none */
};

/* A signal that a sentinel was sent. */
struct seen_signal {
    int signal;
    int64_t time_us;
};

struct signal_sentinel {
    struct child child;
    struct seen_signal seen[128]; /* not yet claimed, oldest first */
    size_t count;
};

/* Start a sentinel, in our process group or in one of its own.  This fails as child_start() does.
 */
int sentinel_start(struct signal_sentinel *sentinel, bool in_our_group,
                   const struct sentinel_setup *setup, struct err *err);

/* Collect every signal that the sentinel has been sent so far.  One that does not answer is given
 * up after 0.6 s. */
void sentinel_question(struct signal_sentinel *sentinel);

/* If the sentinel saw this signal after `since_us`, forget that once and return true. */
bool sentinel_claim(struct signal_sentinel *sentinel, int signal, int64_t since_us);

/* Forget each time that the sentinel saw this signal before `until_us`. */
void sentinel_dismiss(struct signal_sentinel *sentinel, int signal, int64_t until_us);

/* While we are stopped we cannot see the command go on.  So while `on`, the sentinel wakes us
 * whenever the command is not stopped. */
void sentinel_guard_sleep(struct signal_sentinel *sentinel, bool on);

#endif
