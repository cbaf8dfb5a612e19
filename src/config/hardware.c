/* Hardware from Slurm's own descriptions, and which node it belongs to. */
#include "config/hardware.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "slurm/hostlist.h"
#include "slurm/query/show.h"

#define MAX_FILE_SIZE (256 * MIB)

const char *hardware_type_of(struct arena *arena, const char *model)
{
    char *type = arena_copy(arena, model, strlen(model));

    for (char *at = type; *at; at++)
        *at = isalnum((unsigned char)*at) || strchr("-.", *at) ? (char)tolower((unsigned char)*at)
                                                               : '_';
    return *type ? type : NULL;
}

uint64_t machine_memory_to_declare(const struct machine *machine)
{
    uint64_t mib = machine->memory_mib, less = mib - mib / 200;

    if (machine->from_controller || mib % 1000 == 0)
        return mib;
    return less > 1000 ? less - less % 100 : less;
}

/* "(S:0-1)" names the sockets of all the GPUs together, so only a single one places them. */
static void add_gpus(struct arena *arena, struct machine *machine, const char *text)
{
    struct conf_gres_list list = conf_parse_gres(arena, text);

    machine->knows_gpus = text != NULL;
    list_each (gres, list) {
        for (uint64_t i = 0; strcmp(gres->name, "gpu") == 0 && i < gres->count &&
                             machine->gpus.count < MACHINE_MAX_GPUS;
             i++) {
            struct machine_gpu *gpu = ARENA_NEW(arena, struct machine_gpu);

            *gpu = (struct machine_gpu){"", gres->type, .is_nvidia = true,
                                        .socket = text_number(gres->sockets ?: "")};
            gpu->socket.known &= gpu->socket.value < machine->sockets;
            list_add(arena, machine->gpus, gpu);
        }
    }
}

/* 0 if it is absent or absurd. */
static unsigned count_in(const struct show_record *record, const char *key)
{
    struct reading count = text_number(show_get(record, key) ?: "");

    return count.known && count.value <= UINT16_MAX ? (unsigned)count.value : 0;
}

static int fill(struct arena *arena, const struct show_record *record, struct machine *machine,
                struct err *err)
{
    struct reading memory = text_number(show_get(record, "RealMemory") ?: "");
    const char *reported = strstr(show_get(record, "Reason") ?: "", "Low RealMemory (reported:");

    /* The controller shows the configured figure, and the node's own only when they disagree. */
    if (reported) {
        reported = strchr(reported, ':') + 1;
        memory = text_take_number(&reported);
    }
    machine->name = record->name;
    machine->memory_reported = reported != NULL;
    machine->from_controller = show_get(record, "CPUTot") != NULL;
    machine->sockets =
        count_in(record, "Sockets")
            ?: MAX(count_in(record, "Boards"), 1) * count_in(record, "SocketsPerBoard");
    machine->cores = count_in(record, "CoresPerSocket");
    machine->threads = count_in(record, "ThreadsPerCore");
    machine->memory_mib = memory.value;

    const char *lacking = !machine->sockets   ? "Sockets or SocketsPerBoard"
                          : !machine->cores   ? "CoresPerSocket"
                          : !machine->threads ? "ThreadsPerCore"
                          : !memory.known || memory.value == 0 || memory.value > UINT32_MAX
                              ? "RealMemory"
                              : NULL;
    if (lacking)
        return err_set(err, 0, "node %.60s has no usable %s", record->name, lacking);
    if ((uint64_t)machine->sockets * machine->cores * machine->threads > UINT16_MAX)
        return err_set(err, 0, "node %.60s has more CPUs than Slurm can count", record->name);
    add_gpus(arena, machine, show_get(record, "Gres"));
    return 0;
}

int hardware_parse(struct arena *arena, const char *text, const char *source,
                   struct machines *machines, struct err *err)
{
    struct show_records records =
        show_parse(arena, text_after(text, "\xef\xbb\xbf") ?: text, "NodeName=");

    if (records.count == 0)
        return err_set(
            err, 0, "it is not the output of 'slurmd -C' or 'scontrol show node', nor hwloc's XML");
    list_each (record, records) {
        struct machine *machine = ARENA_NEW(arena, struct machine);

        /* No slurmd has vouched for it. */
        if (strcmp(show_get(record, "SlurmdStartTime") ?: "", "None") == 0)
            continue;
        machine->source = source;
        if (fill(arena, record, machine, err) != 0)
            return -1;
        list_add(arena, *machines, machine);
    }
    return machines->count > 0
               ? 0
               : err_set(err, 0, "none of its nodes has registered, so it shows no hardware");
}

