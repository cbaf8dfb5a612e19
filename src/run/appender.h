/* appender.h - the child that makes a recording's folder and appends to its files. */
#ifndef RUN_APPENDER_H
#define RUN_APPENDER_H

#include "record/folder.h"

struct appender_plan {
    struct folder_plan folder;
    int fd;              /* if positive, write there and make no folder */
    const char *jobs[2]; /* the ids to list the folder under; "" or NULL for none */
    bool always_lists;   /* even if another writer made it */
};

/* To the child: this, then the bytes.  The first for each file after file 0 is its name. */
struct appender_message {
    uint32_t file, size;
};

/* From the child: once when the folder is made or not, and once more at its first failed write. */
struct appender_news {
    char path[PATH_MAX];
    uint64_t device, inode;
    struct err failure;
};

/* `plan` is a struct appender_plan.  A file that was sent nothing is removed at the end. */
void appender_main(int fd, void *plan);

#endif
