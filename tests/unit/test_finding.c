/* The one printer of findings, and their JSON. */
#include "support.h"

#include "base/finding.h"

static const struct finding_words words = {
    .severity_key = "grade",
    .about_key = "part",
    .names = {[SEVERITY_OK] = "fine", [SEVERITY_FAIL] = "broken"},
    .labels = {[SEVERITY_FAIL] = "BROKEN"},
    .label_columns = 8,
};

static const struct finding broken_fan = {
    .id = "fan.stuck",
    .severity = SEVERITY_FAIL,
    .about = "fan 2",
    .text = "the fan has not turned since the node was started, although the GPU is hot",
    .advice = "Replace it.",
    .paste = "scontrol update NodeName=n1 State=DRAIN Reason='a fan is stuck, and is replaced'\n"
             "echo \033[2J",
};

static void text_wraps_beside_its_label_and_lines_to_paste_stay_whole(void **state)
{
    struct page page = {0};

    page_put(&page, PAGE_PLAIN, "Fan", 4);
    assert_int_equal(finding_print(&broken_fan, &words, &page), 12);
    assert_string_equal(
        buf_text(&page.text),
        "Fan BROKEN  the fan has not turned since the node was started, although the GPU\n"
        "            is hot [fan.stuck]\n"
        "            Replace it.\n"
        "              scontrol update NodeName=n1 State=DRAIN Reason='a fan is stuck, and is "
        "replaced'\n"
        "              echo \\x1b[2J\n");
    buf_free(&page.text);
}

static void assert_json(const struct finding *finding, const struct finding_words *in,
                        const char *expected)
{
    AUTO_JSON json_t *object = finding_to_json(finding, in);
    AUTO_FREE char *text = json_dumps(object, JSON_COMPACT);

    assert_string_equal(text, expected);
}

static void json_has_only_the_members_that_a_command_has(void **state)
{
    const struct finding bare = {.id = "a", .severity = SEVERITY_OK, .about = "", .text = "b"};
    const struct finding_words none = {0};

    assert_json(&bare, &words, "{\"id\":\"a\",\"grade\":\"fine\",\"part\":null,\"text\":\"b\"}");
    assert_json(&bare, &none, "{\"id\":\"a\",\"text\":\"b\"}");
}

static void a_finding_comes_back_from_its_json(void **state)
{
    AUTO_JSON json_t *object = finding_to_json(&broken_fan, &words);
    struct finding back = finding_from_json(object, &words);

    assert_int_equal(back.severity, SEVERITY_FAIL);
    assert_string_equal(back.id, broken_fan.id);
    assert_string_equal(back.about, broken_fan.about);
    assert_string_equal(back.text, broken_fan.text);
    assert_string_equal(back.advice, broken_fan.advice);
    assert_string_equal(back.paste, broken_fan.paste);

    json_object_set_new(object, "grade", json_string("a word of a later release"));
    assert_int_equal(finding_from_json(object, &words).severity, SEVERITY_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_wraps_beside_its_label_and_lines_to_paste_stay_whole),
        cmocka_unit_test(json_has_only_the_members_that_a_command_has),
        cmocka_unit_test(a_finding_comes_back_from_its_json),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
