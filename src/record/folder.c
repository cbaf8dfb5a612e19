#include "record/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

#define SUFFIX ".gwr"

enum { MAX_RUNS_PER_SECOND = 10000 };

/* Returns how many writers' files `path` holds, or -1, and names the last of them. */
static int count_files(const char *path, char last[NAME_MAX + 1], struct err *err)
{
    AUTO_NAMES struct fs_names list = {0};
    int count = 0;

    if (fs_list(AT_FDCWD, path, "", &list, err) != 0)
        return -1;
    for (size_t i = 0; i < list.count; i++) {
        if (text_ends_with(list.names[i], SUFFIX)) {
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
    for (const char *end = path; *end; end += strspn(end, "/")) {
        end += strspn(end, "/");
        end += strcspn(end, "/");
        text_copy(folder->path, (size_t)(end - path) + 1, path);
        folder->is_new = mkdir(folder->path, 0777) == 0;

        int code = errno;
        if (!folder->is_new && access(folder->path, F_OK) != 0)
            return err_set(err, code == EEXIST ? ENOENT : code, "cannot make the folder %s",
                           folder->path);
    }
    if (!folder->is_new && count_files(path, name, NULL) > 0)
        return err_set(err, EEXIST, "%s/%s", folder->path, name);
    return 0;
}

int folder_create(struct folder *folder, const char *path, const char *node, struct err *err)
{
    *folder = (struct folder){.fd = -1};
    if ((path ? make_named(folder, path, err) : make_dated(folder, err)) != 0)
        return -1;

    text_format(folder->file, sizeof(folder->file), "%s/%s" SUFFIX, folder->path, node);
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

/* Like read(), but a pipe's short reads are joined. */
static ssize_t read_block(int fd, uint8_t *block, size_t size)
{
    size_t done = 0;

    while (done < size) {
        ssize_t length = read(fd, block + done, size - done);

        if (length < 0)
            return -1;
        if (length == 0)
            break;
        done += (size_t)length;
    }
    return (ssize_t)done;
}

static int read_frames(int fd, struct sink *sink, struct decoder_damage *damage, struct err *err)
{
    uint8_t block[64 * 1024];
    struct decoder decoder;
    ssize_t length = read_block(fd, block, RECORD_HEADER_SIZE);

    if (length < 0)
        return err_set(err, errno, "read failed");
    if (record_header_check(block, (size_t)length, err) != 0)
        return -1;

    decoder_init(&decoder, sink);
    while ((length = read_block(fd, block, sizeof(block))) > 0)
        decoder_feed(&decoder, block, (size_t)length);
    int code = errno;
    decoder_finish(&decoder);
    *damage = decoder.damage;
    return length < 0 ? err_set(err, code, "read failed") : 0;
}

int folder_read(const char *path, struct sink *sink, struct decoder_damage *damage, struct err *err)
{
    char name[NAME_MAX + 1], file[PATH_MAX];
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        int count = count_files(path, name, err);

        if (count < 0)
            return -1;
        if (count == 0)
            return err_set(err, 0, "%s is not a recording: it holds no " SUFFIX " file", path);
        if (count > 1)
            return err_set(err, 0, "%s holds %d " SUFFIX " files; name one, such as %s/%s", path,
                           count, path, name);
        path = text_format(file, sizeof(file), "%s/%s", path, name);
    }

    AUTO_CLOSE int fd = fs_open(AT_FDCWD, path, NULL, err);
    if (fd < 0)
        return -1;
    return read_frames(fd, sink, damage, err) == 0 ? 0 : err_wrap(err, "cannot read %s", path);
}
