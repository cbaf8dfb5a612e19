/* From events to a summary, on a made-up clock. */
#include "support.h"

#include "measure/task.h"
#include "report/render/render.h"

static struct tally *tally;
static struct sink *sink;
static struct summary *summary;

static int begin(void **state)
{
    tally = tally_new();
    sink = &tally_add_part(tally, NULL)->sink;
    summary = NULL;
    sink_series(sink, 1, SERIES_GPU, json_pack("{sisi}", "period_us", 100000, "window_us", 25000));
    sink_series(sink, 2, SERIES_TASK, json_object());
    sink_give(sink, FRAME_RUN,
              json_pack("{sisssisI}", "time_us", 0, "job_id", "7", "cpus", 2,
                        "memory_requested_bytes", (json_int_t)(64 * GIB)));
    return 0;
}

static int clean_up(void **state)
{
    summary_free(summary);
    tally_free(tally);
    return 0;
}

static void timed_fact(enum frame_type type, double seconds, const char *key, json_t *value)
{
    sink_give(sink, type,
              json_pack("{sIso}", "time_us", (json_int_t)llround(seconds * 1e6), key, value));
}

static void gpu_row(double seconds, double joules, uint64_t busy, uint64_t throttle)
{
    struct row row = {.series = 1, .time_us = llround(seconds * 1e6)};

    row_set(&row, GPU_ENERGY_MJ, reading_of((uint64_t)llround(joules * 1000)));
    row_set(&row, GPU_COUNTER_MS, reading_of((uint64_t)llround(seconds * 1000)));
    row_set(&row, GPU_BUSY_PERCENT, reading_of(busy));
    row_set(&row, GPU_THROTTLE, reading_of(throttle));
    sink->row(sink, &row);
}

static void task_row(uint32_t series, double seconds, double cpu_s, uint64_t rss_kib)
{
    struct row row = {.series = series, .time_us = llround(seconds * 1e6)};

    row_set(&row, TASK_CPU_US, reading_of((uint64_t)llround(cpu_s * 1e6)));
    row_set(&row, series == 2 ? TASK_LARGEST_RSS_KIB : TASK_RSS_KIB, reading_of(rss_kib));
    sink->row(sink, &row);
}

static void finish(double seconds, int code)
{
    timed_fact(FRAME_EXIT, seconds, "code", json_integer(code));
    sink_give(sink, FRAME_END, json_object());
    tally_finish(tally);
    summary = summary_new(tally, 0);
}

static const char *advice_at(size_t index, const char *key)
{
    return json_text_at(json_array_get(summary->advice, index), key);
}

static void a_row_is_split_between_the_phases_it_spans(void **state)
{
    gpu_row(0, 0, 0, 0);
    task_row(2, 0, 0, 0);
    timed_fact(FRAME_MARK, 2, "name", json_string("a"));
    timed_fact(FRAME_MARK, 5, "name", json_string("b"));
    timed_fact(FRAME_MARK, 6, "name", json_string("a"));
    gpu_row(10, 1000, 50, 0);
    task_row(2, 10, 20, 0);
    finish(10, 0);
    assert_int_equal(summary->phase_count, 3);
    assert_near(summary->phases[0].energy.joules, 200, 1e-6);
    assert_near(summary->phases[1].energy.joules, 700, 1e-6);
    assert_near(summary->phases[1].seconds, 7, 1e-9);
    assert_int_equal(summary->phases[1].phase->count, 2);
    assert_near(summary->phases[2].task.cpu_s, 2, 1e-9);
    assert_near(summary->phases[2].busy, 0.5, 1e-9);
}

static void endless_phase_names_take_bounded_room_and_lose_no_energy(void **state)
{
    double joules = 0;

    gpu_row(0, 0, 0, 0);
    for (int i = 0; i < 10000; i++) {
        timed_fact(FRAME_MARK, i, "name", json_sprintf("epoch %d", i));
        gpu_row(i + 1, 100.0 * (i + 1), 50, 0);
    }
    finish(10000, 0);
    assert_int_equal(summary->phase_count, PHASES_MAX);
    for (size_t i = 0; i < summary->phase_count; i++)
        joules += fmax(summary->phases[i].energy.joules, 0);
    assert_near(joules, 1e6, 1e-3);
    assert_string_equal(json_text_at(json_array_get(summary->warnings, 0), "id"), "phases.many");
}

