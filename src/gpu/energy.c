#include "gpu/energy.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/median.h"

/* A counter refreshes every 20 to 100 ms.  One that stands this long under power is stuck. */
#define STUCK_US SECOND_US

#define PUNCTUAL_WITHIN_US (2 * MS_US)

/* Of the steps after a run, the first two may hold its end. */
enum { FEWEST_TO_OUTVOTE = 5 };

/* How much of a GPU's load its power readings may miss, if it does not give its limit. */
#define USUAL_SWING_W 500.0

/* By this factor a working counter and working power readings have been seen to differ. */
#define WORST_GAIN 2.0

/* A counter that has paused must come back with this much of what is expected. */
#define MADE_UP_SHARE 0.8

/* The first step may cover time before our first reading, so one jump is forgiven. */
enum { JUMPS_TO_GIVE_UP = 2 };

static double watts_of(struct reading power_uw)
{
    return (double)power_uw.value / 1e6;
}

static struct reading microwatts_of(double watts)
{
    return reading_of((uint64_t)llround(watts * 1e6));
}

/* Return the GPU's highest power limit, or `if_unknown_w`. */
static double limit_w(const struct energy *energy, double if_unknown_w)
{
    if (!energy->highest_limit_uw.known)
        return if_unknown_w;
    return watts_of(energy->highest_limit_uw);
}

bool energy_power_is_plausible(struct reading highest_limit_uw, uint64_t power_uw)
{
    double highest_w = ANY_GPU_LIMIT_W;

    if (highest_limit_uw.known)
        highest_w = watts_of(highest_limit_uw);
    return power_is_plausible((double)power_uw / 1e6, highest_w);
}

/* Return the longest step that is integrated.  Readings further apart say nothing about the power
 * between them. */
static int64_t longest_step_us(const struct energy *energy)
{
    return MAX(SECOND_US, 3 * energy->sensor.period_us);
}

static void note_power(struct energy *energy, struct reading power_uw)
{
    reading_keep_min(&energy->least_uw, power_uw);
    reading_keep_max(&energy->greatest_uw, power_uw);
}

/* Return the reading, or an unknown one if the board cannot have drawn it. */
static struct reading screen_power(struct energy *energy, struct reading power_uw)
{
    if (!power_uw.known || energy_power_is_plausible(energy->highest_limit_uw, power_uw.value))
        return power_uw;
    energy->impossible_readings++;
    energy->impossible_uw = power_uw.value;
    return (struct reading){0};
}

/* Add a step to the pending time, and its energy too if the power is known at both its ends. */
static void integrate(struct energy *energy, struct reading power_uw, int64_t step_us)
{
    energy->pending.us += step_us;
    if (!power_uw.known || !energy->last_power_uw.known || step_us > longest_step_us(energy))
        return;

    double watts = (watts_of(power_uw) + watts_of(energy->last_power_uw)) / 2;
    energy->pending.joules += watts * clock_seconds(step_us);
    energy->pending.integrated_us += step_us;
}

static bool power_covers_pending(const struct energy *energy)
{
    return energy->pending.integrated_us == energy->pending.us;
}

static void clear_pending(struct energy *energy)
{
    energy->pending = (typeof(energy->pending)){0};
}

/* Count the pending time by its integrated power, less what is owed for a spike. */
static void settle_by_power(struct energy *energy)
{
    double paid_j = fmin(energy->owed_j, energy->pending.joules);

    energy->owed_j -= paid_j;
    energy->joules += energy->pending.joules - paid_j;
    energy->integrated_us += energy->pending.integrated_us;
    clear_pending(energy);
}

/* Count the pending time by power, because the counter has failed.  It may have begun to in its
 * last step, so that step's shortfall is made up too. */
static void replace_counter(struct energy *energy)
{
    energy->joules += energy->shortfall_j;
    energy->shortfall_j = 0;
    settle_by_power(energy);
}

/* Return true if the counter moves once in a period, and not all the time. */
static bool moves_in_steps(const struct energy *energy)
{
    return !energy->sensor.assumed || energy->votes_for_steps > 0;
}

/* Return the seconds that such a counter covers between two readings `span_us` apart. */
static double whole_periods_s(const struct energy *energy, int64_t span_us)
{
    double period_s = clock_seconds(energy->sensor.period_us);

    return fmax(round(clock_seconds(span_us) / period_s), 1) * period_s;
}

/* Return true if one of two slopes has a refresh that was the other's, as when a reading comes just
 * as the counter refreshes.  That doubles the one, or halves the other, or both. */
static bool differ_by_a_refresh(double one_w, double other_w)
{
    double doublings = fabs(log2(one_w / other_w));

    return fabs(doublings - 1) < 0.05 || fabs(doublings - 2) < 0.05;
}

