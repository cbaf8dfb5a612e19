#include "measure/gpu_owners.h"

#include <unistd.h>

#include "base/clock.h"

/* A context takes a few hundred MiB, and the driver a little for each that it does not list. */
#define UNEXPLAINED_BYTES (128 * MIB)
#define OVERHEAD_PER_PROCESS_BYTES (32 * MIB)

/* The memory of a process that has just ended may stay in use this long. */
#define RELEASE_US (2 * SECOND_US)

enum { UNTRACED_LISTS_TO_WARN = 3 }; /* fewer can be a process that has just exited */

void owner_search_open(struct owner_search *search)
{
    caps_read(&search->caps, search->plan->environment);
    search->in_container = proc_in_nested_namespace();
    other_work_open(&search->other_work, search->plan);
    search->classifier.command = search->plan->command.reaper;
    if (search->classifier.command == 0)
        search->classifier.command = getpid();
}

/* Return true if a process is the run's: the command's, or in a job one that Slurm started for the
 * run.  If it is of any step of the job, note that this step uses the GPU. */
static bool is_the_runs(const struct gpu_owners *owners, struct owner_search *search,
                        const struct classified *whose)
{
    const struct job_scope *scope = &search->plan->scope;
    struct job_task task = {.ours = true};

    if (whose->class == CLASS_GONE)
        return false;
    if (whose->class != CLASS_OURS &&
        !(scope->job && job_task_of(scope, whose->process.pid, &task)))
        return false;
    if (search->claims)
        claims_add_use(search->claims, owners->place, &task);
    return task.ours;
}

static void note_doubt(struct owner_search *search, const char *text)
{
    if (!search->doubt_noted)
        sink_note(search->sink, SEVERITY_WARN, "gpu.owners",
                  "%s Share the host's pid namespace to see who is on a GPU.", text);
    search->doubt_noted = true;
}

static void forget_job_figures(struct gpu_owners *owners)
{
    owners->job_processes = (struct reading){0};
    owners->job_bytes = (struct reading){0};
}

/* A driver lists a process until it is gone, but one that has given up its memory no longer shows
 * whose it is.  If it was another's, it was counted while it lived. */
static bool is_exiting(pid_t pid)
{
    struct proc_stat stat;

    return proc_read_stat(pid, &stat) && stat.virtual_kib == 0;
}

/* Count one listed process as the run's or as another's.  Return false if that cannot be told. */
static bool count_process(struct gpu_owners *owners, struct owner_search *search,
                          const struct gpu_process *listed)
{
    struct classified whose = classify(&search->classifier, listed);

    if (is_the_runs(owners, search, &whose)) {
        caps_check_process(&search->caps, listed->pid, search->sink);
        owners->job_processes.value++;
        owners->job_bytes.value += listed->memory_bytes.value;
        if (!listed->memory_bytes.known)
            owners->job_bytes.known = false;
        return true;
    }
    if (whose.class != CLASS_GONE) {
        if (whose.is_mps_server || is_exiting(listed->pid))
            return true;
        owners->other_processes.value++;
        other_work_consider(&search->other_work, listed->pid, search->sink);
        return true;
    }
    if (!search->in_container)
        return true;

    /* Its pid is of the host.  At the first list the command has not started, so it is another's.
     */
    if (!owners->has_listed)
        owners->other_processes.value++;
    return false;
}

static void count_listed(struct gpu_owners *owners, struct owner_search *search)
{
    struct list_pace *pace = &owners->gpu->list_pace;
    bool all_traced = true;

    owners->job_processes = reading_of(0);
    owners->job_bytes = reading_of(0);
    owners->other_processes = reading_of(0);
    if (search->claims)
        claims_clear_use(search->claims, owners->place);
    for (size_t i = 0; i < pace->processes.count; i++)
        if (!count_process(owners, search, &pace->processes.items[i]))
            all_traced = false;
    classifier_forget(&search->classifier);
    if (all_traced) {
        owners->untraced_lists = 0;
        return;
    }

    forget_job_figures(owners);
    owners->untraced_lists++;
    if (owners->untraced_lists < UNTRACED_LISTS_TO_WARN)
        pace->outdated = true;
    else
        note_doubt(search,
                   "The driver reports pids from outside this container, so the command's "
                   "own GPU memory is unknown, and a neighbour that comes later goes unseen.");
}

