/* This file copies the noted files.  Links stay links, since a reader may go up from where one
 * leads. */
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
        if (*path == '/')
            depth++;
    return depth;
}

/* Return the target of `path` if it is a link that stays inside the tree, or else NULL.  Any other
 * link is copied as the thing that it names. */
static const char *inner_link(const struct copier *copier, const char *path)
{
    char target[PATH_MAX] = "";
    size_t ups = 0;

    if (readlinkat(copier->root, path, target, sizeof(target) - 1) <= 0 || *target == '/')
        return NULL;
    for (const char *at = strstr(target, ".."); at; at = strstr(at + 2, ".."))
        ups++;
    if (ups > depth_of(path))
        return NULL;
    return arena_format(copier->arena, "%s", target);
}

/* Return the entry for `path`, which is added without content if it is new.  Return NULL with errno
 * set if there is no such thing. */
static struct snapshot_file *enter(struct copier *copier, const char *path)
{
    struct snapshot_file *file = namemap_get(&copier->by_path, path);

    if (file)
        return file;

    const char *target = inner_link(copier, path);
    struct stat status = {.st_mode = S_IFLNK};

    if (!target && fstatat(copier->root, path, &status, 0) != 0)
        return NULL;
    file = ARENA_NEW(copier->arena, struct snapshot_file);
    file->entry =
        (struct tar_entry){.path = path, .mode = S_IFREG | 0644, .data = text_or(target, "")};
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

/* Record that the file could not be read.  If we were denied, its copy denies everyone too. */
static void mark_unread(struct snapshot_file *file, int code)
{
    file->problem = strerror(code);
    if (code == EACCES || code == EPERM)
        file->entry.mode &= S_IFMT;
}

/* Return the folder above `folder`.  Each ends with a slash, except the root, which is "". */
static const char *folder_above(struct arena *arena, const char *folder)
{
    if (!*folder)
        return "";

    const char *slash = memrchr(folder, '/', strlen(folder) - 1);
    if (!slash)
        return "";
    return arena_copy(arena, folder, (size_t)(slash + 1 - folder));
}

/* Enter each step of the path, as the kernel would take them.  Return the last, or NULL if the path
 * leads nowhere or ends with dots. */
static struct snapshot_file *follow(struct copier *copier, const char *rest)
{
    struct arena *arena = copier->arena;
    struct snapshot_file *file = NULL;
    const char *folder = ""; /* with a slash at its end */
    int links = 0;

    for (;;) {
        rest += strspn(rest, "/");
        if (!*rest)
            return file;

        const char *name = arena_copy(arena, rest, strcspn(rest, "/"));
        struct snapshot_file *above = file;

        rest += strlen(name);
        file = NULL;
        if (strcmp(name, ".") == 0)
            continue;
        if (strcmp(name, "..") == 0) {
            folder = folder_above(arena, folder);
            continue;
        }

        file = enter(copier, arena_format(arena, "%s%s", folder, name));
        if (!file) {
            if (errno == EACCES && above && S_ISDIR(above->entry.mode))
                mark_unread(above, errno);
            return NULL;
        }
        if (!S_ISLNK(file->entry.mode)) {
            folder = arena_format(arena, "%s/", file->entry.path);
            continue;
        }
        links++;
        if (links > MAX_LINKS)
            return NULL;
        rest = arena_format(arena, "%s/%s", file->entry.data, rest);
    }
}

struct log_filter {
    struct buf *kept;
    struct gpu_event_parser parser;
    unsigned count;
};

/* Keep a message of the kernel's log if it is part of a GPU's event, less the program's name.  The
 * rest of the log has users, addresses and the names of other machines.  A line that we do not know
 * may have them too, and AMD's report of a program's fault names the program. */
static void keep_if_event(const char *message, bool is_error, void *arg)
{
    struct log_filter *filter = arg;
    const char *name = strstr(message, ", name=");
    struct gpu_event event;
    bool is_event = gpu_event_parse(&filter->parser, message, is_error, &event);
    bool is_part_of_one = filter->parser.lines_left > 0 && text_after(message, "NVRM: ");

    if (!is_event && !is_part_of_one)
        return;
    if (is_event && (gpu_event_needs_its_line(&event) || event.kind == GPU_EVENT_AMD_PROGRAM_FAULT))
        return;
    filter->count++;
    buf_printf(filter->kept, "4,%u,0,-;", filter->count);
    if (name)
        buf_printf(filter->kept, "%.*s, name=program%s\n", (int)(name - message), message,
                   strchrnul(name + 1, ','));
    else
        buf_printf(filter->kept, "%s\n", message);
}

/* Append to `bytes` what the snapshot keeps of a file: the GPUs' events of the kernel's log, the
 * header of a PCI device's registers, and all of any other. */
static int read_content(const struct copier *copier, const char *path, struct buf *bytes,
                        struct err *err)
{
    if (strcmp(path, "dev/kmsg") == 0) {
        struct log_filter filter = {.kept = bytes};
        uint64_t first = 0;

        return kmsg_read(copier->root, &first, keep_if_event, &filter, err);
    }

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

/* Read the file's content, or record why it has none.  The notes say meanwhile what is being read.
 */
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
    if (read_content(copier, path, &bytes, &err) == 0) {
        file->entry.size = bytes.size;
        file->entry.data = arena_copy(copier->arena, buf_text(&bytes), bytes.size);
    } else if (err.code != 0) {
        mark_unread(file, err.code);
    } else {
        mark_unread(file, EFBIG);
    }
    notes->reading_since_us = 0;
}

static int by_path(const void *a, const void *b)
{
    const struct noted_path *const *left = a;
    const struct noted_path *const *right = b;

    return strcmp((*left)->path, (*right)->path);
}

struct snapshot_files snapshot_copy(struct arena *arena, int root, struct snapshot_notes *notes)
{
    struct copier copier = {.arena = arena, .root = root, .notes = notes};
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
