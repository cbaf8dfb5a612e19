#include "base/namemap.h"

#include <string.h>
#include <strings.h>

struct namemap_slot {
    const char *name;
    void *value;
    uint64_t hash;
};

/* Return the name's FNV-1a hash, ignoring the bit that tells upper case from lower. */
static uint64_t hash_of(const char *name)
{
    uint64_t hash = 0xcbf29ce484222325;

    for (; *name; name++)
        hash = (hash ^ ((unsigned char)*name | 0x20U)) * 0x100000001b3;
    return hash ^ hash >> 32;
}

static bool same_name(const struct namemap *map, const char *a, const char *b)
{
    if (map->ignores_case)
        return strcasecmp(a, b) == 0;
    return strcmp(a, b) == 0;
}

/* Return the slot that holds `name`, or the empty one where it belongs. */
static struct namemap_slot *find(const struct namemap *map, const char *name, uint64_t hash)
{
    for (uint64_t i = hash;; i++) {
        struct namemap_slot *slot = &map->slots[i & (map->capacity - 1)];

        if (!slot->name)
            return slot;
        if (slot->hash == hash && same_name(map, slot->name, name))
            return slot;
    }
}

void *namemap_get(const struct namemap *map, const char *name)
{
    if (map->count == 0)
        return NULL;
    return find(map, name, hash_of(name))->value;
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
    void **slot = namemap_slot(arena, map, name);
    void *earlier = *slot;

    if (!earlier)
        *slot = (void *)value;
    return earlier;
}