/* Look for memory that no listed process explains.  Where the driver lists only the processes of
 * the caller's pid namespace, that is all that shows of the others. */
static void look_for_hidden(struct gpu_owners *owners, struct owner_search *search)
{
    const struct list_pace *pace = &owners->gpu->list_pace;
    struct reading unlisted = gpu_processes_unlisted_bytes(&pace->processes, pace->used_bytes);
    uint64_t explained_bytes = owners->gpu->device.memory_idle_bytes + UNEXPLAINED_BYTES +
                               pace->processes.count * OVERHEAD_PER_PROCESS_BYTES;

    if (!unlisted.known || owners->gpu->device.memory_is_shared) {
        note_doubt(search, "This container hides other processes on a GPU, and its memory does not "
                           "show them, so the GPU may be shared.");
        return;
    }
    if (unlisted.value <= explained_bytes)
        owners->unexplained_since_us = 0;
    else if (!owners->has_listed) /* the command has not started */
        owners->unexplained_since_us = clock_now_us() - RELEASE_US;
    else if (owners->unexplained_since_us == 0)
        owners->unexplained_since_us = clock_now_us();
}

static void count_hidden(struct gpu_owners *owners, struct owner_search *search)
{
    if (owners->unexplained_since_us == 0 ||
        clock_now_us() - owners->unexplained_since_us < RELEASE_US)
        return;
    reading_keep_max(&owners->other_processes, reading_of(1));
    note_doubt(search, "Memory of a GPU is in use that no process in this container holds, so the "
                       "GPU is taken to be shared. The command's managed memory looks the same.");
}

static bool has_no_others(const struct gpu_owners *owners)
{
    return owners->other_processes.known && owners->other_processes.value == 0;
}

/* Lists are rationed, so a peak can fall between two.  If the job was alone on the GPU at the
 * first, this notes what the job would hold if all that has been added since were its own. */
static void follow_unlisted_peak(struct gpu_owners *owners)
{
    struct reading listed_bytes = owners->gpu->list_pace.used_bytes;
    struct reading used_bytes = owners->gpu->status_pace.status.of[GPU_METRIC_MEMORY];
    uint64_t added_bytes = rise(listed_bytes.value, used_bytes.value);

    if (added_bytes == 0 || !listed_bytes.known || !has_no_others(owners))
        return;
    if (owners->job_bytes.known && owners->job_processes.value > 0)
        owners->unlisted_peak_bytes =
            MAX(owners->unlisted_peak_bytes, owners->job_bytes.value + added_bytes);
}

static void take_list(struct gpu_owners *owners, struct owner_search *search)
{
    uint64_t peak_bytes = owners->unlisted_peak_bytes;

    owners->unlisted_peak_bytes = 0;
    forget_job_figures(owners);
    owners->other_processes = (struct reading){0};
    owners->job_peak_bytes = (struct reading){0};
    if (!owners->gpu->list_pace.listed)
        return;
    count_listed(owners, search);
    if (search->in_container && gpu_hides_foreign_processes(&owners->gpu->device.gpu))
        look_for_hidden(owners, search);

    owners->job_peak_bytes = owners->job_bytes;
    if (has_no_others(owners) && owners->unexplained_since_us == 0)
        owners->job_peak_bytes.value = MAX(owners->job_bytes.value, peak_bytes);
}

void gpu_owners_update(struct gpu_owners *owners, struct owner_search *search, bool is_new_list)
{
    const struct list_pace *pace = &owners->gpu->list_pace;

    if (is_new_list) {
        take_list(owners, search);
        owners->has_listed = true;
    } else {
        follow_unlisted_peak(owners);

        /* Until the next list, a GPU whose memory has changed must not pass for unused. */
        if (pace->outdated && owners->job_processes.value == 0)
            forget_job_figures(owners);
        owners->job_peak_bytes = owners->job_bytes;
    }
    if (pace->listed && !pace->outdated)
        count_hidden(owners, search);
}

bool gpu_owners_awaits_list(const struct gpu_owners *owners)
{
    return owners->unlisted_peak_bytes > 0;
}
