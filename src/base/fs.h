/* fs.h - small files and folders below a root.
 *
 * `root` is a descriptor of "/" or of a recorded tree, and paths below it have no leading slash.
 * Messages show the path as it would be on a real node.
 */
#ifndef BASE_FS_H
#define BASE_FS_H

#include <sys/types.h>

#include "base/buf.h"
#include "base/err.h"

/* For descriptors we only read.  After writing, close by hand and check: NFS may report a full
 * disk no earlier than close(). */
#define AUTO_CLOSE __attribute__((cleanup(fs_close)))
#define AUTO_NAMES __attribute__((cleanup(fs_names_free)))

enum { FS_PATH_SIZE = 512 }; /* ample for a path in /sys or /proc */

/* Close unless negative, and set to -1. */
void fs_close(int *fd);

/* Raise the limit on descriptors as far as we may.  A program that we then start inherits it. */
void fs_allow_all_descriptors(void);

/* Open `path`, or "/" if it is empty, as a root.  Returns the descriptor or -1. */
int fs_open_root(const char *path, struct err *err);

/* From now on, in this process and its children, tell observer() of each path that is opened,
 * looked for or listed, before that is tried. */
void fs_observe(void (*observer)(int root, const char *path, bool opened));

/* Open dir/name for reading; `name` may be NULL.  Returns the descriptor or -1. */
int fs_open(int root, const char *dir, const char *name, struct err *err);

/* Read an open kernel file afresh, as far as it fits, and terminate it.  Returns the length or -1,
 * with errno set. */
ssize_t fs_reread(int fd, char *text, size_t size);
struct reading fs_reread_number(int fd);

/* The same for a file read once.  The text is trimmed, and empty on failure. */
int fs_read(int root, const char *dir, const char *name, char *text, size_t size, struct err *err);
struct reading fs_read_number(int root, const char *dir, const char *name);

bool fs_exists(int root, const char *dir, const char *name);

/* Append all that is left of `fd`.  More than `limit` bytes is an error. */
int fs_read_all(int fd, size_t limit, struct buf *out, struct err *err);

/* The same for a whole file. */
int fs_load(int root, const char *dir, const char *name, size_t limit, struct buf *out,
            struct err *err);

/* The same for a small file that we can do without.  It never waits, even for a FIFO. */
bool fs_try_load(const char *path, struct buf *out);

/* Returns 0, or -1 with errno set. */
int fs_write_all(int fd, const void *data, size_t size);

struct fs_names {
    char **names;
    size_t count;
};

/* The entries of `dir` that start with `prefix` and not with a dot, "card2" before "card10". */
int fs_list(int root, const char *dir, const char *prefix, struct fs_names *list, struct err *err);
int fs_names_add(struct fs_names *list, const char *name, struct err *err);
void fs_names_free(struct fs_names *list);

/* Like mkdir -p.  Returns 1 if it made `path` itself, 0 if that was there, or -1. */
int fs_make_folders(const char *path, mode_t mode, struct err *err);

#endif
