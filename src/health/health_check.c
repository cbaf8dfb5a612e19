#include "health/health_check.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

/* In multiples of CheckTimeout. */
enum { LENIENT_TIMES = 3, LIMIT_TIMES = 4 };

#define FIRST_PAUSE_US (10 * MS_US)
#define LONGEST_PAUSE_US (250 * MS_US)

static bool needs_slice_names(const struct scope *scope)
{
    return scope->devices || (scope->visible && strstr(scope->visible, "MIG-"));
}

static void make_survey(void *record, void *arg)
{
    const struct health_check_request *request = arg;

    survey_take(request->settings, needs_slice_names(&request->scope), record);
}

static bool survey_serves(const void *record, void *arg)
{
    return ((const struct survey *)record)->census.asked_driver ||
           !needs_slice_names(&((const struct health_check_request *)arg)->scope);
}

/* What a recorded tree shows must never be taken for the node's own past. */
static void open_state(struct health_check *check)
{
    const struct settings *settings = check->request.settings;
    char name[32] = "health", tree[PATH_MAX];

    /* Broken settings leave the default StateDir, which may not be the site's. */
    check->state = STATE_NONE;
    if (settings->broken)
        return;
    if (*settings->sys_root && realpath(settings->sys_root, tree) && strcmp(tree, "/") != 0)
        text_append(name, sizeof(name), "-%08lx",
                    crc32(0, (const Bytef *)tree, (uInt)strlen(tree)));
    state_open(&check->state, settings_state_dir(settings), name, &check->state_problem);
}

struct health_check *health_check_new(const struct health_check_request *request, struct err *err)
{
    struct health_check *check = array_new(1, sizeof(*check));
    char cgroups[PROCESS_CGROUPS_SIZE], key[OWNER_KEY_SIZE];

    if (!check || (check->root = fs_open_root(request->settings->sys_root, err)) < 0) {
        if (!check)
            err_format(err, ENOMEM, "cannot start the check");
        free(check);
        return NULL;
    }
    check->request = *request;
    check->findings.overrides = request->settings->verdicts;
    check->began_us = clock_now_us();
    check->patience_us =
        MAX(check->began_us + request->timeout_us * 3 / 8, request->release_until_us);
    open_state(check);
    check->survey_probe = (struct probe){
        .record = &check->survey.head,
        .size = sizeof(check->survey),
        .kept = offsetof(struct survey, census),
        .work = make_survey,
        .serves = survey_serves,
        .arg = &check->request,
        .started_after_us =
            request->purpose == CHECK_BY_PROLOG ? request->changed_us : check->began_us,
        .finished_after_us =
            check->began_us - settings_time_us(request->settings, SETTING_REUSE_FOR),
    };

    /* Inside a job's cgroup the driver shows only that job's GPUs. */
    bool in_job = owner_parse_cgroups(process_cgroups(getpid(), cgroups), key);
    check->request.scope.from_inside |= in_job;
    probe_open(&check->survey_probe, in_job ? &STATE_NONE : &check->state, "node");
    return check;
}

void health_check_free(struct health_check **check)
{
    if (!*check)
        return;
    for (size_t i = 0; i < (*check)->gpu_count; i++) {
        probe_close(&(*check)->gpus[i]->probe);
        free((*check)->gpus[i]);
    }
    probe_close(&(*check)->survey_probe);
    findings_clear(&(*check)->findings);
    state_close(&(*check)->state);
    fs_close(&(*check)->root);
    free((*check)->strangers);
    free(*check);
    *check = NULL;
}

/* The wait for evicted work has its own deadline, so the check's begins when that ends. */
static struct probe_times times_now(const struct health_check *check)
{
    const struct health_check_request *request = &check->request;
    int64_t unit_us = settings_time_us(request->settings, SETTING_CHECK_TIMEOUT);
    int64_t from_us = MAX(check->began_us, MIN(clock_now_us(), request->release_until_us));

    return (struct probe_times){
        .deadline_us = from_us + request->timeout_us,
        .allowed_us = request->timeout_us,
        .lenient_us = LENIENT_TIMES * unit_us,
        .limit_us = LIMIT_TIMES * unit_us,
    };
}

static struct gpu_check *find_gpu(const struct health_check *check, const char *pci)
{
    for (size_t i = 0; i < check->gpu_count; i++)
        if (strcmp(check->gpus[i]->board.pci, pci) == 0)
            return check->gpus[i];
    return NULL;
}

