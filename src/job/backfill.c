#include "job/backfill.h"

#include <string.h>

#include "base/buf.h"
#include "base/text.h"
#include "base/user.h"

enum { MAX_GENERATIONS = 256, MAX_USERS = 64 };

struct backfill_users {
    uint64_t uids[MAX_USERS];
    size_t count;
};

/* Return the uids of a list of users, without those that are unknown.  A caller does this once for
 * all processes, since it may ask a directory server. */
static struct backfill_users look_up(const char *list)
{
    struct backfill_users users = {0};
    char name[USER_NAME_SIZE];

    while (users.count < MAX_USERS && text_take_entry(&list, name, sizeof(name))) {
        uint32_t uid;

        /* Root's processes are the node itself. */
        if (user_find(name, &uid) == USER_FOUND && uid != 0)
            users.uids[users.count++] = uid;
    }
    return users;
}

static bool is_run_by(const struct backfill_users *users, pid_t pid)
{
    if (users->count == 0)
        return false;

    struct reading uid = process_uid(pid);
    if (!uid.known)
        return false;
    for (size_t i = 0; i < users->count; i++)
        if (users->uids[i] == uid.value)
            return true;
    return false;
}

static bool is_root_or_condor(struct reading uid)
{
    uint32_t condor;

    if (!uid.known)
        return false;
    if (uid.value == 0)
        return true;
    return user_find("condor", &condor) == USER_FOUND && uid.value == condor;
}

bool backfill_is_daemon(const struct process *process, const char *name)
{
    AUTO_OWNERS struct owners owners = {0};

    if (strcmp(process->name, name) != 0)
        return false;
    if (!is_root_or_condor(process_uid(process->pid)) || process_is_contained(process->pid))
        return false;
    return !owner_of(&owners, process->pid).in_job;
}

/* Return the process from `all`, or if that is NULL read it from /proc into `room`.  Return NULL if
 * it is gone. */
static const struct process *find_process(const struct process_list *all, pid_t pid,
                                          struct process *room)
{
    if (all)
        return process_list_find(all, pid);
    if (!process_read(pid, room))
        return NULL;
    return room;
}

/* Return true if the process is the system's condor_starter, or descends from it. */
static bool descends_from_starter(const struct process_list *all, pid_t pid)
{
    for (int i = 0; i < MAX_GENERATIONS; i++) {
        struct process room;
        const struct process *process = find_process(all, pid, &room);

        if (!process)
            return false;
        if (backfill_is_daemon(process, "condor_starter"))
            return true;
        pid = process->parent;
    }
    return false;
}

/* Return true if the rule takes in the process, whether or not it is in a job.  `all` may be NULL.
 */
static bool fits_rule(const struct backfill_rule *rule, const struct backfill_users *users,
                      const struct process_list *all, pid_t pid)
{
    if (is_run_by(users, pid))
        return true;
    return rule->htcondor && descends_from_starter(all, pid);
}

bool backfill_owns(const struct backfill_rule *rule, struct owners *owners, pid_t pid)
{
    struct backfill_users users = look_up(rule->users);

    return fits_rule(rule, &users, NULL, pid) && !owner_of(owners, pid).in_job;
}

void backfill_update_list(const struct backfill_rule *rule, const struct process_list *all,
                          struct process_list *found)
{
    AUTO_PROCESS_LIST struct process_list before = *found;
    AUTO_OWNERS struct owners owners = {0};
    struct backfill_users users = look_up(rule->users);

    *found = (struct process_list){0};
    for (size_t i = 0; i < all->count; i++) {
        const struct process *process = &all->processes[i];
        const struct process *known = process_list_find(&before, process->pid);

        if (!known || known->start_ticks != process->start_ticks) {
            bool parent_is_found = process_list_find(found, process->parent) != NULL;

            if (!parent_is_found && !fits_rule(rule, &users, all, process->pid))
                continue;
            if (owner_of(&owners, process->pid).in_job)
                continue;
        }

        struct process *kept = array_push(&found->processes, &found->count, sizeof(*kept));
        if (kept)
            *kept = *process;
    }
}
