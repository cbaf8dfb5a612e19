#include "base/staging.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

#define TEMPLATE ".gpuward-XXXXXX"

enum { DRAIN_SIZE = 64 * 1024 };

static struct staging *volatile in_use;

/* With system calls alone, since a signal handler calls it. */
static void remove_path(const char *path)
{
    _Alignas(struct dirent64) char entries[4096];
    int fd = unlink(path) == 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    long size;

    if (fd < 0)
        return;
    while ((size = syscall(SYS_getdents64, fd, entries, sizeof(entries))) > 0)
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen)
            unlinkat(fd, ((struct dirent64 *)(entries + at))->d_name, 0);
    close(fd);
    rmdir(path);
}

static void on_signal(int number)
{
    for (const struct staging *staging = in_use; staging; staging = staging->next)
        remove_path(staging->path);
    raise(number);
}

static void remember(struct staging *staging)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU, SIGXFSZ};
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    struct sigaction before;

    staging->next = in_use;
    in_use = staging;
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
}

static void forget(struct staging *staging)
{
    struct staging *volatile *link = &in_use;

    while (*link && *link != staging)
        link = &(*link)->next;
    if (*link)
        *link = staging->next;
    staging->path[0] = '\0';
}

int staging_folder(struct staging *staging, const char *parent, struct err *err)
{
    const char *scratch = getenv("TMPDIR");
    const char *folder = parent ?: scratch && *scratch ? scratch : "/tmp";

    if (!mkdtemp(text_format(staging->path, sizeof(staging->path), "%s/" TEMPLATE, folder))) {
        staging->path[0] = '\0';
        return err_set(err, errno, "cannot write in %s%s", folder, parent ? "" : " ($TMPDIR)");
    }
    remember(staging);
    return 0;
}

void staging_discard(struct staging *staging)
{
    if (staging->path[0])
        remove_path(staging->path);
    forget(staging);
}

/* Beside the target, because a rename cannot leave its file system. */
static int open_beside(struct output *output, const struct stat *old)
{
    const char *slash = strrchr(output->target, '/');
    char *path = output->staging.path;
    mode_t mask = umask(0);

    umask(mask);
    text_format(path, PATH_MAX, "%.*s" TEMPLATE, slash ? (int)(slash + 1 - output->target) : 0,
                output->target);

    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        path[0] = '\0';
        return -1;
    }
    remember(&output->staging);
    fchmod(fd, old ? old->st_mode & 0777 : 0666 & ~mask);
    return fd;
}

int output_open(struct output *output, const char *path, struct err *err)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;

    *output = (struct output){.name = path, .fd = -1};
    if (strcmp(path, "-") == 0) {
        output->name = "the result";
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (exists && (!S_ISREG(status.st_mode) || text_after(path, "/dev/std") ||
                          text_after(path, "/dev/fd/"))) {
        output->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    } else if (!exists || access(path, W_OK) == 0) {
        if (!exists || !realpath(path, output->target))
            text_copy(output->target, sizeof(output->target), path);
        output->fd = open_beside(output, exists ? &status : NULL);
    }
    return output->fd < 0 ? err_set(err, errno, "cannot write %s", output->name) : 0;
}

static void write_out(struct output *output)
{
    if (output->text.failed && !output->code)
        output->code = ENOMEM;
    if (!output->code && fs_write_all(output->fd, output->text.data, output->text.size) != 0)
        output->code = errno;
    buf_consume(&output->text, SIZE_MAX);
}

bool output_drain(struct output *output)
{
    if (output->text.size >= DRAIN_SIZE)
        write_out(output);
    return !output->code;
}

int output_commit(struct output *output, struct err *err)
{
    write_out(output);
    if (memory_ran_out() && !output->code)
        output->code = ENOMEM;
    if (close(output->fd) != 0 && !output->code)
        output->code = errno;
    output->fd = -1;
    if (!output->code && output->target[0] && rename(output->staging.path, output->target) != 0)
        output->code = errno;
    if (output->code)
        return err_set(err, output->code, "cannot write %s", output->name);
    forget(&output->staging);
    return 0;
}

void output_discard(struct output *output)
{
    fs_close(&output->fd);
    buf_free(&output->text);
    staging_discard(&output->staging);
}