/* hwloc's own parser of XML takes no others. */
static const char *with_unix_line_ends(struct arena *arena, const struct buf *text)
{
    char *plain = arena_alloc(arena, text->size + 1), *end = plain;

    for (const char *at = buf_text(text); *at; at++)
        if (!text_after(at, "\r\n"))
            *end++ = (char)(*at == '\r' ? '\n' : *at);
    return plain;
}

/* The hwloc program gets a copy, since the file may be a pipe that we have emptied. */
static int parse_xml(struct arena *arena, const struct buf *xml, const char *source,
                     const struct conf *conf, struct machines *machines, struct err *err)
{
    AUTO_CLOSE int copy = memfd_create("topology", MFD_CLOEXEC);
    const char *text = with_unix_line_ends(arena, xml);

    if (copy < 0 || fs_write_all(copy, text, strlen(text)) != 0)
        return err_set(err, errno, "cannot copy it");

    struct machine *machine = hardware_ask_hwloc(
        arena, arena_format(arena, "/proc/%d/fd/%d", getpid(), copy), "", conf, err);
    if (!machine)
        return -1;
    machine->source = source;
    list_add(arena, *machines, machine);
    return 0;
}

int hardware_read(struct arena *arena, const char *path, const struct conf *conf,
                  struct machines *machines, struct err *err)
{
    AUTO_BUF struct buf data = {0};

    if (fs_load(AT_FDCWD, path, NULL, MAX_FILE_SIZE, &data, err) != 0)
        return -1;
    if (strlen(buf_text(&data)) != data.size)
        return err_set(err, 0, "%s is UTF-16 or not text at all; save it as UTF-8", path);
    if (strstr(buf_text(&data), "<topology")
            ? parse_xml(arena, &data, path, conf, machines, err)
            : hardware_parse(arena, buf_text(&data), path, machines, err))
        return err_wrap(err, "%s", path);
    return 0;
}

static int assign_named(const struct conf *conf, const struct machine *machine, const char *nodes,
                        struct namemap *by_node, struct err *err)
{
    AUTO_HOSTLIST struct hostlist list = {0};
    char name[HOSTLIST_NAME_SIZE];

    if (hostlist_parse(nodes, &list, err) != 0)
        return err_wrap(err, "--node");
    for (uint64_t i = 0; i < MIN(list.count, CONF_MAX_NODES); i++) {
        const struct conf_node *node = conf_find_node(conf, hostlist_name(&list, i, name));

        if (!node)
            return err_set(err, 0, "--node: %s declares no node %s", conf->files[SLURM_CONF]->path,
                           name);
        namemap_claim(conf->arena, by_node, node->name, machine);
    }
    return 0;
}

static void assign_to_gpu_nodes(const struct conf *conf, const struct machine *machine,
                                struct namemap *by_node)
{
    const struct conf_group *like = NULL;

    list_each (group, conf->groups) {
        if (group->gpus == 0 && conf->groups.count > 1)
            continue;
        if (like && (like->gpus != group->gpus || like->cpus != group->cpus ||
                     like->memory_mib != group->memory_mib))
            return;
        like = group;
    }
    list_each (node, conf->nodes)
        if (node->group->gpus > 0 || conf->groups.count == 1)
            namemap_claim(conf->arena, by_node, node->name, machine);
}

int hardware_assign(const struct conf *conf, struct machines machines, const char *nodes,
                    struct namemap *by_node, struct err *err)
{
    struct namemap by_name = {0};

    if (nodes && machines.count == 1)
        return assign_named(conf, machines.items[0], nodes, by_node, err);
    list_each (machine, machines)
        namemap_claim(conf->arena, &by_name, machine->name, machine);
    list_each (node, conf->nodes) {
        const struct machine *machine =
            namemap_get(&by_name, node->name) ?: namemap_get(&by_name, node->hostname);

        if (machine && (!nodes || hostlist_text_has(nodes, node->name)))
            namemap_claim(conf->arena, by_node, node->name, machine);
    }
    if (by_node->count == 0 && machines.count == 1 && machines.items[0]->is_anonymous)
        assign_to_gpu_nodes(conf, machines.items[0], by_node);
    return 0;
}
