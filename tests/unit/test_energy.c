/* From a GPU's readings to joules with a range, on a made-up clock. */
#include "support.h"

#include "gpu/energy.h"
#include "measure/sampler.h"
#include "report/summary/estimate.h"

#define PERIOD_US (100 * MS_US)

/* A GPU at a steady 200 W.  Times are in tenths of a second; an empty range is never. */
struct story {
    bool no_counter, no_power;
    int stuck_from, stuck_until, reset_at, silent_from, silent_until;
};

static struct energy play(struct story story, int tenths)
{
    struct energy energy = {.sensor.period_us = PERIOD_US};

    for (int t = 0; t <= tenths; t++) {
        bool stuck = t >= story.stuck_from && t < story.stuck_until;
        bool silent = t >= story.silent_from && t < story.silent_until;
        int counted = story.reset_at && t >= story.reset_at ? t - story.reset_at
                                                            : 5000 + (stuck ? story.stuck_from : t);

        energy_add(
            &energy,
            &(struct gpu_power){{!story.no_power && !silent, 200000000},
                                {!story.no_counter && !silent, (uint64_t)counted * 20000000}},
            t * PERIOD_US);
    }
    energy_finish(&energy);
    return energy;
}

static void ten_seconds_at_200_w_are_2000_j_whatever_the_counter_does(void **state)
{
    static const struct {
        struct story story;
        double counter_s, stuck_s, resets;
    } cases[] = {
        {{0}, 10, 0, 0},
        {{.no_counter = true}, 0, 0, 0},
        {{.no_power = true}, 10, 0, 0},
        {{.stuck_until = 999}, 0, 10, 0},
        {{.stuck_from = 30, .stuck_until = 60}, 7, 2.9, 0}, /* and then it makes up for it */
        {{.stuck_from = 30, .stuck_until = 34}, 10, 0, 0},  /* merely coarse */
        {{.reset_at = 50}, 9.9, 0, 1},
        {{.silent_from = 20, .silent_until = 70}, 10, 0, 0}, /* the counter bridges it */
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct energy energy = play(cases[i].story, 100);

        assert_near(energy.joules, 2000, 1e-6);
        assert_near(clock_seconds(energy.counter_us), cases[i].counter_s, 1e-9);
        assert_near(clock_seconds(energy.integrated_us), 10 - cases[i].counter_s, 1e-9);
        assert_near(clock_seconds(energy.stuck_us), cases[i].stuck_s, 1e-9);
        assert_near(energy.resets, cases[i].resets, 0);
        assert_near(energy.check_counter_j, energy.check_power_j, 1e-6);
        assert_reading(energy.greatest_uw, 200e6);
    }
}

static void a_narrow_counter_wraps_and_a_failing_one_counts_as_stuck(void **state)
{
    struct energy energy = {.sensor.period_us = PERIOD_US};

    for (int64_t t = 0; t <= 100; t++)
        energy_add(&energy,
                   &(struct gpu_power){reading_of(200000000),
                                       {t <= 70, (uint64_t)t * 20000000 % 500000000},
                                       500000000},
                   t * PERIOD_US);
    assert_near(energy.joules, 2000, 1e-6);
    assert_int_equal(energy.resets, 0);
    assert_int_equal(energy.counter_us, 7 * SECOND_US);
    assert_int_equal(energy.stuck_us, 3 * SECOND_US);
}

static void silence_with_no_counter_is_left_uncovered(void **state)
{
    const struct energy energy =
        play((struct story){.no_counter = true, .silent_from = 21, .silent_until = 70}, 100);

    assert_near(energy.joules, 1000, 1e-6);
    assert_int_equal(energy.integrated_us, 5 * SECOND_US);
}

static void power_is_not_integrated_across_a_stall(void **state)
{
    struct energy energy = {.sensor.period_us = PERIOD_US};

    energy_add(&energy, &(struct gpu_power){.power_uw = reading_of(200000000)}, 0);
    energy_add(&energy, &(struct gpu_power){.power_uw = reading_of(200000000)}, 60 * SECOND_US);
    assert_int_equal(energy.integrated_us, 0);
}

static struct energy_evidence steady(double watts, double seconds)
{
    return (struct energy_evidence){
        .span = {.joules = watts * seconds, .integrated_s = seconds},
        .seconds = seconds,
        .occurrences = 1,
        .period_s = 0.1,
        .window_s = 0.025,
        .least_w = watts,
        .greatest_w = watts,
        .limit_w = 700,
    };
}

