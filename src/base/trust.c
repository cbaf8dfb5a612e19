#include "base/trust.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum { MAX_LINKS = 40 }; /* as in the kernel */

/* Fail if anyone but root can change this part of a path.  `last` says that it is the final
 * part. */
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

/* Check every folder and link on the way to `rest`, an absolute path that is used up meanwhile.  It
 * is resolved by hand, as the kernel would: realpath() would hide who owns the links. */
static int walk(char rest[PATH_MAX], struct err *err)
{
    char done[PATH_MAX] = "";
    int links = 0;

    for (;;) {
        const char *name = rest + strspn(rest, "/");
        size_t length = strcspn(name, "/");
        size_t parent = strlen(done);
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

        bool last = rest[strspn(rest, "/")] == '\0';
        if (judge(done, &status, last, err) != 0)
            return -1;
        if (!S_ISLNK(status.st_mode))
            continue;

        ssize_t size = readlink(done, target, sizeof(target) - 1);
        if (size < 0)
            return err_set(err, errno, "cannot follow %s", done);
        links++;
        if (links > MAX_LINKS || (size_t)size + strlen(rest) >= PATH_MAX)
            return err_set(err, ELOOP, "cannot follow %s", done);
        target[size] = '\0';
        if (target[0] == '/')
            done[0] = '\0';
        else
            done[parent] = '\0';
        text_append(target, sizeof(target), "%s", rest);
        text_copy(rest, PATH_MAX, target);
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
    if (err && err->code != 0)
        return -1;
    return err_wrap(err, "root will not use %s", path);
}

int trust_make_folder(const char *path, unsigned mode, struct err *err)
{
    mode_t mask = umask(0);
    int code = 0;

    if (mkdir(path, mode) != 0)
        code = errno;
    umask(mask);
    if (code != 0 && code != EEXIST)
        return err_set(err, code, "cannot make the folder %s", path);
    return trust_path(path, err);
}
