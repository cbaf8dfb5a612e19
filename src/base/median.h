/* median.h - the middle of some figures. */
#ifndef BASE_MEDIAN_H
#define BASE_MEDIAN_H

#include <stddef.h>

/* It sorts them.  NaN if there are none. */
double median_of(double *values, size_t count);

#endif
