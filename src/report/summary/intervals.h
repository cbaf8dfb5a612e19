/* intervals.h - a set of times, for counting once what several files cover. */
#ifndef REPORT_SUMMARY_INTERVALS_H
#define REPORT_SUMMARY_INTERVALS_H

#include "base/util.h"

/* Zero-initialised is empty. */
struct intervals {
    struct interval {
        int64_t from_us, to_us;
    } * list; /* in order, and none touches another */
    size_t count, capacity;
};

/* Add the time between two instants to the set.  It is dropped if memory runs out.  This is
 * cheapest when times come in order. */
void intervals_add(struct intervals *set, int64_t from_us, int64_t to_us);

/* Add all of `other` to the set, and empty `other`. */
void intervals_absorb(struct intervals *set, struct intervals *other);

/* Return the share of an interval that is not in the set, from 0 to 1.  An instant is in or out. */
double intervals_outside(const struct intervals *set, int64_t from_us, int64_t to_us);

/* Return the total time in the set. */
int64_t intervals_length_us(const struct intervals *set);

/* Release the set's memory, and leave it empty. */
void intervals_free(struct intervals *set);

#endif
