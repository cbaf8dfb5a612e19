#include "base/namemap.h"

#include <string.h>
#include <strings.h>

struct namemap_slot {
    const char *name;
    void *value;
    uint64_t hash;
};

/* FNV-1a, blind to the bit that tells the cases apart. */
static uint64_t hash_of(const char *name)
{
    uint64_t hash = 0xcbf29ce484222325;

    for (; *name; name++)
        hash = (hash ^ ((unsigned char)*name | 0x20U)) * 0x100000001b3;
    return hash ^ hash >> 32;
}

static struct namemap_slot *find(const struct namemap *map, const char *name, uint64_t hash)
{
    for (uint64_t i = hash;; i++) {
        struct namemap_slot *slot = &map->slots[i & (map->capacity - 1)];

        if (!slot->name || (slot->hash == hash &&
                            (map->ignores_case ? strcasecmp : strcmp)(slot->name, name) == 0))
            return slot;
    }
}

void *namemap_get(const struct namemap *map, const char *name)
{
    return map->count > 0 ? find(map, name, hash_of(name))->value : NULL;
}

static void grow(struct arena *arena, struct namemap *map)
{
    struct namemap old = *map;

    map->capacity = MAX(2 * old.capacity, 8);
    map->slots = arena_alloc(arena, map->capacity * sizeof(*map->slots));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].name)
            *find(map, old.slots[i].name, old.slots[i].hash) = old.slots[i];
}

void **namemap_slot(struct arena *arena, struct namemap *map, const char *name)
{
    uint64_t hash = hash_of(name);

    if (4 * map->count >= 3 * map->capacity)
        grow(arena, map);

    struct namemap_slot *slot = find(map, name, hash);
    if (!slot->name) {
        *slot = (struct namemap_slot){.name = name, .hash = hash};
        map->count++;
    }
    return &slot->value;
}

void *namemap_claim(struct arena *arena, struct namemap *map, const char *name, const void *value)
{
    void **slot = namemap_slot(arena, map, name), *earlier = *slot;

    *slot = earlier ?: (void *)value;
    return earlier;
}
