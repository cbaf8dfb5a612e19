/* The energy code on seeded sensors with faults, whose true energy is known. */
#include "support.h"

#include <math.h>

#include "gpu/energy.h"
#include "node/counter.h"

#define PERIOD_US (100 * MS_US)
#define LIMIT_W 400.0
#define IDLE_W 60.0

enum { SEEDS = 3000, MAX_POLLS = 1200 };

enum fault { DIP, JUMP, SPIKE, RESTART, STUCK, WILD_POWER, SILENCE, FAULT_COUNT };

struct board {
    uint64_t random;
    int polls, row_polls;    /* the counter is read at every so many polls */
    double watts[MAX_POLLS]; /* in the period before each poll */
    struct {
        enum fault kind;
        int from, until;
        double joules;
    } faults[3];
    size_t fault_count;
};

static double uniform(uint64_t *state, double least, double most)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return least + (most - least) * (double)(*state >> 11) / 0x1p53;
}

/* Levels of power that last a few seconds each, and faults that are well apart. */
static void make_board(struct board *board, unsigned seed)
{
    uint64_t *random = &board->random;
    double level_w = IDLE_W;

    *board = (struct board){.random = seed};
    board->polls = (int)uniform(random, 300, MAX_POLLS);
    board->row_polls = seed % 2 ? 1 : 10;
    for (int i = 0; i < board->polls; i++) {
        if (uniform(random, 0, 1) < 0.02)
            level_w = uniform(random, IDLE_W, LIMIT_W);
        board->watts[i] = level_w;
    }
    board->fault_count = (size_t)uniform(random, 1, 4);
    for (size_t i = 0; i < board->fault_count; i++) {
        board->faults[i].kind = (enum fault)uniform(random, 0, FAULT_COUNT);
        board->faults[i].from = (int)i * board->polls / 3 + (int)uniform(random, 0, 40);
        board->faults[i].until = board->faults[i].from + (int)uniform(random, 1, 40);
        board->faults[i].joules = pow(10, uniform(random, 3, 5));
    }
}

static struct gpu_power read_board(const struct board *board, int poll, const double *totals_j)
{
    double counter_j = 1e6 + totals_j[poll], watts = board->watts[poll];
    bool silent = false;

    for (size_t i = 0; i < board->fault_count && poll >= board->faults[i].from; i++) {
        enum fault kind = board->faults[i].kind;
        bool lasts = poll < board->faults[i].until;

        if (kind == DIP && lasts)
            counter_j = fmax(counter_j - board->faults[i].joules, 0);
        if (kind == JUMP || (kind == SPIKE && lasts))
            counter_j += board->faults[i].joules;
        if (kind == RESTART)
            counter_j = totals_j[poll] - totals_j[board->faults[i].from];
        if (kind == STUCK && lasts)
            counter_j -= totals_j[poll] - totals_j[board->faults[i].from];
        if (kind == WILD_POWER && lasts)
            watts = board->faults[i].joules;
        silent |= kind == SILENCE && lasts;
    }

    bool at_row = poll % board->row_polls == 0 || poll == board->polls - 1;
    return (struct gpu_power){
        .power_uw = {!silent, (uint64_t)(watts * 1e6)},
        .energy_uj = {!silent && at_row, (uint64_t)(counter_j * 1e6)},
        .counter_skipped = !at_row,
    };
}

/* Returns the true joules. */
static double play(const struct board *board, bool has_power, struct energy *energy)
{
    static double totals_j[MAX_POLLS];

    *energy = (struct energy){.sensor = {PERIOD_US, PERIOD_US, false},
                              .highest_limit_uw = reading_of((uint64_t)(LIMIT_W * 1e6))};
    for (int poll = 1; poll < board->polls; poll++)
        totals_j[poll] = totals_j[poll - 1] + board->watts[poll] * clock_seconds(PERIOD_US);
    for (int poll = 0; poll < board->polls; poll++) {
        struct gpu_power reading = read_board(board, poll, totals_j);
        double before_j = energy->joules;

        reading.power_uw.known &= has_power;
        energy_add(energy, &reading, poll * PERIOD_US);
        assert_true(energy->joules >= before_j);
    }
    energy_finish(energy);
    return totals_j[board->polls - 1];
}

