/* user.h - users' names, numbers and homes.
 *
 * The directory behind them may be a server that hangs, so a child asks, and has a second to
 * answer.  Answers are kept for ten minutes.  After a silence nothing is asked for a minute, so
 * that many look-ups do not add up to a long wait.
 */
#ifndef BASE_USER_H
#define BASE_USER_H

#include <limits.h>

#include "base/util.h"

enum { USER_NAME_SIZE = 64 };

enum user_answer { USER_FOUND, USER_UNKNOWN, USER_NO_ANSWER };

/* Put the user's name in `name`, or the number if the directory gives none, and return `name`. */
const char *user_name(uint32_t uid, char name[USER_NAME_SIZE]);

/* Find the uid that a name or a number stands for.  `uid` is set only with USER_FOUND. */
enum user_answer user_find(const char *name, uint32_t *uid);

/* Put the user's home folder in `home`.  Return false if the directory gives none. */
bool user_home(uint32_t uid, char home[PATH_MAX]);

#endif
