#include "measure/gpu_owners.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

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
}

/* The MPS server works for its clients, which the driver lists as well. */
static bool is_mps_server(pid_t pid)
{
    struct proc_stat stat;

    return proc_read_stat(pid, &stat) && text_after(stat.name, "nvidia-cuda-mps");
}

/* Of a run in a job, also those that Slurm started for it. */
static enum kinship kinship_of(const struct gpu_owners *owners, struct owner_search *search,
                               pid_t pid)
{
    const struct sampler_plan *plan = search->plan;
    enum kinship kinship = proc_kinship(pid, plan->command.reaper ?: getpid());
    struct job_task task = {.ours = true};

    if (kinship == KIN_STRANGER && plan->scope.job && job_task_of(&plan->scope, pid, &task))
        kinship = task.ours ? KIN_DESCENDANT : KIN_STRANGER;
    else if (kinship != KIN_DESCENDANT)
        return kinship;
    if (search->claims)
        claims_add_use(search->claims, owners->place, &task);
    return kinship;
}

static void note_doubt(struct owner_search *search, const char *text)
{
    if (!search->doubt_noted)
        sink_note(search->sink, NOTE_WARNING, "gpu.owners",
                  "%s Share the host's pid namespace to see who is on a GPU.", text);
    search->doubt_noted = true;
}

static void count_listed(struct gpu_owners *owners, struct owner_search *search, bool is_first)
{
    const struct gpu_users *users = &owners->pace.users;
    bool untraced = false;

    owners->job_processes = owners->job_bytes = owners->other_processes = reading_of(0);
    if (search->claims)
        claims_clear_use(search->claims, owners->place);
    for (const struct gpu_user *user = users->users; user < users->users + users->count; user++) {
        enum kinship kinship = kinship_of(owners, search, user->pid);

        if (kinship == KIN_DESCENDANT) {
            caps_check_process(&search->caps, user->pid, search->sink);
            owners->job_processes.value++;
            owners->job_bytes.known &= user->memory_bytes.known;
            owners->job_bytes.value += user->memory_bytes.value;
        } else if (kinship == KIN_STRANGER && !is_mps_server(user->pid)) {
            owners->other_processes.value++;
        } else if (kinship == KIN_GONE && search->in_container) {
            untraced = true;
            if (is_first) /* the command has not started */
                owners->other_processes.value++;
        }
    }
    if (!untraced) {
        owners->untraced_lists = 0;
        return;
    }
    owners->job_processes = owners->job_bytes = (struct reading){0};
    if (++owners->untraced_lists < UNTRACED_LISTS_TO_WARN)
        owners->pace.outdated = true;
    else
        note_doubt(search,
                   "The driver reports pids from outside this container, so the command's "
                   "own GPU memory is unknown, and a neighbour that comes later goes unseen.");
}

/* From release 545 on, NVIDIA's driver lists only the processes of the caller's pid namespace.
 * Their memory is then all that shows of the others. */
static void look_for_hidden(struct gpu_owners *owners, struct owner_search *search, bool is_first)
{
    const struct list_pace *pace = &owners->pace;
    struct reading unlisted = gpu_users_unlisted_bytes(&pace->users, pace->used_bytes);
    uint64_t explained_bytes = owners->gpu->memory_idle_bytes + UNEXPLAINED_BYTES +
                               pace->users.count * OVERHEAD_PER_PROCESS_BYTES;

    if (!unlisted.known || owners->gpu->memory_is_shared) {
        note_doubt(search, "This container hides other processes on a GPU, and its memory does not "
                           "show them, so the GPU may be shared.");
        return;
    }
    if (unlisted.value <= explained_bytes)
        owners->unexplained_since_us = 0;
    else if (is_first) /* the command has not started */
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
static void follow_unlisted_peak(struct gpu_owners *owners, struct reading used_bytes)
{
    uint64_t added_bytes = rise(owners->pace.used_bytes.value, used_bytes.value);

    if (added_bytes > 0 && owners->pace.used_bytes.known && has_no_others(owners) &&
        owners->job_bytes.known && owners->job_processes.value > 0)
        owners->unlisted_peak_bytes =
            MAX(owners->unlisted_peak_bytes, owners->job_bytes.value + added_bytes);
}

static void take_list(struct gpu_owners *owners, struct owner_search *search, bool is_first)
{
    uint64_t peak_bytes = owners->unlisted_peak_bytes;

    owners->unlisted_peak_bytes = 0;
    owners->job_processes = owners->job_bytes = owners->other_processes = (struct reading){0};
    owners->job_peak_bytes = (struct reading){0};
    if (!owners->pace.listed)
        return;
    count_listed(owners, search, is_first);
    if (search->in_container && gpu_runs_cuda(owners->gpu))
        look_for_hidden(owners, search, is_first);

    owners->job_peak_bytes = owners->job_bytes;
    if (has_no_others(owners) && owners->unexplained_since_us == 0)
        owners->job_peak_bytes.value = MAX(owners->job_bytes.value, peak_bytes);
}

void gpu_owners_update(struct gpu_owners *owners, struct owner_search *search,
                       struct reading used_bytes, bool is_early)
{
    struct list_pace *pace = &owners->pace;
    struct list_rate rate = is_early ? list_rate_early : list_rate_late;
    bool is_first = pace->listed_us == 0;

    if (pace_read_users(pace, owners->gpu, used_bytes, rate, &search->budget)) {
        take_list(owners, search, is_first);
    } else {
        follow_unlisted_peak(owners, used_bytes);

        /* Until the next list, a GPU whose memory has changed must not pass for unused. */
        if (pace->outdated && owners->job_processes.value == 0)
            owners->job_processes = owners->job_bytes = (struct reading){0};
        owners->job_peak_bytes = owners->job_bytes;
    }
    if (pace->listed && !pace->outdated)
        count_hidden(owners, search);
}

bool gpu_owners_finish(struct gpu_owners *owners, struct owner_search *search,
                       struct reading used_bytes)
{
    if (owners->unlisted_peak_bytes == 0)
        return false;
    pace_read_users_now(&owners->pace, owners->gpu, used_bytes, list_rate_late, &search->budget);
    take_list(owners, search, false);
    return true;
}
