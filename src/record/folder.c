#include "record/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "record/reader.h"

enum { MAX_RUNS_PER_SECOND = 10000 };

/* Returns how many writers' files `path` holds, or -1, and names the last of them. */
static int count_files(const char *path, char last[NAME_MAX + 1], struct err *err)
{
    AUTO_NAMES struct fs_names list = {0};
    int count = 0;

    if (fs_list(AT_FDCWD, path, "", &list, err) != 0)
        return -1;
    for (size_t i = 0; i < list.count; i++) {
        if (text_ends_with(list.names[i], RECORD_SUFFIX)) {
            text_copy(last, NAME_MAX + 1, list.names[i]);
            count++;
        }
    }
    return count;
}

static int make_dated(struct folder *folder, struct err *err)
{
    time_t now = time(NULL);
    struct tm local;
    char stem[32];

    strftime(stem, sizeof(stem), "gpuward-%Y%m%d-%H%M%S", localtime_r(&now, &local));
    text_copy(folder->path, sizeof(folder->path), stem);
    for (int number = 2; mkdir(folder->path, 0777) != 0; number++) {
        /* Never EEXIST: that would tell the caller that the user named a recording. */
        if (errno != EEXIST || number > MAX_RUNS_PER_SECOND)
            return err_set(err, errno == EEXIST ? EMLINK : errno,
                           "cannot make a folder in the working directory");
        text_format(folder->path, sizeof(folder->path), "%s-%d", stem, number);
    }
    folder->is_new = true;
    return 0;
}

static int make_named(struct folder *folder, const char *path, struct err *err)
{
    char name[NAME_MAX + 1];

    if (strlen(path) + NAME_MAX + 2 > sizeof(folder->path))
        return err_set(err, ENAMETOOLONG, "cannot make the folder");

    int made = fs_make_folders(path, 0777, err);
    if (made < 0)
        return -1;
    folder->is_new = made;
    text_copy(folder->path, sizeof(folder->path), path);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        folder->path[--length] = '\0';
    if (!folder->is_new && count_files(path, name, NULL) > 0)
        return err_set(err, EEXIST, "%s/%s", folder->path, name);
    return 0;
}

int folder_create(struct folder *folder, const char *path, const char *node, struct err *err)
{
    *folder = (struct folder){.fd = -1};
    if ((path ? make_named(folder, path, err) : make_dated(folder, err)) != 0)
        return -1;

    text_format(folder->file, sizeof(folder->file), "%s/%s" RECORD_SUFFIX, folder->path, node);
    folder->fd = open(folder->file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (folder->fd >= 0)
        return 0;
    err_format(err, errno, "cannot create %s", folder->file);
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