/* Note the slope of the pending time, in which the counter rose by `joules`.  Readings are never
 * quite evenly spaced, so at a steady power the slope holds still over whole periods if the counter
 * moves in steps, and over the time between the readings if it does not. */
static void take_slope(struct energy *energy, double joules)
{
    double *recent_w = energy->refresh_w;
    double counter_w = joules / clock_seconds(energy->pending.us);
    double refresh_w = joules / whole_periods_s(energy, energy->pending.us);
    double change_by_time_w = fabs(counter_w - energy->counter_w);
    double change_by_periods_w = fabs(refresh_w - recent_w[0]);

    if (change_by_periods_w < change_by_time_w / 2 || differ_by_a_refresh(refresh_w, recent_w[0]))
        energy->votes_for_steps++;
    else if (change_by_time_w < change_by_periods_w / 2)
        energy->votes_for_steps--;
    energy->counter_w = counter_w;
    memmove(recent_w + 1, recent_w, (ENERGY_MAX_RETAKES - 1) * sizeof(*recent_w));
    recent_w[0] = refresh_w;
    energy->slopes++;
}

/* Count the pending time as the `joules` by which the counter rose. */
static void settle_by_counter(struct energy *energy, double joules)
{
    bool has_slope = energy->pending.us > 0 && energy->pending.us >= energy->sensor.period_us / 2;

    if (has_slope)
        take_slope(energy, joules);
    energy->shortfall_j = 0;
    if (power_covers_pending(energy)) {
        energy->shortfall_j = fmax(energy->pending.joules - joules, 0);
        energy->check_counter_j += joules;
        energy->check_power_j += energy->pending.joules;
    } else if (has_slope && power_is_plausible(energy->counter_w, limit_w(energy, INFINITY))) {
        /* With no power reading, the counter's slope is all there is to show. */
        note_power(energy, microwatts_of(energy->counter_w));
    }
    energy->joules += joules;
    energy->counter_us += energy->pending.us;
    clear_pending(energy);
}

/* Return true if a step holds more than the power readings saw, and more than their lag or the
 * board's limit can explain. */
static bool outruns_power(const struct energy *energy, double joules)
{
    double lag_s = clock_seconds(2 * energy->sensor.period_us + energy->sensor.window_us);
    double span_s = clock_seconds(energy->pending.us + energy->sensor.period_us);
    double by_lag_j = WORST_GAIN * energy->pending.joules + lag_s * limit_w(energy, USUAL_SWING_W);
    double by_limit_j =
        fmax(span_s * limit_w(energy, INFINITY), SUSTAINED_OVERSHOOT * energy->pending.joules);
    double most_j = fmin(by_lag_j, by_limit_j);

    return power_covers_pending(energy) && joules > most_j + energy->shortfall_j;
}

/* Count a rise of the counter.  A load that keeps in step with the power sensor makes every step
 * outrun the readings, and a jump makes only one do so.  So the first such step is withheld until
 * the next shows which it was. */
static void take_rise(struct energy *energy, double joules)
{
    bool outran_before = energy->outruns_power;
    double withheld_j = energy->withheld_j;

    energy->outruns_power = outruns_power(energy, joules);
    energy->withheld_j = 0;
    if (energy->outruns_power && !outran_before) {
        energy->withheld_j = joules - energy->pending.joules;
        settle_by_power(energy);
        return;
    }
    settle_by_counter(energy, joules);
    if (energy->outruns_power)
        energy->joules += withheld_j;
    else if (withheld_j > 0)
        energy->jumps++;
}

/* Return true if the counter stood still, and has gone on without making up for that time. */
static bool lost_time(const struct energy *energy, double joules)
{
    double expected_j = energy->counter_w * clock_seconds(energy->pending.us);

    if (power_covers_pending(energy))
        expected_j = energy->pending.joules;
    return energy->pending.stood_still && joules < MADE_UP_SHARE * expected_j;
}

/* Note a fall of the counter.  The first may be the end of a spike that was small enough to be
 * counted.  The counter is then ahead of the power readings by that much, which is taken off the
 * rows that follow. */
static void take_dip(struct energy *energy, double fall_j)
{
    double ahead_j = energy->check_counter_j - energy->check_power_j + energy->shortfall_j;

    energy->dips++;
    if (energy->dips == 1 && power_covers_pending(energy))
        energy->owed_j = fmin(fmax(ahead_j, 0), fall_j + energy->pending.joules);
}

/* Settle the pending time now that the counter has a new value: by its rise if that can be trusted,
 * and otherwise by power. */
