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

struct signal_sentinel {
    struct child child;
    struct sighting {
        int signal;
        int64_t time_us;
    } sightings[128]; /* not yet claimed, oldest first */
    size_t count;
};

int sentinel_start(struct signal_sentinel *sentinel, bool in_our_group,
                   const struct sentinel_setup *setup, struct err *err);

/* Collect every signal that it has been sent so far. */
void sentinel_question(struct signal_sentinel *sentinel);

/* Did it see this signal after `since_us`?  Each sighting answers once. */
bool sentinel_claim(struct signal_sentinel *sentinel, int signal, int64_t since_us);

/* Forget sightings of this signal from before `until_us`. */
void sentinel_dismiss(struct signal_sentinel *sentinel, int signal, int64_t until_us);

/* While we are stopped we cannot see the command go on.  So while `on`, the sentinel wakes us
 * whenever the command is not stopped. */
void sentinel_guard_sleep(struct signal_sentinel *sentinel, bool on);

#endif
