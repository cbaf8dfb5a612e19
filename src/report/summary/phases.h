/* phases.h - share out what was measured between the phases that a command marked. */
#ifndef REPORT_SUMMARY_PHASES_H
#define REPORT_SUMMARY_PHASES_H

#include "base/util.h"

enum { PHASES_MAX = 256, PHASES_RECENT_MARKS = 4096, PHASES_ALL_MARKS = 1 << 22 };

/* What one GPU did over some time.  Every member adds up, so a span can be split by time. */
struct gpu_span {
    double joules;
    double counter_s, integrated_s; /* that the joules cover */
    double busy_s, busy_known_s;
};

struct task_span {
    double cpu_s;
    double read_bytes, written_bytes;
};

/* Add `share` times each member of `part` to `sum`. */
void gpu_span_add(struct gpu_span *sum, const struct gpu_span *part, double share);
void task_span_add(struct task_span *sum, const struct task_span *part, double share);

/* All the times that one name was marked. */
struct phase {
    char *name; /* NULL for the time that no mark names */
    size_t count;
    size_t stretches; /* occurrences that follow each other make one */
    int64_t first_us;
    int64_t total_us; /* less its last time, while that goes on */
};

/* Zero-initialised is ready.  Memory is bounded: past PHASES_MAX names, the rest share one. */
struct phases {
    struct phase all[PHASES_MAX];
    size_t count;
    bool overflowed;

    /* In one file rows follow their marks closely, so few need be remembered.  Set this before the
     * first mark if other files' rows are still to come. */
    bool remembers_all;
    struct phase_mark {
        int64_t time_us;
        size_t phase;
    } * marks; /* a ring */
    size_t mark_count;
};

/* Return the time of the oldest mark that is remembered, if earlier ones are forgotten.  Otherwise
 * return -NEVER_US. */
int64_t phases_forgotten_before_us(const struct phases *phases);

/* Start an occurrence of the phase of this name at `time_us`.  A NULL name starts the run, or ends
 * the last phase without starting another.  The mark is dropped if memory runs out. */
void phases_mark(struct phases *phases, const char *name, int64_t time_us);

/* A walk through the phases that overlap an interval.  Set the first two members. */
struct phase_walk {
    int64_t from_us, to_us;
    size_t phase; /* these two are the result of each step: an index, and its share */
    double share;

    bool begun;
    size_t mark;
    int64_t until_us;
};

/* Step to the next phase that overlaps the walk's interval, going from the latest to the earliest.
 * Return false when there is none left. */
bool phases_walk(const struct phases *phases, struct phase_walk *walk);

/* Return the element for `phase` of a heap array, which grows with zeroed ones as array_push()
 * makes it.  Return NULL if memory runs out. */
void *phases_slot(void *array, size_t *count, size_t element_size, size_t phase);

/* Return how long a phase lasted in all, in a run that ended at `end_us`. */
double phase_seconds(const struct phases *phases, size_t phase, int64_t end_us);

/* Release the names and the marks, and leave no phases. */
void phases_free(struct phases *phases);

#endif
