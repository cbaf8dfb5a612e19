#include "support.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child_call.h"
#include "base/poll.h"

#define AMPLE_US (60 * SECOND_US)
#define LARGE_SIZE (4 * MIB) /* far more than a socket holds */

static void answer(int fd, void *text)
{
    fs_write_all(fd, text, strlen(text));
}

static void answer_and_hang(int fd, void *text)
{
    answer(fd, text);
    for (;;)
        pause();
}

static void answer_and_die(int fd, void *text)
{
    answer(fd, text);
    kill(getpid(), SIGKILL);
}

static void answer_and_exit(int fd, void *text)
{
    answer(fd, text);
    _exit(0);
}

static void answer_short_of_memory(int fd, void *text)
{
    answer(fd, text);
    memory_note_failure();
}

static void answer_at_length(int fd, void *arg)
{
    AUTO_BUF struct buf bytes = {0};

    for (uint32_t i = 0; i < LARGE_SIZE / sizeof(i); i++)
        buf_append(&bytes, &i, sizeof(i));
    fs_write_all(fd, bytes.data, bytes.size);
}

static void answer_for_ever(int fd, void *text)
{
    for (;;) {
        answer(fd, text);
        clock_sleep_for(MS_US);
    }
}

static struct child_call call_of(void (*work)(int fd, void *arg), int64_t within_us)
{
    return (struct child_call){
        .name = "gw-test", .work = work, .arg = "hello", .deadline_us = clock_now_us() + within_us};
}

/* Fail if we have any child, alive or a zombie.  On a busy machine child_end() may leave one for
 * its next call. */
static void assert_no_child_left(void)
{
    int64_t deadline_us = clock_now_us() + 10 * SECOND_US;
    siginfo_t info;

    while (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0) {
        struct child none = CHILD_NONE;

        assert_true(clock_now_us() < deadline_us);
        clock_sleep_for(10 * MS_US);
        child_end(&none);
    }
    assert_int_equal(errno, ECHILD);
}

static void an_answer_comes_back_as_text(void **state)
{
    AUTO_CHILD_CALL struct child_call call = call_of(answer, AMPLE_US);

    assert_int_equal(child_call(&call), CHILD_OK);
    assert_string_equal(buf_text(&call.answer), "hello");
    assert_int_equal(call.answer.size, 5);

    call.arg = "";
    assert_int_equal(child_call(&call), CHILD_OK);
    assert_int_equal(call.answer.size, 0);
    assert_no_child_left();
}

static void a_large_answer_comes_whole(void **state)
{
    AUTO_CHILD_CALL struct child_call call = call_of(answer_at_length, AMPLE_US);

    assert_int_equal(child_call(&call), CHILD_OK);
    assert_int_equal(call.answer.size, LARGE_SIZE);

    const uint32_t *numbers = (const uint32_t *)call.answer.data;
    for (uint32_t i = 0; i < LARGE_SIZE / sizeof(i); i++)
        assert_int_equal(numbers[i], i);
}

static void a_child_that_hangs_leaves_its_partial_answer(void **state)
{
    AUTO_CHILD_CALL struct child_call call = call_of(answer_and_hang, AMPLE_US);

    child_call_start(&call);
    assert_int_equal(poll_one(call.child.fd, POLLIN, call.deadline_us), 1);
    call.deadline_us = clock_now_us() + 50 * MS_US;
    assert_int_equal(child_call_finish(&call), CHILD_TIMED_OUT);
    assert_true(clock_now_us() >= call.deadline_us);
    assert_string_equal(buf_text(&call.answer), "hello");
    assert_string_equal(call.why.text, "gw-test gave no answer in time");
    assert_no_child_left();
}

static void an_answer_that_never_ends_times_out(void **state)
{
    AUTO_CHILD_CALL struct child_call call = call_of(answer_for_ever, 50 * MS_US);

    assert_int_equal(child_call(&call), CHILD_TIMED_OUT);
    assert_no_child_left();
}

