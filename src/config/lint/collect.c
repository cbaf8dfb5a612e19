/* This file gathers the facts that lint takes from this machine. */
#include "config/lint/lint.h"

#include <fcntl.h>
#include <string.h>

#include "base/fs.h"

/* Return the names of the files in `folder`, or NULL unless it is a folder of Slurm's plugins. */
static const struct texts *list_plugins(struct arena *arena, const char *folder)
{
    AUTO_CLOSE int fd = fs_open_root(folder, NULL);
    AUTO_NAMES struct fs_names found = {0};
    struct texts *names = ARENA_NEW(arena, struct texts);

    if (fd < 0 || !fs_exists(fd, ".", "gpu_generic.so") || fs_list(fd, ".", "", &found, NULL) != 0)
        return NULL;
    for (size_t i = 0; i < found.count; i++)
        list_add(arena, *names, arena_copy(arena, found.names[i], strlen(found.names[i])));
    return names;
}

void lint_collect(const struct conf *conf, bool installed, struct lint_options *options)
{
    const char *path = conf_beside(conf->arena, conf->files[SLURM_CONF]->path, "gpuward.conf");
    struct texts folders = conf_plugin_folders(conf);
    AUTO_BUF struct buf data = {0};

    options->settings_path = path;
    if (fs_try_load(path, &data))
        options->settings_text = arena_take(conf->arena, &data);
    if (!installed)
        return;
    list_each (folder, folders)
        if (!options->plugins)
            options->plugins = list_plugins(conf->arena, folder);
}
