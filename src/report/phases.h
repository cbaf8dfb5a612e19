/* phases.h - share out what was measured between the phases that a command marked. */
#ifndef REPORT_PHASES_H
#define REPORT_PHASES_H

#include "base/util.h"

enum { REPORT_MAX_GPUS = 64, PHASES_MAX = 256, PHASES_RECENT_MARKS = 4096 };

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

void gpu_span_add(struct gpu_span *sum, const struct gpu_span *part, double share);

/* All the times that one name was marked. */
struct phase {
    char *name; /* NULL for the time before the first mark */
    size_t count;
    int64_t first_us;
    int64_t total_us; /* less its last time, while that goes on */
    struct task_span task;
    struct gpu_span gpus[REPORT_MAX_GPUS];
};

/* Zero-initialised is ready.  Memory is bounded: past PHASES_MAX names, the rest share one. */
struct phases {
    struct phase *all[PHASES_MAX];
    size_t count;
    bool overflowed;
    struct phase_mark {
        int64_t time_us;
        struct phase *phase;
    } recent[PHASES_RECENT_MARKS]; /* a ring */
    size_t mark_count;
};

/* The first call, with a NULL name, gives the start of the run. */
void phases_mark(struct phases *phases, const char *name, int64_t time_us);

/* Call add() for each phase that overlaps an interval, with its share of the interval. */
void phases_spread(struct phases *phases, int64_t from_us, int64_t to_us,
                   void (*add)(struct phase *phase, double share, const void *arg),
                   const void *arg);

double phase_seconds(const struct phases *phases, const struct phase *phase, int64_t end_us);

void phases_free(struct phases *phases);

#endif