/* What is counted is true: the truth is that, and a possible energy for the time left uncovered.
 * A fault of less than the board can draw in one row cannot be told from work. */
static void check_seeds(bool has_power, double least_covered)
{
    static struct board board;

    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        struct energy energy;

        make_board(&board, seed);
        if (!has_power)
            board.row_polls = 1;

        double true_j = play(&board, has_power, &energy);
        double all_s = (board.polls - 1) * clock_seconds(PERIOD_US);
        double gap_s = all_s - clock_seconds(energy.counter_us + energy.integrated_us);
        double missing_j = true_j - energy.joules,
               allowed_j = 0.01 * true_j + LIMIT_W * board.row_polls * clock_seconds(PERIOD_US);
        if (missing_j < gap_s * IDLE_W - allowed_j || missing_j > gap_s * LIMIT_W + allowed_j ||
            gap_s > (1 - least_covered) * all_s ||
            (double)energy.greatest_uw.value > 1.5e6 * LIMIT_W)
            fail_msg("seed %u: %.0f J of %.0f, with a gap of %.1f s", seed, energy.joules, true_j,
                     gap_s);
    }
}

static void no_fault_reaches_the_total(void **state)
{
    check_seeds(true, 0.6);
}

static void nor_does_it_where_there_is_only_a_counter(void **state)
{
    check_seeds(false, 0.6);
}

static void a_load_in_step_with_the_sensor_is_no_jump(void **state)
{
    struct energy energy = {.sensor = {PERIOD_US, 25 * MS_US, false},
                            .highest_limit_uw = reading_of(400000000)};

    for (int poll = 0; poll <= 600; poll++)
        energy_add(&energy,
                   &(struct gpu_power){.power_uw = reading_of(50000000),
                                       .energy_uj = {poll % 10 == 0, (uint64_t)poll * 32000000},
                                       .counter_skipped = poll % 10 != 0},
                   poll * PERIOD_US);
    assert_near(energy.joules, 320 * 60, 1e-6);
    assert_int_equal(energy.jumps, 0);
}

/* A board at 70 W but for a burst at 600 W.  Its sensors refresh at whole periods of this clock. */
struct burst {
    int64_t from_us, until_us, window_us;
    bool has_counter, has_power, assumed;
    int late_reading; /* of those after the burst, counted from 0 */
    int64_t late_us;
    int64_t others_late_us; /* every second one of the rest is so late, as on a crowded node */
    bool counts_smoothly;   /* the counter has no refreshes, but is always up to date */
    bool is_idle;           /* the run leaves the GPU alone */
};

static double joules_until(const struct burst *burst, int64_t time_us)
{
    int64_t busy_us = MAX(MIN(time_us, burst->until_us) - burst->from_us, 0);

    if (burst->is_idle)
        busy_us = 0;
    return 70 * clock_seconds(time_us) + 530 * clock_seconds(busy_us);
}

static void read_burst(const struct burst *burst, struct energy *energy, int64_t now_us)
{
    int64_t refreshed_us = now_us / PERIOD_US * PERIOD_US;
    double joules = joules_until(burst, refreshed_us);
    double watts = (joules - joules_until(burst, refreshed_us - burst->window_us)) /
                   clock_seconds(burst->window_us);

    if (burst->counts_smoothly)
        joules = joules_until(burst, now_us);
    energy_add(energy,
               &(struct gpu_power){.power_uw = {burst->has_power, (uint64_t)(watts * 1e6)},
                                   .energy_uj = {burst->has_counter, (uint64_t)(joules * 1e6)}},
               now_us);
}

