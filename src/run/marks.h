/* marks.h - phase names that the command writes, a line each, to the file in $GPUWARD_MARKS.
 *
 * It is a plain local file.  A pipe would block or kill the command if we were gone.
 */
#ifndef RUN_MARKS_H
#define RUN_MARKS_H

#include <sys/types.h>

#include "base/err.h"
#include "base/poll.h"

#define MARKS_VARIABLE "GPUWARD_MARKS"

enum { MARKS_MAX_NAME = 200 };

struct marks {
    char path[64]; /* "" if there is no file */
    int fd;
    int watch_fd; /* readable when the file has changed; -1 while we poll instead */
    enum poll_state polled;
    int64_t opened_us, touched_us, next_look_us;
    bool swept; /* scratch_sweep() has been called */

    off_t offset;
    char tail[64]; /* the last bytes before `offset`, to notice a file that was rewritten */
    char line[MARKS_MAX_NAME + 1];
    size_t line_length;
};

/* Prepare marks that have no file, and so yield no name. */
void marks_init(struct marks *marks);

/* Make the file and put its name in our environment.  On failure the variable names /dev/null, so
 * that the command's writes still succeed. */
int marks_open(struct marks *marks, struct err *err);

/* On another node of a job, make a file of the same name.  If one is there, or `path` is NULL, the
 * marks stay without a file. */
void marks_open_remote(struct marks *marks, const char *path);

/* Add the watch on the file to the set, which is to wait until ->next_look_us at most.  After the
 * wait, marks_serve() calls found() for each new name. */
void marks_watch(struct marks *marks, struct poll_set *set);
void marks_serve(struct marks *marks, void (*found)(const char *name, void *arg), void *arg);

/* After the command has ended, call found() for more of the names, even one that lacks its newline.
 * Return true if still more are waiting. */
bool marks_read_last(struct marks *marks, void (*found)(const char *name, void *arg), void *arg);

/* Remove the file.  This is quick, whereas closing the watch takes milliseconds. */
void marks_remove(struct marks *marks);

/* Remove the file if it is still there, and close it. */
void marks_close(struct marks *marks);

/* From inside a run, append a name to the file at `path`. */
int marks_send(const char *path, const char *name, struct err *err);

#endif
