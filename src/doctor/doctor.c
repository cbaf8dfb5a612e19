#include "doctor/doctor.h"

#include <math.h>
#include <string.h>

#include "base/child_call.h"
#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/units.h"
#include "doctor/probes/probe.h"
#include "job/place.h"

enum { DOCTOR_JSON_VERSION = 1 };

/* Without persistence mode, a healthy NVIDIA driver takes seconds to start. */
#define DEADLINE_US (8 * SECOND_US)

/* Each group of sources is probed by a child of its own, and all at the same time. */
static const struct probe_group {
    const char *id, *title; /* of the finding that says that the probe did not finish */
    const char *advice;     /* for when it hangs */
    void (*probe)(const struct doctor_probe *probe);
} groups[] = {
    {"gpu.hung", "GPU driver", "if nvidia-smi hangs too, tell an administrator", probe_gpus},
    {"host.hung", "Processes", "a read of /proc or the cgroup is stuck", probe_processes},
    {"host.hung", "Node meters", "a read of /sys is stuck", probe_meters},
    {"host.hung", "Installation", "a read of the site's files is stuck", probe_site},
};

struct probe_run {
    const struct probe_group *group;
    const struct doctor_options *options;
    struct child_call call;
};

static void probe_main(int fd, void *arg)
{
    const struct probe_run *run = arg;
    const struct doctor_probe probe = {
        .fd = fd,
        .root = fs_open_root(run->options->settings->sys_root, NULL),
        .options = run->options,
    };

    run->group->probe(&probe);
}

/* Wait for the probe, and append its findings to `sources`.  If it hangs or crashes, append those
 * that it had sent, and one more that says what happened. */
static void finish_probe(struct probe_run *run, json_t *sources)
{
    enum child_outcome outcome = child_call_finish(&run->call);

    for (const char *line = buf_text(&run->call.answer); line; line = text_next_line(line)) {
        json_t *source = json_parse(line, strcspn(line, "\n"), 0, NULL);

        if (source)
            json_array_append_new(sources, source);
    }
    child_call_free(&run->call);
    if (outcome == CHILD_OK)
        return;

    char detail[256] = "the process that reads it crashed, or could not start";
    const struct doctor_finding finding = {
        .base.id = run->group->id,
        .base.severity = SEVERITY_FAIL,
        .base.about = run->group->title,
        .base.text = detail,
    };

    if (outcome == CHILD_TIMED_OUT)
        text_format(detail, sizeof(detail), "no answer in %s; %s",
                    units_duration(clock_seconds(DEADLINE_US)).text, run->group->advice);
    json_array_append_new(sources, doctor_finding_json(&finding));
}

/* Return the shortest interval between rows that is both informative and cheap. */
static double sensible_interval_s(const json_t *sources)
{
    static const double steps_s[] = {0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10};
    double row_cost_s = 0;
    double gpu_period_s = NAN;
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

/* Return where this process runs: in which job and step, if any. */
static json_t *place_json(void)
{
    struct job_place place;
    char text[1024];

    job_place_read(&place);
    job_place_explain(&place, text, sizeof(text));
    text_append(text, sizeof(text), ".");
    return json_object_of((struct json_member[]){
        {"text", json_from_text(text)},
        {"job_id", json_text_or_null(place.job)},
        {"step", json_text_or_null(place.step)},
        {"off_allocation", json_boolean(place.off_allocation)},
        {0},
    });
}

json_t *doctor_examine(const struct doctor_options *options)
{
    int64_t deadline_us = clock_now_us() + DEADLINE_US;
    struct probe_run runs[COUNT_OF(groups)];
    json_t *sources = json_array();

    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        struct probe_run *run = &runs[i];

        run->group = &groups[i];
        run->options = options;
        run->call = (struct child_call){
            .name = "gw-probe", .work = probe_main, .arg = run, .deadline_us = deadline_us};
        child_call_start(&run->call);
    }
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        finish_probe(&runs[i], sources);
    return json_object_of((struct json_member[]){
        {"version", json_integer(DOCTOR_JSON_VERSION)},
        {"place", place_json()},
        {"shortest_interval_seconds", json_from_real(sensible_interval_s(sources))},
        {"sources", sources},
        {0},
    });
}
