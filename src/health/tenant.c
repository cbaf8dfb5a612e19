#include "health/tenant.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/user.h"
#include "job/backfill.h"

enum { FIRST_USERS_UID = 1000 };

/* No process of a desktop holds more of a GPU's memory. */
#define DESKTOP_BYTES GIB

void neighbours_read(struct neighbours *neighbours)
{
    AUTO_STATE struct state state;

    active_jobs_open(&state, settings_state_dir(neighbours->settings), NULL);
    active_jobs_read(&state, &neighbours->active_jobs);
}

void neighbours_free(struct neighbours *neighbours)
{
    active_jobs_free(&neighbours->active_jobs);
    owners_free(&neighbours->owners);
}

/* Where Slurm did not name a job's slices, it may have any. */
static bool holds(const struct active_job *job, const char *pci, const char *slice)
{
    return active_job_holds(job, pci) &&
           (!*slice || !strstr(job->gpus, "MIG-") || active_job_holds(job, slice));
}

uint32_t neighbours_holder(const struct neighbours *neighbours, const char *pci, const char *slice)
{
    for (size_t i = 0; i < neighbours->active_jobs.count; i++) {
        const struct active_job *job = &neighbours->active_jobs.jobs[i];

        if (job->id != neighbours->job && holds(job, pci, slice))
            return job->id;
    }
    return 0;
}

bool neighbours_any_unknown(struct neighbours *neighbours)
{
    const struct owners *owners = owners_know(&neighbours->owners);

    for (size_t i = 0; i < owners->count; i++) {
        const struct active_job *job =
            active_jobs_find(&neighbours->active_jobs, owners->jobs[i].id);

        if ((owners->jobs[i].id == 0 || owners->jobs[i].id != neighbours->job) &&
            (!job || !job->let_in))
            return true;
    }
    return false;
}

/* A process chooses its own name, so these count only for the system's accounts. */
static bool is_system_daemon(const struct process *process, uint64_t uid)
{
    static const char *const names[] = {
        "nvidia-cuda-mps", "nvidia-persiste", "nvidia-imex", "nvidia-smi", "nv-fabricmanage",
        "nv-hostengine",   "dcgm-exporter",   "Xorg",        "X"};
    struct process parent;

    /* MPS's daemon starts a server as whichever user asks for one. */
    if (strcmp(process->name, names[0]) == 0 && process_read(process->parent, &parent) &&
        strcmp(parent.name, names[0]) == 0 && process_uid(parent.pid).known)
        uid = MIN(uid, process_uid(parent.pid).value);
    for (size_t i = 0; i < COUNT_OF(names) && uid < FIRST_USERS_UID; i++)
        if (strcmp(process->name, names[i]) == 0)
            return true;
    return false;
}

/* Each entry is NAME or NAME@USER.  The kernel keeps only the start of a long name. */
static bool is_allowed(const char *list, const struct process *process, uint64_t uid)
{
    for (char entry[128]; text_take_entry(&list, entry, sizeof(entry));) {
        char *user = entry, *name = strsep(&user, "@");
        bool cut = strlen(process->name) == sizeof(process->name) - 1;

        if (!*name ||
            (fnmatch(name, process->name, 0) != 0 && !(cut && text_after(name, process->name))))
            continue;

        if (!user)
            return true;

        /* While the directory is silent, a process with the right name has the benefit of the
         * doubt. */
        uint32_t allowed;
        enum user_answer answer = user_find(user, &allowed);
        if (answer == USER_NO_ANSWER || (answer == USER_FOUND && allowed == uid))
            return true;
    }
    return false;
}

static enum tenancy tenancy_of(struct neighbours *neighbours, const struct process *process,
                               uint64_t uid, struct owner owner, const char *pci, const char *slice)
{
    const struct settings *settings = neighbours->settings;
    const struct active_job *job = active_jobs_find(&neighbours->active_jobs, owner.job);

    if (is_system_daemon(process, uid) || is_allowed(settings->allowed_processes, process, uid))
        return TENANT_DAEMON;
    if (strcmp(process->name, "gw-probe") == 0 && (uid == 0 || uid == geteuid()))
        return TENANT_OURS;
    if (owner.in_job && owner.job != neighbours->ended_job &&
        owners_is_running(&neighbours->owners, owner.job))
        return job && job->let_in && !holds(job, pci, slice) ? TENANT_INTRUDER : TENANT_JOB;
    if (backfill_owns(&(struct backfill_rule){true, settings->backfill_users}, &neighbours->owners,
                      process->pid))
        return TENANT_BACKFILL;
    return uid != 0 && uid == geteuid() && !owner.in_job ? TENANT_OURS : TENANT_STRANGER;
}

static void describe(struct tenant *tenant, uint64_t uid, struct owner owner)
{
    char user[USER_NAME_SIZE];
    size_t size = sizeof(tenant->name);

    text_append(tenant->name, size, " (%s) of user %s", tenant->process.name,
                user_name((uint32_t)uid, user));
    if (owner.job != 0)
        text_append(tenant->name, size, ", from job %u,", owner.job);
    else if (owner.in_job || tenant->tenancy == TENANT_BACKFILL)
        text_append(tenant->name, size,
                    owner.in_job ? ", from an earlier job," : ", a backfill job,");
}

/* True if a process outside any job looks like a part of a workstation's screen. */
static bool is_desktop(const struct gpu_user *user)
{
    return user->draws && user->memory_bytes.known && user->memory_bytes.value <= DESKTOP_BYTES;
}

struct tenant tenant_identify(struct neighbours *neighbours, const char *pci,
                              const struct gpu_health *health, size_t index, bool described)
{
    const struct gpu_tenant *listed = &health->tenants[index];
    struct tenant tenant = {.tenancy = TENANT_UNSEEN, .unit = listed->unit};
    struct reading uid = process_uid(listed->user.pid);

    tenant.memory_bytes = listed->user.memory_bytes;
    text_format(tenant.name, sizeof(tenant.name), "process %d", listed->user.pid);
    if (!uid.known || !process_read(listed->user.pid, &tenant.process)) {
        text_append(tenant.name, sizeof(tenant.name), ", which has ended,");
        if (is_desktop(&listed->user))
            tenant.tenancy = TENANT_DAEMON;
        return tenant;
    }

    struct owner owner = owner_of(&neighbours->owners, listed->user.pid);
    tenant.tenancy = tenancy_of(neighbours, &tenant.process, uid.value, owner, pci,
                                health->units[listed->unit].slice);
    if (tenant.tenancy == TENANT_STRANGER && !owner.in_job && is_desktop(&listed->user))
        tenant.tenancy = TENANT_DAEMON;
    if (described)
        describe(&tenant, uid.value, owner);
    return tenant;
}
