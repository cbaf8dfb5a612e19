#include "job/owner.h"

#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "job/place.h"

enum { OPAQUE_ID_LENGTH = 14, MAX_GENERATIONS = 256 };

static bool is_key(const char *name, size_t length)
{
    if (text_after(name, "job_"))
        return length > 4 && length < OWNER_KEY_SIZE &&
               strspn(name + 4, "0123456789") == length - 4;
    return length == OPAQUE_ID_LENGTH && *name == 's' &&
           strspn(name + 1, "0123456789ABCDEFGHJKMNPQRSTVWXYZ") == length - 1;
}

/* Users can make cgroups below user.slice and below their job's, so the first name counts. */
static bool parse_path(const char *path, char key[OWNER_KEY_SIZE])
{
    bool below_slurm = false;

    for (size_t length; *path == '/'; path += length) {
        length = strcspn(++path, "/\n");
        if (text_after(path, "user.slice") || text_after(path, "htcondor"))
            return false;
        if (below_slurm && is_key(path, length))
            return text_copy(key, length + 1, path);
        below_slurm |= memmem(path, length, "slurm", strlen("slurm")) != NULL;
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

/* Not if it has ended, or if its argument is "infinity": that one only holds a cgroup. */
static bool has_a_step(pid_t stepd)
{
    AUTO_CLOSE int fd = proc_open(stepd, "cmdline");
    char words[128] = "";

    return fs_reread(fd, words, sizeof(words) - 1) > 0 &&
           strcmp(words + strlen(words) + 1, "infinity") != 0;
}

/* A step that is just starting has no title yet, and so its job is 0. */
static bool is_step(const struct process *process, uint32_t *job)
{
    char id[JOB_ID_SIZE], step[JOB_ID_SIZE];

    if (strcmp(process->name, "slurmstepd") != 0)
        return false;

    struct reading uid = process_uid(process->pid);
    if (!uid.known || uid.value != 0 || process_is_contained(process->pid) ||
        !has_a_step(process->pid))
        return false;
    *job = job_stepd_title(process->pid, id, step) ? (uint32_t)text_number(id).value : 0;
    return true;
}

const struct owners *owners_know(struct owners *owners)
{
    AUTO_PROCESS_LIST struct process_list list = {0};

    if (!owners->known)
        process_list_read(&list);
    owners->known = true;
    for (size_t i = 0; i < list.count; i++) {
        char cgroups[PROCESS_CGROUPS_SIZE];
        struct running_job *job;
        uint32_t id;

        if (is_step(&list.processes[i], &id) &&
            (job = array_push(&owners->jobs, &owners->count, sizeof(*job)))) {
            job->id = id;
            owner_parse_cgroups(process_cgroups(list.processes[i].pid, cgroups), job->key);
        }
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

    if (owner_parse_cgroups(process_cgroups(pid, cgroups), key))
        return (struct owner){true, job_of_key(owners, key)};
    for (int i = 0; i < MAX_GENERATIONS && process_read(pid, &process); i++, pid = process.parent)
        if (is_step(&process, &job))
            return (struct owner){true, job};
    return (struct owner){0};
}
