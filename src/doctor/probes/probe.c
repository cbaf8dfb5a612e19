#include "doctor/probes/probe.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/fs.h"

#define WATCH_US (900 * MS_US)
#define WATCH_STEP_US (2 * MS_US)

const struct finding_words doctor_words = {
    .severity_key = "status",
    .about_key = "title",
    .names = {[SEVERITY_OFF] = "absent",
              [SEVERITY_OK] = "ok",
              [SEVERITY_WARN] = "limited",
              [SEVERITY_FAIL] = "failed"},
    .label_columns = 9,
};

json_t *doctor_finding_json(const struct doctor_finding *finding)
{
    json_t *object = finding_to_json(&finding->base, &doctor_words);
    const char *section = "measuring";
    const char *period_basis = NULL;
    double cost_s = NAN;
    double period_s = NAN;

    if (finding->of_site)
        section = "site";
    if (finding->cost_s > 0)
        cost_s = fmax(finding->cost_s, 1e-6);
    if (finding->period_s > 0) {
        period_s = finding->period_s;
        period_basis = finding->period_seen ? "observed" : "model";
    }
    json_extend(object, (struct json_member[]){
                            {"section", json_string(section)},
                            {"read_seconds", json_from_real(cost_s)},
                            {"period_seconds", json_from_real(period_s)},
                            {"period_basis", json_from_text(period_basis)},
                            {"fix", json_array()},
                            {0},
                        });
    json_object_update(object, finding->extra);
    json_decref(finding->extra);
    return object;
}

void probe_report(const struct doctor_probe *probe, const struct doctor_finding *finding)
{
    AUTO_JSON json_t *object = doctor_finding_json(finding);
    AUTO_FREE char *line = json_dumps(object, JSON_COMPACT);

    if (line && fs_write_all(probe->fd, line, strlen(line)) == 0)
        fs_write_all(probe->fd, "\n", 1);
}

void timing_add(struct timing *timing, struct reading value, int64_t began_us)
{
    timing->reads++;
    timing->busy_us += clock_now_us() - began_us;
    if (value.known && timing->last.known && value.value != timing->last.value) {
        if (timing->changes == 0)
            timing->first_change_us = began_us;
        timing->changes++;
        timing->last_change_us = began_us;
    }
    timing->last = value;
}

double timing_cost_s(const struct timing *timing)
{
    if (timing->reads == 0)
        return 0;
    return clock_seconds(MAX(timing->busy_us, 1)) / (double)timing->reads;
}

double timing_period_s(const struct timing *timing)
{
    if (timing->changes < 3)
        return 0;
    return clock_seconds(timing->last_change_us - timing->first_change_us) /
           (double)(timing->changes - 1);
}

void probe_watch(void (*read)(void *arg), void *arg)
{
    int64_t end_us = clock_now_us() + WATCH_US;

    while (clock_now_us() < end_us) {
        read(arg);
        clock_sleep_for(WATCH_STEP_US);
    }
}
