/* spelling.h - what did they mean? */
#ifndef BASE_SPELLING_H
#define BASE_SPELLING_H

#include "base/arena.h"

/* The candidate that `word` is most likely a slip for, in any case, or NULL if none is close. */
const char *spelling_nearest(const char *word, struct texts candidates);

#endif
