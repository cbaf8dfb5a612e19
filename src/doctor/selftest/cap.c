/* These stages try each layer of the cap against each path to the GPU's memory, with a new process
 * every time. */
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

/* What the cap did about one path.  Of ESCAPED, BROKE and NOT_TRIED, the earlier is the worse. */
enum path_result { HELD, ESCAPED, BROKE, UNCOVERED, NOT_OFFERED, NOT_TRIED, RESULT_COUNT };

static const char *const result_names[RESULT_COUNT] = {"held",      "escaped",     "broke",
                                                       "uncovered", "not_offered", "not_tried"};

struct layer_test {
    struct stage *stage;
    struct confinement confinement;
    struct gpu_device *gpu;
    bool counts_host_memory;
    /* This acts on a grant past the cap.  Without it, such a grant is an escape. */
    enum path_result (*enforce)(const struct layer_test *layer, struct cuda_worker *worker,
                                struct err *why);
    uint64_t free_bytes, total_bytes; /* as the last worker saw them */
};

/* Have a new worker take memory by this path, first within the cap and then past it.  Unless the
 * result is HELD, `why` explains it. */
static enum path_result try_path(struct layer_test *layer, size_t path, struct err *why)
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
        if (answer == GPU_NOT_OFFERED)
            return NOT_OFFERED;
        return BROKE;
    }
    answer = cuda_worker_take(&worker, path, PAST_BYTES, why);
    if (answer == GPU_OUT_OF_MEMORY && !layer->enforce)
        return HELD;
    if (answer != GPU_GRANTED)
        return BROKE;
    if (gpu_path_at(path)->may_stay_on_host && !layer->counts_host_memory) {
        err_format(why, 0, "the driver does not count managed memory");
        return UNCOVERED;
    }
    err_format(why, 0, "%s was granted", units_bytes((double)PAST_BYTES).text);
    if (layer->enforce)
        return layer->enforce(layer, &worker, why);
    return ESCAPED;
}

static json_t *path_json(size_t path, enum path_result result, const char *why)
{
    if (result == HELD)
        why = NULL;
    return json_object_of((struct json_member[]){
        {"id", json_string(gpu_path_at(path)->id)},
        {"call", json_string(gpu_path_at(path)->call)},
        {"result", json_string(result_names[result])},
        {"text", json_from_text(why)},
        {0},
    });
}

static enum severity outcome_of_paths(const size_t counts[RESULT_COUNT])
{
    if (counts[ESCAPED] > 0 || counts[BROKE] > 0)
        return SEVERITY_FAIL;
    if (counts[HELD] == 0)
        return SEVERITY_OFF;
    if (counts[NOT_TRIED] > 0)
        return SEVERITY_WARN;
    return SEVERITY_OK;
}

/* Try every path, and give the stage its outcome, text and figures. */
static void try_paths(struct layer_test *layer)
{
    struct stage *stage = layer->stage;
    size_t counts[RESULT_COUNT] = {0};
    size_t path;
    json_t *paths = json_array();
    struct err worst = {0};
    enum path_result worst_result = RESULT_COUNT;

    for (path = 0; gpu_path_at(path); path++) {
        struct err why = {0};
        enum path_result result = try_path(layer, path, &why);
        bool is_problem = result == ESCAPED || result == BROKE || result == NOT_TRIED;

        counts[result]++;
        json_array_append_new(paths, path_json(path, result, why.text));
        if (is_problem && result < worst_result) {
            worst_result = result;
            err_format(&worst, 0, "; %s: %s", gpu_path_at(path)->call, why.text);
        }
    }
    stage_say(stage, outcome_of_paths(counts), "held %zu of %zu paths to %s", counts[HELD], path,
              units_bytes((double)CAP_BYTES).text);
    if (counts[UNCOVERED] + counts[NOT_OFFERED] > 0)
        text_append(stage->text, sizeof(stage->text), ", with %zu uncovered or not offered",
                    counts[UNCOVERED] + counts[NOT_OFFERED]);
    text_append(stage->text, sizeof(stage->text), "%s", worst.text);
    STAGE_FIGURES(stage, {"cap_bytes", json_from_count((double)CAP_BYTES)}, {"paths", paths});
    if (layer->enforce || layer->total_bytes == 0)
        return;
    text_append(stage->text, sizeof(stage->text), "; a new program sees %s free of %s",
                units_bytes((double)layer->free_bytes).text,
                units_bytes((double)layer->total_bytes).text);
    STAGE_FIGURES(stage, {"seen_free_bytes", json_from_count((double)layer->free_bytes)},
                  {"seen_total_bytes", json_from_count((double)layer->total_bytes)});
}

