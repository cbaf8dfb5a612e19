#include "record/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

enum { MAX_RUNS_PER_STEM = 10000 };

int folder_add_file(const struct folder *folder, const char *name, char file[PATH_MAX],
                    struct err *err)
{
    int fd = open(text_format(file, PATH_MAX, "%s/%s" RECORD_SUFFIX, folder->path, name),
                  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

    return fd >= 0 ? fd : err_set(err, errno, "cannot create %s", file);
}

/* Writers that share a stem each take the first folder that they have no file in. */
static int create_numbered(struct folder *folder, const struct folder_plan *plan, struct err *err)
{
    time_t now = time(NULL);
    struct tm local;
    char dated[32];

    strftime(dated, sizeof(dated), "gpuward-%Y%m%d-%H%M%S", localtime_r(&now, &local));
    for (int number = 1; number <= MAX_RUNS_PER_STEM; number++) {
        text_copy(folder->path, sizeof(folder->path), *plan->stem ? plan->stem : dated);
        if (number > 1)
            text_append(folder->path, sizeof(folder->path), "-%d", number);
        folder->is_new = mkdir(folder->path, 0777) == 0;
        if (!folder->is_new && errno != EEXIST)
            return err_set(err, errno, "cannot make a folder in the working directory");
        if (!folder->is_new && !*plan->stem)
            continue;
        folder->fd = folder_add_file(folder, plan->file, folder->file, err);
        if (folder->fd >= 0 || err->code != EEXIST)
            return folder->fd >= 0 ? 0 : -1;
    }
    /* Never EEXIST: that would tell the caller that the user named a recording. */
    return err_set(err, EMLINK, "cannot make a folder in the working directory");
}

static int check_for_strangers(const struct folder *folder, const char *kin, struct err *err)
{
    AUTO_NAMES struct fs_names list = {0};

    fs_list(AT_FDCWD, folder->path, "", &list, NULL);
    for (size_t i = 0; i < list.count; i++)
        if (text_ends_with(list.names[i], RECORD_SUFFIX) && !(*kin && strstr(list.names[i], kin)))
            return err_set(err, EEXIST, "%s/%s", folder->path, list.names[i]);
    return 0;
}

static int create_named(struct folder *folder, const struct folder_plan *plan, struct err *err)
{
    size_t length = strlen(plan->path);

    if (length + NAME_MAX + 2 > sizeof(folder->path))
        return err_set(err, ENAMETOOLONG, "cannot make the folder");
    while (length > 1 && plan->path[length - 1] == '/')
        length--;

    int made = fs_make_folders(text_copy(folder->path, length + 1, plan->path), 0777, err);
    if (made < 0 || (made == 0 && check_for_strangers(folder, plan->kin, err) != 0))
        return -1;
    folder->is_new = made;
    folder->fd = folder_add_file(folder, plan->file, folder->file, err);
    return folder->fd >= 0 ? 0 : -1;
}

int folder_create(struct folder *folder, const struct folder_plan *plan, struct err *err)
{
    *folder = (struct folder){.fd = -1};
    if ((plan->path ? create_named : create_numbered)(folder, plan, err) == 0)
        return 0;
    folder_discard(folder);
    return -1;
}

void folder_discard(struct folder *folder)
{
    if (folder->fd >= 0) {
        fs_close(&folder->fd);
        unlink(folder->file);
    }
    if (folder->is_new)
        rmdir(folder->path);
}
