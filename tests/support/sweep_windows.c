/* sweep-windows RECORDING STEP_MS: lines of "UNIX_MS,WATTS" on stdin are a meter's means over 2 ms.
 * For each window of a second or more, with both ends on a grid of STEP_MS, prints its seconds, the
 * meter's joules, and the low, middle and high joules that --from and --to would give. */
#include <math.h>
#include <stdio.h>

#include "report/load/load.h"

#define READING_US (2 * MS_US)

struct meter {
    int64_t first_us;
    double *joules; /* before each reading */
    size_t count;
};

static void read_meter(struct meter *meter)
{
    char line[128], *rest;
    double sum = 0, *slot;

    while (fgets(line, sizeof(line), stdin)) {
        int64_t time_us = strtoll(line, &rest, 10) * MS_US;

        if (*rest != ',' || !(slot = array_push(&meter->joules, &meter->count, sizeof(*slot))))
            continue;
        meter->first_us = meter->first_us ?: time_us;
        *slot = sum;
        sum += strtod(rest + 1, NULL) * clock_seconds(READING_US);
    }
}

static int sweep(const struct recording *recording, const struct meter *meter, size_t step,
                 struct err *err)
{
    struct report_options options = {
        .bounds = {.from.kind = BOUND_AFTER_START, .to.kind = BOUND_AFTER_START}};
    AUTO_REPORT struct report whole = {0};

    if (report_load(&whole, recording, &(struct report_options){0}, err) != 0)
        return -1;

    int64_t lead_us = meter->first_us - llround(whole.summary->start_unix_s * 1e6);
    for (size_t from = 0; from < meter->count; from += step) {
        for (size_t to = from + SECOND_US / READING_US; to < meter->count; to += step) {
            AUTO_REPORT struct report report = {0};

            options.bounds.from.duration_us = lead_us + (int64_t)from * READING_US;
            options.bounds.to.duration_us = lead_us + (int64_t)to * READING_US;
            if (options.bounds.from.duration_us < 0 ||
                clock_seconds(options.bounds.to.duration_us) > whole.summary->wall_s)
                break;
            if (report_load(&report, recording, &options, err) != 0)
                return -1;

            const struct estimate *energy = &report.summary->gpu_energy;
            printf("%.3f %.2f %.2f %.2f %.2f\n", report.summary->wall_s,
                   meter->joules[to] - meter->joules[from], energy->low_joules, energy->joules,
                   energy->high_joules);
        }
    }
    return 0;
}

int main(int argc, char **argv)
{
    AUTO_CATALOG struct catalog catalog = {0};
    struct err err = {0, "usage: sweep-windows RECORDING STEP_MS"};
    size_t step = argc == 3 ? strtoul(argv[2], NULL, 10) * MS_US / READING_US : 0;
    struct meter meter = {0};

    read_meter(&meter);

    bool done = step > 0 && catalog_add_path(&catalog, argv[1], &err) == 0 &&
                catalog_group(&catalog, &err) == 0 &&
                sweep(catalog.recordings, &meter, step, &err) == 0;
    if (!done)
        fprintf(stderr, "%s\n", err.text);
    free(meter.joules);
    return !done;
}
