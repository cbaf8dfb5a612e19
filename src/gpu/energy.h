/* energy.h - turn a GPU's power and counter readings into energy.  No I/O happens here.
 *
 * The counter is used while it moves as a counter can.  Where it is absent, stuck or faulty,
 * integrated power stands in.  Where both are missing, the time is left uncovered, unless the
 * counter comes back and bridges it.  docs/energy.md gives the reasons.
 */
#ifndef GPU_ENERGY_H
#define GPU_ENERGY_H

#include "base/plausible.h"
#include "gpu/device.h"

/* So many more readings may be taken after a run, where the usual ones are in doubt. */
enum { ENERGY_MAX_RETAKES = 5 };

/* Set the first two members, and zero the rest. */
struct energy {
    struct gpu_sensor sensor;
    struct reading highest_limit_uw; /* as in struct gpu_device */

    double joules;
    int64_t counter_us, integrated_us; /* the time that each source covers in `joules` */
    int64_t stuck_us; /* of integrated_us, while the counter stood still or failed */
    double check_counter_j, check_power_j; /* both sources, over the time when both worked */
    unsigned resets, dips, jumps;          /* of the counter */
    unsigned impossible_readings;          /* of power */
    uint64_t impossible_uw;                /* the last of those */

    /* The extremes of power, since the caller last cleared them. */
    struct reading least_uw, greatest_uw;

    bool started;
    int64_t first_us, last_us;
    struct reading first_power_uw, last_power_uw; /* unknown if impossible */
    struct counter_state counter;
    bool counter_trusted; /* its next step will cover `pending`, and no more */
    double counter_w;     /* its slope in the last step that was used */
    unsigned punctual;    /* steps of the counter in a row that were read in time with the first */
    double shortfall_j;   /* by how much that step was below integrated power */
    double withheld_j;    /* of a step that the power readings did not bear out */
    double owed_j;        /* counted in a spike that the counter has since taken back */
    bool outruns_power;   /* the last step was such a one */

    /* Its slopes over the whole refreshes that the last steps hold, the latest first. */
    double refresh_w[ENERGY_MAX_RETAKES];
    uint64_t slopes;     /* how many have been taken */
    int votes_for_steps; /* less those against: that it moves in steps, and not smoothly */

    struct {
        int64_t us, integrated_us;
        double joules;
        bool stood_still; /* it was read, and had missed a refresh or two */
    } pending;            /* since the counter last moved */
};

/* Return true if a GPU with this highest limit, which may be unknown, can draw `power_uw`. */
bool energy_power_is_plausible(struct reading highest_limit_uw, uint64_t power_uw);

/* Take in a reading that was made at `now_us`.  Its time may stay pending until the counter next
 * moves. */
void energy_add(struct energy *energy, const struct gpu_power *reading, int64_t now_us);

/* Return how much time energy->joules covers. */
int64_t energy_covered_us(const struct energy *energy);

/* Return false if readings that each are possible add up to more than the board can draw for so
 * long. */
bool energy_total_is_plausible(const struct energy *energy);

/* Settle the time since the counter last moved.  Call it after the last reading. */
void energy_finish(struct energy *energy);

/* A sensor shows work late, so the last reading of a run lacks the run's end.  A tail is a copy of
 * `energy` from before that reading, which goes on to take one in each period after the run. Return
 * when the tail's next reading is due, or NEVER_US once it has the whole run. */
int64_t energy_tail_next_us(const struct energy *energy, const struct energy *tail);

/* In place of energy_finish(): add what the tail shows of the run, and take out what was drawn just
 * before and after it.  So the joules may also fall. */
void energy_finish_with_tail(struct energy *energy, const struct energy *tail);

#endif
