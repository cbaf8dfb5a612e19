#include "doctor/doctor.h"

#include <math.h>
#include <string.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/units.h"
#include "doctor/probes/probe.h"
#include "job/place.h"

enum { DOCTOR_JSON_VERSION = 1 };

/* Without persistence mode, a healthy NVIDIA driver takes seconds to start. */
#define DEADLINE_US (8 * SECOND_US)

static const struct group {
    const char *id, *title, *stuck;
    void (*probe)(const struct doctor_probe *probe);
} groups[] = {
    {"gpu.hung", "GPU driver", "if nvidia-smi hangs too, tell an administrator", probe_gpus},
    {"host.hung", "Processes", "a read of /proc or the cgroup is stuck", probe_processes},
    {"host.hung", "Node meters", "a read of /sys is stuck", probe_meters},
    {"host.hung", "Installation", "a read of the site's files is stuck", probe_site},
};

struct job {
    const struct group *group;
    const struct doctor_options *options;
    struct child child;
    struct buf output;
};

static void probe_main(int fd, void *arg)
{
    const struct job *job = arg;

    job->group->probe(&(struct doctor_probe){
        fd, fs_open_root(job->options->settings->sys_root, NULL), job->options});
    fs_write_all(fd, "true\n", strlen("true\n")); /* the end, as opposed to a crash */
}

static void collect(struct job *job, int64_t deadline_us, json_t *sources)
{
    bool finished = false, timed_out = !probe_collect(&job->child, &job->output, deadline_us);
    char detail[256];

    for (const char *line = buf_text(&job->output); line; line = text_next_line(line)) {
        AUTO_JSON json_t *value = json_loadb(line, strcspn(line, "\n"), JSON_DECODE_ANY, NULL);

        finished = json_is_true(value);
        if (json_is_object(value))
            json_array_append(sources, value);
    }
    if (timed_out)
        text_format(detail, sizeof(detail), "no answer in %s; %s",
                    units_duration(clock_seconds(DEADLINE_US)).text, job->group->stuck);
    if (!finished)
        json_array_append_new(
            sources,
            finding_json(&(struct doctor_finding){
                .id = job->group->id,
                .title = job->group->title,
                .status = STATUS_FAILED,
                .detail =
                    timed_out ? detail : "the process that reads it crashed, or could not start"}));
}

/* The shortest interval between rows that is both informative and cheap. */
static double sensible_interval_s(const json_t *sources)
{
    static const double steps_s[] = {0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10};
    double row_cost_s = 0, gpu_period_s = NAN;
    size_t step = 0;

    for (size_t i = 0; i < json_array_size(sources); i++) {
        const json_t *source = json_array_get(sources, i);

        row_cost_s += fmax(json_real_at(source, "read_seconds"), 0);
        if (strcmp(json_text_at(source, "id"), "gpu") == 0)
            gpu_period_s = fmin(gpu_period_s, json_real_at(source, "period_seconds"));
    }

    /* An observed period is a little off, and must not be rounded up to the next step. */
    double least_s = fmax(row_cost_s / AFFORDABLE_SHARE, 0.8 * gpu_period_s);
    while (step + 1 < COUNT_OF(steps_s) && steps_s[step] < least_s)
        step++;
    return steps_s[step];
}

static json_t *place_json(void)
{
    struct job_place place;
    char text[1024];

    job_place_read(&place);
    job_place_explain(&place, text, sizeof(text));
    return json_object_of((struct json_member[]){
        {"text", json_from_text(text_append(text, sizeof(text), "."))},
        {"job_id", json_from_text(*place.job ? place.job : NULL)},
        {"step", json_from_text(*place.step ? place.step : NULL)},
        {"off_allocation", json_boolean(place.off_allocation)},
        {0},
    });
}

json_t *doctor_examine(const struct doctor_options *options)
{
    int64_t deadline_us = clock_now_us() + DEADLINE_US;
    struct job jobs[COUNT_OF(groups)];
    json_t *sources = json_array();

    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        jobs[i] = (struct job){.group = &groups[i], .options = options};
        child_start(&jobs[i].child, "gw-probe", CHILD_DIES_WITH_US, probe_main, &jobs[i], NULL);
    }
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        collect(&jobs[i], deadline_us, sources);
        child_kill(&jobs[i].child);
        child_wait(&jobs[i].child, clock_now_us() + 200 * MS_US);
        buf_free(&jobs[i].output);
    }
    return json_pack("{sisososo}", "version", DOCTOR_JSON_VERSION, "place", place_json(),
                     "shortest_interval_seconds", json_from_real(sensible_interval_s(sources)),
                     "sources", sources);
}
