/* share.h - which of a node's samplers reads a thing that they all can see.
 *
 * The lock is a socket in the abstract namespace, so it needs no file and ends with the sampler
 * that has it.  The others connect to it, and are woken by the hang-up.  It only saves work: a
 * report counts each thing once even if two have read it.
 */
#ifndef MEASURE_SHARE_H
#define MEASURE_SHARE_H

#include "measure/source.h"

struct share {
    const char *thing;
    bool takes_over;
    bool held;
    int fd;
};

#define SHARE_OF(name, plan)                                                                       \
    ((struct share){.thing = (name), .takes_over = !(plan)->never_takes_over, .fd = -1})

/* Return true if the thing is ours to read, and take it if it has come free.  Call this at every
 * tick. */
bool share_update(struct share *share, struct outlet *outlet, const struct tick *tick);

/* Let another sampler take the thing over. */
void share_release(struct share *share);

#endif
