/* This file has the table of the self-test's stages, and runs each under its deadline. */
#include "doctor/selftest/stage.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/child_call.h"
#include "base/clock.h"
#include "base/fs.h"
#include "base/staging.h"
#include "base/text.h"
#include "base/units.h"

enum { SELFTEST_JSON_VERSION = 1 };

#define WHOLE_US (112 * SECOND_US)
#define CHOICE_US (25 * SECOND_US) /* eight GPUs without persistence mode take long to wake */
#define GUARD_US (6 * SECOND_US)
#define LEAST_US (3 * SECOND_US)

static const struct stage_kind {
    const char *name, *title;
    void (*run)(struct stage *stage);
    int allowed_s;
    bool needs_cuda;
} kinds[] = {
    {"calls", "Driver calls", stage_calls, 15, false},
    {"cuda", "CUDA", stage_cuda, 20, false},
    {"health", "Health probe", stage_health, 25, false},
    {"sensor", "Sensor's period", stage_sensor, 15, false},
    {"energy", "Counter and power", stage_energy, 25, true},
    {"slowdown", "Cost of sampling", stage_slowdown, 20, true},
    {"layer1", "Cap: the driver", stage_hard_limit, 30, true},
    {"layer2", "Cap: the library", stage_library, 30, true},
    {"layer3", "Cap: the watchdog", stage_watchdog, 30, true},
};

struct selftest {
    const struct selftest_options *options;
    struct subject_gpu *subject;
    int64_t deadline_us;
    const char *scratch;
    struct child guard;
    struct err stopped; /* why no more stages run, if it has a text */
};

struct stage_run {
    const struct stage_kind *kind;
    struct stage stage;
};

const struct finding_words stage_words = {
    .severity_key = "status",
    .about_key = "title",
    .names = {[SEVERITY_OFF] = "skip",
              [SEVERITY_OK] = "pass",
              [SEVERITY_WARN] = "warn",
              [SEVERITY_FAIL] = "fail"},
    .label_columns = 6,
};

void stage_say(struct stage *stage, enum severity outcome, const char *fmt, ...)
{
    char text[sizeof(stage->text)];
    va_list args;

    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    stage->outcome = outcome;
    text_copy(stage->text, sizeof(stage->text), text);
}

int selftest_check_names(const char *only, struct err *err)
{
    char names[256] = "";
    char name[64];

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        text_list_append(names, sizeof(names), ",", kinds[i].name);
    while (only && text_take_entry(&only, name, sizeof(name)))
        if (!text_list_has(names, name))
            return err_set(err, 0, "there is no stage '%s'; they are %s", name, names);
    return 0;
}

/* Return true if the stage was asked for.  The CUDA stage also runs for each stage that uses its
 * result. */
static bool is_wanted(const struct selftest_options *options, const struct stage_kind *kind)
{
    if (!options->only || text_list_has(options->only, kind->name))
        return true;
    if (kind->run != stage_cuda)
        return false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        bool uses_cuda = kinds[i].needs_cuda || kinds[i].run == stage_sensor;

        if (uses_cuda && text_list_has(options->only, kinds[i].name))
            return true;
    }
    return false;
}

static json_t *result_json(const struct stage_run *run)
{
    const struct finding finding = {
        .id = run->kind->name,
        .severity = run->stage.outcome,
        .about = run->kind->title,
        .text = run->stage.text,
    };
    json_t *result = finding_to_json(&finding, &stage_words);

    json_object_update(result, run->stage.figures);
    return result;
}

static void stage_main(int fd, void *arg)
{
    struct stage_run *run = arg;

    run->stage.figures = json_object();
    call_table_observe(&run->stage.subject->calls);
    run->kind->run(&run->stage);
    json_dumpfd(result_json(run), fd, JSON_COMPACT);
}

/* Put in `err` what a child that gave no answer was doing.  It either crashed, or timed out after
 * `allowed_us`. */
static void explain_silence(const struct selftest *test, bool timed_out, int64_t allowed_us,
                            struct err *err)
{
    const char *call = test->subject->calls.under_way;
    double allowed_s = clock_seconds(allowed_us);

    if (timed_out && *call)
        err_format(err, 0, "no answer from %s in %s", call, units_duration(allowed_s).text);
    else if (timed_out)
        err_format(err, 0, "no answer in %s", units_duration(allowed_s).text);
    else if (*call)
        err_format(err, 0, "its process crashed in %s", call);
    else
        err_format(err, 0, "its process crashed");
}

/* Run the stage in a child, and return its result.  If the child gives none, return NULL and fail
 * run->stage with the reason. */
static json_t *run_in_child(const struct selftest *test, struct stage_run *run)
{
    int64_t began_us = clock_now_us();
    int64_t deadline_us = MIN(began_us + run->kind->allowed_s * SECOND_US, test->deadline_us);
    AUTO_CHILD_CALL struct child_call call = {
        .name = "gw-selftest", .work = stage_main, .arg = run, .deadline_us = deadline_us};

    /* The stage's own deadline is earlier, so that it can say what it was waiting for. */
    run->stage.deadline_us = deadline_us - SECOND_US;
    memset(&test->subject->calls, 0, sizeof(test->subject->calls));

    enum child_outcome outcome = child_call(&call);
    if (outcome == CHILD_OK) {
        json_t *result = json_parse(buf_text(&call.answer), call.answer.size, 0, NULL);

        if (result)
            return result;
    }

    struct err why = call.why;
    if (outcome != CHILD_NOT_STARTED)
        explain_silence(test, outcome == CHILD_TIMED_OUT, deadline_us - began_us, &why);
    stage_say(&run->stage, SEVERITY_FAIL, "%s", why.text);
    return NULL;
}

