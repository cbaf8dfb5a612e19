/* These probes try the host's sources: /proc, the cgroup, cpufreq and the node's meters. */
#include "doctor/probes/probe.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/memory.h"
#include "base/text.h"
#include "node/cgroup.h"
#include "node/cpufreq.h"
#include "node/meter.h"

enum { TRIES = 20 };

static void probe_proc(const struct doctor_probe *probe)
{
    struct doctor_finding finding = {
        .base.id = "process",
        .base.severity = SEVERITY_OK,
        .base.about = "Processes",
        .base.text = "CPU, memory and I/O; the cost is for each one that runs",
    };
    AUTO_CLOSE int stat_fd = proc_open(getpid(), "stat");
    AUTO_CLOSE int io_fd = proc_open(getpid(), "io");
    struct timing timing = {0};
    struct proc_stat stat;
    struct err err;
    char text[512];

    if (proc_check(&err) != 0) {
        finding.base.severity = SEVERITY_FAIL;
        finding.base.text = err.text;
        probe_report(probe, &finding);
        return;
    }
    if (io_fd < 0) {
        finding.base.severity = SEVERITY_WARN;
        finding.base.text = "no I/O counts: the kernel lacks CONFIG_TASK_IO_ACCOUNTING";
    }
    for (int i = 0; i < TRIES; i++) {
        int64_t began_us = clock_now_us();

        proc_reread_stat(stat_fd, &stat);
        fs_reread(io_fd, text, sizeof(text));
        timing_add(&timing, (struct reading){0}, began_us);
    }
    finding.cost_s = timing_cost_s(&timing);
    probe_report(probe, &finding);
}

/* Fail, with the reason, unless our cgroup's peak of memory would be the command's alone.  Set
 * *cost_s if the peak can be read at all. */
static int check_cgroup_peak(double *cost_s, struct err *err)
{
    struct cgroup cgroup;

    if (cgroup_find_own(&cgroup, err) != 0)
        return -1;

    AUTO_CLOSE int fd = cgroup_open_peak(&cgroup, err);
    if (fd < 0)
        return -1;

    int64_t began_us = clock_now_us();
    if (!fs_reread_number(fd).known)
        return err_set(err, 0, "the cgroup's peak cannot be read");

    int64_t took_us = clock_now_us() - began_us;
    *cost_s = clock_seconds(MAX(took_us, 1));
    if (!cgroup_holds_only(&cgroup, getppid()))
        return err_set(err, 0,
                       "other processes share this cgroup; a Slurm task or 'systemd-run --user "
                       "--scope' has its own");
    return 0;
}

static void probe_peak_memory(const struct doctor_probe *probe)
{
    struct doctor_finding finding = {
        .base.id = "memory.cgroup",
        .base.severity = SEVERITY_OK,
        .base.about = "Peak memory",
        .base.text = "from the cgroup, file cache included",
    };
    struct err err;

    if (check_cgroup_peak(&finding.cost_s, &err) != 0) {
        err_prefix(&err, "only a lower bound");
        finding.base.severity = SEVERITY_WARN;
        finding.base.text = err.text;
    }
    probe_report(probe, &finding);
}

static void probe_cpufreq(const struct doctor_probe *probe)
{
    struct doctor_finding finding = {
        .base.id = "cpu.frequency",
        .base.severity = SEVERITY_OK,
        .base.about = "CPU frequency",
        .base.text = "from cpufreq",
    };
    struct cpufreq cpufreq;
    struct timing timing = {0};
    struct err err;

    if (cpufreq_open(&cpufreq, probe->root, &err) != 0) {
        finding.base.severity = SEVERITY_OFF;
        finding.base.text = err.text;
    } else if (cpufreq.nominal_mhz.known) {
        finding.base.severity = SEVERITY_WARN;
        finding.base.text = "nominal only: no cpufreq driver is loaded";
    } else {
        for (int i = 0; i < TRIES; i++) {
            int64_t began_us = clock_now_us();
            int cpu = sched_getcpu();
            struct reading mhz = cpufreq_read_mhz(&cpufreq, (unsigned)MAX(cpu, 0));

            timing_add(&timing, mhz, began_us);
        }
    }
    finding.cost_s = timing_cost_s(&timing);
    probe_report(probe, &finding);
}

void probe_processes(const struct doctor_probe *probe)
{
    probe_proc(probe);
    probe_peak_memory(probe);
    probe_cpufreq(probe);
}

struct watched_source {
    struct meter_list list;
    struct timing timing;
    struct err why;
};

/* Read each of the source's meters once.  The period is the first meter's, and the cost is of them
 * all. */
static void read_source(struct watched_source *source)
{
    int64_t began_us = clock_now_us();

    for (size_t i = 0; i < source->list.count; i++)
        meter_update(&source->list.meters[i], began_us);
    timing_add(&source->timing, source->list.meters[0].inputs[0].counter.state.last, began_us);
}

static bool measures_energy(const struct watched_source *source)
{
    return source->list.count > 0 && meter_counts_energy(&source->list.meters[0]);
}

static void read_energy_sources(void *arg)
{
    struct watched_source *sources = arg;

    for (size_t i = 0; i < meter_source_count; i++)
        if (measures_energy(&sources[i]))
            read_source(&sources[i]);
}

static void report_source(const struct doctor_probe *probe, const struct meter_source *kind,
                          const struct watched_source *source)
{
    char id[32];
    char names[256] = "";
    struct doctor_finding finding = {
        .base.id = id,
        .base.severity = SEVERITY_OK,
        .base.about = kind->title,
        .base.text = names,
        .cost_s = timing_cost_s(&source->timing),
        .period_s = timing_period_s(&source->timing),
        .period_seen = true,
    };

    text_format(id, sizeof(id), "node.%s", kind->id);
    for (size_t i = 0; i < source->list.count; i++)
        text_list_append(names, sizeof(names), ", ", source->list.meters[i].name);
    if (source->list.count == 0) {
        finding.base.severity = source->why.code == ENOENT ? SEVERITY_OFF : SEVERITY_FAIL;
        finding.base.text = source->why.text;
    }
    probe_report(probe, &finding);
}

void probe_meters(const struct doctor_probe *probe)
{
    AUTO_FREE struct watched_source *sources = array_new(meter_source_count, sizeof(*sources));
    bool any_energy = false;

    if (!sources)
        return;
    for (size_t i = 0; i < meter_source_count; i++) {
        if (meter_find(&meter_sources[i], probe->root, &sources[i].list, &sources[i].why) == 0)
            read_source(&sources[i]);
        if (measures_energy(&sources[i]))
            any_energy = true;
    }

    /* Traffic counters change with the traffic, so they have no period to wait for. */
    if (any_energy)
        probe_watch(read_energy_sources, sources);
    for (size_t i = 0; i < meter_source_count; i++) {
        report_source(probe, &meter_sources[i], &sources[i]);
        meter_list_free(&sources[i].list);
    }
}
