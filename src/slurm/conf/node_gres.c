#include "slurm/conf/node_gres.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <zlib.h>

#include "base/text.h"
#include "slurm/conf/conf.h"
#include "slurm/hostlist.h"

struct request {
    const char *path, *name;
    struct node_gres *gres;
};

/* Of MultipleFiles, the first that tells this GPU from the others. */
static size_t first_own_file(const struct conf_device *device)
{
    static const char shared[] =
        "/dev/nvidiactl,/dev/nvidia-uvm,/dev/nvidia-uvm-tools,/dev/nvidia-modeset,/dev/kfd";
    size_t first = 0;

    while (first + device->count < device->files.count &&
           conf_list_has(shared, device->files.items[first]))
        first++;
    return first;
}

/* Add up to `most` of the GPUs of this type, or with NULL of any. */
static void list_files(struct conf_devices devices, const char *type, uint64_t most,
                       struct node_gres *gres)
{
    list_each (device, devices) {
        if (strcasecmp(device->name, "gpu") != 0 ||
            (type && strcasecmp(type, device->type ?: "") != 0))
            continue;
        for (size_t i = 0; i < MIN(device->count, device->files.count); i++, most--) {
            if (most == 0 || gres->file_count == NODE_GRES_MAX)
                return;
            text_copy(gres->files[gres->file_count++], NODE_GRES_FILE_SIZE,
                      device->files.items[first_own_file(device) + i]);
        }
    }
}

/* slurmd takes the types in the order of slurm.conf, and no more of each than that promises. */
static void list_promised(struct conf_devices devices, struct conf_gres_list promised,
                          struct node_gres *gres)
{
    list_each (entry, promised) {
        bool repeated = false;

        for (struct conf_gres **earlier = promised.items; earlier < entry_at; earlier++)
            repeated |= strcasecmp((*earlier)->name, "gpu") == 0 &&
                        strcasecmp((*earlier)->type ?: "", entry->type ?: "") == 0;
        if (strcasecmp(entry->name, "gpu") != 0 || repeated)
            continue;
        text_append(gres->types, sizeof(gres->types), "%s%s", *gres->types ? "," : "",
                    entry->type ?: "");
        list_files(devices, entry->type, conf_gres_count(promised, "gpu", entry->type), gres);
    }
}

/* A file that changed a moment ago could change again within the tick of its clock. */
static uint64_t stamp_of(const struct request *request)
{
    uLong sum = crc32(0, (const Bytef *)request->name, (uInt)strlen(request->name));
    char path[PATH_MAX];

    sum = crc32(sum, (const Bytef *)request->path, (uInt)strlen(request->path));
    for (const char *line = request->gres->sources; line; line = text_next_line(line)) {
        struct stat status = {0};

        stat(text_copy_until(path, sizeof(path), line, '\n'), &status);
        if (status.st_ctim.tv_sec + 2 > time(NULL))
            return 0;

        uint64_t facts[] = {status.st_ino, (uint64_t)status.st_size,
                            (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec};
        sum = crc32(sum, (const Bytef *)facts, sizeof(facts));
    }
    return sum;
}

static void note_sources(const struct conf *conf, const struct request *request)
{
    struct node_gres *gres = request->gres;

    text_format(gres->sources, sizeof(gres->sources), "%s\n%s\n", request->path,
                conf_beside(conf->arena, request->path, conf_file_names[GRES_CONF]));
    list_each (line, conf->lines)
        if (line->included)
            text_append(gres->sources, sizeof(gres->sources), "%s\n", line->included->path);
    if (!conf->incomplete && strlen(gres->sources) + 1 < sizeof(gres->sources))
        gres->stamp = stamp_of(request);
}

static int collect(struct arena *arena, void *arg, struct err *err)
{
    const struct request *request = arg;
    struct node_gres *gres = request->gres;
    struct conf *conf =
        conf_read(arena, &(struct conf_source){request->path, .release = CONF_NEWEST}, err);

    if (!conf)
        return -1;
    note_sources(conf, request);

    /* A dynamic node is not in slurm.conf, but reads gres.conf all the same. */
    struct conf_node dynamic = {.name = request->name};
    const struct conf_node *node = conf_find_host(conf, request->name) ?: &dynamic;
    list_each (device, conf->devices)
        if (!node->group && !device->for_all &&
            hostlist_text_has(conf_line_name(device->line), node->name))
            list_add(arena, dynamic.devices, device);

    const struct conf_pair *autodetect = conf_autodetect_of(conf, node);
    if (autodetect)
        gres->order =
            strcasecmp(autodetect->value, "nvidia") == 0 ? GRES_ORDER_BY_FILE : GRES_ORDER_BY_BUS;
    if (node->group) {
        gres->expected = reading_of(node->group->gpus);
        list_promised(conf_devices_of(conf, node), node->group->gres, gres);
        return 0;
    }

    /* Lines for all nodes promise nothing for one that may be a login node. */
    list_files(conf_devices_of(conf, node), NULL, NODE_GRES_MAX, gres);
    gres->expected = (struct reading){dynamic.devices.count > 0, gres->file_count};
    return 0;
}

int node_gres_read(const char *slurm_conf, const char *node, struct node_gres *gres,
                   struct err *err)
{
    struct request request = {conf_installed_path(slurm_conf), node, gres};

    if (request.path && gres->stamp != 0 && gres->stamp == stamp_of(&request))
        return 0;
    *gres = (struct node_gres){0};
    if (!request.path)
        return err_set(err, ENOENT, "cannot find slurm.conf");
    return arena_run(collect, &request, err);
}
