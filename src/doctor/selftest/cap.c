/* Each layer of the cap against each path to the GPU's memory, with a new process every time. */
#include "doctor/selftest/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cap/hard.h"
#include "cap/variables.h"
#include "doctor/selftest/cgroup.h"
#include "node/process_list.h"

/* A context alone can take most of a GiB. */
#define CAP_BYTES (2 * GIB)
#define WITHIN_BYTES (64 * MIB)
#define PAST_BYTES (CAP_BYTES + 128 * MIB)
#define NEEDED_BYTES (PAST_BYTES + 256 * MIB)

#define PATH_US (2 * SECOND_US) /* no path is begun with less time than this */
#define SEEN_US (2 * SECOND_US)

#define HOSTS_PID_NAMESPACE "pid:[4026531836]"

enum hold { HELD, ESCAPED, BROKE, UNCOVERED, NOT_OFFERED, NOT_TRIED, HOLD_COUNT };

static const char *const hold_names[HOLD_COUNT] = {"held",      "escaped",     "broke",
                                                   "uncovered", "not_offered", "not_tried"};

struct layer {
    struct stage *stage;
    struct confinement confinement;
    struct gpu *gpu;
    bool counts_host_memory;
    /* What it does about a grant past the cap; NULL if that is an escape. */
    enum hold (*afterwards)(const struct layer *layer, struct cuda_worker *worker, struct err *why);
    uint64_t free_bytes, total_bytes; /* as the last worker saw them */
};

static enum hold try_path(struct layer *layer, size_t path, struct err *why)
{
    AUTO_CUDA_WORKER struct cuda_worker worker = CUDA_WORKER_NONE;

    if (layer->stage->deadline_us - clock_now_us() < PATH_US) {
        err_format(why, 0, "there was no time left");
        return NOT_TRIED;
    }
    if (cuda_worker_start(&worker, layer->stage, layer->confinement, why) != 0)
        return BROKE;
    layer->free_bytes = worker.free_bytes;
    layer->total_bytes = worker.total_bytes;

    enum gpu_answer answer = cuda_worker_take(&worker, path, WITHIN_BYTES, why);
    if (answer != GPU_GRANTED) {
        err_prefix(why, "within the cap");
        return answer == GPU_NOT_OFFERED ? NOT_OFFERED : BROKE;
    }
    answer = cuda_worker_take(&worker, path, PAST_BYTES, why);
    if (answer != GPU_GRANTED)
        return answer == GPU_OUT_OF_MEMORY && !layer->afterwards ? HELD : BROKE;
    if (gpu_path_at(path)->may_stay_on_host && !layer->counts_host_memory) {
        err_format(why, 0, "the driver does not count managed memory");
        return UNCOVERED;
    }
    err_format(why, 0, "%s was granted", units_bytes((double)PAST_BYTES).text);
    return layer->afterwards ? layer->afterwards(layer, &worker, why) : ESCAPED;
}

static void try_paths(struct layer *layer)
{
    struct stage *stage = layer->stage;
    size_t counts[HOLD_COUNT] = {0}, path = 0;
    json_t *paths = json_array();
    struct err worst = {0};
    enum hold worst_hold = HELD;

    for (; gpu_path_at(path); path++) {
        struct err why = {0};
        enum hold hold = try_path(layer, path, &why);

        counts[hold]++;
        json_array_append_new(paths, json_object_of((struct json_member[]){
                                         {"id", json_string(gpu_path_at(path)->id)},
                                         {"call", json_string(gpu_path_at(path)->call)},
                                         {"result", json_string(hold_names[hold])},
                                         {"text", json_from_text(hold == HELD ? NULL : why.text)},
                                         {0},
                                     }));
        if (hold != HELD && hold != UNCOVERED && hold != NOT_OFFERED &&
            (worst_hold == HELD || hold < worst_hold)) {
            worst_hold = hold;
            err_format(&worst, 0, "; %s: %s", gpu_path_at(path)->call, why.text);
        }
    }
    stage_say(stage,
              counts[ESCAPED] + counts[BROKE] > 0 ? OUTCOME_FAIL
              : counts[HELD] == 0                 ? OUTCOME_SKIP
              : counts[NOT_TRIED] > 0             ? OUTCOME_WARN
                                                  : OUTCOME_PASS,
              "held %zu of %zu paths to %s", counts[HELD], path,
              units_bytes((double)CAP_BYTES).text);
    if (counts[UNCOVERED] + counts[NOT_OFFERED] > 0)
        text_append(stage->text, sizeof(stage->text), ", with %zu uncovered or not offered",
                    counts[UNCOVERED] + counts[NOT_OFFERED]);
    text_append(stage->text, sizeof(stage->text), "%s", worst.text);
    STAGE_FIGURES(stage, {"cap_bytes", json_from_count((double)CAP_BYTES)}, {"paths", paths});
    if (layer->afterwards || layer->total_bytes == 0)
        return;
    text_append(stage->text, sizeof(stage->text), "; a new program sees %s free of %s",
                units_bytes((double)layer->free_bytes).text,
                units_bytes((double)layer->total_bytes).text);
    STAGE_FIGURES(stage, {"seen_free_bytes", json_from_count((double)layer->free_bytes)},
                  {"seen_total_bytes", json_from_count((double)layer->total_bytes)});
}