static void a_late_last_reading_adds_nothing_from_after_the_run(void **state)
{
    gpu_row(0, 0, 0, 0);
    timed_fact(FRAME_EXIT, 10, "code", json_integer(0));
    gpu_row(10.5, 1050, 50, 0);
    finish(10, 0);
    assert_near(summary->gpu_energy.joules, 1000, 1e-6);
}

static void totals_survive_the_loss_of_the_first_rows(void **state)
{
    gpu_row(8, 800, 50, 0);
    task_row(2, 8, 4, 0);
    gpu_row(10, 1200, 50, 0);
    finish(10, 0);
    assert_near(summary->gpu_energy.joules, 1200, 1e-6);
    assert_near(summary->gpu_energy.gap_s, 0, 1e-6);
    assert_near(summary->usage.cpu_s, 4, 0);
}

static void ended_processes_are_ranked_and_forgotten(void **state)
{
    for (uint32_t i = 1; i <= 1000; i++) {
        sink_series(sink, 2 + i, SERIES_PROCESS, json_pack("{si}", "pid", i == 1000 ? 777 : i));
        task_row(2 + i, i, i == 1000 ? 5000 : i * 37 % 1000, 0);
        sink->row(sink, &(struct row){.series = 2 + i});
    }
    assert_int_equal(tally->parts[0]->streams.count, 2);
    finish(1000, 0);
    assert_int_equal(summary->tasks->tally->busiest_count, TALLY_BUSIEST);
    assert_near(summary->tasks->tally->busiest[0].cpu_s, 5000, 0);
    for (size_t i = 1; i < TALLY_BUSIEST; i++)
        assert_near(summary->tasks->tally->busiest[i].cpu_s, 1000 - (double)i, 0);
}

static void there_are_at_most_three_pieces_of_advice(void **state)
{
    gpu_row(0, 0, 0, 0);
    gpu_row(100, 10000, 20, 1 << THROTTLE_POWER | 1 << THROTTLE_THERMAL);
    task_row(2, 100, 195, 2 * MIB);
    finish(100, 0);
    assert_int_equal(json_array_size(summary->advice), 3);
    assert_contains(advice_at(0, "text"), "Heat throttled GPU 0 for 100%");
    assert_string_equal(advice_at(1, "id"), "memory.unused");
    assert_string_equal(advice_at(2, "id"), "gpu.starved");
}

static void a_recording_cannot_put_its_own_command_in_a_line_to_paste(void **state)
{
    tally_free(tally);
    tally = tally_new();
    sink = &tally_add_part(tally, NULL)->sink;
    sink_series(sink, 1, SERIES_GPU,
                json_pack("{ssss}", "vendor", "NVIDIA", "pci", "0000:3b:00.0; touch x"));
    sink_series(sink, 2, SERIES_TASK, json_object());
    sink_give(sink, FRAME_RUN, json_pack("{si}", "time_us", 0));
    gpu_row(0, 0, 0, 0);
    gpu_row(100, 10000, 90, 1 << THROTTLE_THERMAL);
    finish(100, 0);
    assert_string_equal(advice_at(0, "paste"),
                        "nvidia-smi -q -d PERFORMANCE,TEMPERATURE -i ADDRESS");
}

static void a_run_that_failed_is_not_told_to_ask_for_less_memory(void **state)
{
    gpu_row(0, 0, 0, 0);
    gpu_row(100, 10000, 90, 0);
    task_row(2, 100, 50, 2 * MIB);
    finish(100, 1);
    assert_int_equal(json_array_size(summary->advice), 0);
}

