/* energy.h - turn a GPU's power and counter readings into energy.  No I/O happens here.
 *
 * The counter is used while it moves.  Where it is absent, stuck or reset, integrated power stands
 * in.  Where both are missing, the time is left uncovered, unless the counter comes back and
 * bridges it.  docs/energy.md gives the reasons.
 */
#ifndef GPU_ENERGY_H
#define GPU_ENERGY_H

#include "gpu/gpu.h"

/* Set `period_us` to the sensor's, and zero the rest. */
struct energy {
    int64_t period_us;

    double joules;
    int64_t counter_us, integrated_us; /* the time that each source covers in `joules` */
    int64_t stuck_us; /* of integrated_us, while the counter stood still or failed */
    unsigned resets;
    double check_counter_j, check_power_j; /* both sources, over the time when both worked */

    /* Since the caller last cleared them. */
    struct reading least_uw, greatest_uw;

    bool started;
    int64_t last_us;
    struct reading last_power_uw;
    bool counter_trusted; /* its next step will cover `pending`, and no more */
    struct reading last_counter_uj;
    struct {
        int64_t us, integrated_us;
        double joules;
    } pending; /* since the counter last moved */
};

void energy_add(struct energy *energy, const struct gpu_power *reading, int64_t now_us);

/* After the last reading: settle the time since the counter last moved. */
void energy_finish(struct energy *energy);

#endif
