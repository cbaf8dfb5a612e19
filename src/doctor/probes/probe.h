/* probe.h - trying one group of sources.  A probe runs in a child, since it may hang. */
#ifndef DOCTOR_PROBES_PROBE_H
#define DOCTOR_PROBES_PROBE_H

#include "base/json.h"
#include "doctor/doctor.h"
#include "gpu/gpu.h"

/* An interval makes sense if the sensors change that often, and a row costs this much of it. */
#define AFFORDABLE_SHARE 0.01

enum status {
    STATUS_OK,
    STATUS_LIMITED, /* it works, less well than it could */
    STATUS_ABSENT,  /* this node has no such thing, which is no fault */
    STATUS_FAILED,
};

struct doctor_finding {
    const char *id; /* stable */
    const char *title;
    enum status status;
    const char *detail;
    double cost_s;    /* of one read; 0 if unknown */
    double period_s;  /* between changes; 0 if unknown */
    bool period_seen; /* otherwise it is what is known of the model */
    bool of_site;     /* it is about the installation, and not about what can be measured */
    json_t *extra;    /* more members, or NULL; it is released */
};

json_t *finding_json(const struct doctor_finding *finding);

struct doctor_probe {
    int fd;
    int root;
    const struct doctor_options *options;
};

void probe_report(const struct doctor_probe *probe, const struct doctor_finding *finding);

/* Timing a sensor that is read over and over.  Zero-initialised is ready. */
struct timing {
    size_t reads, changes;
    int64_t busy_us, first_change_us, last_change_us;
    struct reading last;
};

void timing_add(struct timing *timing, struct reading value, int64_t began_us);
double timing_cost_s(const struct timing *timing);

/* 0 if it changed too seldom to tell. */
double timing_period_s(const struct timing *timing);

/* Call read(arg) every few milliseconds, for about a second. */
void probe_watch(void (*read)(void *arg), void *arg);

void probe_gpus(const struct doctor_probe *probe);
void probe_processes(const struct doctor_probe *probe);
void probe_meters(const struct doctor_probe *probe);
void probe_site(const struct doctor_probe *probe);

/* Says nothing unless this is a Slurm node with GPUs. */
void probe_cap(const struct doctor_probe *probe, const struct gpu_list *list);

#endif
