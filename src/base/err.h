/* err.h - a failure, and what we were doing when it happened.
 *
 * A function that can fail takes a struct err last and returns 0 or -1.  The innermost frame
 * states the fact, outer frames add what they wanted, and only cli/ prints.  Nothing here
 * allocates.
 */
#ifndef BASE_ERR_H
#define BASE_ERR_H

#include "base/util.h"

struct err {
    int code; /* errno value, or 0 if the system was not at fault */
    char text[512];
};

/* Set the error's code and text.  A code other than 0 adds the system's words for it.  Text that
 * does not fit is cut.  `err` may be NULL, for a caller that needs no reason. */
void err_format(struct err *err, int code, const char *fmt, ...) PRINTF(3, 4);

/* Put more text and a colon in front of the error's text.  `err` may be NULL. */
void err_prefix(struct err *err, const char *fmt, ...) PRINTF(2, 3);

/* These do the same and have the value -1, so that a failure path is one statement.  They are
 * macros because compilers and analysers do not look inside a variadic function for its result. */
#define err_set(...) (err_format(__VA_ARGS__), err_failure())
#define err_wrap(...) (err_prefix(__VA_ARGS__), err_failure())

static inline int err_failure(void)
{
    return -1;
}

#endif
