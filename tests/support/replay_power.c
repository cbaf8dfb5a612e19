/* replay-power MAJOR MINOR FROM UNTIL: lines of "SECONDS WATTS" on stdin are a log of a GPU's plain
 * power reading.  Prints the low, middle and high joules that a run between the two times gets. */
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "gpu/energy.h"
#include "gpu/nvidia.h"
#include "report/estimate.h"

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;

    const struct gpu_sensor sensor =
        nvidia_sensor((int)strtol(argv[1], NULL, 10), (int)strtol(argv[2], NULL, 10), false);
    int64_t from_us = llround(strtod(argv[3], NULL) * 1e6),
            until_us = llround(strtod(argv[4], NULL) * 1e6);
    struct energy energy = {.period_us = sensor.period_us};
    struct gpu_power held = {0};
    int64_t poll_us = from_us;
    char line[128], *rest;

    while (fgets(line, sizeof(line), stdin)) {
        int64_t time_us = llround(strtod(line, &rest) * 1e6);

        for (; poll_us < MIN(time_us, until_us); poll_us += sensor.period_us)
            energy_add(&energy, &held, poll_us);
        if (time_us > until_us)
            break;
        held.power_uw = reading_of((uint64_t)llround(strtod(rest, NULL) * 1e6));
    }
    energy_add(&energy, &held, until_us);
    energy_finish(&energy);

    const struct estimate estimate = estimate_energy(&(struct evidence){
        .span = {.joules = energy.joules, .integrated_s = clock_seconds(energy.integrated_us)},
        .seconds = clock_seconds(until_us - from_us),
        .occurrences = 1,
        .period_s = clock_seconds(sensor.period_us),
        .window_s = clock_seconds(sensor.window_us),
        .least_w = (double)energy.least_uw.value / 1e6,
        .greatest_w = (double)energy.greatest_uw.value / 1e6,
        .limit_w = NAN,
    });
    printf("%.1f %.1f %.1f\n", estimate.low_joules, estimate.joules, estimate.high_joules);
    return 0;
}
