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
    text_format(file, PATH_MAX, "%s/%s" RECORD_SUFFIX, folder->path, name);

    int fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return err_set(err, errno, "cannot create %s", file);
    return fd;
}

/* Make the file in a folder of the working directory, which is named by the stem or the time, and a
 * number if need be.  Writers that share a stem each take the first folder that they have no file
 * in. */
static int create_numbered(struct folder *folder, const struct folder_plan *plan, struct err *err)
{
    time_t now = time(NULL);
    struct tm local;
    char dated[32];
    const char *stem = plan->stem;

    if (!*stem) {
        localtime_r(&now, &local);
        strftime(dated, sizeof(dated), "gpuward-%Y%m%d-%H%M%S", &local);
        stem = dated;
    }
    for (int number = 1; number <= MAX_RUNS_PER_STEM; number++) {
        text_copy(folder->path, sizeof(folder->path), stem);
        if (number > 1)
            text_append(folder->path, sizeof(folder->path), "-%d", number);
        folder->is_new = mkdir(folder->path, 0777) == 0;
        if (!folder->is_new && errno != EEXIST)
            return err_set(err, errno, "cannot make a folder in the working directory");
        if (!folder->is_new && !*plan->stem)
            continue;
        folder->fd = folder_add_file(folder, plan->file, folder->file, err);
        if (folder->fd >= 0)
            return 0;
        if (err->code != EEXIST)
            return -1;
    }
    /* The code is not EEXIST, which would tell the caller that the user named a recording. */
    return err_set(err, EMLINK, "cannot make a folder in the working directory");
}

/* Fail with code EEXIST, and the file's path as the text, if the folder holds a recording's file
 * whose name lacks `kin`. */
static int refuse_other_recording(const struct folder *folder, const char *kin, struct err *err)
{
    AUTO_NAMES struct fs_names list = {0};

    fs_list(AT_FDCWD, folder->path, "", &list, NULL);
    for (size_t i = 0; i < list.count; i++) {
        const char *name = list.names[i];
        bool is_ours = *kin && strstr(name, kin);

        if (text_ends_with(name, RECORD_SUFFIX) && !is_ours)
            return err_set(err, EEXIST, "%s/%s", folder->path, name);
    }
    return 0;
}

/* Make the file in the folder that the plan names, and that folder if need be. */
static int create_named(struct folder *folder, const struct folder_plan *plan, struct err *err)
{
    size_t length = strlen(plan->path);

    if (length + NAME_MAX + 2 > sizeof(folder->path))
        return err_set(err, ENAMETOOLONG, "cannot make the folder");
    while (length > 1 && plan->path[length - 1] == '/')
        length--;
    text_copy(folder->path, length + 1, plan->path);

    int made = fs_make_folders(folder->path, 0777, err);
    if (made < 0)
        return -1;
    folder->is_new = made > 0;
    if (!folder->is_new && refuse_other_recording(folder, plan->kin, err) != 0)
        return -1;
    folder->fd = folder_add_file(folder, plan->file, folder->file, err);
    if (folder->fd < 0)
        return -1;
    return 0;
}

int folder_create(struct folder *folder, const struct folder_plan *plan, struct err *err)
{
    int result;

    *folder = (struct folder){.fd = -1};
    if (plan->path)
        result = create_named(folder, plan, err);
    else
        result = create_numbered(folder, plan, err);
    if (result != 0)
        folder_discard(folder);
    return result;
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
