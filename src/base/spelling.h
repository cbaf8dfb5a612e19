/* spelling.h - the word that a misspelt one was meant to be. */
#ifndef BASE_SPELLING_H
#define BASE_SPELLING_H

#include "base/arena.h"

/* Return the candidate that `word` is most likely a misspelling of, or NULL if none is close.
 * Upper and lower case count as the same. */
const char *spelling_nearest(const char *word, struct texts candidates);

#endif
