/* This file learns where Slurm is from the slurmd that runs us.  slurmd gives a hook no $PATH, and
 * HealthCheckProgram not even $SLURM_CONF.  Without that, the periodic check would miss
 * gpuward.conf wherever Slurm's files are not in the usual place. */
#include "hook/hook.h"

#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "node/process_list.h"
#include "slurm/conf/conf.h"

enum { MAX_GENERATIONS = 8 }; /* a site's own scripts may stand between */

/* Return the slurmd that we descend from, through processes of our own user only, or else 0. */
static pid_t find_slurmd(void)
{
    pid_t pid = getppid();

    for (int i = 0; i < MAX_GENERATIONS; i++) {
        struct process process;

        if (!process_read(pid, &process))
            return 0;

        struct reading uid = process_uid(pid);
        if (!uid.known || uid.value != geteuid())
            return 0;
        if (strcmp(process.name, "slurmd") == 0)
            return pid;
        pid = process.parent;
    }
    return 0;
}

/* Search a file of /proc/PID whose words end in NULs for an absolute path that follows `start`,
 * in the same word or as the next.  Return true if one was put in `path`. */
static bool find_path(pid_t pid, const char *file, const char *start, char path[PATH_MAX])
{
    AUTO_CLOSE int fd = proc_open(pid, file);
    AUTO_BUF struct buf words = {0};

    fs_read_all(fd, MIB, &words, NULL);
    for (size_t at = 0; at < words.size; at += strlen(words.data + at) + 1) {
        const char *rest = text_after(words.data + at, start);

        if (!rest)
            continue;
        if (*rest == '\0' && rest + 1 < words.data + words.size)
            rest++;
        if (*rest == '/') {
            text_copy(path, PATH_MAX, rest);
            return true;
        }
    }
    return false;
}

/* Find the PREFIX of a process that runs PREFIX/sbin/slurmd.  Return false if it runs another. */
static bool find_prefix(pid_t pid, char prefix[PATH_MAX])
{
    char link[32];

    text_format(link, sizeof(link), "/proc/%d/exe", pid);

    ssize_t length = readlink(link, prefix, PATH_MAX - 1);
    if (length < 0)
        return false;
    prefix[length] = '\0';

    char *rest = strstr(prefix, "/sbin/slurmd");
    if (!rest)
        return false;
    *rest = '\0';
    return true;
}

/* Find the slurm.conf of this slurmd: by its -f, by its $SLURM_CONF, or below its prefix, which may
 * be NULL.  Return false if none of them gives a path, or if the usual places will do. */
static bool find_slurm_conf(pid_t slurmd, const char *prefix, char path[PATH_MAX])
{
    if (find_path(slurmd, "cmdline", "-f", path))
        return true;
    if (find_path(slurmd, "environ", "SLURM_CONF=", path))
        return true;
    if (!prefix || conf_installed_path(NULL))
        return false;
    text_format(path, PATH_MAX, "%s/etc/slurm.conf", prefix);
    return access(path, F_OK) == 0;
}

void hook_learn_from_slurmd(void)
{
    char folder[PATH_MAX], path[PATH_MAX];
    const char *prefix = NULL;
    pid_t slurmd = find_slurmd();

    if (slurmd == 0)
        return;
    if (find_prefix(slurmd, folder)) {
        prefix = folder;
        text_format(path, sizeof(path), "%s/bin", prefix);
        setenv("PATH", path, false);
    }
    if (!getenv("SLURM_CONF") && find_slurm_conf(slurmd, prefix, path))
        setenv("SLURM_CONF", path, false);
}
