#include "health/health_check.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/fs.h"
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
    const struct exam_request *request = arg;

    survey_take(request->settings, needs_slice_names(&request->scope), record);
}

static bool survey_serves(const void *record, void *arg)
{
    return ((const struct survey *)record)->census.asked_driver ||
           !needs_slice_names(&((const struct exam_request *)arg)->scope);
}

/* What a recorded tree shows must never be taken for the node's own past. */
static void open_state(struct exam *exam)
{
    const struct settings *settings = exam->request.settings;
    char name[32] = "health", tree[PATH_MAX];

    /* Broken settings leave the default StateDir, which may not be the site's. */
    exam->state = STATE_NONE;
    if (settings->broken)
        return;
    if (*settings->sys_root && realpath(settings->sys_root, tree) && strcmp(tree, "/") != 0)
        text_append(name, sizeof(name), "-%08lx",
                    crc32(0, (const Bytef *)tree, (uInt)strlen(tree)));
    state_open(&exam->state, settings_state_dir(settings), name, &exam->state_problem);
}

struct exam *exam_new(const struct exam_request *request, struct err *err)
{
    struct exam *exam = calloc(1, sizeof(*exam));
    char cgroups[PROCESS_CGROUPS_SIZE], key[OWNER_KEY_SIZE];

    if (!exam || (exam->root = fs_open_root(request->settings->sys_root, err)) < 0) {
        if (!exam)
            err_format(err, ENOMEM, "cannot start the check");
        free(exam);
        return NULL;
    }
    exam->request = *request;
    exam->findings.overrides = request->settings->verdicts;
    exam->began_us = clock_now_us();
    exam->patience_us =
        MAX(exam->began_us + request->timeout_us * 3 / 8, request->release_until_us);
    open_state(exam);
    exam->survey_probe = (struct probe){
        .record = &exam->survey.head,
        .size = sizeof(exam->survey),
        .kept = offsetof(struct survey, census),
        .work = make_survey,
        .serves = survey_serves,
        .arg = &exam->request,
        .started_after_us = request->purpose == EXAM_PROLOG ? request->changed_us : exam->began_us,
        .finished_after_us =
            exam->began_us - settings_time_us(request->settings, SETTING_REUSE_FOR),
    };

    /* Inside a job's cgroup the driver shows only that job's GPUs. */
    bool in_job = owner_parse_cgroups(process_cgroups(getpid(), cgroups), key);
    exam->request.scope.from_inside |= in_job;
    probe_open(&exam->survey_probe, in_job ? &STATE_NONE : &exam->state, "node");
    return exam;
}

void exam_free(struct exam **exam)
{
    if (!*exam)
        return;
    for (size_t i = 0; i < (*exam)->patient_count; i++) {
        probe_close(&(*exam)->patients[i]->probe);
        free((*exam)->patients[i]);
    }
    probe_close(&(*exam)->survey_probe);
    findings_clear(&(*exam)->findings);
    state_close(&(*exam)->state);
    fs_close(&(*exam)->root);
    free((*exam)->strangers);
    free(*exam);
    *exam = NULL;
}

/* The wait for evicted work has its own deadline, so the check's begins when that ends. */
static struct probe_times times_now(const struct exam *exam)
{
    const struct exam_request *request = &exam->request;
    int64_t unit_us = settings_time_us(request->settings, SETTING_CHECK_TIMEOUT);
    int64_t from_us = MAX(exam->began_us, MIN(clock_now_us(), request->release_until_us));

    return (struct probe_times){
        .deadline_us = from_us + request->timeout_us,
        .allowed_us = request->timeout_us,
        .lenient_us = LENIENT_TIMES * unit_us,
        .limit_us = LIMIT_TIMES * unit_us,
    };
}

static struct patient *find_patient(const struct exam *exam, const char *pci)
{
    for (size_t i = 0; i < exam->patient_count; i++)
        if (strcmp(exam->patients[i]->board.pci, pci) == 0)
            return exam->patients[i];
    return NULL;
}

