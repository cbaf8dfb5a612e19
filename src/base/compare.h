/* compare.h - three-way comparisons of numbers, for the callbacks of qsort() and bsearch().
 *
 * Each returns -1 if `a` is less than `b`, 1 if it is greater, and otherwise 0.
 */
#ifndef BASE_COMPARE_H
#define BASE_COMPARE_H

#include <stdint.h>

static inline int compare_signed(int64_t a, int64_t b)
{
    if (a < b)
        return -1;
    if (a > b)
        return 1;
    return 0;
}

static inline int compare_unsigned(uint64_t a, uint64_t b)
{
    if (a < b)
        return -1;
    if (a > b)
        return 1;
    return 0;
}

/* NaN compares as equal to everything. */
static inline int compare_reals(double a, double b)
{
    if (a < b)
        return -1;
    if (a > b)
        return 1;
    return 0;
}

#endif
