/* idmap.h - a hash table from small integers (pids, series numbers) to pointers. */
#ifndef BASE_IDMAP_H
#define BASE_IDMAP_H

#include "base/util.h"

/* Zero-initialised is empty.  To see every entry, walk `slots` and skip NULL values. */
struct idmap {
    struct idmap_slot {
        uint32_t id;
        void *value;
    } * slots;
    size_t capacity;
    size_t count;
};

/* Return the value of `id`, or NULL if it is absent. */
void *idmap_get(const struct idmap *map, uint32_t id);

/* Add an id that is absent, and return its zeroed value, which the map owns.  Return NULL if memory
 * runs out. */
void *idmap_add(struct idmap *map, uint32_t id, size_t value_size);

/* Remove `id` and free its value.  An absent id is fine. */
void idmap_remove(struct idmap *map, uint32_t id);

/* Free every value, and leave the map empty. */
void idmap_free(struct idmap *map);

#endif
