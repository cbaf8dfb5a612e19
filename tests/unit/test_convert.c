/* The small parsers and writers behind import and export. */
#include "support.h"

#include <errno.h>

#include "base/datetime.h"
#include "base/escape.h"
#include "convert/import.h"
#include "convert/logs/cells.h"
#include "gpu/sensor.h"

static void dates_as_programs_and_spreadsheets_write_them(void **state)
{
    static const struct {
        const char *text;
        double unix_s; /* NaN if it is no time */
    } cases[] = {
        {"2026/07/14 10:00:05.250", 1784023205.25},
        {"2026-07-14T12:00:05+02:00", 1784023205},
        {"14.07.2026 10:00:05,25", 1784023205.25},
        {"7/14/26 10:00:05 PM", 1784066405},
        {"Tue, 14 Jul 2026 12:00:05 AM", 1783987205},
        {"20260714 10:00:05", 1784023205},
        {"1784023205250", 1784023205.25},
        {"1784023205250000", 1784023205.25},
        {"1784023205250000000", 1784023205.25},
        {"Tue Jul 14 10:00:05 UTC 2026", 1784023205},
        {"Tue Jul 14 10:00:05 CEST 2026", 1784023205}, /* by the local clock */
        {"Tue Jul 14 13:00:05 +03 2026", 1784023205},
        {"Tue Jul 14 10:00:05 PM UTC 2026", 1784066405},
        {"Tue 14 Jul 2026 10:00:05 AM UTC", 1784023205},
        {"Tue 14 Jul 10:00:05 BST 2026", 1784023205},
        {"Sat Jul  4 10:00:05 2026", 1783159205},
        {"Tue, 14 Jul 2026 05:00:05 -0500", 1784023205},
        {"2026-07-14T10:00:05,250000000+00:00", 1784023205.25},
        {"2026-07-14_10-00-05", 1784023205},
        {"20260714-100005", 1784023205},
        {"14-Jul-2026 10:00:05", 1784023205},
        {"46217.5", 1784030400},
        {"2024-02-29", 1709164800},
        {"2026-02-29", NAN},
        {"2026-07-14 24:00:00", NAN},
        {"2026-07-14 10", NAN},
        {"100.25", NAN},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct datetime time;
        double got = datetime_parse(cases[i].text, strlen(cases[i].text), DATE_ORDER_UNKNOWN, &time)
                         ? clock_seconds(time.clock_us - time.zone_us)
                         : NAN;

        if (fmax(got, -1) != fmax(cases[i].unix_s, -1))
            fail_msg("%s: got %f", cases[i].text, got);
    }
}

static void a_number_is_read_in_any_locale_or_not_at_all(void **state)
{
    static const struct {
        const char *text;
        const char *grouping;
        enum cell_value want;
        uint64_t thousandths;
    } cases[] = {
        {"56.38 W", "", CELL_NUMBER, 56380},
        {"56,38", "", CELL_NUMBER, 56380},
        {"1,234.5", "", CELL_NUMBER, 1234500},
        {"1 234,5 W", "", CELL_NUMBER, 1234500},
        {"12.345", ".", CELL_NUMBER, 12345000},
        {"12.345", ",", CELL_NUMBER, 12345},
        {"1.234", "", CELL_NUMBER, 1234},
        {"1,234", "", CELL_GARBLED},
        {"56.38 mW", "", CELL_GARBLED},
        {"-5", "", CELL_GARBLED},
        {"5,638E+01", "", CELL_NUMBER, 56380},
        {"[Not Supported]", "", CELL_MISSING},
        {"-", "", CELL_MISSING},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t got = 0;
        enum cell_value value =
            cell_any_number(slice_of(cases[i].text), "W", cases[i].grouping, &got);

        if (value != cases[i].want || (value == CELL_NUMBER && got != cases[i].thousandths))
            fail_msg("%s: got %d, %llu", cases[i].text, value, (unsigned long long)got);
    }
}