/* Wait for the guard's next answer.  Fail if it objects to the GPU, or does not answer. */
static int hear_guard(struct selftest *test, int64_t allowed_us, struct err *err)
{
    int64_t began_us = clock_now_us();
    int64_t deadline_us = MIN(began_us + allowed_us, test->deadline_us);

    if (!child_read(&test->guard, err, sizeof(*err), deadline_us)) {
        explain_silence(test, clock_now_us() >= deadline_us, deadline_us - began_us, err);
        return err_wrap(err, "asking the GPU's driver");
    }
    if (*err->text)
        return -1;
    return 0;
}

/* Return true if there is time for another stage and the GPU is still free.  Otherwise give the
 * stage its outcome: the first that cannot go on fails, so that a test that was cut short does not
 * pass, and the rest are skipped. */
static bool may_go_on(struct selftest *test, struct stage *stage)
{
    if (*test->stopped.text) {
        stage_say(stage, SEVERITY_OFF, "the test was stopped");
        return false;
    }
    if (test->deadline_us - clock_now_us() < LEAST_US)
        err_format(&test->stopped, 0,
                   "the two minutes are up; --only runs the stages that are left");
    else if (send(test->guard.fd, "?", 1, MSG_NOSIGNAL) != 1)
        err_format(&test->stopped, 0, "the process that holds the driver open has crashed");
    else
        hear_guard(test, GUARD_US, &test->stopped);
    if (!*test->stopped.text)
        return true;
    stage_say(stage, SEVERITY_FAIL, "stopped: %s", test->stopped.text);
    return false;
}

/* Run or skip one stage, and return its result. */
static json_t *run_stage(struct selftest *test, const struct stage_kind *kind)
{
    struct stage_run run = {
        .kind = kind,
        .stage = {.options = test->options, .subject = test->subject, .scratch = test->scratch},
    };
    int64_t began_us = clock_now_us();
    json_t *result = NULL;

    test->options->progress(kind->title);
    if ((kind->needs_cuda || kind->run == stage_cuda) && !test->subject->runs_cuda)
        stage_say(&run.stage, SEVERITY_OFF, "it needs CUDA, and this GPU is %s's",
                  test->subject->vendor);
    else if (kind->needs_cuda && !test->subject->free_bytes.known)
        stage_say(&run.stage, SEVERITY_OFF, "it needs CUDA, which did not work");
    else if (may_go_on(test, &run.stage))
        result = run_in_child(test, &run);
    if (!result)
        result = result_json(&run);
    json_object_set_new(result, "seconds",
                        json_from_real(clock_seconds(clock_now_us() - began_us)));
    return result;
}

size_t stages_count(const json_t *stages, enum severity outcome)
{
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(stages); i++)
        if (finding_from_json(json_array_get(stages, i), &stage_words).severity == outcome)
            count++;
    return count;
}

/* Return the whole document, which takes over `stages`.  Nothing in it tells one machine from
 * another of its kind. */
static json_t *describe(const struct subject_gpu *subject, json_t *stages, int64_t began_us)
{
    struct utsname system = {0};
    bool passed = stages_count(stages, SEVERITY_FAIL) == 0;

    uname(&system);
    return json_object_of((struct json_member[]){
        {"version", json_integer(SELFTEST_JSON_VERSION)},
        {"passed", json_boolean(passed)},
        {"simulated", json_boolean(text_after(subject->model, "Simulated"))},
        {"seconds", json_from_real(clock_seconds(clock_now_us() - began_us))},
        {"release", json_string(GPUWARD_VERSION)},
        {"kernel", json_from_text(system.release)},
        {"machine", json_from_text(system.machine)},
        {"as_root", json_boolean(geteuid() == 0)},
        {"gpu_pci", json_from_text(subject->pci)},
        {"model", json_from_text(subject->model)},
        {"driver", json_text_or_null(subject->driver)},
        {"is_slice", json_boolean(subject->is_slice)},
        {"memory_total_bytes", json_from_reading(subject->memory_bytes)},
        {"power_limit_watts",
         json_from_reading(reading_scale(subject->power_limit_uw, 1, 1000000))},
        {"stages", stages},
        {0},
    });
}

static void guard_main(int fd, void *arg)
{
    const struct selftest *test = arg;

    call_table_observe(&test->subject->calls);
    selftest_guard(fd, test->options, test->subject);
}

json_t *selftest_run(const struct selftest_options *options, struct err *err)
{
    int64_t began_us = clock_now_us();
    AUTO_STAGING struct staging scratch = {0};
    struct selftest test = {
        .options = options,
        .deadline_us = began_us + WHOLE_US,
        .scratch = scratch.path,
        .guard = CHILD_NONE,
    };
    json_t *document = NULL;

    if (staging_folder(&scratch, "/dev/shm", NULL) != 0 && staging_folder(&scratch, NULL, err) != 0)
        return NULL;
    test.subject = mmap(NULL, sizeof(*test.subject), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (test.subject == MAP_FAILED) {
        err_format(err, errno, "cannot start the self-test");
        return NULL;
    }
    options->progress("Choosing a GPU");
    if (child_start(&test.guard, "gw-guard", CHILD_DIES_WITH_US, guard_main, &test, err) == 0 &&
        hear_guard(&test, CHOICE_US, err) == 0) {
        json_t *stages = json_array();

        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            if (is_wanted(options, &kinds[i]))
                json_array_append_new(stages, run_stage(&test, &kinds[i]));
        document = describe(test.subject, stages, began_us);
    }
    child_end(&test.guard);
    munmap(test.subject, sizeof(*test.subject));
    return document;
}
