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

/* AUTO_CLOSE is for descriptors that we only read.  After writing, close by hand and check: NFS may
 * report a full disk no earlier than close(). */
#define AUTO_CLOSE __attribute__((cleanup(fs_close)))
#define AUTO_NAMES __attribute__((cleanup(fs_names_free)))

enum { FS_PATH_SIZE = 512 }; /* ample for a path in /sys or /proc */

/* Close the descriptor unless it is negative, and set it to -1. */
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

/* Read an open kernel file afresh, and return the number that it holds.  The result is unknown if
 * it holds anything else, or if `fd` is negative. */
struct reading fs_reread_number(int fd);

/* Read as much of dir/name as fits into `text`, and trim it.  On failure the text is empty. */
int fs_read(int root, const char *dir, const char *name, char *text, size_t size, struct err *err);

/* Return the number that dir/name holds, which is unknown on any failure. */
struct reading fs_read_number(int root, const char *dir, const char *name);

/* Return true if dir/name exists. */
bool fs_exists(int root, const char *dir, const char *name);

/* Append all that is left of `fd` to `out`.  Fail if `out` grows past `limit` bytes. */
int fs_read_all(int fd, size_t limit, struct buf *out, struct err *err);

/* Append all of dir/name to `out`.  Fail if `out` grows past `limit` bytes. */
int fs_load(int root, const char *dir, const char *name, size_t limit, struct buf *out,
            struct err *err);

/* Append a file of at most 1 MiB that we can do without, and return true if that worked.  It never
 * waits, even for a FIFO. */
bool fs_try_load(const char *path, struct buf *out);

/* Write all `size` bytes, waiting even if `fd` is non-blocking.  Return 0, or -1 with errno set. */
int fs_write_all(int fd, const void *data, size_t size);

struct fs_names {
    char **names;
    size_t count;
};

/* Add to `list` the entries of `dir` that start with `prefix` and not with a dot, and sort it so
 * that "card2" comes before "card10".  Fail if the folder cannot be opened or memory runs out. */
int fs_list(int root, const char *dir, const char *prefix, struct fs_names *list, struct err *err);

/* Append a copy of `name` to the list.  Fail if memory runs out. */
int fs_names_add(struct fs_names *list, const char *name, struct err *err);

/* Release the names, and leave the list empty. */
void fs_names_free(struct fs_names *list);

/* Make a folder and its parents, as mkdir -p does.  Return 1 if that made `path` itself, 0 if it
 * was there, or -1. */
int fs_make_folders(const char *path, mode_t mode, struct err *err);

/* Return a descriptor that does not block, and gives these inotify events of an open file.  Return
 * -1 if the user has no watches left. */
int fs_watch(int fd, uint32_t events);

#endif
