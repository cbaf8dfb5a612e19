#include "job/owner.h"

#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "job/place.h"

enum { OPAQUE_ID_LENGTH = 14, MAX_GENERATIONS = 256 };

/* Return true if this part of a cgroup's path is a job's key. */
static bool is_key(const char *name, size_t length)
{
    const char *digits = text_after(name, "job_");

    if (digits) {
        size_t digit_count = length - strlen("job_");

        if (digit_count == 0 || length >= OWNER_KEY_SIZE)
            return false;
        return strspn(digits, "0123456789") == digit_count;
    }
    if (length != OPAQUE_ID_LENGTH || *name != 's')
        return false;
    return strspn(name + 1, "0123456789ABCDEFGHJKMNPQRSTVWXYZ") == length - 1;
}

/* Find a job's key in one cgroup's path, below a folder of Slurm's, and return false if there is
 * none.  Users can make cgroups below user.slice and below their job's, so the first name counts.
 */
static bool parse_path(const char *path, char key[OWNER_KEY_SIZE])
{
    bool below_slurm = false;

    while (*path == '/') {
        const char *name = path + 1;
        size_t length = strcspn(name, "/\n");

        if (text_after(name, "user.slice") || text_after(name, "htcondor"))
            return false;
        if (below_slurm && is_key(name, length)) {
            text_copy(key, length + 1, name);
            return true;
        }
        if (memmem(name, length, "slurm", strlen("slurm")))
            below_slurm = true;
        path = name + length;
    }
    return false;
}

bool owner_parse_cgroups(const char *text, char key[OWNER_KEY_SIZE])
{
    key[0] = '\0';
    for (const char *line = text; line; line = text_next_line(line))
        if (parse_path(line + strcspn(line, "/\n"), key))
            return true;
    return false;
}

/* Return true if the slurmstepd runs a step.  One that has ended does not, and one whose argument
 * is "infinity" only holds a cgroup. */
static bool has_a_step(pid_t stepd)
{
    AUTO_CLOSE int fd = proc_open(stepd, "cmdline");
    char words[128] = "";

    if (fs_reread(fd, words, sizeof(words) - 1) <= 0)
        return false;

    const char *argument = words + strlen(words) + 1;
    return strcmp(argument, "infinity") != 0;
}

/* Return true if the process is a slurmstepd of this node that runs a step, and then set `job`.  A
 * step that is just starting has no title yet, and so its job is 0. */
static bool is_step(const struct process *process, uint32_t *job)
{
    char id[JOB_ID_SIZE], step[JOB_ID_SIZE];

    if (strcmp(process->name, "slurmstepd") != 0)
        return false;

    struct reading uid = process_uid(process->pid);
    if (!uid.known || uid.value != 0)
        return false;
    if (process_is_contained(process->pid) || !has_a_step(process->pid))
        return false;
    *job = 0;
    if (job_stepd_title(process->pid, id, step))
        *job = (uint32_t)text_number(id).value;
    return true;
}

const struct owners *owners_know(struct owners *owners)
{
    AUTO_PROCESS_LIST struct process_list list = {0};

    if (owners->known)
        return owners;
    process_list_read(&list);
    owners->known = true;
    for (size_t i = 0; i < list.count; i++) {
        char cgroups[PROCESS_CGROUPS_SIZE];
        uint32_t id;

        if (!is_step(&list.processes[i], &id))
            continue;

        struct running_job *job = array_push(&owners->jobs, &owners->count, sizeof(*job));
        if (!job)
            continue;
        job->id = id;
        process_cgroups(list.processes[i].pid, cgroups);
        owner_parse_cgroups(cgroups, job->key);
    }
    return owners;
}

bool owners_is_running(struct owners *owners, uint32_t job)
{
    owners_know(owners);
    for (size_t i = 0; i < owners->count; i++)
        if (job != 0 && owners->jobs[i].id == job)
            return true;
    return false;
}

void owners_free(struct owners *owners)
{
    free(owners->jobs);
    *owners = (struct owners){0};
}

/* Return the job that a key stands for, or 0 if it is opaque and no slurmstepd has it. */
static uint32_t job_of_key(struct owners *owners, const char *key)
{
    if (text_after(key, "job_"))
        return (uint32_t)text_number(key + strlen("job_")).value;
    owners_know(owners);
    for (size_t i = 0; i < owners->count; i++)
        if (owners->jobs[i].id != 0 && strcmp(owners->jobs[i].key, key) == 0)
            return owners->jobs[i].id;
    return 0;
}

struct owner owner_of(struct owners *owners, pid_t pid)
{
    char cgroups[PROCESS_CGROUPS_SIZE], key[OWNER_KEY_SIZE];
    struct process process;
    uint32_t job;

    process_cgroups(pid, cgroups);
    if (owner_parse_cgroups(cgroups, key))
        return (struct owner){.in_job = true, .job = job_of_key(owners, key)};
    for (int i = 0; i < MAX_GENERATIONS; i++) {
        if (!process_read(pid, &process))
            break;
        if (is_step(&process, &job))
            return (struct owner){.in_job = true, .job = job};
        pid = process.parent;
    }
    return (struct owner){0};
}