static void an_answer_that_is_waiting_counts_after_the_deadline(void **state)
{
    AUTO_CHILD_CALL struct child_call call = call_of(answer, AMPLE_US);

    child_call_start(&call);
    assert_int_equal(poll_one(call.child.fd, POLLRDHUP, call.deadline_us), 1);
    call.deadline_us = clock_now_us() - 10 * SECOND_US;
    assert_int_equal(child_call_finish(&call), CHILD_OK);
    assert_string_equal(buf_text(&call.answer), "hello");
}

static void a_child_that_does_not_finish_its_work_has_crashed(void **state)
{
    void (*const works[])(int, void *) = {answer_and_die, answer_and_exit, answer_short_of_memory};

    for (size_t i = 0; i < COUNT_OF(works); i++) {
        AUTO_CHILD_CALL struct child_call call = call_of(works[i], AMPLE_US);

        assert_int_equal(child_call(&call), CHILD_CRASHED);
        assert_string_equal(buf_text(&call.answer), "hello");
        assert_contains(call.why.text, "gw-test crashed");
        assert_no_child_left();
    }
}

static bool has_gone_quiet(const struct child_call *call)
{
    return call->answer.size > 0 && clock_now_us() - call->heard_us > 200 * MS_US;
}

static void a_child_that_is_judged_stuck_is_ended_early(void **state)
{
    AUTO_CHILD_CALL struct child_call call = call_of(answer_and_hang, AMPLE_US);

    call.is_stuck = has_gone_quiet;
    assert_int_equal(child_call(&call), CHILD_TIMED_OUT);
    assert_true(has_gone_quiet(&call));
    assert_true(clock_now_us() < call.deadline_us);
    assert_no_child_left();
}

static void an_ignored_sigchld_changes_no_outcome(void **state)
{
    AUTO_CHILD_CALL struct child_call good = call_of(answer, AMPLE_US);
    AUTO_CHILD_CALL struct child_call bad = call_of(answer_and_exit, AMPLE_US);

    signal(SIGCHLD, SIG_IGN);
    enum child_outcome of_good = child_call(&good);
    enum child_outcome of_bad = child_call(&bad);
    assert_no_child_left();
    signal(SIGCHLD, SIG_DFL);

    assert_int_equal(of_good, CHILD_OK);
    assert_string_equal(buf_text(&good.answer), "hello");
    assert_int_equal(of_bad, CHILD_CRASHED);
}

static void without_a_socket_the_child_is_not_started(void **state)
{
    AUTO_CHILD_CALL struct child_call call = call_of(answer, AMPLE_US);
    struct rlimit files;

    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){.rlim_max = files.rlim_max});
    enum child_outcome outcome = child_call(&call);
    setrlimit(RLIMIT_NOFILE, &files);

    assert_int_equal(outcome, CHILD_NOT_STARTED);
    assert_int_equal(call.why.code, EMFILE);
}

static void double_it(void *record)
{
    *(int *)record *= 2;
}

static void double_it_and_exit(void *record)
{
    double_it(record);
    _exit(0);
}

static void a_record_changes_only_if_the_work_ends(void **state)
{
    int64_t deadline_us = clock_now_us() + AMPLE_US;
    int record = 21;
    struct err err;

    assert_int_equal(
        child_call_record("gw-test", double_it, &record, sizeof(record), deadline_us, &err),
        CHILD_OK);
    assert_int_equal(record, 42);
    assert_int_equal(child_call_record("gw-test", double_it_and_exit, &record, sizeof(record),
                                       deadline_us, &err),
                     CHILD_CRASHED);
    assert_int_equal(record, 42);
    assert_contains(err.text, "gw-test crashed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_comes_back_as_text),
        cmocka_unit_test(a_large_answer_comes_whole),
        cmocka_unit_test(a_child_that_hangs_leaves_its_partial_answer),
        cmocka_unit_test(an_answer_that_never_ends_times_out),
        cmocka_unit_test(an_answer_that_is_waiting_counts_after_the_deadline),
        cmocka_unit_test(a_child_that_does_not_finish_its_work_has_crashed),
        cmocka_unit_test(a_child_that_is_judged_stuck_is_ended_early),
        cmocka_unit_test(an_ignored_sigchld_changes_no_outcome),
        cmocka_unit_test(without_a_socket_the_child_is_not_started),
        cmocka_unit_test(a_record_changes_only_if_the_work_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
