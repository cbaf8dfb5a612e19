/* What a plot keeps of its samples. */
#include "support.h"

#include "report/html/axis.h"
#include "report/html/series_group.h"

static void spikes_that_never_came_at_once_are_not_added_up(void **state)
{
    struct sum_grid grid = {.per_column = 8};
    struct curve curve;

    /* Four tasks, each of which has its burst in a different quarter of column 5. */
    for (int task = 0; task < 4; task++)
        for (int quarter = 0; quarter < 4; quarter++)
            sum_grid_add(&grid, 5 + quarter / 4.0, 5 + (quarter + 1) / 4.0,
                         task == quarter ? 100 : 1, NAN);
    sum_grid_take(&grid, &curve);
    assert_near(curve.greatest[5], 103, 0);
    assert_true(isnan(curve.mean[4]) && isnan(curve.mean[6]));
}

static void a_spike_between_two_instants_or_two_samples_is_kept(void **state)
{
    struct sum_grid grid = {.per_column = 1};
    struct curve curve;

    sum_grid_add(&grid, 0, 1.1, 10, NAN);
    sum_grid_add(&grid, 1.1, 1.2, 500, NAN);
    sum_grid_add(&grid, 1.2, 4, 10, 70);
    sum_grid_take(&grid, &curve);
    assert_near(curve.greatest[1], 500, 0);
    assert_near(curve.greatest[2], 70, 0);
    assert_near(curve.mean[2], 10, 0);
}

static void add_flat(struct series_group *group, size_t member, double value, double until)
{
    struct curve curve;

    curve_clear(&curve);
    curve_add(&curve, 0, until, (struct extent){value, value, value});
    series_group_add(group, member, &curve);
}

static void one_among_thousands_is_named_and_shows_in_the_heat_map(void **state)
{
    struct series_group group = {0};

    assert_true(series_group_init(&group, 6400));
    for (size_t i = 0; i < group.size; i++)
        add_flat(&group, i,
                 i == 4321 ? 100
                 : i == 17 ? 300
                           : 490 + (double)(i % 21),
                 i == 250 ? 450 : CURVE_COLUMNS);
    series_group_finish(&group);
    assert_int_equal(group.outlier_count, 2);
    assert_int_equal(group.outliers[0], 4321);
    assert_int_equal(group.outliers[1], 17);
    assert_near(series_group_heat(&group, 43, 0, 510), 100, 0);
    assert_near(series_group_heat(&group, 44, 0, 510), 500, 1);
    assert_true(isnan(series_group_heat(&group, 2, SERIES_GROUP_CELLS - 1, 510)));
    assert_near(group.middle.least[0], 492, 2);
    series_group_free(&group);
}

static void a_slight_difference_makes_no_outlier(void **state)
{
    struct series_group group = {0};

    assert_true(series_group_init(&group, 8));
    for (size_t i = 0; i < group.size; i++)
        add_flat(&group, i, i == 3 ? 460 : 500, CURVE_COLUMNS);
    series_group_finish(&group);
    assert_int_equal(group.outlier_count, 0);
    series_group_free(&group);
}

static void scales_end_on_round_numbers(void **state)
{
    static const struct {
        enum plot_unit unit;
        double greatest;
        const char *top;
    } cases[] = {
        {UNIT_WATTS, 700, "800 W"},
        {UNIT_WATTS, 1000, "1000 W"},
        {UNIT_CORES, 0, "0.1"},
        {UNIT_BYTES, 80.0 * GIB, "80 GiB"},
        {UNIT_BYTES, 1023 * KIB, "1 MiB"},
        {UNIT_BYTES_PER_S, 0, "4 B/s"},
        {UNIT_FRACTION, 0.3, "100%"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct axis axis = axis_for(cases[i].unit, cases[i].greatest);

        assert_string_equal(axis_tick_label(&axis, axis.steps).text, cases[i].top);
    }
    assert_int_equal(axis_time_step_us(2 * SECOND_US), 500 * MS_US);
    assert_string_equal(
        axis_time_label(5400 * SECOND_US, axis_time_step_us(12000 * SECOND_US)).text, "1.5 h");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spikes_that_never_came_at_once_are_not_added_up),
        cmocka_unit_test(a_spike_between_two_instants_or_two_samples_is_kept),
        cmocka_unit_test(one_among_thousands_is_named_and_shows_in_the_heat_map),
        cmocka_unit_test(a_slight_difference_makes_no_outlier),
        cmocka_unit_test(scales_end_on_round_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
