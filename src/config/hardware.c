/* This file reads hardware from Slurm's own descriptions, and finds the node that it belongs to. */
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

    if (type[0] == '\0')
        return NULL;
    for (char *at = type; *at; at++) {
        if (isalnum((unsigned char)*at) || strchr("-.", *at))
            *at = (char)tolower((unsigned char)*at);
        else
            *at = '_';
    }
    return type;
}

uint64_t machine_memory_to_declare(const struct machine *machine)
{
    uint64_t mib = machine->memory_mib;

    if (machine->from_controller || mib % 1000 == 0)
        return mib;
    mib -= mib / 200;
    if (mib > 1000)
        mib -= mib % 100;
    return mib;
}

/* Give the machine the GPUs in `text`, a value of Gres=, which is NULL if there is none. */
static void add_gpus(struct arena *arena, struct machine *machine, const char *text)
{
    struct conf_gres_list list = conf_parse_gres(arena, text);

    machine->knows_gpus = text != NULL;
    list_each (gres, list) {
        if (strcmp(gres->name, "gpu") != 0)
            continue;

        /* "(S:0-1)" names the sockets of all the GPUs together, so only one number places them. */
        struct reading socket = text_number(text_or(gres->sockets, ""));
        if (socket.value >= machine->sockets)
            socket.known = false;
        for (uint64_t i = 0; i < gres->count; i++) {
            if (machine->gpus.count == MACHINE_MAX_GPUS)
                return;

            struct machine_gpu *gpu = ARENA_NEW(arena, struct machine_gpu);
            gpu->pci = "";
            gpu->type = gres->type;
            gpu->is_nvidia = true;
            gpu->socket = socket;
            list_add(arena, machine->gpus, gpu);
        }
    }
}

/* Return the record's count for `key`, or 0 if that is absent or absurd. */
static unsigned count_in(const struct show_record *record, const char *key)
{
    struct reading count = text_number(show_text(record, key));

    if (!count.known || count.value > UINT16_MAX)
        return 0;
    return (unsigned)count.value;
}

/* Return the first key for which the machine has no usable figure, or NULL. */
static const char *lacking_key(const struct machine *machine, struct reading memory_mib)
{
    if (machine->sockets == 0)
        return "Sockets or SocketsPerBoard";
    if (machine->cores == 0)
        return "CoresPerSocket";
    if (machine->threads == 0)
        return "ThreadsPerCore";
    if (!memory_mib.known || memory_mib.value == 0 || memory_mib.value > UINT32_MAX)
        return "RealMemory";
    return NULL;
}

/* Fill in `machine` from a node's record.  Fail if a figure is missing or too large. */
static int read_machine(struct arena *arena, const struct show_record *record,
                        struct machine *machine, struct err *err)
{
    struct reading memory = text_number(show_text(record, "RealMemory"));
    const char *reported = strstr(show_text(record, "Reason"), "Low RealMemory (reported:");

    /* The controller shows the configured figure, and the node's own only when they disagree. */
    if (reported) {
        reported = strchr(reported, ':') + 1;
        memory = text_take_number(&reported);
    }
    machine->name = record->name;
    machine->memory_reported = reported != NULL;
    machine->from_controller = show_get(record, "CPUTot") != NULL;
    machine->sockets = count_in(record, "Sockets");
    if (machine->sockets == 0) {
        unsigned boards = count_in(record, "Boards");

        machine->sockets = MAX(boards, 1) * count_in(record, "SocketsPerBoard");
    }
    machine->cores = count_in(record, "CoresPerSocket");
    machine->threads = count_in(record, "ThreadsPerCore");
    machine->memory_mib = memory.value;

    const char *lacking = lacking_key(machine, memory);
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
    const char *after_mark = text_after(text, BYTE_ORDER_MARK);
    struct show_records records = show_parse(arena, text_or(after_mark, text), "NodeName=");

    if (records.count == 0)
        return err_set(
            err, 0, "it is not the output of 'slurmd -C' or 'scontrol show node', nor hwloc's XML");
    list_each (record, records) {
        /* No slurmd has vouched for the figures of a node that has never registered. */
        if (strcmp(show_text(record, "SlurmdStartTime"), "None") == 0)
            continue;

        struct machine *machine = ARENA_NEW(arena, struct machine);
        machine->source = source;
        if (read_machine(arena, record, machine, err) != 0)
            return -1;
        list_add(arena, *machines, machine);
    }
    if (machines->count == 0)
        return err_set(err, 0, "none of its nodes has registered, so it shows no hardware");
    return 0;
}

/* Return a copy of the text with Unix line ends, since hwloc's parser of XML takes no others. */
static const char *with_unix_line_ends(struct arena *arena, const struct buf *text)
{
    char *plain = arena_alloc(arena, text->size + 1);
    size_t length = 0;

    for (const char *at = buf_text(text); *at; at++) {
        if (at[0] != '\r')
            plain[length++] = at[0];
        else if (at[1] != '\n')
            plain[length++] = '\n';
    }
    return plain;
}

/* Add the machine that hwloc's XML describes.  The hwloc program gets a copy of the text, since the
 * file may be a pipe that we have emptied. */
static int parse_xml(struct arena *arena, const struct buf *xml, const char *source,
                     const struct conf *conf, struct machines *machines, struct err *err)
{
    AUTO_CLOSE int copy = memfd_create("topology", MFD_CLOEXEC);
    const char *text = with_unix_line_ends(arena, xml);

    if (copy < 0 || fs_write_all(copy, text, strlen(text)) != 0)
        return err_set(err, errno, "cannot copy it");

    const char *path = arena_format(arena, "/proc/%d/fd/%d", getpid(), copy);
    struct machine *machine = hardware_ask_hwloc(arena, path, "", conf, err);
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
    int result;

    if (fs_load(AT_FDCWD, path, NULL, MAX_FILE_SIZE, &data, err) != 0)
        return -1;
    if (strlen(buf_text(&data)) != data.size)
        return err_set(err, 0, "%s is UTF-16 or not text at all; save it as UTF-8", path);
    if (strstr(buf_text(&data), "<topology"))
        result = parse_xml(arena, &data, path, conf, machines, err);
    else
        result = hardware_parse(arena, buf_text(&data), path, machines, err);
    if (result != 0)
        return err_wrap(err, "%s", path);
    return 0;
}

/* Let the machine stand for each node in the host list `nodes`.  Fail if one is not declared. */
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

static bool are_declared_alike(const struct conf_group *group, const struct conf_group *other)
{
    return group->gpus == other->gpus && group->cpus == other->cpus &&
           group->memory_mib == other->memory_mib;
}

/* Let the machine stand for every GPU node, if they are all declared alike.  The nodes of a
 * configuration's only NodeName line count as GPU nodes. */
static void assign_to_gpu_nodes(const struct conf *conf, const struct machine *machine,
                                struct namemap *by_node)
{
    const struct conf_group *previous = NULL;

    list_each (group, conf->groups) {
        if (group->gpus == 0 && conf->groups.count > 1)
            continue;
        if (previous && !are_declared_alike(previous, group))
            return;
        previous = group;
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
        const struct machine *machine = namemap_get(&by_name, node->name);

        if (!machine)
            machine = namemap_get(&by_name, node->hostname);
        if (machine && (!nodes || hostlist_text_has(nodes, node->name)))
            namemap_claim(conf->arena, by_node, node->name, machine);
    }
    if (by_node->count == 0 && machines.count == 1 && machines.items[0]->is_anonymous)
        assign_to_gpu_nodes(conf, machines.items[0], by_node);
    return 0;
}
