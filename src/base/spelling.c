#include "base/spelling.h"

#include <ctype.h>
#include <string.h>

enum { MAX_LENGTH = 48 };

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Return how many letters must be added, dropped, changed or swapped with a neighbour to turn one
 * word into the other. */
static size_t distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t cost[MAX_LENGTH + 1][MAX_LENGTH + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            int best = (int)MAX(i, j);

            if (i > 0 && j > 0) {
                int added_or_dropped = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                int changed = cost[i - 1][j - 1];

                if (!same(a[i - 1], b[j - 1]))
                    changed++;
                best = MIN(added_or_dropped, changed);
            }
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_length][b_length];
}

/* Return how many mistakes a word of this length may have and still be recognised. */
static size_t slips_allowed(size_t length)
{
    if (length < 3)
        return 0;
    if (length < 7)
        return 1;
    return 2;
}

const char *spelling_nearest(const char *word, struct texts candidates)
{
    size_t length = strlen(word);
    size_t allowed = slips_allowed(length);
    const char *nearest = NULL;

    list_each (candidate, candidates) {
        size_t other = strlen(candidate);

        if (MAX(length, other) > MAX_LENGTH || MAX(length, other) - MIN(length, other) > allowed)
            continue;

        size_t slips = distance(word, length, candidate, other);
        if (slips < allowed || (slips == allowed && !nearest)) {
            nearest = candidate;
            allowed = slips;
        }
    }
    return nearest;
}
