/* This file writes a plan's files into a folder. */
#include "config/plan/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fs.h"

/* Write `text` to a new file.  Fail if the file exists, and leave none if the writing fails. */
static int write_new(const char *path, const char *text, mode_t mode, struct err *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    int problem = 0;

    if (fd < 0 && errno == EEXIST)
        return err_set(err, 0, "%s exists, and is never written over; give -o a new folder", path);
    if (fd < 0)
        return err_set(err, errno, "cannot make %s", path);

    if (fs_write_all(fd, text, strlen(text)) != 0)
        problem = errno;
    if (close(fd) != 0 && !problem)
        problem = errno;
    if (!problem)
        return 0;
    unlink(path);
    return err_set(err, problem, "cannot write %s", path);
}

/* Return the mode for the new file of this kind.  It is no more readable than the original, or than
 * a file that the original includes, since those may hold a password. */
static mode_t mode_of(const struct conf *conf, enum conf_kind kind)
{
    mode_t mode = conf->files[kind]->mode;

    list_each (line, conf->lines)
        if (line->included && line->file->kind == kind)
            mode &= line->included->mode;
    if (mode == 0)
        return 0666; /* there is no original */
    return (mode & 0666) | 0600;
}

int plan_save(const struct plan *plan, const char *folder, struct err *err)
{
    const char *paths[CONF_KIND_COUNT];

    /* Nothing is allocated once the first file is written. */
    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++)
        paths[kind] = plan_text(plan, "%s/%s", folder, conf_file_names[kind]);
    if (memory_ran_out())
        return err_set(err, ENOMEM, "cannot write in %s", folder);
    if (fs_make_folders(folder, 0777, err) < 0)
        return -1;
    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++) {
        if (!plan->files[kind])
            continue;

        mode_t mode = mode_of(plan->request->conf, kind);
        if (write_new(paths[kind], plan->files[kind], mode, err) != 0) {
            for (enum conf_kind written = 0; written < kind; written++)
                if (plan->files[written])
                    unlink(paths[written]);
            return -1;
        }
    }
    return 0;
}