static void take_in(struct health_check *check, const struct choice *choice)
{
    struct gpu_check *gpu = find_gpu(check, choice->board->pci);

    if (!gpu) {
        if (check->gpu_count == GPU_MAX || !(gpu = array_new(1, sizeof(*gpu))))
            return;
        check->gpus[check->gpu_count++] = gpu;
        gpu_check_open(gpu, check, choice->board);
    }
    gpu->board = *choice->board;
    gpu->chosen = true;
    gpu->slices[0] = '\0';
    for (size_t k = 0; k < gpu->board.slice_count; k++)
        if (choice->slices & 1U << k)
            text_append(gpu->slices, sizeof(gpu->slices), "%s%s", *gpu->slices ? "," : "",
                        gpu->board.slices[k]);
}

/* True if the probe finished.  An empty step is work of our own, which blames no GPU. */
static bool judge_outcome(struct health_check *check, const struct probe *probe, const char *step,
                          const struct subject *subject)
{
    struct label age = units_duration(clock_seconds(clock_now_us() - probe->record->started_us));
    struct findings *findings = &check->findings;

    if (probe->outcome == PROBE_CRASHED)
        findings_add(findings, "check.crashed", subject, "the probe died%s%s", *step ? " in " : "",
                     step);
    else if (probe->outcome == PROBE_HUNG && *step)
        findings_add(findings, "gpu.hung", subject, "the driver has not answered for %s, in %s",
                     age.text, step);
    else if (probe->outcome == PROBE_SLOW && *step)
        findings_add(findings, "gpu.slow", subject,
                     "the driver has not answered for %s, but persistence mode is off", age.text);
    else if (probe->outcome != PROBE_DONE)
        findings_add(findings, "check.unfinished", subject, "the check ran out of time%s%s",
                     *step ? " in " : "", step);
    return probe->outcome == PROBE_DONE;
}

static int choose_gpus(struct health_check *check, const struct probe_times *times, struct err *err)
{
    struct choices choices;

    for (size_t i = 0; i < check->gpu_count; i++)
        check->gpus[i]->chosen = false;
    probe_run((struct probe *[]){&check->survey_probe}, 1, times);
    if (!judge_outcome(check, &check->survey_probe, check->survey.census.errors.step, NULL))
        return 0;
    if (survey_choose(&check->survey, check->request.settings, check->root, &check->request.scope,
                      &choices, &check->findings, err) != 0)
        return -1;
    check->whole_node = choices.whole_node;
    for (size_t i = 0; i < choices.count; i++)
        take_in(check, &choices.of[i]);
    return 0;
}

/* A caller that arrived before another began to read the log need not read it again. */
static void read_log(struct health_check *check, int64_t since_us, int64_t deadline_us)
{
    int lock = history_begin(&check->history, &check->state, deadline_us);

    if (check->history.read_us < since_us || check->history.detached)
        history_read_log(&check->history, check->root, &check->log_problem);
    history_end(&check->history, &check->state, lock, &check->state_problem);
}

static bool is_probed(const struct gpu_check *gpu)
{
    return gpu->chosen && gpu->board.driven;
}

static void probe_gpus(struct health_check *check, struct probe_times times)
{
    struct probe *probes[GPU_MAX];
    size_t count = 0;

    for (size_t i = 0; i < check->gpu_count; i++) {
        struct gpu_check *gpu = check->gpus[i];
        int64_t *after_us = &gpu->probe.started_after_us;

        *after_us = MAX(*after_us, history_changed_us(&check->history, gpu->board.pci));
        if (is_probed(gpu))
            probes[count++] = &gpu->probe;
    }

    /* No job waits for a plain check, so it can sit out a driver that is known to be slow. */
    if (check->request.purpose == CHECK_BY_COMMAND)
        times.deadline_us += times.lenient_us - times.allowed_us;
    probe_run(probes, count, &times);
}

