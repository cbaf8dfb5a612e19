#include "report/estimate.h"

#include <math.h>

/* Against an external meter, boards read from 6% low to 11% high, whatever the vendor's 5 W. */
#define TOLERANCE 0.10
#define TOLERANCE_FLOOR_W 5.0

#define CHECK_WINDOW_S 5.0
#define CHECK_TOLERANCE 0.10

void cross_check_settle(struct cross_check *check)
{
    double excess_j = check->window.counter_j - check->window.power_j;
    double allowed_j = CHECK_TOLERANCE * fmax(check->window.counter_j, check->window.power_j) +
                       2 * check->lag_s * check->window.peak_w;

    if (fabs(excess_j) > allowed_j) {
        check->disagreed_s += check->window.seconds;
        check->counter_over_j += fmax(excess_j, 0);
        check->power_over_j += fmax(-excess_j, 0);
    }
    check->window = (typeof(check->window)){0};
}

void cross_check_add(struct cross_check *check, double counter_j, double power_j, double seconds,
                     double peak_w)
{
    check->counter_j += counter_j;
    check->power_j += power_j;
    check->window.counter_j += counter_j;
    check->window.power_j += power_j;
    check->window.seconds += seconds;
    check->window.peak_w = fmax(check->window.peak_w, peak_w);

    /* Each end of a window may be off by the lag, so a slow sensor needs a longer one. */
    if (check->window.seconds >= fmax(CHECK_WINDOW_S, 20 * check->lag_s))
        cross_check_settle(check);
}

double estimate_shortest_s(double period_s, double window_s)
{
    return fmax(10 * period_s, 5 * (period_s + window_s));
}

struct estimate estimate_none(void)
{
    return (struct estimate){.joules = NAN, .low_joules = NAN, .high_joules = NAN};
}

/* The readings describe a time that began and ended a little before the run did.  The error is what
 * was drawn in that lag at one edge, less what was drawn at the other. */
static double edge_joules(const struct evidence *evidence, double bottom_w, double top_w)
{
    double joules = (evidence->period_s + evidence->window_s / 2) * (top_w - bottom_w);

    /* Each end of a counter is stale by its own amount, so even steady power does not cancel. */
    if (evidence->span.counter_s > 0)
        joules += evidence->period_s * bottom_w;
    return joules * (double)evidence->occurrences;
}

/* One refresh of the counter more or less can give a mean power that was never drawn: kilowatts,
 * in a run of milliseconds.  That much is taken back; more is a real disagreement, and stays. */
static double plausible_joules(const struct evidence *evidence, double covered_s)
{
    double joules = evidence->span.joules;
    double refresh_j =
        evidence->period_s * fmax(evidence->greatest_w, 0) * (double)evidence->occurrences;
    double nearest_j =
        fmin(fmax(joules, evidence->least_w * covered_s), evidence->greatest_w * covered_s);

    return fabs(nearest_j - joules) <= 1.01 * refresh_j ? nearest_j : joules;
}

struct estimate estimate_energy(const struct evidence *evidence)
{
    const struct gpu_span *span = &evidence->span;
    double covered_s = span->counter_s + span->integrated_s;

    if (covered_s <= 0)
        return estimate_none();

    double shortest_s = estimate_shortest_s(evidence->period_s, evidence->window_s);
    bool too_short = evidence->seconds < (double)evidence->occurrences * shortest_s;
    double joules = plausible_joules(evidence, covered_s);
    double mean_w = joules / covered_s;
    double bottom_w = fmin(evidence->least_w, mean_w), top_w = fmax(evidence->greatest_w, mean_w);
    double ceiling_w = fmax(evidence->limit_w, top_w);
    double gap_s = fmax(evidence->seconds - covered_s, 0);

    /* In too short a run the sensor may never have shown the power that was really drawn. */
    double low_j = joules - evidence->counter_over_j - edge_joules(evidence, bottom_w, top_w);
    double high_j = joules + evidence->power_over_j + gap_s * ceiling_w +
                    edge_joules(evidence, bottom_w, too_short ? ceiling_w : top_w);
    double floor_j = TOLERANCE_FLOOR_W * covered_s;

    return (struct estimate){
        .joules = joules + gap_s * mean_w,
        .low_joules = fmax(low_j - fmax(TOLERANCE * low_j, floor_j), 0),
        .high_joules = high_j + fmax(TOLERANCE * high_j, floor_j),
        .basis = (span->counter_s > 0 ? BASIS_COUNTER : 0) |
                 (span->integrated_s > 0 ? BASIS_INTEGRATED : 0),
        .gap_s = gap_s,
        .too_short = too_short,
    };
}

void estimate_add(struct estimate *sum, const struct estimate *part)
{
    if (part->basis == BASIS_NONE) {
        sum->partial = true;
        return;
    }
    if (sum->basis == BASIS_NONE)
        sum->joules = sum->low_joules = sum->high_joules = 0;

    /* Boards of one model can share a bias, so the ranges add in full. */
    sum->joules += part->joules;
    sum->low_joules += part->low_joules;
    sum->high_joules += part->high_joules;
    sum->basis |= part->basis;
    sum->gap_s = fmax(sum->gap_s, part->gap_s);
    sum->too_short |= part->too_short;
}

const char *basis_name(enum basis basis)
{
    static const char *const names[] = {NULL, "counter", "integrated", "mixed"};

    return names[basis];
}
