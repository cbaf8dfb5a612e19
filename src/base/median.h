/* median.h - the middle of some figures. */
#ifndef BASE_MEDIAN_H
#define BASE_MEDIAN_H

#include <stddef.h>

/* Sort the values and return their median, or NaN if there are none. */
double median_of(double *values, size_t count);

#endif
