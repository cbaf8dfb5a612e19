#include "base/idmap.h"

#include "base/memory.h"

/* Return the slot where a search for `id` begins. */
static size_t home_of(const struct idmap *map, uint32_t id)
{
    return (size_t)((id * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & (map->capacity - 1);
}

/* Return the slot that holds `id`, or the empty one where it belongs. */
static struct idmap_slot *probe(const struct idmap *map, uint32_t id)
{
    size_t at = home_of(map, id);

    while (map->slots[at].value && map->slots[at].id != id)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

/* Double the table.  Return false, and leave it as it was, if memory runs out. */
static bool grow(struct idmap *map)
{
    struct idmap bigger = {.capacity = MAX(2 * map->capacity, 16), .count = map->count};

    bigger.slots = array_new(bigger.capacity, sizeof(*bigger.slots));
    if (!bigger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *probe(&bigger, map->slots[i].id) = map->slots[i];
    free(map->slots);
    *map = bigger;
    return true;
}

void *idmap_get(const struct idmap *map, uint32_t id)
{
    if (map->count == 0)
        return NULL;
    return probe(map, id)->value;
}

void *idmap_add(struct idmap *map, uint32_t id, size_t value_size)
{
    if (2 * (map->count + 1) > map->capacity && !grow(map))
        return NULL;

    void *value = array_new(1, value_size);
    if (value) {
        *probe(map, id) = (struct idmap_slot){.id = id, .value = value};
        map->count++;
    }
    return value;
}

void idmap_remove(struct idmap *map, uint32_t id)
{
    if (map->count == 0)
        return;

    struct idmap_slot *hole = probe(map, id);
    if (!hole->value)
        return;
    free(hole->value);
    hole->value = NULL;
    map->count--;

    /* Entries after the hole may have probed past it, so each is placed again. */
    size_t mask = map->capacity - 1;
    size_t next = (size_t)(hole - map->slots + 1) & mask;
    for (size_t at = next; map->slots[at].value; at = (at + 1) & mask) {
        struct idmap_slot moved = map->slots[at];

        map->slots[at].value = NULL;
        *probe(map, moved.id) = moved;
    }
}

void idmap_free(struct idmap *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free(map->slots[i].value);
    free(map->slots);
    *map = (struct idmap){0};
}
