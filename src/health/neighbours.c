#include "health/neighbours.h"

#include <string.h>

#include "base/text.h"
#include "base/user.h"
#include "gpu/select.h"

void neighbours_read(struct neighbours *neighbours, const struct settings *settings, uint32_t job,
                     uint32_t ended_job)
{
    AUTO_STATE struct state state;

    *neighbours = (struct neighbours){
        .job = job,
        .rules = {.allowed_processes = settings->allowed_processes,
                  .backfill_users = settings->backfill_users,
                  .ended_job = ended_job},
        .classifier.site = &neighbours->rules,
    };
    active_jobs_open(&state, settings_state_dir(settings), NULL);
    active_jobs_read(&state, &neighbours->active_jobs);
}

void neighbours_free(struct neighbours *neighbours)
{
    active_jobs_free(&neighbours->active_jobs);
    classifier_forget(&neighbours->classifier);
}

static bool names_any_slice(const struct active_job *job)
{
    const char *list = job->gpus;
    char entry[GPU_UUID_SIZE];

    while (text_take_entry(&list, entry, sizeof(entry)))
        if (gpu_is_slice_name(entry))
            return true;
    return false;
}

static bool holds(const struct active_job *job, const char *pci, const char *slice)
{
    if (!active_job_holds(job, pci))
        return false;

    /* Where Slurm did not name a job's slices, it may have any. */
    return !*slice || !names_any_slice(job) || active_job_holds(job, slice);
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
    const struct owners *owners = owners_know(&neighbours->classifier.owners);

    for (size_t i = 0; i < owners->count; i++) {
        uint32_t id = owners->jobs[i].id;
        const struct active_job *job = active_jobs_find(&neighbours->active_jobs, id);

        if (id != 0 && id == neighbours->job)
            continue;
        if (!job || !job->let_in)
            return true;
    }
    return false;
}

bool found_process_is_unseen(const struct found_process *process)
{
    return process->whose.class == CLASS_GONE || process->whose.class == CLASS_HIDDEN;
}

struct found_process neighbours_identify(struct neighbours *neighbours,
                                         const struct gpu_process *listed, const char *pci,
                                         const char *slice)
{
    struct found_process found = {
        .whose = classify(&neighbours->classifier, listed),
        .memory_bytes = listed->memory_bytes,
    };
    const struct active_job *job =
        active_jobs_find(&neighbours->active_jobs, found.whose.owner.job);

    found.intrudes =
        found.whose.class == CLASS_JOB && job && job->let_in && !holds(job, pci, slice);
    text_format(found.name, sizeof(found.name), "process %d", listed->pid);
    if (found_process_is_unseen(&found))
        text_append(found.name, sizeof(found.name), ", which has ended,");
    return found;
}

void found_process_describe(struct found_process *process)
{
    const struct classified *whose = &process->whose;
    size_t size = sizeof(process->name);
    char user[USER_NAME_SIZE];

    if (found_process_is_unseen(process))
        return;
    user_name((uint32_t)whose->uid.value, user);
    text_append(process->name, size, " (%s) of user %s", whose->process.name, user);
    if (whose->owner.job != 0)
        text_append(process->name, size, ", from job %u,", whose->owner.job);
    else if (whose->owner.in_job)
        text_append(process->name, size, ", from an earlier job,");
    else if (whose->class == CLASS_BACKFILL)
        text_append(process->name, size, ", a backfill job,");
}
