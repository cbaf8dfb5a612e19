/* support.h - what the unit tests share. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

/* A failed assertion jumps out of the test, but cmocka does not tell the analyser so. */
#ifdef __clang_analyzer__
#include <stdlib.h>
#undef assert_int_equal
#define assert_int_equal(a, b) ((uintmax_t)(a) == (uintmax_t)(b) ? (void)0 : abort())
#undef assert_non_null
#define assert_non_null(pointer) ((pointer) ? (void)0 : abort())
#endif

#define assert_near(got, want, within) check_near(got, want, within, #got, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
#define assert_reading(reading, want)                                                              \
    assert_near((reading).known ? (double)(reading).value : NAN, want, 0)

void check_near(double got, double want, double within, const char *what, const char *file,
                int line);
void check_contains(const char *text, const char *part, const char *file, int line);

/* A test that is listed with this has an empty folder, `scratch`, to use as a root. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_make, scratch_remove)
extern int scratch;
int scratch_make(void **state);
int scratch_remove(void **state);

/* Write a file, or make a link, below `scratch`, with its folders. */
void put_bytes(const char *dir, const char *name, const void *data, size_t size);
void put(const char *dir, const char *name, const char *fmt, ...) PRINTF(3, 4);
void put_link(const char *dir, const char *name, const char *target);

#endif
