#include "base/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

static void (*tell)(int root, const char *path, bool opened);

void fs_observe(void (*observer)(int root, const char *path, bool opened))
{
    tell = observer;
}

static const char *observed(int root, const char *path, bool opened)
{
    if (tell)
        tell(root, path, opened);
    return path;
}

static const char *join(char path[PATH_MAX], const char *dir, const char *name)
{
    return name ? text_format(path, PATH_MAX, "%s/%s", dir, name) : dir;
}

/* What to put before `dir` in a message. */
static const char *slash(int root, const char *dir)
{
    return root == AT_FDCWD || dir[0] == '/' ? "" : "/";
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

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int fs_open_root(const char *path, struct err *err)
{
    int fd = open(*path ? path : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? err_set(err, errno, "cannot open the folder %s", path) : fd;
}

int fs_open(int root, const char *dir, const char *name, struct err *err)
{
    char joined[PATH_MAX];
    const char *path = join(joined, dir, name);
    int fd = openat(root, observed(root, path, true), O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return fd < 0 ? err_set(err, errno, "cannot open %s%s", slash(root, dir), path) : fd;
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

    return fd >= 0 && fs_reread(fd, text, sizeof(text)) > 0 ? text_number(text)
                                                            : (struct reading){0};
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
    char path[PATH_MAX];

    return faccessat(root, observed(root, join(path, dir, name), false), F_OK, 0) == 0;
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
    for (size_t done = 0; done < size;) {
        ssize_t length = write(fd, (const char *)data + done, size - done);

        /* A command can leave a stream that it shares with us non-blocking. */
        if (length < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (length < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(length, 0);
    }
    return 0;
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

int fs_list(int root, const char *dir, const char *prefix, struct fs_names *list, struct err *err)
{
    char path[PATH_MAX];
    int fd = openat(root, observed(root, dir, false), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);

    if (!stream) {
        err_format(err, errno, "cannot list %s%s", slash(root, dir), dir);
        fs_close(&fd);
        return -1;
    }
    for (const struct dirent *entry; (entry = readdir(stream));) {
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
    char **slot = copy ? array_push(&list->names, &list->count, sizeof(*slot)) : NULL;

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
    for (const char *end = path; *end; end += strspn(end, "/")) {
        end += strspn(end, "/");
        end += strcspn(end, "/");
        text_copy(part, (size_t)(end - path) + 1, path);
        made = mkdir(part, mode) == 0;

        int code = errno;
        if (!made && access(part, F_OK) != 0)
            return err_set(err, code == EEXIST ? ENOENT : code, "cannot make the folder %s", part);
    }
    return made;
}