static void take_counter(struct energy *energy, const struct gpu_power *reading)
{
    /* A value may be a period old.  A counter that was stuck may make up for any time. */
    double span_s = clock_seconds(energy->pending.us + energy->sensor.period_us);
    double most_j = POWER_OVERSHOOT * limit_w(energy, ANY_GPU_LIMIT_W) * span_s;
    double fall_j = (double)rise(reading->energy_uj.value, energy->counter.last.value) / 1e6;
    struct counter_step step = counter_take(&energy->counter, reading->energy_uj.value,
                                            (uint64_t)(most_j * 1e6), reading->energy_wraps_at_uj);

    if (step.kind == COUNTER_RESTARTED)
        energy->resets++;
    if (step.kind == COUNTER_DIPPED)
        take_dip(energy, fall_j);
    if (step.kind == COUNTER_JUMPED && energy->counter_trusted)
        energy->jumps++;

    /* Its smaller faults would go unnoticed, so a counter with large ones is the last resort. */
    bool is_faulty = energy->dips > 0 || energy->jumps >= JUMPS_TO_GIVE_UP;
    bool given_up = is_faulty && power_covers_pending(energy);
    bool rose = step.kind == COUNTER_ROSE && energy->counter_trusted;
    double rise_j = (double)step.rise / 1e6;

    if (rose && !given_up && !lost_time(energy, rise_j))
        take_rise(energy, rise_j);
    else
        replace_counter(energy);
    energy->counter_trusted = true;
}

/* Take the counter if it has moved, give it up if it is stuck, or else go on waiting for it. */
static void follow_counter(struct energy *energy, const struct gpu_power *reading)
{
    const struct reading last = energy->counter.last;
    const struct reading now = reading->energy_uj;
    bool is_stuck = !reading->counter_skipped && energy->pending.integrated_us >= STUCK_US;

    if (now.known && (!last.known || now.value != last.value)) {
        take_counter(energy, reading);
    } else if (!energy->counter_trusted || is_stuck) {
        /* If it moves again it may make up for lost time, so that step must not be counted. */
        energy->counter_trusted = false;
        if (last.known)
            energy->stuck_us += energy->pending.integrated_us;
        replace_counter(energy);
    } else if (now.known && energy->pending.us > 5 * energy->sensor.period_us / 2) {
        energy->pending.stood_still = true;
    }
}

static void count_punctual(struct energy *energy, int64_t now_us)
{
    int64_t late_us = (now_us - energy->first_us) % MAX(energy->sensor.period_us, 1);

    if (late_us > PUNCTUAL_WITHIN_US)
        energy->punctual = 0;
    else if (energy->pending.us == 0) /* the counter has moved */
        energy->punctual++;
}

void energy_add(struct energy *energy, const struct gpu_power *reading, int64_t now_us)
{
    struct reading power_uw = screen_power(energy, reading->power_uw);

    if (energy->started) {
        integrate(energy, power_uw, now_us - energy->last_us);
    } else {
        energy->first_us = now_us;
        energy->first_power_uw = power_uw;
    }
    follow_counter(energy, reading);
    note_power(energy, power_uw);
    count_punctual(energy, now_us);
    energy->started = true;
    energy->last_us = now_us;
    energy->last_power_uw = power_uw;
}

int64_t energy_covered_us(const struct energy *energy)
{
    return energy->counter_us + energy->integrated_us;
}

bool energy_total_is_plausible(const struct energy *energy)
{
    return energy_is_plausible(energy->joules, clock_seconds(energy_covered_us(energy)),
                               limit_w(energy, ANY_GPU_LIMIT_W));
}

void energy_finish(struct energy *energy)
{
    /* A working counter is up to one refresh behind at the end, as it was at the start, and on
     * average the two cancel. */
    if (energy->counter_trusted && energy->counter_us > 0 && energy->pending.us <= STUCK_US / 4) {
        energy->counter_us += energy->pending.us;
        clear_pending(energy);
        return;
    }
    if (energy->counter_trusted && energy->pending.integrated_us >= STUCK_US / 2)
        energy->stuck_us += energy->pending.integrated_us;
    settle_by_power(energy);
}

/* Return true if the power just outside a run must be taken from the counter's slope: there is no
 * power reading, or it is a mean over too long a time. */
static bool needs_slope(const struct energy *energy)
{
    return energy->counter_trusted &&
           (!energy->last_power_uw.known || energy->sensor.window_us > energy->sensor.period_us);
}

/* Return the time of the first reading that has all of the run in it. */
static int64_t tail_end_us(const struct energy *energy)
{
    int64_t period_us = energy->sensor.period_us;
    int64_t window_us = energy->sensor.window_us;

    if (needs_slope(energy))
        window_us = period_us;
    return clock_next_tick_us(energy->first_us, period_us, energy->last_us + period_us + window_us);
}

/* Return true if one of the last readings has a refresh that was another's. */
static bool has_misplaced_refresh(const struct energy *tail)
{
    if (tail->pending.us > 0)
        return !tail->pending.stood_still;
    return differ_by_a_refresh(tail->refresh_w[0], tail->refresh_w[1]);
}

