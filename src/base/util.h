/* util.h - the few macros and one-liners that every folder uses. */
#ifndef BASE_UTIL_H
#define BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(fmt, first) __attribute__((format(printf, fmt, first)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define AUTO_FREE __attribute__((cleanup(free_pointee)))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* Free what a pointer variable points to, for AUTO_FREE. */
static inline void free_pointee(void *pointer)
{
    free(*(void **)pointer);
}

/* Return how far a counter rose, or 0 if it fell. */
static inline uint64_t rise(uint64_t from, uint64_t to)
{
    if (to > from)
        return to - from;
    return 0;
}

/* One figure from a sensor.  Zero-initialised means "not measured", never "measured as zero". */
struct reading {
    bool known;
    uint64_t value;
};

/* Return a known reading of this value. */
static inline struct reading reading_of(uint64_t value)
{
    return (struct reading){.known = true, .value = value};
}

/* Return the reading in another unit.  An unknown one stays unknown. */
static inline struct reading reading_scale(struct reading r, uint64_t times, uint64_t over)
{
    return (struct reading){.known = r.known, .value = r.value * times / over};
}

/* Replace *kept with `r` if that is known, and is higher or the first to be known. */
static inline void reading_keep_max(struct reading *kept, struct reading r)
{
    if (r.known && (!kept->known || r.value > kept->value))
        *kept = r;
}

/* Replace *kept with `r` if that is known, and is lower or the first to be known. */
static inline void reading_keep_min(struct reading *kept, struct reading r)
{
    if (r.known && (!kept->known || r.value < kept->value))
        *kept = r;
}

/* Add `r` to the sum if it is known, which makes the sum known. */
static inline void reading_add(struct reading *sum, struct reading r)
{
    if (r.known)
        *sum = reading_of(sum->value + r.value);
}

#endif