/* Return true if the GPU has the free memory to go past the cap.  Otherwise skip the stage, since a
 * refusal would show nothing. */
static bool has_room(struct stage *stage)
{
    uint64_t free_bytes = stage->subject->free_bytes.value;

    if (free_bytes >= NEEDED_BYTES)
        return true;
    stage_say(stage, SEVERITY_OFF, "it needs %s of free memory, and CUDA has %s",
              units_bytes((double)NEEDED_BYTES).text, units_bytes((double)free_bytes).text);
    return false;
}

/* Find our cgroup, and fail unless one below it can have the driver's limit as things stand.
 * hard_apply() would hand the controller down itself, and so change cgroups that are not ours. */
static int check_hard_limit(const struct stage *stage, const struct gpu_device *gpu,
                            struct cgroup *own, struct err *err)
{
    char handed[256], padded[sizeof(handed) + 2], word[32];

    if (geteuid() != 0)
        return err_set(err, 0, "it needs root");
    if (stage->subject->is_slice)
        return err_set(err, 0, "the driver cannot limit a GPU in MIG mode");
    if (cgroup_find_own(own, err) != 0)
        return -1;

    const char *controller = hard_controller(own, &gpu->gpu, err);
    if (!controller)
        return -1;
    fs_read(AT_FDCWD, own->dir, "cgroup.subtree_control", handed, sizeof(handed), NULL);
    text_format(padded, sizeof(padded), " %s ", handed);
    text_format(word, sizeof(word), " %s ", controller);
    if (!strstr(padded, word))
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
    struct layer_test layer = {
        .stage = stage,
        .confinement.cgroup_dir = scratch.cgroup.dir,
        .gpu = stage_open_gpu(stage),
    };
    struct err err;

    if (!layer.gpu || !has_room(stage))
        return;
    if (check_hard_limit(stage, layer.gpu, &own, &err) != 0 ||
        scratch_cgroup_make(&scratch, &own, &err) != 0) {
        stage_say(stage, SEVERITY_OFF, "%s", err.text);
        return;
    }
    if (hard_apply(&scratch.cgroup, layer.gpu, CAP_BYTES, &err) == 0)
        try_paths(&layer);
    else
        stage_say(stage, SEVERITY_WARN, "jobs would get layer 2, as %s", err.text);
    if (scratch_cgroup_remove(&scratch, stage->deadline_us, &err) != 0)
        stage_say(stage, SEVERITY_FAIL, "%s; %s", stage->text, err.text);
}

/* Make a ledger in `folder`, and add the variables that preload `library` to our environment.
 * Return that environment, or NULL on failure. */
