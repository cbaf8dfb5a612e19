#include "slurm/conf/taken.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

/* Return true if an entry before the one at `index` promises the same resource and type. */
static bool came_before(struct conf_gres_list promised, size_t index)
{
    const struct conf_gres *entry = promised.items[index];

    for (size_t i = 0; i < index; i++) {
        const struct conf_gres *earlier = promised.items[i];

        if (strcmp(earlier->name, entry->name) == 0 &&
            strcasecmp(text_or(earlier->type, ""), text_or(entry->type, "")) == 0)
            return true;
    }
    return false;
}

/* Add to `taken` portions of the lines that fit `entry`, until they make up `wanted`. */
static void take_type(struct arena *arena, struct conf_devices devices,
                      const struct conf_gres *entry, uint64_t wanted, struct conf_taken *taken)
{
    list_each (device, devices) {
        if (wanted == 0 || strcasecmp(device->name, entry->name) != 0)
            continue;
        if (entry->type && strcasecmp(entry->type, text_or(device->type, "")) != 0)
            continue;

        struct conf_portion *portion = ARENA_NEW(arena, struct conf_portion);
        *portion = (struct conf_portion){
            .device = device,
            .count = MIN(device->count, wanted),
            .files = device->files,
        };
        if (device->count > wanted)
            portion->files.count = MIN(device->files.count, wanted);
        list_add(arena, taken->portions, portion);
        taken->count += portion->count;
        wanted -= portion->count;
    }
    if (wanted > 0)
        taken->shortfalls++;
}

struct conf_taken conf_take_devices(struct arena *arena, struct conf_devices devices,
                                    struct conf_gres_list promised, const char *name)
{
    struct conf_taken taken = {0};

    for (size_t i = 0; i < MIN(promised.count, CONF_MAX_ENTRIES); i++) {
        const struct conf_gres *entry = promised.items[i];

        if (strcmp(entry->name, name) == 0 && !came_before(promised, i))
            take_type(arena, devices, entry, conf_gres_count(promised, name, entry->type), &taken);
    }
    return taken;
}
