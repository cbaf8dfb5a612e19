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

/* Return the value of `name`, or NULL if it is absent. */
void *namemap_get(const struct namemap *map, const char *name);

/* Return where the value of `name` is kept, until the next call.  A name that is absent is added
 * with the value NULL, and is not copied. */
void **namemap_slot(struct arena *arena, struct namemap *map, const char *name);

/* Give `name` this value unless it has one.  Return that earlier value, or NULL. */
void *namemap_claim(struct arena *arena, struct namemap *map, const char *name, const void *value);

#endif
