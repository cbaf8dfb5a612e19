/* folder.h - a recording on disk: a folder with one append-only file for each writer. */
#ifndef RECORD_FOLDER_H
#define RECORD_FOLDER_H

#include <limits.h>

#include "record/reader.h"

struct folder_plan {
    const char *path; /* NULL for a new one in the working directory */
    char stem[96];    /* of that one's name, which other writers use too; "" to use the time */
    char file[NAME_MAX + 1 - sizeof(RECORD_SUFFIX)]; /* our file's name, without its suffix */
    char kin[96]; /* files with this in their names may be in `path` already; "" for none */
};

struct folder {
    char path[PATH_MAX];
    char file[PATH_MAX];
    int fd;      /* of the file, which is empty */
    bool is_new; /* we made the folder */
};

/* Make the file, and the folder and its parents if need be.  Fails with code EEXIST, having changed
 * nothing, if the plan's path already holds another recording. */
int folder_create(struct folder *folder, const struct folder_plan *plan, struct err *err);

/* Make one more file in the folder, and put its path in `file`.  Return its descriptor, or -1. */
int folder_add_file(const struct folder *folder, const char *name, char file[PATH_MAX],
                    struct err *err);

/* Undo folder_create(): remove the file, and the folder if we made it. */
void folder_discard(struct folder *folder);

#endif