/* Otherwise a refusal would show nothing. */
static bool has_room(struct stage *stage)
{
    uint64_t free_bytes = stage->subject->free_bytes.value;

    if (free_bytes < NEEDED_BYTES)
        stage_say(stage, OUTCOME_SKIP, "it needs %s of free memory, and CUDA has %s",
                  units_bytes((double)NEEDED_BYTES).text, units_bytes((double)free_bytes).text);
    return free_bytes >= NEEDED_BYTES;
}

/* hard_apply() would hand the controller down itself, and so change cgroups that are not ours. */
static int check_hard_limit(const struct stage *stage, const struct gpu *gpu, struct cgroup *own,
                            struct err *err)
{
    char handed[256], padded[sizeof(handed) + 2], word[32];

    if (geteuid() != 0)
        return err_set(err, 0, "it needs root");
    if (stage->subject->is_slice)
        return err_set(err, 0, "the driver cannot limit a GPU in MIG mode");

    const char *controller = cgroup_find_own(own, err) == 0 ? hard_controller(own, gpu, err) : NULL;
    if (!controller)
        return -1;
    fs_read(AT_FDCWD, own->dir, "cgroup.subtree_control", handed, sizeof(handed), NULL);
    if (!strstr(text_format(padded, sizeof(padded), " %s ", handed),
                text_format(word, sizeof(word), " %s ", controller)))
        return err_set(err, 0,
                       "this process's cgroup does not hand down the %s controller, and the test "
                       "will not change it; doctor.md of the manual shows a way to start it",
                       controller);
    return 0;
}

void stage_hard_limit(struct stage *stage)
{
    static struct scratch_cgroup scratch;
    static struct cgroup own;
    struct layer layer = {stage, {.cgroup_dir = scratch.cgroup.dir}, .gpu = stage_open_gpu(stage)};
    struct err err;

    if (!layer.gpu || !has_room(stage))
        return;
    if (check_hard_limit(stage, layer.gpu, &own, &err) != 0 ||
        scratch_cgroup_make(&scratch, &own, &err) != 0) {
        stage_say(stage, OUTCOME_SKIP, "%s", err.text);
        return;
    }
    if (hard_apply(&scratch.cgroup, layer.gpu, CAP_BYTES, &err) == 0)
        try_paths(&layer);
    else
        stage_say(stage, OUTCOME_WARN, "jobs would get layer 2, as %s", err.text);
    if (scratch_cgroup_remove(&scratch, stage->deadline_us, &err) != 0)
        stage_say(stage, OUTCOME_FAIL, "%s; %s", stage->text, err.text);
}

