#include "job/backfill.h"

#include <string.h>

#include "base/buf.h"
#include "base/text.h"
#include "base/user.h"

enum { MAX_GENERATIONS = 256, MAX_USERS = 64 };

/* Names are looked up once, since that may ask a directory server. */
struct users {
    uint64_t uids[MAX_USERS];
    size_t count;
};

static struct users look_up(const char *list)
{
    struct users users = {0};

    for (char name[64]; users.count < MAX_USERS && text_take_entry(&list, name, sizeof(name));) {
        uint32_t uid;

        /* Root's processes are the node itself. */
        if (user_find(name, &uid) == USER_FOUND && uid != 0)
            users.uids[users.count++] = uid;
    }
    return users;
}

static bool is_run_by(const struct users *users, pid_t pid)
{
    struct reading uid = users->count > 0 ? process_uid(pid) : (struct reading){0};

    for (size_t i = 0; uid.known && i < users->count; i++)
        if (users->uids[i] == uid.value)
            return true;
    return false;
}

static bool is_root_or_condor(struct reading uid)
{
    uint32_t condor;

    if (!uid.known)
        return false;
    return uid.value == 0 || (user_find("condor", &condor) == USER_FOUND && uid.value == condor);
}

bool backfill_is_daemon(const struct process *process, const char *name)
{
    AUTO_OWNERS struct owners owners = {0};

    if (strcmp(process->name, name) != 0)
        return false;

    struct reading uid = process_uid(process->pid);
    return is_root_or_condor(uid) && !process_is_contained(process->pid) &&
           !owner_of(&owners, process->pid).in_job;
}

/* Without a list, each ancestor is read from /proc. */
static bool descends_from_starter(const struct process_list *all, pid_t pid)
{
    for (int i = 0; i < MAX_GENERATIONS; i++) {
        struct process read;
        const struct process *process = all                        ? process_list_find(all, pid)
                                        : process_read(pid, &read) ? &read
                                                                   : NULL;

        if (!process || backfill_is_daemon(process, "condor_starter"))
            return process != NULL;
        pid = process->parent;
    }
    return false;
}

bool backfill_owns(const struct backfill_rule *rule, struct owners *owners, pid_t pid)
{
    struct users users = look_up(rule->users);

    return (is_run_by(&users, pid) || (rule->htcondor && descends_from_starter(NULL, pid))) &&
           !owner_of(owners, pid).in_job;
}

void backfill_track(const struct backfill_rule *rule, const struct process_list *all,
                    struct process_list *found)
{
    AUTO_PROCESS_LIST struct process_list before = *found;
    AUTO_OWNERS struct owners owners = {0};
    struct users users = look_up(rule->users);

    *found = (struct process_list){0};
    for (size_t i = 0; i < all->count; i++) {
        const struct process *process = &all->processes[i];
        const struct process *known = process_list_find(&before, process->pid);
        struct process *kept;

        if (!known || known->start_ticks != process->start_ticks) {
            bool suspect = process_list_find(found, process->parent) ||
                           is_run_by(&users, process->pid) ||
                           (rule->htcondor && descends_from_starter(all, process->pid));

            if (!suspect || owner_of(&owners, process->pid).in_job)
                continue;
        }
        if ((kept = array_push(&found->processes, &found->count, sizeof(*kept))))
            *kept = *process;
    }
}