static double measure_burst(const struct burst *burst)
{
    struct energy energy = {.sensor = {PERIOD_US, burst->window_us, burst->assumed}};

    for (int64_t now_us = burst->from_us; now_us < burst->until_us; now_us += PERIOD_US)
        read_burst(burst, &energy, now_us);

    struct energy tail = energy;
    read_burst(burst, &energy, burst->until_us);
    for (int i = 0; energy_tail_next_us(&energy, &tail) != NEVER_US; i++) {
        int64_t now_us = energy_tail_next_us(&energy, &tail);

        if (i == burst->late_reading)
            now_us += burst->late_us;
        else if (i % 2 == 1)
            now_us += burst->others_late_us;
        read_burst(burst, &tail, now_us);
    }
    energy_finish_with_tail(&energy, &tail);
    assert_int_equal(energy.counter_us + energy.integrated_us, burst->until_us - burst->from_us);
    return energy.joules;
}

/* Return 12 ms of work on a board whose power is a mean over a second. */
static struct burst short_run(int64_t phase_us, bool assumed)
{
    return (struct burst){
        .from_us = 10 * SECOND_US + phase_us,
        .until_us = 10 * SECOND_US + phase_us + 12 * MS_US,
        .window_us = SECOND_US,
        .has_counter = true,
        .has_power = true,
        .assumed = assumed,
    };
}

/* Of the last two readings, the first (0) or the second (1) is late. */
static double measure_with_late_reading(bool assumed, int64_t phase_us, int which, int64_t late_us)
{
    struct burst burst = short_run(phase_us, assumed);

    burst.late_reading = 1 + which;
    burst.late_us = late_us;
    return measure_burst(&burst);
}

static void a_late_reading_after_a_short_run_does_not_skew_it(void **state)
{
    for (int64_t phase_us = 5 * MS_US; phase_us < PERIOD_US; phase_us += 10 * MS_US) {
        for (int which = 0; which < 2; which++) {
            for (int64_t late_us = 10 * MS_US; late_us < PERIOD_US; late_us += 10 * MS_US) {
                assert_near(measure_with_late_reading(true, phase_us, which, late_us), 7.2, 0.01);
                assert_near(measure_with_late_reading(false, phase_us, which, late_us), 7.2, 0.01);
            }
            /* This one is not late enough to be taken again. */
            assert_near(measure_with_late_reading(false, phase_us, which, 1500), 7.2, 0.01);
        }
    }
}

static void nor_do_readings_that_are_never_punctual_on_an_unknown_counter(void **state)
{
    for (int64_t late_us = 500; late_us < 10 * MS_US; late_us += 500) {
        struct burst burst = short_run(30 * MS_US, true);

        burst.is_idle = true;
        burst.others_late_us = late_us;
        assert_near(measure_burst(&burst), 0.84, 0.01);
        burst.counts_smoothly = true;
        assert_near(measure_burst(&burst), 0.84, 0.01);
        burst.is_idle = false;
        assert_near(measure_burst(&burst), 7.2, 0.01);
    }
}

/* The run begins 0.1 ms before a refresh, so a reading that is 0.2 ms late has one more. */
static void nor_does_a_reading_that_comes_just_as_the_counter_refreshes(void **state)
{
    for (int late_reading = 0; late_reading < 4; late_reading++) {
        for (int assumed = 0; assumed < 2; assumed++) {
            struct burst burst = short_run(PERIOD_US - 100, assumed);

            burst.is_idle = true;
            burst.late_reading = late_reading;
            burst.late_us = 200;
            assert_near(measure_burst(&burst), 0.84, 0.02);
            burst.others_late_us = 200; /* and so do the retakes */
            assert_near(measure_burst(&burst), 0.84, 0.02);
        }
    }
}

/* The stall uses up the time for retakes.  Some of these runs give the first step just two or four
 * times the slope of the second, as a misplaced refresh would. */