/* Return true if the tail's last two readings should be taken again.  An unknown counter may or may
 * not move in steps, and only punctual readings give the same figure either way.  A slope needs
 * them too, since a late reading may hold one refresh more. */
static bool needs_retake(const struct energy *energy, const struct energy *tail)
{
    bool needs_punctual = energy->sensor.assumed || needs_slope(tail);
    bool is_doubtful = tail->punctual < 2 || has_misplaced_refresh(tail);

    return needs_punctual && tail->counter_trusted && is_doubtful &&
           tail->last_us < tail_end_us(energy) + ENERGY_MAX_RETAKES * energy->sensor.period_us;
}

int64_t energy_tail_next_us(const struct energy *energy, const struct energy *tail)
{
    if (tail->last_us >= tail_end_us(energy) && !needs_retake(energy, tail))
        return NEVER_US;
    return clock_next_tick_us(energy->first_us, energy->sensor.period_us,
                              MAX(energy->last_us, tail->last_us));
}

/* Return the counter's slope after the run.  If a refresh is still misplaced after the retakes,
 * the steps since the run outvote it.  A stall may have left too few of those. */
static double slope_after_w(const struct energy *energy, const struct energy *tail)
{
    size_t count = MIN(rise(energy->slopes, tail->slopes), ENERGY_MAX_RETAKES);
    double recent_w[ENERGY_MAX_RETAKES];

    if (!moves_in_steps(tail))
        return tail->counter_w;
    if (!has_misplaced_refresh(tail) || count < FEWEST_TO_OUTVOTE)
        return tail->refresh_w[0];
    memcpy(recent_w, tail->refresh_w, sizeof(recent_w));
    return median_of(recent_w, count);
}

/* Return the mean power over the time that `tail` covers and the run does not.  Some of that time
 * is before the run, since the first reading was already old. */
static double outside_w(const struct energy *energy, const struct energy *tail, bool by_counter,
                        double outside_s)
{
    int64_t lag_us = tail->sensor.period_us;

    if (needs_slope(tail))
        return slope_after_w(energy, tail);
    if (!tail->first_power_uw.known)
        return watts_of(tail->last_power_uw);
    if (!by_counter)
        lag_us += tail->sensor.window_us;

    double before_share = clock_seconds(lag_us) / 2 / outside_s;
    return before_share * watts_of(tail->first_power_uw) +
           (1 - before_share) * watts_of(tail->last_power_uw);
}

/* Return the run's joules according to `tail`, which one source covers from the run's last step on.
 */
static double joules_of_run(const struct energy *energy, const struct energy *tail, bool by_counter)
{
    double period_s = clock_seconds(tail->sensor.period_us);
    double run_s = clock_seconds(energy->last_us - energy->first_us);
    double all_s = clock_seconds(tail->last_us - tail->first_us);

    if (by_counter && moves_in_steps(tail))
        all_s = whole_periods_s(tail, tail->last_us - tail->first_us);

    double watts = outside_w(energy, tail, by_counter, all_s - run_s);
    double joules = tail->joules - watts * (all_s - run_s);

    /* If a reading was late just as the counter refreshed, it holds exactly one period more. */
    double excess_j = joules - watts * run_s;
    double refresh_j = watts * period_s;
    if (by_counter && fabs(fabs(excess_j) - refresh_j) < 0.05 * refresh_j)
        return joules - copysign(refresh_j, excess_j);
    return joules;
}

void energy_finish_with_tail(struct energy *energy, const struct energy *tail)
{
    int64_t span_us = energy->pending.us + tail->last_us - energy->last_us;
    bool by_counter = tail->counter_us - energy->counter_us == span_us;
    bool by_power = tail->integrated_us - energy->integrated_us == span_us;

    if (tail->pending.stood_still && tail->counter_us == energy->counter_us)
        replace_counter(energy);
    if (tail->last_us < tail_end_us(energy) || (!by_counter && !by_power)) {
        energy_finish(energy);
        return;
    }
    energy->joules = fmax(joules_of_run(energy, tail, by_counter), 0);
    if (by_counter)
        energy->counter_us += energy->pending.us;
    else
        energy->integrated_us += energy->pending.us;
    clear_pending(energy);
    reading_keep_max(&energy->greatest_uw, tail->greatest_uw);

    /* The counter may hold a burst that fell between the power readings. */
    double covered_s = clock_seconds(energy_covered_us(energy));
    if (by_counter && covered_s > 0) {
        double mean_w = fmin(energy->joules / covered_s, limit_w(energy, ANY_GPU_LIMIT_W));

        note_power(energy, microwatts_of(mean_w));
    }
}
