#include "support.h"

#include "settings/settings.h"

static void every_spelling_gives_the_same_value(void **state)
{
    static const char *const spellings[] = {
        "DriverDir=/opt/a",
        "driverdir = /opt/a # why\n",
        "\xef\xbb\xbf# comment\r\nDriverDir=/opt/a\r\n",
        "DriverDir=\"/opt/a\"\n",
        "DriverDir=/opt\\\n/a\n",
        "DriverDir=/opt/\\ # more\na",
        "DriverDir=/x\nDriverDir=/opt/a",
        "# old Mac\rDriverDir=/opt/a\r",
        "DriverDir=/opt/a\xc2\xa0\n",
        "# no continuation \\\nDriverDir=/opt/a",
        "DriverDir=a",
    };

    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct settings settings = {.file = "/opt/gpuward.conf"};

        assert_int_equal(settings_parse(&settings, spellings[i], strlen(spellings[i]), NULL), 0);
        assert_string_equal(settings.driver_dir, "/opt/a");
        assert_int_equal(settings.warnings.size, 0);
    }
}

static void quotes_keep_blanks_and_a_backslash_keeps_a_hash(void **state)
{
    static const char text[] = "SysRoot=\"/a b\" DriverDir=/c\\#d";
    struct settings settings = {0};

    assert_int_equal(settings_parse(&settings, text, strlen(text), NULL), 0);
    assert_string_equal(settings.sys_root, "/a b");
    assert_string_equal(settings.driver_dir, "/c#d");
}

static void mistakes_are_named_with_their_line(void **state)
{
    static const struct {
        const char *text, *error;
    } cases[] = {
        {"\n\nDriverDir /opt\n", "line 3: expected Key=Value, but found 'DriverDir /opt'"},
        {"A=\\\nb\nSysRoot=\n", "line 3: SysRoot has no value"},
        {"SysRoot=/my files", "needs double quotes"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct settings settings = {0};
        struct err err;

        assert_int_equal(settings_parse(&settings, cases[i].text, strlen(cases[i].text), &err), -1);
        assert_contains(err.text, cases[i].error);
        settings_free(&settings);
    }
}

static void utf16_is_refused_by_name(void **state)
{
    struct settings settings = {0};
    struct err err;

    assert_int_equal(settings_parse(&settings, "\xff\xfeS\0y\0", 6, &err), -1);
    assert_contains(err.text, "UTF-16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_same_value),
        cmocka_unit_test(quotes_keep_blanks_and_a_backslash_keeps_a_hash),
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(utf16_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