static void take_in(struct exam *exam, const struct choice *choice)
{
    struct patient *patient = find_patient(exam, choice->board->pci);

    if (!patient) {
        if (exam->patient_count == GPU_MAX || !(patient = calloc(1, sizeof(*patient))))
            return;
        exam->patients[exam->patient_count++] = patient;
        patient_open(patient, exam, choice->board);
    }
    patient->board = *choice->board;
    patient->chosen = true;
    patient->slices[0] = '\0';
    for (size_t k = 0; k < patient->board.slice_count; k++)
        if (choice->slices & 1U << k)
            text_append(patient->slices, sizeof(patient->slices), "%s%s",
                        *patient->slices ? "," : "", patient->board.slices[k]);
}

/* True if the probe finished.  An empty step is work of our own, which blames no GPU. */
static bool judge_outcome(struct exam *exam, const struct probe *probe, const char *step,
                          const struct subject *subject)
{
    struct label age = units_duration(clock_seconds(clock_now_us() - probe->record->started_us));
    struct findings *findings = &exam->findings;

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

static int choose_patients(struct exam *exam, const struct probe_times *times, struct err *err)
{
    struct choices choices;

    for (size_t i = 0; i < exam->patient_count; i++)
        exam->patients[i]->chosen = false;
    probe_run((struct probe *[]){&exam->survey_probe}, 1, times);
    if (!judge_outcome(exam, &exam->survey_probe, exam->survey.census.trail.step, NULL))
        return 0;
    if (survey_choose(&exam->survey, exam->request.settings, exam->root, &exam->request.scope,
                      &choices, &exam->findings, err) != 0)
        return -1;
    exam->whole_node = choices.whole_node;
    for (size_t i = 0; i < choices.count; i++)
        take_in(exam, &choices.of[i]);
    return 0;
}

/* A caller that arrived before another began to read the log need not read it again. */
static void read_log(struct exam *exam, int64_t since_us, int64_t deadline_us)
{
    int lock = history_begin(&exam->history, &exam->state, deadline_us);

    if (exam->history.read_us < since_us || exam->history.detached)
        history_read_log(&exam->history, exam->root, &exam->log_problem);
    history_end(&exam->history, &exam->state, lock, &exam->state_problem);
}

static bool is_probed(const struct patient *patient)
{
    return patient->chosen && patient->board.driven;
}

static void visit_patients(struct exam *exam, struct probe_times times)
{
    struct probe *probes[GPU_MAX];
    size_t count = 0;

    for (size_t i = 0; i < exam->patient_count; i++) {
        struct patient *patient = exam->patients[i];
        int64_t *after_us = &patient->probe.started_after_us;

        *after_us = MAX(*after_us, history_changed_us(&exam->history, patient->board.pci));
        if (is_probed(patient))
            probes[count++] = &patient->probe;
    }

    /* No job waits for a plain check, so it can sit out a driver that is known to be slow. */
    if (exam->request.purpose == EXAM_CHECK)
        times.deadline_us += times.lenient_us - times.allowed_us;
    probe_run(probes, count, &times);
}

static void remember(struct exam *exam, struct past_board *before, int64_t deadline_us)
{
    struct history *history = &exam->history;
    int lock = history_begin(history, &exam->state, deadline_us);

    if (exam->request.clear && !exam->request.scope.devices)
        history_clear(history, NULL);
    for (size_t i = 0; i < exam->patient_count; i++) {
        const struct patient *patient = exam->patients[i];
        struct past_board *board = history_board(history, patient->board.pci);
        bool done = is_probed(patient) && patient->probe.outcome == PROBE_DONE;

        if (exam->request.clear && patient->chosen)
            history_clear(history, patient->board.pci);
        if (!board || !done)
            continue;
        if (exam->request.clear)
            board->uncorrected_cleared = (int64_t)patient->visit.health.uncorrected.value;
        before[i] = *board;
        history_learn(history, board->pci, &patient->visit.health, patient->visit.head.started_us);
        before[i].slowed_looks = board->slowed_looks;
        before[i].slowed_since_us = board->slowed_since_us;
    }
    history_end(history, &exam->state, lock, &exam->state_problem);
    exam->request.clear = false;
}

static bool has_maker(const struct exam *exam, enum gpu_maker maker)
{
    for (size_t i = 0; i < exam->patient_count; i++)
        if (exam->patients[i]->chosen && exam->patients[i]->board.maker == maker)
            return true;
    return false;
}

/* An NVSwitch serves every GPU.  A GPU that the census no longer shows may be one that is missed.
 */
static void judge_past_event(struct exam *exam, const struct past_event *past, bool any_missed)
{
    const struct gpu_event *event = &past->event;
    const struct patient *patient = find_patient(exam, event->pci);
    struct subject subject = subject_of(event->pci, patient ? patient->board.device : "");
    bool in_census = false;

    for (size_t i = 0; i < exam->survey.census.count; i++)
        in_census |= strcmp(exam->survey.census.boards[i].pci, event->pci) == 0;
    if (event->kind == GPU_EVENT_SXID)
        text_format(subject.name, sizeof(subject.name), "NVSwitch %s", event->pci);
    if (patient && patient->chosen)
        judge_event(past, &subject,
                    is_probed(patient) && patient->probe.outcome == PROBE_DONE
                        ? &patient->visit.health
                        : NULL,
                    &exam->findings);
    else if (!*event->pci || event->kind == GPU_EVENT_SXID
                 ? has_maker(exam, gpu_event_is_amd(event) ? GPU_BY_AMD : GPU_BY_NVIDIA)
                 : !in_census &&
                       (any_missed || (exam->whole_node && !exam->survey.gres.expected.known)))
        judge_event(past, *event->pci ? &subject : NULL, NULL, &exam->findings);
}

static void judge_patients(struct exam *exam, const struct past_board *before)
{
    for (size_t i = 0; i < exam->patient_count; i++) {
        struct patient *patient = exam->patients[i];
        struct subject subject = subject_of(patient->board.pci, patient->board.device);
        const char *other = patient->board.bound_to;

        if (patient->chosen && !patient->board.driven)
            findings_add(&exam->findings, "gpu.missing", &subject,
                         "it is on the PCI bus, but its driver has not taken it%s%s",
                         *other ? "; it is bound to " : "", other);
        else if (patient->chosen &&
                 judge_outcome(exam, &patient->probe, patient->visit.health.trail.step, &subject))
            patient_judge(patient, before[i]);
    }
}

static void note_own_troubles(struct exam *exam)
{
    const char *verdicts = exam->request.settings->verdicts;

    if (*exam->log_problem.text && exam->patient_count > 0)
        findings_add(&exam->findings, "log.unreadable", NULL, "%s, so only saved events count",
                     exam->log_problem.text);
    if (*exam->state_problem.text && geteuid() == 0)
        findings_add(&exam->findings, "state.unusable", NULL, "%s, so nothing is remembered",
                     exam->state_problem.text);
    for (char entry[80], pattern[80]; text_take_entry(&verdicts, entry, sizeof(entry));)
        if (*entry &&
            !finding_pattern_is_known(text_copy_until(pattern, sizeof(pattern), entry, ':')))
            findings_add(&exam->findings, "settings.unused", NULL, "Verdict=%s names no finding",
                         entry);
}

static int run_round(struct exam *exam, int64_t since_us, struct err *err)
{
    struct probe_times times = times_now(exam);
    struct past_board before[GPU_MAX] = {0};

    findings_clear(&exam->findings);
    free(exam->strangers);
    exam->strangers = NULL;
    exam->stranger_count = 0;
    read_log(exam, since_us, since_us + exam->request.timeout_us / 8);
    if (choose_patients(exam, &times, err) != 0)
        return -1;

    bool any_missed = findings_verdict(&exam->findings, NULL) == VERDICT_FAIL;
    visit_patients(exam, times);
    remember(exam, before, MIN(clock_now_us() + exam->request.timeout_us / 8, times.deadline_us));
    judge_patients(exam, before);
    for (size_t i = 0; i < exam->history.event_count; i++)
        judge_past_event(exam, &exam->history.events[i], any_missed);
    note_own_troubles(exam);
    return 0;
}

/* A warning is worth less of a job's time than a failure. */
static bool is_worth_waiting(const struct exam *exam, const struct finding *finding)
{
    int64_t until_us = exam->patience_us;

    if (finding->verdict == VERDICT_WARN)
        until_us = MAX(exam->began_us + exam->request.timeout_us / 8,
                       text_after(finding->id, "memory.") ? exam->request.release_until_us : 0);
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
static bool plan_round(struct exam *exam)
{
    const struct finding *cause = findings_cause(&exam->findings);
    bool hopeless = cause && cause->verdict == VERDICT_FAIL && !(cause->traits & FINDING_MAY_PASS);
    bool again = cause && refresh_if_older(&exam->survey_probe, exam->began_us);

    for (size_t i = 0; i < exam->patient_count; i++) {
        struct patient *patient = exam->patients[i];

        again |= cause && is_probed(patient) && refresh_if_older(&patient->probe, exam->began_us);
        for (size_t k = 0; k < exam->findings.count && !hopeless; k++) {
            const struct finding *finding = &exam->findings.items[k];

            if (strcmp(finding->pci, patient->board.pci) == 0 && is_worth_waiting(exam, finding)) {
                patient->probe.started_after_us = clock_now_us();
                again = true;
            }
        }
    }
    return again;
}

int exam_run(struct exam *exam, struct err *err)
{
    int64_t since_us = exam->patient_count > 0 ? clock_now_us() : exam->began_us;

    if (exam->request.clear && !exam->state.writable)
        return err_set(err, 0, "only root can clear past errors%s%s",
                       geteuid() == 0 ? ", and " : "",
                       geteuid() == 0 ? exam->state_problem.text : "");
    for (size_t i = 0; i < exam->patient_count; i++)
        exam->patients[i]->probe.started_after_us = since_us;
    for (int64_t pause_us = FIRST_PAUSE_US;; pause_us = MIN(2 * pause_us, LONGEST_PAUSE_US)) {
        if (run_round(exam, since_us, err) != 0)
            return -1;

        /* A round that has no time to finish would throw away what this one found. */
        int64_t took_us = clock_now_us() - since_us;
        if (clock_now_us() + pause_us + 2 * took_us > times_now(exam).deadline_us ||
            !plan_round(exam))
            return 0;
        clock_poll_until(NULL, 0, clock_now_us() + pause_us);
        since_us = clock_now_us();
    }
}

int exam_admit(struct exam *exam, const struct state *roster, struct err *err)
{
    AUTO_BUF struct buf gpus = {0};

    for (size_t i = 0; i < exam->patient_count; i++)
        if (exam->patients[i]->chosen)
            buf_printf(&gpus, "%s,%s,", exam->patients[i]->board.pci, exam->patients[i]->slices);

    /* With none chosen, the job's GPUs are unknown. */
    int result = roster_enter(roster, exam->request.job, gpus.data, err);
    for (size_t i = 0; i < exam->patient_count; i++)
        if (exam->patients[i]->probe.outcome == PROBE_DONE)
            probe_await_quiet(&exam->patients[i]->probe, times_now(exam).deadline_us);
    return result;
}

bool exam_tried_cuda(const struct exam *exam)
{
    for (size_t i = 0; i < exam->patient_count; i++)
        if (is_probed(exam->patients[i]) && exam->patients[i]->visit.trial > CUDA_SWITCHED_OFF)
            return false;
    return true;
}