static char **capped_environment(const char *folder, const char *library, struct err *err)
{
    static struct cap_terms terms = {.other_bytes = CAP_BYTES, .name = "the self-test's cap"};
    static struct fs_names variables;

    text_format(terms.ledger, sizeof(terms.ledger), "%s/ledger", folder);

    AUTO_CLOSE int ledger = open(terms.ledger, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (ledger < 0) {
        err_format(err, errno, "cannot make %s", terms.ledger);
        return NULL;
    }
    text_copy(terms.job, sizeof(terms.job), text_or(getenv("SLURM_JOB_ID"), ""));
    unsetenv("GPUWARD_CAP_MANAGED");
    if (cap_variables(environ, &terms, library, &variables, err) != 0)
        return NULL;
    for (size_t i = 0; i < variables.count; i++)
        putenv(variables.names[i]);
    return environ;
}

void stage_library(struct stage *stage)
{
    struct layer_test layer = {.stage = stage, .counts_host_memory = true};
    char library[PATH_MAX];
    struct err err;

    if (!has_room(stage))
        return;
    if (cap_find_library(library, &err) != 0) {
        stage_say(stage, SEVERITY_OFF, "%s", err.text);
        return;
    }
    layer.confinement.environment = capped_environment(stage->scratch, library, &err);
    if (!layer.confinement.environment) {
        stage_say(stage, SEVERITY_FAIL, "%s", err.text);
        return;
    }
    try_paths(&layer);
}

/* Put in *bytes the GPU memory that the driver gives for `pid`.  Return false if it does not list
 * that process. */
static bool find_process(struct gpu_device *gpu, pid_t pid, struct reading *bytes)
{
    struct gpu_processes processes = {0};
    bool found = false;

    gpu_read_processes(gpu, &processes);
    for (size_t i = 0; i < processes.count; i++) {
        if (processes.items[i].pid == pid) {
            *bytes = processes.items[i].memory_bytes;
            found = true;
            break;
        }
    }
    free(processes.items);
    return found;
}

/* Wait for the driver to show that `pid` is over the cap.  Fail with what it shows instead. */
static int wait_until_over_cap(struct gpu_device *gpu, pid_t pid, struct err *err)
{
    int64_t until_us = clock_now_us() + SEEN_US;
    struct reading bytes = {0};
    char shown[32] = "no entry";
    bool listed;

    do {
        listed = find_process(gpu, pid, &bytes);
        if (bytes.value > CAP_BYTES)
            return 0;
        clock_sleep_for(10 * MS_US);
    } while (clock_now_us() < until_us);

    if (bytes.known)
        text_copy(shown, sizeof(shown), units_bytes((double)bytes.value).text);
    else if (listed)
        text_copy(shown, sizeof(shown), "no size");
    return err_set(err, 0, "the driver gives %s for a process that took %s", shown,
                   units_bytes((double)PAST_BYTES).text);
}

/* Wait for the driver to drop `pid` from its list.  Return false if it does not. */
static bool wait_until_unlisted(struct gpu_device *gpu, pid_t pid)
{
    int64_t until_us = clock_now_us() + SEEN_US;
    struct reading bytes;

    while (find_process(gpu, pid, &bytes)) {
        clock_sleep_for(10 * MS_US);
        if (clock_now_us() >= until_us)
            return false;
    }
    return true;
}

/* Do what `gpuward watch` does about a process over its cap, to nobody but our own child. */
static enum path_result end_offender(const struct layer_test *layer, struct cuda_worker *worker,
                                     struct err *why)
{
    pid_t pid = worker->child.pid;
    char cgroups[PROCESS_CGROUPS_SIZE];
    struct process process;

    if (wait_until_over_cap(layer->gpu, pid, why) != 0)
        return ESCAPED;
    err_format(why, 0, "the process could not be ended, or the driver still lists it");
    if (!process_read(pid, &process))
        return BROKE;
    if (!process_signal(&process, process_cgroups(pid, cgroups), SIGKILL))
        return BROKE;
    if (!child_wait(&worker->child, worker->deadline_us) || !wait_until_unlisted(layer->gpu, pid))
        return BROKE;
    return HELD;
}

static bool is_in_pid_namespace(void)
{
    char name[32] = "";

    if (readlink("/proc/self/ns/pid", name, sizeof(name) - 1) <= 0)
        return false;
    return strcmp(name, HOSTS_PID_NAMESPACE) != 0;
}

/* Return true if we are in a pid namespace, and the driver lists processes but not our worker. Most
 * drivers give the host's numbers there, or none. */
static bool is_out_of_sight(const struct layer_test *layer)
{
    AUTO_CUDA_WORKER struct cuda_worker worker = CUDA_WORKER_NONE;
    struct gpu_processes processes = {0};
    struct reading bytes;
    struct err err;
    bool lists = gpu_read_processes(layer->gpu, &processes);

    free(processes.items);
    if (!lists || !is_in_pid_namespace())
        return false;
    if (cuda_worker_start(&worker, layer->stage, layer->confinement, &err) != 0)
        return false;
    if (cuda_worker_take(&worker, 0, WITHIN_BYTES, &err) != GPU_GRANTED)
        return false;
    return !find_process(layer->gpu, worker.child.pid, &bytes);
}

void stage_watchdog(struct stage *stage)
{
    struct layer_test layer = {
        .stage = stage, .gpu = stage_open_gpu(stage), .enforce = end_offender};

    if (!layer.gpu || !has_room(stage))
        return;
    if (is_out_of_sight(&layer))
        stage_say(stage, SEVERITY_OFF,
                  "the driver does not know this container's processes by their pids; the "
                  "watchdog runs on the host");
    else
        try_paths(&layer);
}