static void models_are_known_however_they_are_spelled(void **state)
{
    static const char *const cases[][2] = {
        {"NVIDIA A100-SXM4-40GB", "a100"},
        {"NVIDIA A10", "ampere"},
        {"NVIDIA RTX A1000", "ampere"},
        {"rtx3090ti", "ampere"},
        {"NVIDIA RTX 6000 Ada Generation", "ada"},
        {"Quadro RTX 6000", "turing"},
        {"Tesla K40m", "kepler"},
        {"Tesla V100S-PCIE-32GB", "pascal"},
        {"h100", "hopper"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(sensor_family_name(sensor_family_of_model(cases[i][0])), cases[i][1]);
    assert_int_equal(sensor_family_of_model("A1001"), SENSOR_NONE);
}

static void decimals_are_rounded_and_have_no_trailing_zeros(void **state)
{
    static const struct {
        double number;
        int decimals;
        const char *want;
    } cases[] = {
        {0, 3, "0"},       {100, 2, "100"},   {0.05, 3, "0.05"}, {1.9996, 3, "2"},
        {-2.5, 1, "-2.5"}, {-0.0001, 3, "0"}, {12.5, 0, "13"},   {1e20, 6, "100000000000000000000"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUF struct buf out = {0};

        buf_decimal(&out, cases[i].number, cases[i].decimals);
        assert_string_equal(buf_text(&out), cases[i].want);
    }
    assert_string_equal(units_significant(0.000123456).text, "0.000123");
    assert_string_equal(units_significant(0.099999).text, "0.100");
}

static void text_stays_text(void **state)
{
    AUTO_BUF struct buf out = {0};

    escape_html(&out, "<a b='&\">\n", SIZE_MAX);
    escape_csv(&out, " @x;\"y\"");
    escape_json(&out, "\"\\\n\xff");
    assert_string_equal(buf_text(&out), "&#60;a b=&#39;&#38;&#34;&#62;\\x0a"
                                        "\"' @x;\"\"y\"\"\""
                                        "\\u0022\\u005c\\u000a\xef\xbf\xbd");
}

static void widths_are_a_terminals(void **state)
{
    static const char text[] = "e\xcc\x81"         /* with a combining accent */
                               "\xe1\x84\x80"      /* a Korean letter */
                               "\xe2\x9a\xa1"      /* a lightning bolt */
                               "\xf0\x9f\x8c\xa1"; /* a thermometer, which is narrow */

    assert_int_equal(escape_columns(text, strlen(text)), 1 + 2 + 2 + 1);
}

/* Let an allocation fail under ASan too, which would otherwise end the program. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): ASan chose the name
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void run_out_of_memory(const char *warning)
{
    assert_null(memory_alloc(PTRDIFF_MAX));
}

static void an_import_that_ran_out_of_memory_leaves_no_recording(void **state)
{
    AUTO_NAMES struct fs_names left = {0};
    struct import_options options = {.warn = run_out_of_memory};
    char log[PATH_MAX], folder[PATH_MAX];
    char *paths[] = {log};
    struct err err;

    /* A log of one reading gets a warning, near the end of its import. */
    put(".", "log.csv", "timestamp, power.draw [W]\n2026/07/14 10:00:00.000, 100.00 W\n");
    text_format(log, sizeof(log), "/proc/self/fd/%d/log.csv", scratch);
    text_format(folder, sizeof(folder), "/proc/self/fd/%d/rec", scratch);
    assert_int_equal(import_publish(paths, 1, &options, folder, &err), -1);
    assert_int_equal(err.code, ENOMEM);
    memory_start_afresh();
    assert_int_equal(fs_list(scratch, ".", "", &left, &err), 0);
    assert_int_equal(left.count, 1);

    options.warn = NULL;
    assert_int_equal(import_publish(paths, 1, &options, folder, &err), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dates_as_programs_and_spreadsheets_write_them),
        cmocka_unit_test(a_number_is_read_in_any_locale_or_not_at_all),
        cmocka_unit_test(models_are_known_however_they_are_spelled),
        cmocka_unit_test(decimals_are_rounded_and_have_no_trailing_zeros),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(widths_are_a_terminals),
        scratch_test(an_import_that_ran_out_of_memory_leaves_no_recording),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
