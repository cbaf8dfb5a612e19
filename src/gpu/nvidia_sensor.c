/* How NVIDIA's power sensors behave.  docs/energy.md gives the source of these figures. */
#include "gpu/nvidia.h"

#include "base/clock.h"

static const struct generation {
    int first, last; /* compute capability, times ten */
    int period_ms, plain_window_ms, instant_window_ms;
    bool assumed;
} generations[] = {
    {0, 59, 100, 1000, 1000, true},  /* Kepler, Maxwell: a slow rise, taken as a long window */
    {60, 72, 20, 10, 10, false},     /* Pascal, Volta */
    {75, 75, 100, 100, 100, false},  /* Turing */
    {80, 80, 100, 25, 25, false},    /* A100, A30 */
    {86, 89, 100, 1000, 100, false}, /* other Ampere, Ada */
    {90, 90, 100, 1000, 25, false},  /* Hopper */
};

static const struct generation newer = {0, 0, 100, 1000, 100, true};

struct gpu_sensor nvidia_sensor(int major, int minor, bool instant)
{
    const struct generation *found = &newer;
    int capability = 10 * major + minor;

    for (size_t i = 0; i < COUNT_OF(generations); i++)
        if (capability >= generations[i].first && capability <= generations[i].last)
            found = &generations[i];
    return (struct gpu_sensor){
        .period_us = found->period_ms * MS_US,
        .window_us = (instant ? found->instant_window_ms : found->plain_window_ms) * MS_US,
        .assumed = found->assumed,
    };
}
