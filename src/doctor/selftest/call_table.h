/* call_table.h - how often each of a driver's functions was called, and how long it took. */
#ifndef DOCTOR_SELFTEST_CALL_TABLE_H
#define DOCTOR_SELFTEST_CALL_TABLE_H

#include "base/util.h"

enum { CALL_NAME_SIZE = 48, CALL_TABLE_SIZE = 80, CALL_SAMPLES = 64 };

struct call_times {
    char name[CALL_NAME_SIZE];
    size_t count, failures;
    double first_s[CALL_SAMPLES]; /* the durations of the first calls */
    double worst_s;
};

/* The table holds no pointers, so it can be shared or sent.  Zero-initialised is empty. */
struct call_table {
    char under_way[CALL_NAME_SIZE]; /* "" between calls */
    size_t count;
    struct call_times functions[CALL_TABLE_SIZE];
};

/* Make `table` this process's observer of gpu/calls.h, so that each call is added to it. */
void call_table_observe(struct call_table *table);

/* Add a call that was timed in another way.  A new name is dropped if the table is full. */
void call_table_add(struct call_table *table, const char *name, double seconds, bool failed);

/* Return the median duration of the first calls, or NaN if there were none. */
double call_times_median_s(const struct call_times *times);

#endif
