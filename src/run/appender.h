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

/* The child is sent this header, and then `size` bytes to append to a file.  File 0 is the plan's.
 * The first message for any other file holds its name. */
struct appender_message {
    uint32_t file, size;
};

/* The child sends this when it has made the folder or failed to, and again at its first failed
 * write. */
struct appender_reply {
    char path[PATH_MAX];
    uint64_t device, inode;
    struct err failure;
};

/* The main function of the child; `plan` is a struct appender_plan.  It returns when the socket
 * closes, and removes its files if it was never sent a byte for them. */
void appender_main(int fd, void *plan);

#endif