static void remember(struct health_check *check, struct past_board *before, int64_t deadline_us)
{
    struct history *history = &check->history;
    int lock = history_begin(history, &check->state, deadline_us);

    if (check->request.clear && !check->request.scope.devices)
        history_clear(history, NULL);
    for (size_t i = 0; i < check->gpu_count; i++) {
        const struct gpu_check *gpu = check->gpus[i];
        struct past_board *board = history_board(history, gpu->board.pci);
        bool done = is_probed(gpu) && gpu->probe.outcome == PROBE_DONE;

        if (check->request.clear && gpu->chosen)
            history_clear(history, gpu->board.pci);
        if (!board || !done)
            continue;
        if (check->request.clear)
            board->uncorrected_cleared = (int64_t)gpu->result.health.uncorrected.value;
        before[i] = *board;
        history_learn(history, board->pci, &gpu->result.health, gpu->result.head.started_us);
        before[i].slowed_looks = board->slowed_looks;
        before[i].slowed_since_us = board->slowed_since_us;
    }
    history_end(history, &check->state, lock, &check->state_problem);
    check->request.clear = false;
}

static bool has_maker(const struct health_check *check, enum gpu_maker maker)
{
    for (size_t i = 0; i < check->gpu_count; i++)
        if (check->gpus[i]->chosen && check->gpus[i]->board.maker == maker)
            return true;
    return false;
}

/* An NVSwitch serves every GPU.  A GPU that the census no longer shows may be one that is missed.
 */
static void judge_past_event(struct health_check *check, const struct past_event *past,
                             bool any_missed)
{
    const struct gpu_event *event = &past->event;
    const struct gpu_check *gpu = find_gpu(check, event->pci);
    struct subject subject = subject_of(event->pci, gpu ? gpu->board.device : "");
    bool in_census = false;

    for (size_t i = 0; i < check->survey.census.count; i++)
        in_census |= strcmp(check->survey.census.boards[i].pci, event->pci) == 0;
    if (event->kind == GPU_EVENT_SXID)
        text_format(subject.name, sizeof(subject.name), "NVSwitch %s", event->pci);
    if (gpu && gpu->chosen)
        judge_event(past, &subject,
                    is_probed(gpu) && gpu->probe.outcome == PROBE_DONE ? &gpu->result.health : NULL,
                    &check->findings);
    else if (!*event->pci || event->kind == GPU_EVENT_SXID
                 ? has_maker(check, gpu_event_is_amd(event) ? GPU_BY_AMD : GPU_BY_NVIDIA)
                 : !in_census &&
                       (any_missed || (check->whole_node && !check->survey.gres.expected.known)))
        judge_event(past, *event->pci ? &subject : NULL, NULL, &check->findings);
}

static void judge_gpus(struct health_check *check, const struct past_board *before)
{
    for (size_t i = 0; i < check->gpu_count; i++) {
        struct gpu_check *gpu = check->gpus[i];
        struct subject subject = subject_of(gpu->board.pci, gpu->board.device);
        const char *other = gpu->board.bound_to;

        if (gpu->chosen && !gpu->board.driven)
            findings_add(&check->findings, "gpu.missing", &subject,
                         "it is on the PCI bus, but its driver has not taken it%s%s",
                         *other ? "; it is bound to " : "", other);
        else if (gpu->chosen &&
                 judge_outcome(check, &gpu->probe, gpu->result.health.errors.step, &subject))
            gpu_check_judge(gpu, before[i]);
    }
}

static void note_own_troubles(struct health_check *check)
{
    const char *verdicts = check->request.settings->verdicts;

    if (*check->log_problem.text && check->gpu_count > 0)
        findings_add(&check->findings, "log.unreadable", NULL, "%s, so only saved events count",
                     check->log_problem.text);
    if (*check->state_problem.text && geteuid() == 0)
        findings_add(&check->findings, "state.unusable", NULL, "%s, so nothing is remembered",
                     check->state_problem.text);
    for (char entry[80], pattern[80]; text_take_entry(&verdicts, entry, sizeof(entry));)
        if (*entry &&
            !finding_pattern_is_known(text_copy_until(pattern, sizeof(pattern), entry, ':')))
            findings_add(&check->findings, "settings.unused", NULL, "Verdict=%s names no finding",
                         entry);
}

