/* probe.h - trying one group of sources.  A probe runs in a child, since it may hang. */
#ifndef DOCTOR_PROBES_PROBE_H
#define DOCTOR_PROBES_PROBE_H

#include "base/finding.h"
#include "doctor/doctor.h"
#include "gpu/inventory.h"

/* An interval makes sense if the sensors change that often, and a row costs this much of it. */
#define AFFORDABLE_SHARE 0.01

/* A source is absent (SEVERITY_OFF) if this node has no such thing, which is no fault.  It is
 * limited (SEVERITY_WARN) if it works less well than it could. */
extern const struct finding_words doctor_words;

struct doctor_finding {
    struct finding base; /* `about` is the title of its row */
    double cost_s;       /* of one read; 0 if unknown */
    double period_s;     /* between changes; 0 if unknown */
    bool period_seen;    /* otherwise it is what is known of the model */
    bool of_site;        /* it is about the installation, and not about what can be measured */
    json_t *extra;       /* more members, or NULL */
};

/* Return the finding as an element of the document's "sources".  This releases finding->extra. */
json_t *doctor_finding_json(const struct doctor_finding *finding);

struct doctor_probe {
    int fd;   /* where the findings go */
    int root; /* of the hardware's files */
    const struct doctor_options *options;
};

/* Send the finding to the parent, and release finding->extra.  Each is a line of JSON that is sent
 * at once, so that what was found before a hang is not lost. */
void probe_report(const struct doctor_probe *probe, const struct doctor_finding *finding);

/* The cost and the changes of a sensor that is read over and over.  Zero-initialised is ready. */
struct timing {
    size_t reads, changes;
    int64_t busy_us, first_change_us, last_change_us;
    struct reading last;
};

/* Count a read that began at `began_us`, has just ended, and gave `value`. */
void timing_add(struct timing *timing, struct reading value, int64_t began_us);

/* Return the mean duration of a read, or 0 if there was none. */
double timing_cost_s(const struct timing *timing);

/* Return the mean time between changes, or 0 if the sensor changed too seldom to tell. */
double timing_period_s(const struct timing *timing);

/* Call read(arg) every few milliseconds, for about a second. */
void probe_watch(void (*read)(void *arg), void *arg);

/* Report on the drivers and each GPU's sensors, and then call probe_cap(). */
void probe_gpus(const struct doctor_probe *probe);

/* Report on what /proc, the cgroup and cpufreq tell of processes. */
void probe_processes(const struct doctor_probe *probe);

/* Report on each source of the node's meters. */
void probe_meters(const struct doctor_probe *probe);

/* Report on the site's installation, with the steps that would close each gap. */
void probe_site(const struct doctor_probe *probe);

/* Report on how GPU memory would be capped.  It says nothing unless this is a Slurm node with GPUs.
 */
void probe_cap(const struct doctor_probe *probe, const struct gpu_inventory *inventory);

#endif
