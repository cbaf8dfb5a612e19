#include "slurm/conf/node_sharing.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "slurm/conf/conf.h"

struct request {
    const char *path, *name;
    struct node_sharing *sharing;
};

static void list_parts(const struct conf *conf, const struct conf_node *node, const char *name,
                       struct node_parts *parts)
{
    struct conf_devices devices = conf_devices_of(conf, node);

    parts->total = conf_gres_count(node->group->gres, name, NULL);
    list_each (device, devices) {
        for (size_t i = 0; strcasecmp(device->name, name) == 0 && i < device->files.count &&
                           parts->file_count < NODE_GRES_MAX;
             i++) {
            text_copy(parts->files[parts->file_count].file, NODE_GRES_FILE_SIZE,
                      device->files.items[i]);
            parts->files[parts->file_count++].count = device->count / device->files.count;
        }
    }
}

static int collect(struct arena *arena, void *arg, struct err *err)
{
    const struct request *request = arg;
    struct conf *conf =
        conf_read(arena, &(struct conf_source){request->path, .release = CONF_NEWEST}, err);
    const struct conf_node *node = conf ? conf_find_host(conf, request->name) : NULL;

    if (!conf)
        return -1;
    request->sharing->fenced = conf_number(conf_setting(conf, "ConstrainDevices"), 0) &&
                               conf_mentions(conf, "TaskPlugin", "cgroup");
    if (!node)
        return err_set(err, 0, "%s does not list the node %s", request->path, request->name);
    request->sharing->gpus = node->group->gpus;
    list_parts(conf, node, "shard", &request->sharing->parts[SHARING_SHARD]);
    list_parts(conf, node, "mps", &request->sharing->parts[SHARING_MPS]);
    return 0;
}

int node_sharing_read(const char *slurm_conf, const char *node, struct node_sharing *sharing,
                      struct err *err)
{
    struct request request = {conf_installed_path(slurm_conf), node, sharing};

    *sharing = (struct node_sharing){0};
    return request.path ? arena_run(collect, &request, err)
                        : err_set(err, ENOENT, "cannot find slurm.conf");
}

uint64_t node_sharing_parts(const struct node_sharing *sharing, enum node_sharing_kind kind,
                            size_t index, const char *file)
{
    const struct node_parts *parts = &sharing->parts[kind];

    for (size_t i = 0; i < parts->file_count; i++)
        if (strcmp(parts->files[i].file, file) == 0)
            return parts->files[i].count;
    if (parts->file_count > 0 || index >= sharing->gpus)
        return 0;

    /* What does not divide evenly goes to the last GPUs. */
    return parts->total / sharing->gpus + (index >= sharing->gpus - parts->total % sharing->gpus);
}
