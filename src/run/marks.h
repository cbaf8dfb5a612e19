/* marks.h - phase names that the command writes, a line each, to the file in $GPUWARD_MARKS.
 *
 * It is a plain local file.  A pipe would block or kill the command if we were gone.
 */
#ifndef RUN_MARKS_H
#define RUN_MARKS_H

#include <sys/types.h>

#include "base/err.h"

#define MARKS_VARIABLE "GPUWARD_MARKS"

enum { MARKS_MAX_NAME = 200 };

struct marks {
    char path[64]; /* "" if there is no file */
    int fd;
    int watch_fd; /* readable when the file has changed; -1 while we poll instead */
    int64_t opened_us, touched_us, next_look_us;
    bool swept;

    off_t offset;
    char tail[64]; /* the last bytes before `offset`, to notice a file that was rewritten */
    char line[MARKS_MAX_NAME + 1];
    size_t line_length;
};

/* Make the file and put its name in our environment.  On failure the variable names /dev/null, so
 * that the command's writes still succeed. */
int marks_open(struct marks *marks, struct err *err);

/* On another node of a job, make a file of the same name.  It is left alone if it is there. */
void marks_open_remote(struct marks *marks, const char *path);

void marks_close(struct marks *marks);

/* Call when `watch_fd` is readable or `next_look_us` has come.  Calls found() for each new name,
 * and with `last_time` also for one that lacks its newline.  Returns true if more is waiting. */
bool marks_look(struct marks *marks, bool last_time, void (*found)(const char *name, void *arg),
                void *arg);

/* The other end: append a name, from inside a run. */
int marks_send(const char *path, const char *name, struct err *err);

#endif
