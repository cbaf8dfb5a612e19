/* Copying the noted files.  Links stay links, since a reader may go up from where one leads. */
#include "doctor/snapshot/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "gpu/event.h"
#include "node/kmsg.h"

enum { MAX_LINKS = 40 }; /* as in the kernel */

/* Beyond this, a PCI device's registers hold its serial number. */
enum { PCI_HEADER_SIZE = 64 };

struct copier {
    struct arena *arena;
    int root;
    struct snapshot_notes *notes;
    struct snapshot_files files;
    struct namemap by_path;
};

static size_t depth_of(const char *path)
{
    size_t depth = 0;

    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* The target, if it is a link that stays inside the tree.  Any other is taken for what it names. */
static const char *inner_link(const struct copier *copier, const char *path)
{
    char target[PATH_MAX] = "";
    size_t ups = 0;

    if (readlinkat(copier->root, path, target, sizeof(target) - 1) <= 0 || *target == '/')
        return NULL;
    for (const char *at = target; (at = strstr(at, "..")); at += 2)
        ups++;
    return ups <= depth_of(path) ? arena_format(copier->arena, "%s", target) : NULL;
}

/* NULL with errno set, if there is no such thing. */
static struct snapshot_file *enter(struct copier *copier, const char *path)
{
    struct snapshot_file *file = namemap_get(&copier->by_path, path);
    const char *target = file ? NULL : inner_link(copier, path);
    struct stat status = {.st_mode = S_IFLNK};

    if (file || (!target && fstatat(copier->root, path, &status, 0) != 0))
        return file;
    file = ARENA_NEW(copier->arena, struct snapshot_file);
    file->entry = (struct tar_entry){path, S_IFREG | 0644, target ?: "", 0, 0};
    if (target || S_ISDIR(status.st_mode)) {
        file->entry.mode = (status.st_mode & S_IFMT) | 0755;
    } else if (S_ISCHR(status.st_mode) && strcmp(path, "dev/kmsg") != 0) {
        file->entry.mode = status.st_mode;
        file->entry.device = status.st_rdev;
    }
    namemap_claim(copier->arena, &copier->by_path, path, file);
    list_add(copier->arena, copier->files, file);
    return file;
}

static void close_off(struct snapshot_file *file, int code)
{
    file->problem = strerror(code);
    if (code == EACCES || code == EPERM)
        file->entry.mode &= S_IFMT;
}

/* Enter each step of the path, as the kernel would take them.  Returns the last, or NULL. */
static struct snapshot_file *follow(struct copier *copier, const char *rest)
{
    struct arena *arena = copier->arena;
    struct snapshot_file *file = NULL;
    const char *folder = ""; /* with a slash at its end */

    for (int links = 0; *(rest += strspn(rest, "/"));) {
        const char *name = arena_copy(arena, rest, strcspn(rest, "/"));
        struct snapshot_file *above = file;

        rest += strlen(name);
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) {
            const char *slash =
                *folder && name[1] ? memrchr(folder, '/', strlen(folder) - 1) : NULL;

            folder = !name[1] ? folder
                     : slash  ? arena_copy(arena, folder, (size_t)(slash + 1 - folder))
                              : "";
            file = NULL;
        } else if (!(file = enter(copier, arena_format(arena, "%s%s", folder, name)))) {
            if (errno == EACCES && above && S_ISDIR(above->entry.mode))
                close_off(above, errno);
            return NULL;
        } else if (!S_ISLNK(file->entry.mode)) {
            folder = arena_format(arena, "%s/", file->entry.path);
        } else if (++links > MAX_LINKS) {
            return NULL;
        } else {
            rest = arena_format(arena, "%s/%s", file->entry.data, rest);
        }
    }
    return file;
}

struct log_filter {
    struct buf *kept;
    struct gpu_event_parser parser;
    unsigned count;
};

/* The rest of the kernel's log has users, addresses and the names of other machines. */
static void keep_if_event(const char *message, void *arg)
{
    struct log_filter *filter = arg;
    const char *name = strstr(message, ", name=");
    struct gpu_event event;

    if (!gpu_event_parse(&filter->parser, message, &event) &&
        !(filter->parser.lines_left > 0 && text_after(message, "NVRM: ")))
        return;
    buf_printf(filter->kept, "4,%u,0,-;", ++filter->count);
    if (name)
        buf_printf(filter->kept, "%.*s, name=program%s\n", (int)(name - message), message,
                   strchrnul(name + 1, ','));
    else
        buf_printf(filter->kept, "%s\n", message);
}

static int read_whole(const struct copier *copier, const char *path, struct buf *bytes,
                      struct err *err)
{
    uint64_t first = 0;

    if (strcmp(path, "dev/kmsg") == 0)
        return kmsg_read(copier->root, &first, keep_if_event, &(struct log_filter){.kept = bytes},
                         err);

    AUTO_CLOSE int fd = fs_open(copier->root, path, NULL, err);
    if (fd < 0)
        return -1;
    if (!text_ends_with(path, "/config"))
        return fs_read_all(fd, 4 * MIB, bytes, err);

    char header[PCI_HEADER_SIZE];
    ssize_t length = read(fd, header, sizeof(header));
    if (length < 0)
        return err_set(err, errno, "cannot read it");
    buf_append(bytes, header, (size_t)length);
    return 0;
}

static void fill(struct copier *copier, struct snapshot_file *file)
{
    struct snapshot_notes *notes = copier->notes;
    const char *path = file->entry.path;
    AUTO_BUF struct buf bytes = {0};
    struct err err;

    file->was_read = true;
    for (size_t i = 0; i < notes->stuck_count; i++) {
        if (strcmp(notes->stuck[i], path) == 0) {
            file->problem = "a read of it hangs";
            return;
        }
    }
    text_copy(notes->reading, sizeof(notes->reading), path);
    notes->reading_since_us = clock_now_us();
    if (read_whole(copier, path, &bytes, &err) == 0) {
        file->entry.size = bytes.size;
        file->entry.data = arena_copy(copier->arena, buf_text(&bytes), bytes.size);
    } else {
        close_off(file, err.code ?: EFBIG);
    }
    notes->reading_since_us = 0;
}

static int by_path(const void *a, const void *b)
{
    return strcmp((*(const struct noted_path *const *)a)->path,
                  (*(const struct noted_path *const *)b)->path);
}

struct snapshot_files snapshot_copy(struct arena *arena, int root, struct snapshot_notes *notes)
{
    struct copier copier = {arena, root, notes, {0}, {0}};
    struct LIST_OF(const struct noted_path) sorted = {0};

    for (size_t i = 0; i < SNAPSHOT_MAX_PATHS; i++)
        if (notes->paths[i].is_whole)
            list_add(arena, sorted, &notes->paths[i]);
    if (sorted.count > 1)
        qsort(sorted.items, sorted.count, sizeof(void *), by_path);
    list_each (noted, sorted) {
        struct snapshot_file *file = follow(&copier, noted->path);

        if (file && noted->was_opened && S_ISREG(file->entry.mode) && !file->was_read)
            fill(&copier, file);
    }
    return copier.files;
}
