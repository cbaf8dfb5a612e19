#include "base/trust.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum { MAX_LINKS = 40 }; /* as in the kernel */

static int judge(const char *path, const struct stat *status, bool last, struct err *err)
{
    bool sticky_above = !last && S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX);
    bool others_write =
        (status->st_mode & S_IWOTH) || ((status->st_mode & S_IWGRP) && status->st_gid != 0);

    if (status->st_uid != 0)
        return err_set(err, 0, "%s belongs to user %u (chown it to root)", path, status->st_uid);
    if (others_write && !sticky_above && !S_ISLNK(status->st_mode) && !S_ISCHR(status->st_mode))
        return err_set(err, 0, "others can write to %s (chmod go-w it)", path);
    return 0;
}

/* Resolve `rest` by hand, as the kernel would: realpath() would hide who owns the links. */
static int walk(char rest[PATH_MAX], struct err *err)
{
    char done[PATH_MAX] = "";

    for (int links = 0;;) {
        const char *name = rest + strspn(rest, "/");
        size_t length = strcspn(name, "/"), parent = strlen(done);
        char target[PATH_MAX];
        struct stat status;

        if (length == 0)
            return 0;
        if (parent + length + 2 > sizeof(done))
            return err_set(err, ENAMETOOLONG, "cannot examine it");
        text_append(done, sizeof(done), "/%.*s", (int)length, name);
        text_copy(rest, PATH_MAX, name + length);
        if (lstat(done, &status) != 0)
            return err_set(err, errno, "cannot examine %s", done);
        if (judge(done, &status, rest[strspn(rest, "/")] == '\0', err) != 0)
            return -1;
        if (!S_ISLNK(status.st_mode))
            continue;

        ssize_t size = readlink(done, target, sizeof(target) - 1);
        if (size < 0 || ++links > MAX_LINKS || (size_t)size + strlen(rest) >= PATH_MAX)
            return err_set(err, size < 0 ? errno : ELOOP, "cannot follow %s", done);
        target[size] = '\0';
        done[target[0] == '/' ? 0 : parent] = '\0';
        text_copy(rest, PATH_MAX, text_append(target, sizeof(target), "%s", rest));
    }
}

int trust_path(const char *path, struct err *err)
{
    char absolute[PATH_MAX] = "";

    if (geteuid() != 0)
        return 0;
    if (path[0] != '/' && !getcwd(absolute, sizeof(absolute)))
        return err_set(err, errno, "cannot find the working directory");
    if (strlen(absolute) + strlen(path) + 2 > sizeof(absolute))
        return err_set(err, ENAMETOOLONG, "cannot examine %s", path);
    text_append(absolute, sizeof(absolute), "/%s", path);
    if (walk(absolute, err) == 0)
        return 0;
    return err && err->code != 0 ? -1 : err_wrap(err, "root will not use %s", path);
}

int trust_make_folder(const char *path, unsigned mode, struct err *err)
{
    mode_t mask = umask(0);
    int code = mkdir(path, mode) == 0 ? 0 : errno;

    umask(mask);
    if (code != 0 && code != EEXIST)
        return err_set(err, code, "cannot make the folder %s", path);
    return trust_path(path, err);
}
