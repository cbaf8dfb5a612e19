#include "slurm/node_gres.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "slurm/conf.h"
#include "slurm/hostlist.h"

struct request {
    const char *path, *name;
    struct node_gres *gres;
};

static const struct conf_node *find(const struct conf *conf, const char *name)
{
    const struct conf_node *named = conf_find_node(conf, name), *hosted = NULL;
    size_t count = 0;

    list_each (node, conf->nodes) {
        if (strcmp(node->hostname, name) == 0) {
            hosted = node;
            count++;
        }
    }
    return named ?: count == 1 ? hosted : NULL;
}

static int collect(struct arena *arena, void *arg, struct err *err)
{
    const struct request *request = arg;
    struct node_gres *gres = request->gres;
    struct conf *conf =
        conf_read(arena, &(struct conf_source){request->path, .release = CONF_NEWEST}, err);

    if (!conf)
        return -1;

    /* A dynamic node is not in slurm.conf, but reads gres.conf all the same. */
    struct conf_node dynamic = {.name = request->name};
    const struct conf_node *node = find(conf, request->name) ?: &dynamic;
    if (node->group)
        gres->configured = reading_of(node->group->gpus);
    else
        list_each (device, conf->devices)
            if (!device->for_all && hostlist_text_has(conf_line_name(device->line), node->name))
                list_add(arena, dynamic.devices, device);

    struct conf_devices devices = conf_devices_of(conf, node);
    gres->autodetect = conf_autodetect_of(conf, node) != NULL;
    list_each (device, devices) {
        if (strcasecmp(device->name, "gpu") != 0)
            continue;
        reading_add(&gres->listed, reading_of(device->count));
        list_each (file, device->files)
            buf_printf(&gres->files, "%s\n", file);
    }
    return 0;
}

int node_gres_read(const char *slurm_conf, const char *node, struct node_gres *gres,
                   struct err *err)
{
    struct request request = {conf_installed_path(slurm_conf), node, gres};

    *gres = (struct node_gres){0};
    if (!request.path)
        return err_set(err, ENOENT, "cannot find slurm.conf");
    return arena_run(collect, &request, err);
}
