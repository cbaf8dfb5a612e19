#include "measure/caps.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "node/proc.h"

/* A context that CUDA's runtime makes in its own way comes before the first call that we see. */
#define GRACE_US (500 * MS_US)

void caps_read(struct caps *caps, char *const *environment)
{
    const char *cursor = environment ? text_variable(environment, TERMS_VARIABLE) : NULL;
    const char *job = environment ? text_variable(environment, "SLURM_JOB_ID") : NULL;

    for (int found; caps->count < TERMS_MAX_NESTED &&
                    (found = terms_next(&cursor, &caps->terms[caps->count]));)
        caps->count += found > 0 && terms_bind(&caps->terms[caps->count], job);
}

/* By inode and name: a container may have the file at another path, and a layered file system shows
 * another device.  False also if the process is gone, or will not tell. */
static bool stays_out_of(const char *ledger, pid_t pid)
{
    char path[64], inode[32] = "", line[1024];
    FILE *maps = fopen(text_format(path, sizeof(path), "/proc/%d/maps", pid), "re");
    bool any = false, found = false;
    struct stat status;

    if (!maps)
        return false;
    if (stat(ledger, &status) == 0)
        text_format(inode, sizeof(inode), " %ju ", (uintmax_t)status.st_ino);
    while (!found && fgets(line, sizeof(line), maps)) {
        any = true;
        found = strstr(line, inode) && strstr(line, strrchr(ledger, '/'));
    }
    fclose(maps);
    return any && !found;
}

static struct checked_process *entry_of(struct caps *caps, pid_t pid)
{
    for (size_t i = 0; i < MIN(caps->checked_count, CAPS_MAX_PROCESSES); i++)
        if (caps->checked[i].pid == pid)
            return &caps->checked[i];

    struct checked_process *entry = &caps->checked[caps->checked_count++ % CAPS_MAX_PROCESSES];
    *entry = (struct checked_process){.pid = pid, .suspect_since_us = clock_now_us()};
    return entry;
}

void caps_check_process(struct caps *caps, pid_t pid, struct sink *sink)
{
    struct checked_process *entry = caps->count > 0 && !caps->warned ? entry_of(caps, pid) : NULL;
    const struct cap_terms *escaped = NULL;
    struct proc_stat stat;

    if (!entry || entry->cleared)
        return;
    for (size_t i = 0; i < caps->count && !escaped; i++)
        if (!caps->terms[i].by_driver && stays_out_of(caps->terms[i].ledger, pid))
            escaped = &caps->terms[i];
    entry->cleared = !escaped;
    if (!escaped || clock_now_us() < entry->suspect_since_us + GRACE_US ||
        !proc_read_stat(pid, &stat))
        return;
    caps->warned = true;
    sink_note(sink, SEVERITY_WARN, "cap.escaped",
              "'%s' ran on a GPU uncapped: its memory was not counted against %s. The cap reaches "
              "only programs that use CUDA and keep $LD_PRELOAD and $" TERMS_VARIABLE
              ", also in a container.",
              stat.name, escaped->name);
}
