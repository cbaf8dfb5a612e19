#include "support.h"

#include <errno.h>

#include "base/json.h"
#include "base/memory.h"
#include "node/state.h"

#define TOO_MUCH (SIZE_MAX / 4)

/* By default ASan ends a program that asks for too much.  An abandoned parser leaks. */
const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:detect_leaks=0";
}

/* Other files' calls of memory_alloc() come here (see tests/support/memory.cmake). */
void *__real_memory_alloc(size_t size);
void *__wrap_memory_alloc(size_t size);

static int calls_until_failure; /* 0 for no failure */

void *__wrap_memory_alloc(size_t size)
{
    if (calls_until_failure > 0) {
        calls_until_failure--;
        if (calls_until_failure == 0)
            size = TOO_MUCH;
    }
    return __real_memory_alloc(size);
}

/* Check that memory has run out, and forget that. */
static void assert_ran_out(void)
{
    assert_true(memory_ran_out());
    memory_start_afresh();
    assert_false(memory_ran_out());
}

static void asking_for_nothing_is_no_failure(void **state)
{
    AUTO_FREE void *bytes = memory_alloc(0);
    AUTO_FREE void *array = array_new(0, 8);
    AUTO_FREE void *shrunk = memory_resize(memory_alloc(8), 0, 8);

    assert_non_null(bytes);
    assert_non_null(array);
    assert_non_null(shrunk);
    assert_false(memory_ran_out());
}

static void copies_are_terminated(void **state)
{
    AUTO_FREE char *whole = memory_copy_text("gpu07");
    AUTO_FREE char *prefix = memory_copy_prefix("gpu07", 3);
    AUTO_FREE char *shorter = memory_copy_prefix("gpu07", 30);

    assert_string_equal(whole, "gpu07");
    assert_string_equal(prefix, "gpu");
    assert_string_equal(shorter, "gpu07");
}

static void a_failure_is_remembered_through_later_successes(void **state)
{
    assert_null(memory_alloc(TOO_MUCH));
    free(memory_alloc(1));
    assert_ran_out();
    assert_null(array_new(TOO_MUCH, 1));
    assert_ran_out();
    memory_note_failure();
    assert_ran_out();
}

static void a_size_that_overflows_fails_and_keeps_the_old_array(void **state)
{
    AUTO_FREE char *text = memory_copy_text("kept");

    assert_null(array_new(SIZE_MAX / 8 + 2, 8));
    assert_ran_out();
    assert_null(memory_resize(text, SIZE_MAX / 8 + 2, 8));
    assert_ran_out();
    assert_string_equal(text, "kept");
}

static void an_array_keeps_its_elements_as_it_grows(void **state)
{
    AUTO_FREE size_t *numbers = NULL;
    size_t count = 0;

    for (size_t i = 0; i < 1000; i++) {
        size_t *added = array_push(&numbers, &count, sizeof(*added));

        assert_ptr_equal(added, &numbers[i]);
        assert_int_equal(*added, 0);
        *added = i + 1;
    }
    assert_int_equal(count, 1000);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(numbers[i], i + 1);

    /* An element that is dropped and added again is zeroed again. */
    count--;
    assert_int_equal(*(size_t *)array_push(&numbers, &count, sizeof(*numbers)), 0);
}

static void a_push_that_fails_changes_nothing(void **state)
{
    char *elements = NULL;
    size_t count = 0;

    assert_null(array_push(&elements, &count, TOO_MUCH));
    assert_null(elements);
    assert_int_equal(count, 0);
    assert_ran_out();
}

static void a_failure_inside_jansson_is_remembered(void **state)
{
    json_use_our_memory();
    assert_null(json_stringn_nocheck("", TOO_MUCH));
    assert_ran_out();
}

/* Each token outgrows the buffer that the parser has when it comes. */
static void parsing_fails_cleanly_at_every_allocation(void **state)
{
    static const char text[] =
        "[0.12345678901234567890, \"a string that is longer than any before it\"]";
    json_error_t error;
    int failures = 0;

    json_use_our_memory();
    for (;;) {
        calls_until_failure = failures + 1;

        AUTO_JSON json_t *value = json_parse(text, strlen(text), 0, &error);
        if (calls_until_failure > 0) {
            assert_int_equal(json_array_size(value), 2);
            break;
        }
        assert_null(value);
        assert_string_equal(error.text, "out of memory");
        assert_ran_out();
        failures++;
    }
    calls_until_failure = 0;
    assert_true(failures > 0);
}

static void state_that_may_lack_a_member_is_not_stored(void **state)
{
    const struct state folder = {.folder = scratch, .writable = true};
    struct err err;

    assert_int_equal(state_write(&folder, "gpu", json_pack("{si}", "failures", 3), &err), 0);
    memory_note_failure();
    assert_int_equal(state_write(&folder, "gpu", json_object(), &err), -1);
    assert_int_equal(err.code, ENOMEM);
    assert_ran_out();

    AUTO_JSON json_t *stored = state_read(&folder, "gpu");
    assert_reading(json_reading_at(stored, "failures"), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(asking_for_nothing_is_no_failure),
        cmocka_unit_test(copies_are_terminated),
        cmocka_unit_test(a_failure_is_remembered_through_later_successes),
        cmocka_unit_test(a_size_that_overflows_fails_and_keeps_the_old_array),
        cmocka_unit_test(an_array_keeps_its_elements_as_it_grows),
        cmocka_unit_test(a_push_that_fails_changes_nothing),
        cmocka_unit_test(a_failure_inside_jansson_is_remembered),
        cmocka_unit_test(parsing_fails_cleanly_at_every_allocation),
        scratch_test(state_that_may_lack_a_member_is_not_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