static char **capped_environment(const char *folder, const char *library, struct err *err)
{
    static struct cap_terms terms = {.other_bytes = CAP_BYTES, .name = "the self-test's cap"};
    static struct fs_names variables;
    AUTO_CLOSE int ledger =
        open(text_format(terms.ledger, sizeof(terms.ledger), "%s/ledger", folder),
             O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    if (ledger < 0) {
        err_format(err, errno, "cannot make %s", terms.ledger);
        return NULL;
    }
    text_copy(terms.job, sizeof(terms.job), getenv("SLURM_JOB_ID") ?: "");
    unsetenv("GPUWARD_CAP_MANAGED");
    if (cap_variables(environ, &terms, library, &variables, err) != 0)
        return NULL;
    for (size_t i = 0; i < variables.count; i++)
        putenv(variables.names[i]);
    return environ;
}

void stage_library(struct stage *stage)
{
    struct layer layer = {stage, .counts_host_memory = true};
    char library[PATH_MAX];
    struct err err;

    if (!has_room(stage))
        return;
    if (cap_find_library(library, &err) != 0)
        stage_say(stage, OUTCOME_SKIP, "%s", err.text);
    else if (!(layer.confinement.environment = capped_environment(stage->scratch, library, &err)))
        stage_say(stage, OUTCOME_FAIL, "%s", err.text);
    else
        try_paths(&layer);
}

/* False if the driver does not list it. */
static bool find_user(struct gpu *gpu, pid_t pid, struct reading *bytes)
{
    struct gpu_users users = {0};
    bool found = false;

    gpu_read_users(gpu, &users);
    for (size_t i = 0; i < users.count && !found; i++)
        if ((found = users.users[i].pid == pid))
            *bytes = users.users[i].memory_bytes;
    free(users.users);
    return found;
}

static bool pause_before(int64_t until_us)
{
    clock_sleep_for(10 * MS_US);
    return clock_now_us() < until_us;
}

/* What `gpuward watch` does, to nobody but our own child. */
static enum hold end_offender(const struct layer *layer, struct cuda_worker *worker,
                              struct err *why)
{
    pid_t pid = worker->child.pid;
    int64_t until_us = clock_now_us() + SEEN_US;
    char cgroups[PROCESS_CGROUPS_SIZE];
    struct reading bytes = {0};
    struct process process;
    bool listed;

    while (!((listed = find_user(layer->gpu, pid, &bytes)) && bytes.value > CAP_BYTES) &&
           pause_before(until_us))
        continue;
    if (bytes.value <= CAP_BYTES) {
        err_format(why, 0, "the driver gives %s for a process that took %s",
                   bytes.known ? units_bytes((double)bytes.value).text
                   : listed    ? "no size"
                               : "no entry",
                   units_bytes((double)PAST_BYTES).text);
        return ESCAPED;
    }
    err_format(why, 0, "the process could not be ended, or the driver still lists it");
    if (!process_read(pid, &process) ||
        !process_signal(&process, process_cgroups(pid, cgroups), SIGKILL) ||
        !child_wait(&worker->child, worker->deadline_us))
        return BROKE;
    until_us = clock_now_us() + SEEN_US;
    while ((listed = find_user(layer->gpu, pid, &bytes)) && pause_before(until_us))
        continue;
    return listed ? BROKE : HELD;
}

/* In a pid namespace, most drivers give the host's numbers or none. */
static bool is_out_of_sight(const struct layer *layer)
{
    AUTO_CUDA_WORKER struct cuda_worker worker = CUDA_WORKER_NONE;
    struct gpu_users users = {0};
    struct reading bytes;
    char namespace[32] = "";
    struct err err;
    bool lists = gpu_read_users(layer->gpu, &users);

    free(users.users);
    return lists && readlink("/proc/self/ns/pid", namespace, sizeof(namespace) - 1) > 0 &&
           strcmp(namespace, HOSTS_PID_NAMESPACE) != 0 &&
           cuda_worker_start(&worker, layer->stage, layer->confinement, &err) == 0 &&
           cuda_worker_take(&worker, 0, WITHIN_BYTES, &err) == GPU_GRANTED &&
           !find_user(layer->gpu, worker.child.pid, &bytes);
}

void stage_watchdog(struct stage *stage)
{
    struct layer layer = {stage, .gpu = stage_open_gpu(stage), .afterwards = end_offender};

    if (!layer.gpu || !has_room(stage))
        return;
    if (is_out_of_sight(&layer))
        stage_say(stage, OUTCOME_SKIP,
                  "the driver does not know this container's processes by their pids; the "
                  "watchdog runs on the host");
    else
        try_paths(&layer);
}
