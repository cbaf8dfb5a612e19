#include "support.h"

#include "slurm/hostlist.h"

static int append_name(const char *name, void *out)
{
    buf_printf(out, "%s ", name);
    return 0;
}

static void lists_expand_in_slurms_order(void **state)
{
    static const char *const cases[][2] = {
        {"n[1-3,07-09]", "n1 n2 n3 n07 n08 n09 "},
        {"n[8-010]", "n8 n9 n10 "},
        {"r[1-2]n[1-2]", "r1n1 r1n2 r2n1 r2n2 "},
        {"a[1-2]b[1-2]c[1]", "a1b1c1 a2b1c1 a1b2c1 a2b2c1 "},
        {"n[1-2]-ib", "n1-ib n2-ib "},
        {"a b,,c", "a b c "},
        {"n[1-],[2-3]", "n1 2 3 "},
        {"n[1-2]0[9-10]", "n109 n1010 n209 n2010 "},
        {"", ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_HOSTLIST struct hostlist list = {0};
        AUTO_BUF struct buf names = {0};
        char name[HOSTLIST_NAME_SIZE];
        uint64_t index = 0;

        assert_int_equal(hostlist_parse(cases[i][0], &list, NULL), 0);
        hostlist_each(&list, append_name, &names);
        assert_string_equal(buf_text(&names), cases[i][1]);
        for (uint64_t at = 0; at < list.count; at++) {
            assert_true(hostlist_find(&list, hostlist_name(&list, at, name), &index));
            assert_int_equal(index, at);
        }
    }
}

static void padding_is_part_of_a_name(void **state)
{
    assert_true(hostlist_text_has("n[08-10]", "n09"));
    assert_false(hostlist_text_has("n[08-10]", "n9"));
    assert_false(hostlist_text_has("n[8-10]", "n09"));
    assert_false(hostlist_text_has("n[8-10]", "n"));
}

static void a_billion_names_are_searched_without_expanding(void **state)
{
    AUTO_HOSTLIST struct hostlist list = {0};
    uint64_t index = 0;

    assert_int_equal(hostlist_parse("r[1-50000]n[1-20000]", &list, NULL), 0);
    assert_int_equal(list.count, 1000000000);
    assert_true(hostlist_find(&list, "r50000n20000", &index));
    assert_int_equal(index, 999999999);
}

static void a_bad_list_says_what_is_wrong(void **state)
{
    static const char *const cases[][2] = {
        {"n[3-1]", "invalid range '3-1'"}, {"n[a-b]", "invalid range"},
        {"n[]", "invalid range"},          {"n[1-2", "closing bracket"},
        {"n[1-65537]", "too many hosts"},  {"[1-60000][1-60000][1-60000][1-60000]", "too many"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct hostlist list;
        struct err err;

        assert_int_equal(hostlist_parse(cases[i][0], &list, &err), -1);
        assert_contains(err.text, cases[i][1]);
    }
}

static void names_fold_sorted_and_once_each(void **state)
{
    const char *names[] = {"n7",  "login", "n2",    "g10", "n1", "n3",
                           "g09", "n2",    "login", "x1",  "n04"};
    AUTO_BUF struct buf out = {0};

    hostlist_fold(names, COUNT_OF(names), &out);
    assert_string_equal(buf_text(&out), "g[09-10],login,n[1-3,7,04],x1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_expand_in_slurms_order),
        cmocka_unit_test(padding_is_part_of_a_name),
        cmocka_unit_test(a_billion_names_are_searched_without_expanding),
        cmocka_unit_test(a_bad_list_says_what_is_wrong),
        cmocka_unit_test(names_fold_sorted_and_once_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
