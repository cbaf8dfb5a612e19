/* answers.h - what a real driver answered, from a snapshot or a capture of nvidia-smi.
 *
 * A GPU that has answers gives them in place of its model's.  Work that is simulated on it still
 * adds to its power, use, memory and processes.  docs/doctor.md has the format.
 */
#ifndef SIM_ANSWERS_H
#define SIM_ANSWERS_H

#include "base/err.h"

enum { ANSWER_MAX_VALUES = 128, OF_NODE = -1, OF_BOARD = -1 };

struct answer {
    char call[64];
    int gpu, slice; /* or OF_NODE, OF_BOARD */
    char with[32];
    unsigned code;
    double seconds;
    bool hangs, crashes;
    char text[96];
    uint64_t values[ANSWER_MAX_VALUES];
    size_t count;
};

struct answers {
    struct answer *all;
    size_t count;
};

/* Append an answer of success with no values.  NULL when memory runs out. */
struct answer *answers_add(struct answers *answers, const char *call, int gpu, int slice,
                           const char *with);

/* Both append to `answers`: the file that a snapshot holds; the first machine in the output of
 * `nvidia-smi -q`. */
int answers_parse(struct answers *answers, const char *text, struct err *err);
int answers_parse_capture(struct answers *answers, const char *text, struct err *err);

/* NULL if that call was not recorded. */
const struct answer *answers_find(const struct answers *answers, const char *call, int gpu,
                                  int slice, const char *with);

/* One value of a GPU's call; `fallback` if the call failed, or was not recorded. */
double answers_value(const struct answers *answers, const char *call, int gpu, const char *with,
                     size_t which, double fallback);

/* Take as long as the call took, or hang or crash as it did.  Returns its code. */
unsigned answer_act(const struct answer *answer);

#endif
