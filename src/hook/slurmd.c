/* slurmd gives a hook no $PATH, and HealthCheckProgram not even $SLURM_CONF.  Without that, the
 * periodic check would miss gpuward.conf wherever Slurm's files are not in the usual place. */
#include "hook/hook.h"

#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "node/process_list.h"
#include "slurm/conf/conf.h"

enum { MAX_GENERATIONS = 8 }; /* a site's own scripts may stand between */

static pid_t find_slurmd(void)
{
    struct process process = {.parent = getppid()};

    for (int i = 0; i < MAX_GENERATIONS && process_read(process.parent, &process); i++) {
        struct reading uid = process_uid(process.pid);

        if (!uid.known || uid.value != geteuid())
            return 0;
        if (strcmp(process.name, "slurmd") == 0)
            return process.pid;
    }
    return 0;
}

/* In a file of /proc whose words end in NULs: what follows `start`, in its word or the next. */
static bool find_path(pid_t pid, const char *file, const char *start, char path[PATH_MAX])
{
    AUTO_CLOSE int fd = proc_open(pid, file);
    AUTO_BUF struct buf words = {0};

    fs_read_all(fd, MIB, &words, NULL);
    for (size_t at = 0; at < words.size; at += strlen(words.data + at) + 1) {
        const char *rest = text_after(words.data + at, start);

        if (rest && !*rest && rest + 1 < words.data + words.size)
            rest++;
        if (rest && *rest == '/')
            return text_copy(path, PATH_MAX, rest);
    }
    return false;
}

/* Of PREFIX/sbin/slurmd. */
static bool find_prefix(pid_t pid, char prefix[PATH_MAX])
{
    char link[32];
    ssize_t length =
        readlink(text_format(link, sizeof(link), "/proc/%d/exe", pid), prefix, PATH_MAX - 1);

    prefix[MAX(length, 0)] = '\0';

    char *rest = strstr(prefix, "/sbin/slurmd");
    if (rest)
        *rest = '\0';
    return rest != NULL;
}

void hook_learn_from_slurmd(void)
{
    char prefix[PATH_MAX], path[PATH_MAX];
    pid_t slurmd = find_slurmd();

    if (slurmd == 0)
        return;

    bool has_prefix = find_prefix(slurmd, prefix);
    if (has_prefix)
        setenv("PATH", text_format(path, sizeof(path), "%s/bin", prefix), false);
    if (getenv("SLURM_CONF"))
        return;
    if (find_path(slurmd, "cmdline", "-f", path) ||
        find_path(slurmd, "environ", "SLURM_CONF=", path) ||
        (has_prefix && !conf_installed_path(NULL) &&
         access(text_format(path, sizeof(path), "%s/etc/slurm.conf", prefix), F_OK) == 0))
        setenv("SLURM_CONF", path, false);
}