static void nor_does_one_long_stall_after_the_run(void **state)
{
    for (int64_t length_us = 5 * MS_US; length_us < 60 * MS_US; length_us += MS_US) {
        struct burst burst = short_run(5 * MS_US, false);

        burst.until_us = burst.from_us + length_us;
        burst.late_reading = 1;
        burst.late_us = 7 * PERIOD_US;

        /* Work that is just one refresh's worth is taken for a refresh. */
        if (length_us != 13 * MS_US)
            assert_near(measure_burst(&burst), 600 * clock_seconds(length_us), 0.01);
    }
}

static void short_runs_are_unbiased_on_every_kind_of_sensor(void **state)
{
    static const struct burst sensors[] = {
        {.window_us = 25 * MS_US, .has_counter = true, .has_power = true},
        {.window_us = SECOND_US, .has_counter = true, .has_power = true},
        {.window_us = PERIOD_US, .has_counter = true},
        {.window_us = 25 * MS_US, .has_power = true},
        {.window_us = PERIOD_US, .has_power = true},
        {.window_us = SECOND_US, .has_power = true},
    };
    static const int64_t lengths_ms[] = {8, 50, 130, 420, 2000};

    for (size_t i = 0; i < COUNT_OF(sensors) * COUNT_OF(lengths_ms); i++) {
        struct burst burst = sensors[i % COUNT_OF(sensors)];
        int64_t length_us = lengths_ms[i / COUNT_OF(sensors)] * MS_US;
        double true_j = 600 * clock_seconds(length_us), sum_j = 0;

        for (int phase = 0; phase < 100; phase++) {
            burst.from_us = 10 * SECOND_US + phase * MS_US + 500;
            burst.until_us = burst.from_us + length_us;

            double joules = measure_burst(&burst);
            if (burst.has_counter)
                assert_near(joules, true_j, 0.001 * true_j);
            sum_j += joules;
        }
        assert_near(sum_j / 100, true_j, 0.05 * true_j);
    }
}

static void no_fault_reaches_the_total_of_a_socket(void **state)
{
    const uint64_t range_uj = 262143328850;

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct counter counter = {.wraps_at = range_uj, .most_per_second = 2000e6};
        uint64_t random = seed, value_uj = (uint64_t)uniform(&random, 5e9, (double)range_uj);
        uint64_t fault_uj = (uint64_t)uniform(&random, seed % 3 == 0 ? 2e8 : 3e9, 4e9);
        int from = (int)uniform(&random, 2, 900);

        for (int second = 0; second <= 1000; second++) {
            bool dips = seed % 3 == 0 && second >= from && second < from + 5;

            value_uj = (value_uj + 150000000) % range_uj;
            if (second == from && seed % 3 == 1)
                value_uj = (value_uj + fault_uj) % range_uj;
            if (second == from && seed % 3 == 2 && value_uj > 3000000000 &&
                value_uj < range_uj - 3000000000)
                value_uj = 0;
            counter_update(&counter,
                           reading_of((value_uj + range_uj - (dips ? fault_uj : 0)) % range_uj),
                           second * SECOND_US);
        }
        assert_true(counter.unknown_us <= 2 * SECOND_US);
        assert_near((double)counter.total / 1e6, 150 * (1000 - clock_seconds(counter.unknown_us)),
                    1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_fault_reaches_the_total),
        cmocka_unit_test(nor_does_it_where_there_is_only_a_counter),
        cmocka_unit_test(a_load_in_step_with_the_sensor_is_no_jump),
        cmocka_unit_test(a_late_reading_after_a_short_run_does_not_skew_it),
        cmocka_unit_test(nor_do_readings_that_are_never_punctual_on_an_unknown_counter),
        cmocka_unit_test(nor_does_a_reading_that_comes_just_as_the_counter_refreshes),
        cmocka_unit_test(nor_does_one_long_stall_after_the_run),
        cmocka_unit_test(short_runs_are_unbiased_on_every_kind_of_sensor),
        cmocka_unit_test(no_fault_reaches_the_total_of_a_socket),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
