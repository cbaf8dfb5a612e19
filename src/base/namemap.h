/* namemap.h - a hash table from names to pointers, in an arena. */
#ifndef BASE_NAMEMAP_H
#define BASE_NAMEMAP_H

#include "base/arena.h"

/* Zero-initialised is empty. */
struct namemap {
    struct namemap_slot *slots;
    size_t capacity, count;
    bool ignores_case;
};

/* NULL if absent. */
void *namemap_get(const struct namemap *map, const char *name);

/* Where the value for `name` is kept, until the next call.  A new one is NULL.  The name is not
 * copied. */
void **namemap_slot(struct arena *arena, struct namemap *map, const char *name);

/* Add `value` unless the name has one, and return that earlier one, or NULL. */
void *namemap_claim(struct arena *arena, struct namemap *map, const char *name, const void *value);

#endif