static void assert_range(struct energy_evidence evidence, double low, double joules, double high)
{
    const struct estimate estimate = estimate_energy(&evidence);

    assert_near(estimate.low_joules, low, 0.01);
    assert_near(estimate.joules, joules, 0.01);
    assert_near(estimate.high_joules, high, 0.01);
}

static void tolerance_is_a_tenth_and_at_least_five_watts(void **state)
{
    assert_range(steady(200, 100), 18000, 20000, 22000);
    assert_range(steady(20, 100), 1500, 2000, 2500);
}

static void edges_cost_the_lag_times_the_swing(void **state)
{
    struct energy_evidence evidence = steady(200, 10);

    evidence.least_w = 100;
    evidence.greatest_w = 300;
    evidence.window_s = 1;
    assert_range(evidence, (2000 - 120) * 0.9, 2000, (2000 + 120) * 1.1);

    /* A counter is stale at each end even when the power is steady. */
    evidence = steady(200, 10);
    evidence.span = (struct gpu_span){.joules = 2000, .counter_s = 10};
    assert_range(evidence, (2000 - 20) * 0.9, 2000, (2000 + 20) * 1.1);
}

static void a_gap_may_hold_anything_up_to_the_limit(void **state)
{
    struct energy_evidence evidence = steady(200, 6);

    evidence.seconds = 10;
    assert_range(evidence, 1200 * 0.9, 2000, (1200 + 4 * 700) * 1.1);
}

static void a_run_shorter_than_the_window_may_have_drawn_the_limit(void **state)
{
    struct energy_evidence evidence = steady(100, 0.5);

    evidence.window_s = 1;
    assert_true(estimate_energy(&evidence).too_short);
    assert_true(estimate_energy(&evidence).high_joules >= 0.5 * 700);
}

static void one_refresh_in_a_moment_is_not_kilowatts(void **state)
{
    struct energy_evidence evidence = steady(70, 0.002);

    evidence.span = (struct gpu_span){.joules = 7, .counter_s = 0.002};
    assert_near(estimate_energy(&evidence).joules, 0.14, 1e-9);
}

static void no_readings_are_unknown_not_zero(void **state)
{
    struct energy_evidence evidence = steady(200, 10);
    struct estimate sum = estimate_none(), known = estimate_energy(&evidence);

    evidence.span = (struct gpu_span){0};
    const struct estimate unknown = estimate_energy(&evidence);
    assert_near(unknown.joules, NAN, 0);
    estimate_add(&sum, &unknown);
    estimate_add(&sum, &known);
    assert_near(sum.joules, 2000, 0);
    assert_true(sum.partial);
}

static void opposite_errors_do_not_hide_each_other(void **state)
{
    struct cross_check check = {.lag_s = 0.125};

    for (int second = 0; second < 30; second++)
        cross_check_add(&check, second < 10 ? 300 : second < 20 ? 100 : 205, 200, 1, 200);
    cross_check_settle(&check);
    assert_near(check.disagreed_s, 20, 0);
    assert_near(check.counter_over_j, 1000, 0);
    assert_near(check.power_over_j, 1000, 0);
}

static void rows_slow_down_after_half_a_minute_unless_fixed(void **state)
{
    const int64_t origin_us = 12345;

    assert_int_equal(sampler_next_row_us(0, origin_us, origin_us + 250 * MS_US),
                     origin_us + 300 * MS_US);
    assert_int_equal(sampler_next_row_us(0, origin_us, origin_us + 30001 * MS_US),
                     origin_us + 31 * SECOND_US);
    assert_int_equal(sampler_next_row_us(500 * MS_US, origin_us, origin_us + 60 * SECOND_US),
                     origin_us + 60500 * MS_US);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_seconds_at_200_w_are_2000_j_whatever_the_counter_does),
        cmocka_unit_test(a_narrow_counter_wraps_and_a_failing_one_counts_as_stuck),
        cmocka_unit_test(silence_with_no_counter_is_left_uncovered),
        cmocka_unit_test(power_is_not_integrated_across_a_stall),
        cmocka_unit_test(tolerance_is_a_tenth_and_at_least_five_watts),
        cmocka_unit_test(edges_cost_the_lag_times_the_swing),
        cmocka_unit_test(a_gap_may_hold_anything_up_to_the_limit),
        cmocka_unit_test(a_run_shorter_than_the_window_may_have_drawn_the_limit),
        cmocka_unit_test(one_refresh_in_a_moment_is_not_kilowatts),
        cmocka_unit_test(no_readings_are_unknown_not_zero),
        cmocka_unit_test(opposite_errors_do_not_hide_each_other),
        cmocka_unit_test(rows_slow_down_after_half_a_minute_unless_fixed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
