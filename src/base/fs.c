#include "base/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/poll.h"
#include "base/text.h"

static void (*tell)(int root, const char *path, bool opened);

void fs_observe(void (*observer)(int root, const char *path, bool opened))
{
    tell = observer;
}

static void tell_observer(int root, const char *path, bool opened)
{
    if (tell)
        tell(root, path, opened);
}

/* Return dir/name, built in `path`, or `dir` itself if `name` is NULL. */
static const char *join(char path[PATH_MAX], const char *dir, const char *name)
{
    if (!name)
        return dir;
    return text_format(path, PATH_MAX, "%s/%s", dir, name);
}

/* Return what to put before `dir` in a message, so that a path below a root looks absolute. */
static const char *slash(int root, const char *dir)
{
    if (root == AT_FDCWD || dir[0] == '/')
        return "";
    return "/";
}

void fs_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void fs_allow_all_descriptors(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

int fs_open_root(const char *path, struct err *err)
{
    const char *folder = *path ? path : "/";
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return err_set(err, errno, "cannot open the folder %s", path);
    return fd;
}

int fs_open(int root, const char *dir, const char *name, struct err *err)
{
    char joined[PATH_MAX];
    const char *path = join(joined, dir, name);

    tell_observer(root, path, true);

    int fd = openat(root, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return err_set(err, errno, "cannot open %s%s", slash(root, dir), path);
    return fd;
}

ssize_t fs_reread(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);

    text[MAX(length, 0)] = '\0';
    return length;
}

struct reading fs_reread_number(int fd)
{
    char text[32];

    if (fd < 0 || fs_reread(fd, text, sizeof(text)) <= 0)
        return (struct reading){0};
    return text_number(text);
}

int fs_read(int root, const char *dir, const char *name, char *text, size_t size, struct err *err)
{
    AUTO_CLOSE int fd = fs_open(root, dir, name, err);
    char path[PATH_MAX];

    text[0] = '\0';
    if (fd < 0)
        return -1;
    if (fs_reread(fd, text, size) < 0) {
        int code = errno;

        return err_set(err, code, "cannot read %s%s", slash(root, dir), join(path, dir, name));
    }
    text_trim(text);
    return 0;
}

struct reading fs_read_number(int root, const char *dir, const char *name)
{
    AUTO_CLOSE int fd = fs_open(root, dir, name, NULL);

    return fs_reread_number(fd);
}

bool fs_exists(int root, const char *dir, const char *name)
{
    char joined[PATH_MAX];
    const char *path = join(joined, dir, name);

    tell_observer(root, path, false);
    return faccessat(root, path, F_OK, 0) == 0;
}

int fs_read_all(int fd, size_t limit, struct buf *out, struct err *err)
{
    for (;;) {
        char block[4096];
        ssize_t length = read(fd, block, sizeof(block));

        if (length < 0)
            return err_set(err, errno, "cannot read it");
        buf_append(out, block, (size_t)length);
        if (out->failed)
            return err_set(err, ENOMEM, "cannot read it");
        if (out->size > limit)
            return err_set(err, 0, "it is longer than %zu KiB", limit / 1024);
        if (length == 0)
            return 0;
    }
}

int fs_load(int root, const char *dir, const char *name, size_t limit, struct buf *out,
            struct err *err)
{
    AUTO_CLOSE int fd = fs_open(root, dir, name, err);
    char path[PATH_MAX];

    if (fd < 0)
        return -1;
    if (fs_read_all(fd, limit, out, err) != 0)
        return err_wrap(err, "%s%s", slash(root, dir), join(path, dir, name));
    return 0;
}

bool fs_try_load(const char *path, struct buf *out)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    return fd >= 0 && fs_read_all(fd, MIB, out, NULL) == 0;
}

int fs_write_all(int fd, const void *data, size_t size)
{
    size_t done = 0;

    while (done < size) {
        ssize_t length = write(fd, (const char *)data + done, size - done);

        if (length >= 0) {
            done += (size_t)length;
        } else if (errno == EAGAIN) {
            /* A command can leave a stream that it shares with us non-blocking. */
            if (poll_one(fd, POLLOUT, NEVER_US) < 0)
                return -1;
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Open a folder for readdir().  Return NULL on failure. */
static DIR *open_folder(int root, const char *dir, struct err *err)
{
    tell_observer(root, dir, false);

    int fd = openat(root, dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = NULL;
    if (fd >= 0)
        stream = fdopendir(fd);
    if (stream)
        return stream;
    if (errno == ENOMEM)
        memory_note_failure();
    err_format(err, errno, "cannot list %s%s", slash(root, dir), dir);
    fs_close(&fd);
    return NULL;
}

int fs_list(int root, const char *dir, const char *prefix, struct fs_names *list, struct err *err)
{
    DIR *stream = open_folder(root, dir, err);
    const struct dirent *entry;
    char path[PATH_MAX];

    if (!stream)
        return -1;
    while ((entry = readdir(stream)) != NULL) {
        if (entry->d_name[0] == '.' || !text_after(entry->d_name, prefix))
            continue;
        if (tell)
            tell(root, join(path, dir, entry->d_name), false);
        if (fs_names_add(list, entry->d_name, err) != 0) {
            closedir(stream);
            fs_names_free(list);
            return -1;
        }
    }
    closedir(stream);
    if (list->count > 1)
        qsort(list->names, list->count, sizeof(*list->names), by_version);
    return 0;
}

int fs_names_add(struct fs_names *list, const char *name, struct err *err)
{
    char *copy = memory_copy_text(name);
    char **slot = NULL;

    if (copy)
        slot = array_push(&list->names, &list->count, sizeof(*slot));
    if (!slot) {
        free(copy);
        return err_set(err, ENOMEM, "cannot list %s", name);
    }
    *slot = copy;
    return 0;
}

void fs_names_free(struct fs_names *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    *list = (struct fs_names){0};
}

int fs_make_folders(const char *path, mode_t mode, struct err *err)
{
    char part[PATH_MAX];
    bool made = false;

    if (strlen(path) >= sizeof(part))
        return err_set(err, ENAMETOOLONG, "cannot make the folder");

    const char *end = path;
    while (*end) {
        end += strspn(end, "/");
        end += strcspn(end, "/");
        text_copy(part, (size_t)(end - path) + 1, path);
        made = mkdir(part, mode) == 0;

        int code = errno;
        if (!made && access(part, F_OK) != 0) {
            if (code == EEXIST) /* it is a link that leads nowhere */
                code = ENOENT;
            return err_set(err, code, "cannot make the folder %s", part);
        }
        end += strspn(end, "/");
    }
    if (made)
        return 1;
    return 0;
}

int fs_watch(int fd, uint32_t events)
{
    char path[32];
    int watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    text_format(path, sizeof(path), "/proc/self/fd/%d", fd);
    if (watch_fd >= 0 && inotify_add_watch(watch_fd, path, events) < 0)
        fs_close(&watch_fd);
    return watch_fd;
}
