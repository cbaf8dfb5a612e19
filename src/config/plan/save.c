#include "config/plan/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fs.h"

/* A copy is no more readable than its original, which may hold a password. */
static int write_new(const char *path, const char *text, mode_t mode, struct err *err)
{
    int fd =
        open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode ? (mode & 0666) | 0600 : 0666);

    if (fd < 0 && errno == EEXIST)
        return err_set(err, 0, "%s exists, and is never written over; give -o a new folder", path);
    if (fd < 0)
        return err_set(err, errno, "cannot make %s", path);

    int problem = fs_write_all(fd, text, strlen(text)) == 0 ? 0 : errno;
    if (close(fd) != 0 && !problem)
        problem = errno;
    if (!problem)
        return 0;
    unlink(path);
    return err_set(err, problem, "cannot write %s", path);
}

static mode_t mode_of(const struct conf *conf, enum conf_kind kind)
{
    mode_t mode = conf->files[kind]->mode;

    list_each (line, conf->lines)
        if (line->included && line->file->kind == kind)
            mode &= line->included->mode;
    return mode;
}

int plan_save(const struct plan *plan, const char *folder, struct err *err)
{
    struct texts written = {0};

    if (fs_make_folders(folder, 0777, err) < 0)
        return -1;
    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++) {
        const char *path = plan_text(plan, "%s/%s", folder, conf_file_names[kind]);

        if (!plan->files[kind])
            continue;
        if (write_new(path, plan->files[kind], mode_of(plan->request->conf, kind), err) != 0) {
            list_each (other, written)
                unlink(other);
            return -1;
        }
        list_add(plan->arena, written, path);
    }
    return 0;
}
