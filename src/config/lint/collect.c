/* This file gathers the facts that lint takes from this machine. */
#include "config/lint/lint.h"

#include <fcntl.h>
#include <string.h>

#include "base/fs.h"

/* Add the names of the files in `folder` to `names`. */
static void list_plugins(struct arena *arena, const char *folder, struct texts *names)
{
    AUTO_CLOSE int fd = fs_open_root(folder, NULL);
    AUTO_NAMES struct fs_names found = {0};

    if (fd < 0 || fs_list(fd, ".", "", &found, NULL) != 0)
        return;
    for (size_t i = 0; i < found.count; i++)
        list_add(arena, *names, arena_copy(arena, found.names[i], strlen(found.names[i])));
}

static void load_settings(struct arena *arena, struct lint_options *options)
{
    AUTO_CLOSE int fd = open(options->settings_path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    AUTO_BUF struct buf data = {0};

    if (fd >= 0 && fs_read_all(fd, MIB, &data, &options->settings_problem) == 0)
        options->settings_text = arena_take(arena, &data);
}

void lint_collect(const struct conf *conf, bool installed, struct lint_options *options)
{
    struct texts folders = conf_plugin_folders(conf);

    options->settings_path =
        conf_beside(conf->arena, conf->files[SLURM_CONF]->path, "gpuward.conf");
    load_settings(conf->arena, options);
    list_each (folder, folders)
        list_plugins(conf->arena, folder, &options->plugins.names);

    /* Every build has this one, so without it these are not Slurm's own folders. */
    list_each (name, options->plugins.names)
        if (strcmp(name, "gpu_generic.so") == 0)
            options->plugins.are_of_release = installed;
}