static void a_gpu_whose_power_shows_work_between_readings_of_use_is_not_idle(void **state)
{
    struct row row = {.series = 3, .time_us = 0};

    sink_series(sink, 3, SERIES_GPU, json_pack("{sisi}", "index", 1, "power_limit_mw", 700000));
    gpu_row(0, 0, 0, 0);
    row_set(&row, GPU_BUSY_PERCENT, reading_of(0));
    row_set(&row, GPU_POWER_MIN_MW, reading_of(70000));
    row_set(&row, GPU_POWER_MAX_MW, reading_of(400000));
    sink->row(sink, &row);
    row.time_us = 100 * SECOND_US;
    sink->row(sink, &row);
    gpu_row(100, 7000, 0, 0);
    finish(100, 0);
    assert_contains(advice_at(0, "text"), "left GPU 0 idle");
}

static void a_suspension_counts_for_neither_time_nor_energy(void **state)
{
    gpu_row(0, 0, 0, 0);
    timed_fact(FRAME_MARK, 0, "name", json_string("a"));
    gpu_row(10, 1000, 50, 0);
    timed_fact(FRAME_SUSPENSION, 10, "until_us", json_integer(30 * SECOND_US));
    gpu_row(30, 13000, 100, 0);
    gpu_row(40, 14000, 50, 0);
    finish(40, 0);
    assert_near(summary->job.elapsed_s, 20, 1e-6);
    assert_near(summary->gpu_energy.joules, 2000, 1e-6);
    assert_near(summary->gpu_energy.gap_s, 0, 1e-6);
    assert_near(summary->gpu_busy, 0.5, 1e-6);
    assert_near(summary->phases[1].seconds, 20, 1e-6);
    assert_near(summary->phases[1].energy.joules, 2000, 1e-6);
}

static void summarise_usage(bool io_known)
{
    const struct usage usage = {{3000000, 1000000, 50, 4, 600, 700, 8 * KIB, 9 * KIB}};
    struct row row = {.series = 2, .time_us = SECOND_US};

    row_set_usage(&row, SERIES_TASK, &usage, io_known);
    sink->row(sink, &row);
    finish(1, 0);
}

static void every_counter_keeps_its_value_through_its_channel(void **state)
{
    summarise_usage(true);
    assert_near(summary->usage.cpu_s, 3, 1e-9);
    assert_near(summary->usage.system_s, 1, 1e-9);
    assert_near(summary->usage.minor_faults, 50, 0);
    assert_near(summary->usage.major_faults, 4, 0);
    assert_near(summary->usage.read_bytes, 600, 0);
    assert_near(summary->usage.written_bytes, 700, 0);
    assert_near(summary->usage.storage_read_bytes, 8192, 0);
    assert_near(summary->usage.storage_written_bytes, 9216, 0);
}

static void io_that_the_kernel_does_not_count_is_unknown(void **state)
{
    summarise_usage(false);
    assert_near(summary->usage.cpu_s, 3, 1e-9);
    assert_near(summary->usage.read_bytes, NAN, 0);
    assert_near(summary->usage.storage_written_bytes, NAN, 0);
}

#define summary_test(test) cmocka_unit_test_setup_teardown(test, begin, clean_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        summary_test(a_row_is_split_between_the_phases_it_spans),
        summary_test(endless_phase_names_take_bounded_room_and_lose_no_energy),
        summary_test(a_late_last_reading_adds_nothing_from_after_the_run),
        summary_test(totals_survive_the_loss_of_the_first_rows),
        summary_test(a_gpu_whose_power_shows_work_between_readings_of_use_is_not_idle),
        summary_test(a_suspension_counts_for_neither_time_nor_energy),
        summary_test(every_counter_keeps_its_value_through_its_channel),
        summary_test(io_that_the_kernel_does_not_count_is_unknown),
        summary_test(ended_processes_are_ranked_and_forgotten),
        summary_test(there_are_at_most_three_pieces_of_advice),
        summary_test(a_recording_cannot_put_its_own_command_in_a_line_to_paste),
        summary_test(a_run_that_failed_is_not_told_to_ask_for_less_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
