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

/* Find the node's GPUs.  This runs in a probe. */
static void read_node(void *record, void *arg)
{
    const struct health_check_request *request = arg;
    const struct settings *settings = request->settings;
    const struct gpu_options options = gpu_options_open(settings->sys_root, settings->driver_dir);
    struct inventory_request wanted = {.depth = INVENTORY_FROM_FILES,
                                       .expected = settings->expected_gpus.value};
    struct node_record *node = record;

    if (scope_needs_driver(&request->scope))
        wanted.depth = INVENTORY_FROM_BOTH;
    node_gpus_read(&node->gpus, &options, wanted, settings->slurm_conf, settings_node_name());
    node->head.unused = (GPU_MAX - node->gpus.inventory.count) * sizeof(struct gpu);
}

static bool node_record_serves(const void *record, void *arg)
{
    const struct node_record *node = record;
    const struct health_check_request *request = arg;

    return node->gpus.inventory.asked_driver || !scope_needs_driver(&request->scope);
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
    check->node_probe = (struct probe){
        .record = &check->node.head,
        .size = sizeof(check->node),
        .kept = offsetof(struct node_record, gpus.slurm),
        .work = read_node,
        .serves = node_record_serves,
        .arg = &check->request,
        .started_after_us =
            request->purpose == CHECK_BY_PROLOG ? request->changed_us : check->began_us,
        .finished_after_us =
            check->began_us - settings_time_us(request->settings, SETTING_REUSE_FOR),
    };

    /* Inside a job's cgroup the driver shows only that job's GPUs. */
    bool in_job = owner_parse_cgroups(process_cgroups(getpid(), cgroups), key);
    check->request.scope.from_inside |= in_job;
    probe_open(&check->node_probe, in_job ? &STATE_NONE : &check->state, "node");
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
    probe_close(&(*check)->node_probe);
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

/* Make a board one of this round's.  `slices` has a bit for each chosen slice, or is 0 for all. */
static void take_in(struct health_check *check, const struct gpu *board, uint32_t slices)
{
    struct gpu_check *gpu = find_gpu(check, board->pci);

    if (!gpu) {
        if (check->gpu_count == GPU_MAX)
            return;
        gpu = array_new(1, sizeof(*gpu));
        if (!gpu)
            return;
        check->gpus[check->gpu_count++] = gpu;
        gpu_check_open(gpu, check, board);
    }
    gpu->board = *board;
    gpu->chosen = true;
    gpu->slices[0] = '\0';
    for (size_t i = 0; i < board->part_count; i++) {
        if (slices & 1U << i)
            text_list_append(gpu->slices, sizeof(gpu->slices), ",", board->parts[i].uuid);
    }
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

static int choose_boards(struct health_check *check, const struct probe_times *times,
                         struct err *err)
{
    const struct gpu_inventory *inventory = &check->node.gpus.inventory;
    struct choices choices;

    for (size_t i = 0; i < check->gpu_count; i++)
        check->gpus[i]->chosen = false;
    probe_run((struct probe *[]){&check->node_probe}, 1, times);
    if (!judge_outcome(check, &check->node_probe, check->node.gpus.inventory.errors.step, NULL))
        return 0;
    if (choose_gpus(&check->node.gpus, check->request.settings, check->root, &check->request.scope,
                    &choices, &check->findings, err) != 0)
        return -1;
    check->whole_node = choices.whole_node;
    for (size_t i = 0; i < inventory->count; i++) {
        const struct gpu_choice *choice = &choices.selection.of[i];

        if (choice->whole)
            take_in(check, &inventory->gpus[i], 0);
        else if (choice->parts != 0)
            take_in(check, &inventory->gpus[i], choice->parts);
    }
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
    return gpu->chosen && gpu->board.state != GPU_NO_DRIVER;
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

/* Return true if an event that is not about a chosen GPU still concerns this check.  An NVSwitch
 * serves every GPU, and a GPU that the inventory no longer has may be one that is missed. */
static bool concerns_node(const struct health_check *check, const struct gpu_event *event,
                          bool any_missed)
{
    if (!*event->pci || event->kind == GPU_EVENT_SXID) {
        for (size_t i = 0; i < check->gpu_count; i++)
            if (check->gpus[i]->chosen && gpu_may_be_meant_by(&check->gpus[i]->board, event))
                return true;
        return false;
    }

    const struct gpu *board = gpu_inventory_find(&check->node.gpus.inventory, event->pci);
    if (board && gpu_has_health(board))
        return false;
    return any_missed || (check->whole_node && !check->node.gpus.gres.expected.known);
}

static void judge_past_event(struct health_check *check, const struct past_event *past,
                             bool any_missed)
{
    const struct gpu_event *event = &past->event;
    const struct gpu_check *gpu = find_gpu(check, event->pci);
    const struct gpu_health *health = NULL;
    struct subject subject = subject_of(event->pci, "");

    if (gpu)
        subject = subject_of(event->pci, gpu->board.device);
    if (event->kind == GPU_EVENT_SXID)
        text_format(subject.name, sizeof(subject.name), "NVSwitch %s", event->pci);

    if (gpu && gpu->chosen) {
        if (is_probed(gpu) && gpu->probe.outcome == PROBE_DONE)
            health = &gpu->result.health;
    } else if (!concerns_node(check, event, any_missed)) {
        return;
    }
    if (*event->pci)
        judge_event(past, &subject, health, &check->findings);
    else
        judge_event(past, NULL, health, &check->findings);
}

static void judge_gpus(struct health_check *check, const struct past_board *before)
{
    for (size_t i = 0; i < check->gpu_count; i++) {
        struct gpu_check *gpu = check->gpus[i];
        struct subject subject = subject_of(gpu->board.pci, gpu->board.device);
        const char *other = gpu->board.bound_to;

        if (gpu->chosen && gpu->board.state == GPU_NO_DRIVER)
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
            !verdict_pattern_is_known(text_copy_until(pattern, sizeof(pattern), entry, ':')))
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
    if (choose_boards(check, &times, err) != 0)
        return -1;

    bool any_missed = findings_verdict(&check->findings, NULL) == SEVERITY_FAIL;
    probe_gpus(check, times);
    remember(check, before, MIN(clock_now_us() + check->request.timeout_us / 8, times.deadline_us));
    judge_gpus(check, before);
    for (size_t i = 0; i < check->history.event_count; i++)
        judge_past_event(check, &check->history.events[i], any_missed);
    note_own_troubles(check);
    return 0;
}

/* A warning is worth less of a job's time than a failure. */
static bool is_worth_waiting(const struct health_check *check, const struct health_finding *finding)
{
    int64_t until_us = check->patience_us;

    if (finding->verdict == SEVERITY_WARN)
        until_us = MAX(check->began_us + check->request.timeout_us / 8,
                       text_after(finding->id, "memory.") ? check->request.release_until_us : 0);
    return finding->verdict >= SEVERITY_WARN && finding->traits & FINDING_MAY_PASS &&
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
    const struct health_finding *cause = findings_cause(&check->findings);
    bool hopeless = cause && cause->verdict == SEVERITY_FAIL && !(cause->traits & FINDING_MAY_PASS);
    bool again = cause && refresh_if_older(&check->node_probe, check->began_us);

    for (size_t i = 0; i < check->gpu_count; i++) {
        struct gpu_check *gpu = check->gpus[i];

        again |= cause && is_probed(gpu) && refresh_if_older(&gpu->probe, check->began_us);
        for (size_t k = 0; k < check->findings.count && !hopeless; k++) {
            const struct health_finding *finding = &check->findings.items[k];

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
