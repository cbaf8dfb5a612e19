/* echoes.h - when every task of a step makes the same mark, it counts once.
 *
 * `gpuward mark` signs a line with its task, so the task that first makes a name's Nth occurrence
 * speaks for all, however far the others lag.  A plain line could be any task's.  It counts once
 * only if the tasks keep in step.
 */
#ifndef RUN_ECHOES_H
#define RUN_ECHOES_H

#include "base/json.h"
#include "run/marks.h"

/* Zero-initialised is empty. */
struct echoes {
    json_t *counts; /* of each name's signed marks: by each task, and the most in each step */

    /* These are of the last plain mark that counted. */
    char name[MARKS_MAX_NAME + 1];
    int64_t time_us;
    const void *source;
    uint64_t repeats;
};

/* Return true if another task of its step has already made this signed mark. */
bool echoes_of_signed(struct echoes *echoes, const struct mark_line *mark);

/* Return true if a plain mark seems to repeat another task's.  `source` stands for the node that it
 * comes from, which has so many `tasks`. */
bool echoes_of_plain(struct echoes *echoes, const char *name, const void *source, uint64_t tasks,
                     int64_t now_us);

void echoes_free(struct echoes *echoes);

#endif
