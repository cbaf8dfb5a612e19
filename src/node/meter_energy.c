/* This file finds a node's energy meters, and labels each with what it covers, so that a report
 * never adds two that overlap. */
#include "node/meter_sources.h"

#include <string.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

/* No RAPL zone draws this much, so none wraps twice in wraps_at / MAX_ZONE_WATTS. */
enum { MAX_ZONE_WATTS = 2000 };

/* Return what a RAPL zone covers, or NULL for core and uncore, which are inside the package. */
static const char *rapl_covers(const char *zone)
{
    if (text_after(zone, "package"))
        return "cpu";
    if (strcmp(zone, "dram") == 0)
        return "dram";
    if (strcmp(zone, "psys") == 0)
        return "platform";
    return NULL;
}

/* The first zone of a socket that has one for each die. */
struct first_die {
    char socket[128]; /* "package-0" */
    char dir[FS_PATH_SIZE];
};

/* Return true if a zone only repeats the counter of its socket's first die, as AMD's do.  A value
 * that lies between two readings of that counter is taken to come from it. */
static bool mirrors_first_die(int root, const char *dir, const char *name, struct first_die *first)
{
    const char *die = strstr(name, "-die-");
    char socket[sizeof(first->socket)];

    if (!die)
        return false;
    text_format(socket, sizeof(socket), "%.*s", (int)(die - name), name);
    if (strcmp(socket, first->socket) != 0) {
        text_copy(first->socket, sizeof(first->socket), socket);
        text_copy(first->dir, sizeof(first->dir), dir);
        return false;
    }

    struct reading before = fs_read_number(root, first->dir, "energy_uj");
    struct reading own = fs_read_number(root, dir, "energy_uj");
    struct reading after = fs_read_number(root, first->dir, "energy_uj");
    return own.known && before.known && before.value <= own.value && own.value <= after.value;
}

void meter_find_rapl(int root, struct meter_list *list, struct err *err)
{
    static const struct meter_file file = {"energy_uj", text_number};
    AUTO_NAMES struct fs_names zones = {0};
    struct first_die first = {0};

    /* AMD uses this name too.  The colon leaves out intel-rapl-mmio, a second view of a package. */
    fs_list(root, "sys/class/powercap", "intel-rapl:", &zones, err);
    for (size_t i = 0; i < zones.count; i++) {
        char dir[FS_PATH_SIZE], name[128];

        text_format(dir, sizeof(dir), "sys/class/powercap/%s", zones.names[i]);
        fs_read(root, dir, "name", name, sizeof(name), NULL);

        const char *covers = rapl_covers(name);
        if (!covers || mirrors_first_die(root, dir, name, &first))
            continue;
        text_append(name, sizeof(name), " (%s)", zones.names[i]);

        struct meter *meter = meter_add(list, root, dir, name, covers, &file, 1, err);
        if (!meter)
            continue;

        struct counter *counter = &meter->inputs[0].counter;
        counter->most_per_second = MAX_ZONE_WATTS * 1e6;
        counter->wraps_at = fs_read_number(root, dir, "max_energy_range_uj").value;
        if (counter->wraps_at > 0)
            counter->longest_gap_us =
                MAX((int64_t)(counter->wraps_at / MAX_ZONE_WATTS), 10 * SECOND_US);
    }
}

/* The text is like "1234 J 1690000000000000 us". */
struct reading meter_parse_cray_joules(const char *text)
{
    struct reading joules = text_take_number(&text);

    if (!text_after(text, " J"))
        return (struct reading){0};
    return reading_scale(joules, 1000000, 1);
}

void meter_find_cray(int root, struct meter_list *list, struct err *err)
{
    static const struct {
        struct meter_file file;
        const char *covers;
    } counters[] = {
        {{"energy", meter_parse_cray_joules}, "node"},
        {{"cpu_energy", meter_parse_cray_joules}, "cpu"},
        {{"memory_energy", meter_parse_cray_joules}, "dram"},
    };

    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        struct meter *meter = meter_add(list, root, "sys/cray/pm_counters", counters[i].file.name,
                                        counters[i].covers, &counters[i].file, 1, err);

        if (meter)
            meter->inputs[0].counter.most_per_second = ANY_NODE_LIMIT_W * 1e6;
    }
}

void meter_find_hwmon(int root, struct meter_list *list, struct err *err)
{
    static const struct meter_file file = {"power1_average", text_number};
    AUTO_NAMES struct fs_names chips = {0};

    fs_list(root, "sys/class/hwmon", "hwmon", &chips, err);
    for (size_t i = 0; i < chips.count; i++) {
        char dir[FS_PATH_SIZE], text[96], name[128];

        /* The ACPI driver has kept its files one level down, and later beside the others. */
        text_format(dir, sizeof(dir), "sys/class/hwmon/%s", chips.names[i]);
        if (!fs_exists(root, dir, file.name))
            text_append(dir, sizeof(dir), "/device");
        fs_read(root, dir, "name", text, sizeof(text), NULL);
        if (strcmp(text, "power_meter") != 0)
            continue;

        /* Grace has several such meters, each for a part of one socket, and they overlap. */
        fs_read(root, dir, "power1_oem_info", text, sizeof(text), NULL);
        const char *title = "power_meter";
        const char *covers = "node";
        if (strstr(text, "Socket")) {
            title = text;
            covers = "part";
        }
        text_format(name, sizeof(name), "%s (%s)", title, chips.names[i]);

        struct meter *meter = meter_add(list, root, dir, name, covers, &file, 1, err);
        if (meter)
            meter->inputs[0].counter = (struct counter){.is_rate = true,
                                                        .longest_gap_us = 10 * SECOND_US,
                                                        .most_per_second = ANY_NODE_LIMIT_W * 1e6};
    }
}
