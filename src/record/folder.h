/* folder.h - a recording on disk: a folder with one append-only file for each writer. */
#ifndef RECORD_FOLDER_H
#define RECORD_FOLDER_H

#include <limits.h>

#include "base/err.h"

struct folder {
    char path[PATH_MAX];
    char file[PATH_MAX];
    int fd;      /* of the file, which is empty */
    bool is_new; /* we made the folder */
};

/* Make this node's file in `path`, and the folder and its parents if need be.  With a NULL path,
 * make a new gpuward-DATE-TIME folder in the working directory.  Fails with code EEXIST, having
 * changed nothing, if `path` already holds a recording. */
int folder_create(struct folder *folder, const char *path, const char *node, struct err *err);

/* Undo folder_create(). */
void folder_discard(struct folder *folder);

#endif
