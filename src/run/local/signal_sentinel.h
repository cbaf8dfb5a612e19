/* signal_sentinel.h - an idle process that tells us which signals it was sent.
 *
 * Nothing in a signal says whether it went to us alone, to our process group or to every process
 * of a job.  But if a witness got it too, so did the command.
 */
#ifndef RUN_LOCAL_SIGNAL_SENTINEL_H
#define RUN_LOCAL_SIGNAL_SENTINEL_H

#include "base/child.h"

struct witness_setup {
    char *const *argv; /* the command's, inside our own argument block */
    pid_t command;
    const char *leftover; /* a file to remove if we are killed; "" for none */
};

struct witness {
    struct child child;
    struct sighting {
        int signal;
        int64_t time_us;
    } sightings[128]; /* not yet claimed, oldest first */
    size_t count;
};

int witness_start(struct witness *witness, bool in_our_group, const struct witness_setup *setup,
                  struct err *err);

/* Collect every signal that it has been sent so far. */
void witness_question(struct witness *witness);

/* Did it see this signal after `since_us`?  Each sighting answers once. */
bool witness_claim(struct witness *witness, int signal, int64_t since_us);

/* Forget sightings of this signal from before `until_us`. */
void witness_dismiss(struct witness *witness, int signal, int64_t until_us);

/* While we are stopped we cannot see the command go on.  So while `on`, the witness wakes us
 * whenever the command is not stopped. */
void witness_guard_sleep(struct witness *witness, bool on);

#endif
