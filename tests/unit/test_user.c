/* The tests link with their own getpwnam(), getpwuid() and clock (see tests/support/user.cmake).
 * Those add users that misbehave to the real directory, and let time pass at once. */
#include "support.h"

#include <errno.h>
#include <pwd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/user.h"

enum { ADA_UID = 1999999001, UNUSED_UID = ADA_UID + 1 };

/* The children that ask share this with us. */
static struct directory {
    int questions;
    bool hangs;
    int fails_with; /* an errno value */
} * directory;

static int64_t skipped_us;

static struct passwd ada = {.pw_name = "gw-ada", .pw_uid = ADA_UID, .pw_dir = "/home/ada"};

struct passwd *__real_getpwnam(const char *name);
struct passwd *__real_getpwuid(uid_t uid);
struct passwd *__wrap_getpwnam(const char *name);
struct passwd *__wrap_getpwuid(uid_t uid);
int64_t __real_clock_now_us(void);
int64_t __wrap_clock_now_us(void);
void __real_clock_sleep_until(int64_t deadline_us);
void __wrap_clock_sleep_until(int64_t deadline_us);

/* Count a question, and return false if the directory fails. */
static bool take_question(void)
{
    directory->questions++;
    while (directory->hangs)
        pause();
    if (directory->fails_with == 0)
        return true;
    errno = directory->fails_with;
    return false;
}

struct passwd *__wrap_getpwnam(const char *name)
{
    if (!take_question())
        return NULL;
    if (strcmp(name, ada.pw_name) == 0)
        return &ada;
    return __real_getpwnam(name);
}

struct passwd *__wrap_getpwuid(uid_t uid)
{
    if (!take_question())
        return NULL;
    if (uid == ada.pw_uid)
        return &ada;
    return __real_getpwuid(uid);
}

int64_t __wrap_clock_now_us(void)
{
    return __real_clock_now_us() + skipped_us;
}

void __wrap_clock_sleep_until(int64_t deadline_us)
{
    __real_clock_sleep_until(deadline_us - skipped_us);
}

/* Begin with a sound directory, and with every earlier answer and silence out of date. */
static int start_afresh(void **state)
{
    *directory = (struct directory){0};
    skipped_us += 3600 * SECOND_US;
    return 0;
}

static void the_real_directory_knows_root(void **state)
{
    char name[USER_NAME_SIZE], home[PATH_MAX];
    uint32_t uid = 1;

    assert_string_equal(user_name(0, name), "root");
    assert_int_equal(user_find("root", &uid), USER_FOUND);
    assert_int_equal(uid, 0);
    assert_true(user_home(0, home));
    assert_string_equal(home, __real_getpwuid(0)->pw_dir);
}

static void an_unknown_user_keeps_its_number(void **state)
{
    char name[USER_NAME_SIZE], home[PATH_MAX];
    uint32_t uid = 1;

    assert_string_equal(user_name(UNUSED_UID, name), "1999999002");
    assert_int_equal(user_find("gw-nobody-at-all", &uid), USER_UNKNOWN);
    assert_int_equal(uid, 1);
    assert_false(user_home(UNUSED_UID, home));
}

static void numbers_and_impossible_names_need_no_directory(void **state)
{
    char too_long[USER_NAME_SIZE + 1] = "";
    uint32_t uid;

    memset(too_long, 'a', USER_NAME_SIZE);
    assert_int_equal(user_find("1234", &uid), USER_FOUND);
    assert_int_equal(uid, 1234);
    assert_int_equal(user_find("4294967296", &uid), USER_UNKNOWN);
    assert_int_equal(user_find("", &uid), USER_UNKNOWN);
    assert_int_equal(user_find(too_long, &uid), USER_UNKNOWN);
    assert_int_equal(directory->questions, 0);
}

static void an_answer_is_kept_for_ten_minutes(void **state)
{
    char name[USER_NAME_SIZE];

    assert_string_equal(user_name(ADA_UID, name), "gw-ada");
    skipped_us += 500 * SECOND_US;
    assert_string_equal(user_name(ADA_UID, name), "gw-ada");
    assert_int_equal(directory->questions, 1);
    skipped_us += 100 * SECOND_US;
    assert_string_equal(user_name(ADA_UID, name), "gw-ada");
    assert_int_equal(directory->questions, 2);
}

static void a_directory_that_hangs_is_left_alone_for_a_minute(void **state)
{
    char name[USER_NAME_SIZE], home[PATH_MAX];
    uint32_t uid;

    assert_string_equal(user_name(ADA_UID, name), "gw-ada");
    start_afresh(state);
    directory->hangs = true;
    assert_int_equal(user_find("gw-ada", &uid), USER_NO_ANSWER);

    directory->hangs = false;
    assert_int_equal(user_find("gw-ada", &uid), USER_NO_ANSWER);
    assert_false(user_home(ADA_UID, home));
    assert_string_equal(user_name(ADA_UID, name), "gw-ada"); /* an old answer is better than none */
    assert_int_equal(directory->questions, 1);

    skipped_us += 60 * SECOND_US;
    assert_int_equal(user_find("gw-ada", &uid), USER_FOUND);
    assert_int_equal(uid, ADA_UID);
}

static void a_directory_that_fails_makes_nobody_unknown(void **state)
{
    uint32_t uid;

    directory->fails_with = EIO;
    assert_int_equal(user_find("gw-never-asked", &uid), USER_NO_ANSWER);
    directory->fails_with = ENOENT; /* one of the ways to say that there is no such user */
    assert_int_equal(user_find("gw-never-asked", &uid), USER_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_real_directory_knows_root, start_afresh),
        cmocka_unit_test_setup(an_unknown_user_keeps_its_number, start_afresh),
        cmocka_unit_test_setup(numbers_and_impossible_names_need_no_directory, start_afresh),
        cmocka_unit_test_setup(an_answer_is_kept_for_ten_minutes, start_afresh),
        cmocka_unit_test_setup(a_directory_that_hangs_is_left_alone_for_a_minute, start_afresh),
        cmocka_unit_test_setup(a_directory_that_fails_makes_nobody_unknown, start_afresh),
    };

    directory =
        mmap(NULL, sizeof(*directory), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
