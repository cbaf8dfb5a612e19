/* This file finds the counters of a node's network ports and Lustre mounts. */
#include "node/meter_sources.h"

#include <errno.h>
#include <net/if_arp.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"

/* The counters are in words of four bytes.  An old port's 32-bit counter stops at its top. */
struct reading meter_parse_infiniband_words(const char *text)
{
    struct reading words = text_number(text);

    if (words.value == UINT32_MAX)
        return (struct reading){0};
    return reading_scale(words, 4, 1);
}

void meter_find_infiniband(int root, struct meter_list *list, struct err *err)
{
    static const struct meter_file files[] = {{"port_rcv_data", meter_parse_infiniband_words},
                                              {"port_xmit_data", meter_parse_infiniband_words}};
    AUTO_NAMES struct fs_names adapters = {0};

    fs_list(root, "sys/class/infiniband", "", &adapters, err);
    for (size_t i = 0; i < adapters.count; i++) {
        AUTO_NAMES struct fs_names ports = {0};
        char top[FS_PATH_SIZE], dir[FS_PATH_SIZE], name[128];

        text_format(top, sizeof(top), "sys/class/infiniband/%s/ports", adapters.names[i]);
        fs_list(root, top, "", &ports, NULL);
        for (size_t k = 0; k < ports.count; k++) {
            text_format(dir, sizeof(dir), "%s/%s/counters", top, ports.names[k]);
            text_format(name, sizeof(name), "%s:%s", adapters.names[i], ports.names[k]);
            meter_add(list, root, dir, name, "infiniband", files, 2, err);
        }
    }
}

/* Add a meter for each Ethernet interface that is not down, or only for those that have a
 * device. */
static void add_interfaces(int root, const struct fs_names *interfaces, bool physical_only,
                           struct meter_list *list, struct err *err)
{
    static const struct meter_file files[] = {{"statistics/rx_bytes", text_number},
                                              {"statistics/tx_bytes", text_number}};

    for (size_t i = 0; i < interfaces->count; i++) {
        char dir[FS_PATH_SIZE], state[16];

        text_format(dir, sizeof(dir), "sys/class/net/%s", interfaces->names[i]);
        fs_read(root, dir, "operstate", state, sizeof(state), NULL);

        /* IP over InfiniBand has another type: its bytes are in the port's counters already. */
        struct reading type = fs_read_number(root, dir, "type");
        if (type.value != ARPHRD_ETHER || strcmp(state, "down") == 0)
            continue;
        if (!physical_only || fs_exists(root, dir, "device"))
            meter_add(list, root, dir, interfaces->names[i], "ethernet", files, 2, err);
    }
}

void meter_find_ethernet(int root, struct meter_list *list, struct err *err)
{
    AUTO_NAMES struct fs_names interfaces = {0};
    size_t before = list->count;

    /* Bonds, bridges and VLANs repeat the bytes of the ports below them.  But a container has
     * nothing else. */
    fs_list(root, "sys/class/net", "", &interfaces, err);
    add_interfaces(root, &interfaces, true, list, err);
    if (list->count == before)
        add_interfaces(root, &interfaces, false, list, err);
}

/* Return the sum in a line such as "read_bytes 12 samples [bytes] MIN MAX SUM".  The line appears
 * with the first read, so a sound file without it means 0. */
static struct reading lustre_sum(const char *text, const char *key)
{
    const char *line = text_field(text, key);

    if (!line && text_field(text, "snapshot_time"))
        return reading_of(0);
    if (!line)
        return (struct reading){0};
    line += strcspn(line, "]\n");
    if (*line != ']')
        return (struct reading){0};
    line++;

    struct reading least = text_take_number(&line);
    struct reading most = text_take_number(&line);
    if (!least.known || !most.known)
        return (struct reading){0};
    return text_take_number(&line);
}

struct reading meter_parse_lustre_read(const char *text)
{
    return lustre_sum(text, "read_bytes");
}

struct reading meter_parse_lustre_written(const char *text)
{
    return lustre_sum(text, "write_bytes");
}

void meter_find_lustre(int root, struct meter_list *list, struct err *err)
{
    static const char *const homes[] = {"proc/fs/lustre/llite", /* up to Lustre 2.11 */
                                        "sys/kernel/debug/lustre/llite"};
    static const struct meter_file files[] = {{"stats", meter_parse_lustre_read},
                                              {"stats", meter_parse_lustre_written}};
    size_t before = list->count;

    /* debugfs refuses everyone but root, whether or not the node has Lustre. */
    if (!fs_exists(root, "sys/fs/lustre", NULL) && !fs_exists(root, "proc/fs/lustre", NULL) &&
        !fs_exists(root, homes[1], NULL))
        return;
    for (size_t i = 0; i < COUNT_OF(homes) && list->count == before; i++) {
        AUTO_NAMES struct fs_names mounts = {0};
        char dir[FS_PATH_SIZE];
        struct err why;

        if (fs_list(root, homes[i], "", &mounts, &why) != 0 && why.code != ENOENT)
            *err = why;
        for (size_t k = 0; k < mounts.count; k++) {
            text_format(dir, sizeof(dir), "%s/%s", homes[i], mounts.names[k]);
            meter_add(list, root, dir, mounts.names[k], "lustre", files, 2, err);
        }
    }
}
