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

/* Cheapest when times come in order. */
void intervals_add(struct intervals *set, int64_t from_us, int64_t to_us);

/* Add all of `other`, and empty it. */
void intervals_absorb(struct intervals *set, struct intervals *other);

/* The share of an interval that is not in the set, from 0 to 1.  An instant is in or out. */
double intervals_outside(const struct intervals *set, int64_t from_us, int64_t to_us);

int64_t intervals_length_us(const struct intervals *set);
void intervals_free(struct intervals *set);

#endif