static int run_round(struct health_check *check, int64_t since_us, struct err *err)
{
    struct probe_times times = times_now(check);
    struct past_board before[GPU_MAX] = {0};

    findings_clear(&check->findings);
    free(check->strangers);
    check->strangers = NULL;
    check->stranger_count = 0;
    read_log(check, since_us, since_us + check->request.timeout_us / 8);
    if (choose_gpus(check, &times, err) != 0)
        return -1;

    bool any_missed = findings_verdict(&check->findings, NULL) == VERDICT_FAIL;
    probe_gpus(check, times);
    remember(check, before, MIN(clock_now_us() + check->request.timeout_us / 8, times.deadline_us));
    judge_gpus(check, before);
    for (size_t i = 0; i < check->history.event_count; i++)
        judge_past_event(check, &check->history.events[i], any_missed);
    note_own_troubles(check);
    return 0;
}

/* A warning is worth less of a job's time than a failure. */
static bool is_worth_waiting(const struct health_check *check, const struct finding *finding)
{
    int64_t until_us = check->patience_us;

    if (finding->verdict == VERDICT_WARN)
        until_us = MAX(check->began_us + check->request.timeout_us / 8,
                       text_after(finding->id, "memory.") ? check->request.release_until_us : 0);
    return finding->verdict >= VERDICT_WARN && finding->traits & FINDING_MAY_PASS &&
           clock_now_us() < until_us;
}

static bool refresh_if_older(struct probe *probe, int64_t than_us)
{
    if (probe->outcome != PROBE_DONE || probe->record->finished_us >= than_us)
        return false;
    probe->started_after_us = than_us;
    return true;
}

/* No node is failed on a result from before we came, or for what may pass in a moment.  Returns
 * whether any probe is to look again. */
static bool plan_round(struct health_check *check)
{
    const struct finding *cause = findings_cause(&check->findings);
    bool hopeless = cause && cause->verdict == VERDICT_FAIL && !(cause->traits & FINDING_MAY_PASS);
    bool again = cause && refresh_if_older(&check->survey_probe, check->began_us);

    for (size_t i = 0; i < check->gpu_count; i++) {
        struct gpu_check *gpu = check->gpus[i];

        again |= cause && is_probed(gpu) && refresh_if_older(&gpu->probe, check->began_us);
        for (size_t k = 0; k < check->findings.count && !hopeless; k++) {
            const struct finding *finding = &check->findings.items[k];

            if (strcmp(finding->pci, gpu->board.pci) == 0 && is_worth_waiting(check, finding)) {
                gpu->probe.started_after_us = clock_now_us();
                again = true;
            }
        }
    }
    return again;
}

int health_check_run(struct health_check *check, struct err *err)
{
    int64_t since_us = check->gpu_count > 0 ? clock_now_us() : check->began_us;

    if (check->request.clear && !check->state.writable)
        return err_set(err, 0, "only root can clear past errors%s%s",
                       geteuid() == 0 ? ", and " : "",
                       geteuid() == 0 ? check->state_problem.text : "");
    for (size_t i = 0; i < check->gpu_count; i++)
        check->gpus[i]->probe.started_after_us = since_us;
    for (int64_t pause_us = FIRST_PAUSE_US;; pause_us = MIN(2 * pause_us, LONGEST_PAUSE_US)) {
        if (run_round(check, since_us, err) != 0)
            return -1;

        /* A round that has no time to finish would throw away what this one found. */
        int64_t took_us = clock_now_us() - since_us;
        if (clock_now_us() + pause_us + 2 * took_us > times_now(check).deadline_us ||
            !plan_round(check))
            return 0;
        clock_sleep_for(pause_us);
        since_us = clock_now_us();
    }
}

int health_check_admit(struct health_check *check, const struct state *active_jobs, struct err *err)
{
    AUTO_BUF struct buf gpus = {0};

    for (size_t i = 0; i < check->gpu_count; i++)
        if (check->gpus[i]->chosen)
            buf_printf(&gpus, "%s,%s,", check->gpus[i]->board.pci, check->gpus[i]->slices);

    /* With none chosen, the job's GPUs are unknown. */
    int result = active_jobs_enter(active_jobs, check->request.job, gpus.data, err);
    for (size_t i = 0; i < check->gpu_count; i++)
        if (check->gpus[i]->probe.outcome == PROBE_DONE)
            probe_await_quiet(&check->gpus[i]->probe, times_now(check).deadline_us);
    return result;
}

bool health_check_tried_cuda(const struct health_check *check)
{
    for (size_t i = 0; i < check->gpu_count; i++)
        if (is_probed(check->gpus[i]) && check->gpus[i]->result.trial > CUDA_SWITCHED_OFF)
            return false;
    return true;
}
