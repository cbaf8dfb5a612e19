#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/exec.h"
#include "base/units.h"
#include "slurm/query/parts.h"

static int shell(const char *script, int64_t patience_us, struct exec_result *result,
                 struct err *err)
{
    struct exec_request request = {"/bin/sh", (const char *[]){"sh", "-c", script, NULL},
                                   (const char *[]){"ONLY=this", NULL}};

    return exec_capture(&request, clock_now_us() + patience_us, MIB, result, err);
}

static void output_errors_and_status_are_kept_apart(void **state)
{
    AUTO_EXEC_RESULT struct exec_result result = {0};

    assert_int_equal(shell("echo $ONLY$HOME; echo why >&2; exit 3", 20 * SECOND_US, &result, NULL),
                     0);
    assert_string_equal(buf_text(&result.out), "this\n");
    assert_string_equal(buf_text(&result.errors), "why\n");
    assert_int_equal(WEXITSTATUS(result.status), 3);
}

static void a_program_that_hangs_or_floods_is_ended(void **state)
{
    static const struct {
        const char *script;
        int64_t patience_us;
        int code;
    } cases[] = {{"sleep 100", 50 * MS_US, ETIMEDOUT},
                 {"exec >&- 2>&-; sleep 100", 50 * MS_US, ETIMEDOUT},
                 {"yes", 20 * SECOND_US, EFBIG}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_EXEC_RESULT struct exec_result result = {0};
        struct err err;

        assert_int_equal(shell(cases[i].script, cases[i].patience_us, &result, &err), -1);
        assert_int_equal(err.code, cases[i].code);
    }
}

/* The kernel refuses to poll more descriptors than the limit on open files. */
static void a_refused_poll_fails_a_capture(void **state)
{
    AUTO_EXEC_RESULT struct exec_result result = {0};
    struct rlimit files;
    struct err err;

    getrlimit(RLIMIT_NOFILE, &files);
    int outcome =
        shell("prlimit --pid $PPID --nofile=1:; echo; sleep 100", 10 * SECOND_US, &result, &err);
    setrlimit(RLIMIT_NOFILE, &files);

    assert_int_equal(outcome, -1);
    assert_int_equal(err.code, EINVAL);
}

static void a_refused_poll_fails_a_write(void **state)
{
    static const char more_than_fits[2 * MIB];
    struct rlimit files;
    int ends[2];

    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){.rlim_max = files.rlim_max});
    int outcome = fs_write_all(ends[1], more_than_fits, sizeof(more_than_fits));
    int code = errno;
    setrlimit(RLIMIT_NOFILE, &files);
    close(ends[0]);
    close(ends[1]);

    assert_int_equal(outcome, -1);
    assert_int_equal(code, EINVAL);
}

static void a_missing_program_is_named(void **state)
{
    AUTO_BUF struct buf out = {0};
    struct err err;

    assert_int_equal(slurm_ask(&(struct slurm_site){"/nowhere"}, (const char *[]){"squeue", NULL},
                               NEVER_US, &out, &err),
                     -1);
    assert_contains(err.text, "cannot run /nowhere/squeue");
}

static void releases_and_sizes_are_spelled_as_in_slurm(void **state)
{
    static const char *const same[] = {"1536",    "1.5G",     "1.5gb",
                                       "1.5 GiB", "1572864k", "1610612736B"};
    static const char *const wrong[] = {"", "G", "-1G", "4Gb/s", "4X", "1.2.3", "9999999P"};
    uint64_t bytes;

    assert_int_equal(slurm_parse_release("slurm-wlm 22.05.8"), 2205);
    assert_int_equal(slurm_parse_release("24.1"), 0);
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        assert_int_equal(units_parse_size(same[i], &bytes, NULL), 0);
        assert_int_equal(bytes, 1536 * MIB);
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(units_parse_size(wrong[i], &bytes, NULL), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_errors_and_status_are_kept_apart),
        cmocka_unit_test(a_program_that_hangs_or_floods_is_ended),
        cmocka_unit_test(a_refused_poll_fails_a_capture),
        cmocka_unit_test(a_refused_poll_fails_a_write),
        cmocka_unit_test(a_missing_program_is_named),
        cmocka_unit_test(releases_and_sizes_are_spelled_as_in_slurm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
