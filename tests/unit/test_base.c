#include "support.h"

#include "base/base64.h"
#include "base/escape.h"
#include "base/idmap.h"
#include "base/page.h"
#include "base/units.h"

static void durations_need_a_unit(void **state)
{
    static const struct {
        const char *text;
        int64_t us;
        const char *error;
    } cases[] = {
        {"500ms", 500000},
        {"1.5s", 1500000},
        {"2 min", 120000000},
        {"1H", 3600000000},
        {".25s", 250000},
        {"5", 0, "needs a unit, as in 5ms"},
        {"5 parsecs", 0, "unknown unit"},
        {"-1s", 0, "not a duration"},
        {"1.2.3s", 0, "not a duration"},
        {"", 0, "not a duration"},
        {"1e3s", 0, "unknown unit"},
        {"99999999999999999d", 0, "too long"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct err err = {0};
        int64_t us = 0;

        assert_int_equal(units_parse_duration(cases[i].text, &us, &err), cases[i].error ? -1 : 0);
        assert_int_equal(us, cases[i].us);
        assert_contains(err.text, cases[i].error ?: "");
    }
}

static void quantities_round_into_the_next_unit(void **state)
{
    assert_string_equal(units_energy(999.4).text, "999 J");
    assert_string_equal(units_energy(999.6).text, "1.00 kJ");
    assert_string_equal(units_watt_hours(3.6e6).text, "1.00 kWh");
    assert_string_equal(units_bytes(1023).text, "1.00 KiB");
    assert_string_equal(units_bytes(1.5 * GIB).text, "1.50 GiB");
    assert_string_equal(units_duration(59.96).text, "1 min 00 s");
    assert_string_equal(units_duration(3599.6).text, "1 h 00 min");
    assert_string_equal(units_duration(14 * 86400).text, "14 d 0 h");
    assert_string_equal(units_duration(NAN).text, "-");
}

static void numbers_refuse_signs_and_overflow(void **state)
{
    assert_reading(text_number(" 42\n"), 42);
    assert_reading(text_number("-1"), NAN);
    assert_reading(text_number("N/A (no PMA)"), NAN);
    assert_reading(text_number("12 kB"), NAN);
    assert_reading(text_number("18446744073709551616"), NAN);
    assert_reading(text_field_number("Pss_Anon: 1 kB\nPss:\t 7 kB\n", "Pss:"), 7);
    assert_reading(text_field_number("domains 1\ndomain 2\n", "domain"), 2);
}

static void users_text_cannot_drive_a_terminal(void **state)
{
    AUTO_BUF struct buf out = {0};

    escape_terminal(&out, "a\033[2J\n\xff\xc2\x9b\xc3\xa9", SIZE_MAX);
    assert_string_equal(out.data, "a\\x1b[2J\\x0a\\xff\\xc2\\x9b\xc3\xa9");
    buf_consume(&out, SIZE_MAX);
    escape_terminal(&out, "\xe6\x97\xa5\xe6\x9c\xac\xe8\xaa\x9e and more", 7);
    assert_string_equal(out.data, "\xe6\x97\xa5\xe6\x9c\xac...");
}

static void bad_bytes_become_valid_utf8(void **state)
{
    AUTO_BUF struct buf out = {0};

    escape_utf8(&out, "\xc0\x80|\xf0\x9f\x98\x80|\xe2\x82");
    assert_string_equal(out.data, "\uFFFD\uFFFD|\U0001F600|\uFFFD\uFFFD");
}

static void shell_words_survive_pasting(void **state)
{
    AUTO_BUF struct buf out = {0};

    escape_shell(&out, "a/b.c");
    escape_shell(&out, "it's $x");
    escape_shell(&out, "");
    assert_string_equal(out.data, "a/b.c'it'\\''s $x'''");
}

static void wide_table_shrinks_to_the_page(void **state)
{
    struct page_table table = {.columns = {{"Name", false, true}, {"N", true, false}},
                               .column_count = 2};
    struct page page = {0};
    char name[200] = "";

    page_table_add(&table, memset(name, 'x', sizeof(name) - 1));
    page_table_add(&table, "123");
    page_table(&page, &table);
    assert_int_equal(page.text.size, 2 * (PAGE_COLUMNS + 1));
    assert_contains(page.text.data, "xx...  123\n");
    buf_free(&page.text);
}

static void idmap_agrees_with_an_array(void **state)
{
    struct idmap map = {0};
    bool present[300] = {0};
    uint32_t random = 1;

    for (int step = 0; step < 20000; step++) {
        size_t i = ((random = random * 1664525 + 1013904223) >> 8) % COUNT_OF(present);
        uint32_t id = (uint32_t)(i * i * i); /* consecutive ids would hardly ever collide */
        const uint32_t *value = idmap_get(&map, id);

        assert_int_equal(value ? *value : UINT32_MAX, present[i] ? id : UINT32_MAX);
        if (present[i])
            idmap_remove(&map, id);
        else
            *(uint32_t *)idmap_add(&map, id, sizeof(id)) = id;
        present[i] = !present[i];
    }
    idmap_free(&map);
}

static void base64_gives_the_vectors_of_rfc_4648(void **state)
{
    static const char *const texts[] = {"",         "Zg==",     "Zm8=",    "Zm9v",
                                        "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};

    for (size_t size = 0; size < COUNT_OF(texts); size++) {
        AUTO_BUF struct buf out = {0};

        base64_encode(&out, "foobar", size);
        assert_string_equal(buf_text(&out), texts[size]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_need_a_unit),
        cmocka_unit_test(quantities_round_into_the_next_unit),
        cmocka_unit_test(numbers_refuse_signs_and_overflow),
        cmocka_unit_test(users_text_cannot_drive_a_terminal),
        cmocka_unit_test(bad_bytes_become_valid_utf8),
        cmocka_unit_test(shell_words_survive_pasting),
        cmocka_unit_test(wide_table_shrinks_to_the_page),
        cmocka_unit_test(base64_gives_the_vectors_of_rfc_4648),
        cmocka_unit_test(idmap_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
