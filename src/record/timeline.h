/* timeline.h - a whole recording on one clock, with everything in it once: what plots and exports
 * are made from.  report/load/replay.h makes one.  Times count from the run's start.
 */
#ifndef RECORD_TIMELINE_H
#define RECORD_TIMELINE_H

#include "base/err.h"
#include "record/sample.h"

/* One occurrence of a phase, or a step. */
struct timeline_slice {
    const char *name;
    int64_t from_us, to_us;
};

struct timeline_series {
    enum series_kind kind;
    const struct timeline_node *node;
    const json_t *about;    /* its declaration */
    const char *name;       /* of a GPU's model, a meter, a port or a process; else "" */
    uint64_t number;        /* a GPU's index, or the task's number, also for its processes */
    size_t step;            /* of the node's; SIZE_MAX for what belongs to the whole node */
    int64_t from_us, to_us; /* of a task */
    const void *writer;     /* the same for series that were first seen in one file */
};

struct timeline_node {
    const char *name;
    struct timeline_slice *steps;   /* outside Slurm there is one, called "" */
    struct timeline_series *series; /* but for processes, which come and go during play */
    size_t step_count, series_count;
    int64_t interval_us; /* the shortest that its writers were asked for; 0 if none says */
    double cpus;
};

/* A receiver of samples has this as the first member of its own struct. */
struct timeline_sink {
    void (*sample)(struct timeline_sink *sink, const struct timeline_series *series,
                   const struct sample *sample);
    unsigned kinds; /* a bit for each kind of series that it wants */
};

struct timeline {
    const char *title, *job;
    int64_t start_unix_us; /* -1 if it is unknown */
    int64_t length_us;
    struct timeline_slice *phases, *steps; /* both in order of their starts */
    struct timeline_slice *pauses;         /* in which the job was suspended or requeued */
    struct timeline_node *nodes;
    size_t phase_count, step_count, pause_count, node_count;

    /* Read one node's files again, and send each series' samples, in order of time. */
    int (*play)(const struct timeline *timeline, size_t node, struct timeline_sink *sink,
                struct err *err);
};

#endif
