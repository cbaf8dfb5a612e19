/* plugins.h - the keys that name plugins, and the plugins that come with each release. */
#ifndef SLURM_CONF_PLUGINS_H
#define SLURM_CONF_PLUGINS_H

#include "slurm/conf/keys.h"

/* A key whose value is a plugin such as "task/cgroup": a family and a name. */
struct conf_plugin_key {
    const char *key, *family;
    enum {
        CONF_PLUGIN_ONE,
        CONF_PLUGIN_LIST,   /* with commas */
        CONF_PLUGIN_CLIENT, /* a list that srun loads, and no daemon */
        CONF_PLUGIN_MPI,    /* one that srun loads, always without its family */
    } form;
    /* Each is 0 if it does not apply: the first release that takes a name without its family, the
     * first that loads nothing if "none" is anywhere in the value, and the last that loads any. */
    unsigned bare_since, none_since, until;
    const char *former_family; /* which Slurm takes as well, or NULL */
};

extern const struct conf_plugin_key conf_plugin_keys[];
extern const size_t conf_plugin_key_count;

/* Plugins of one family that the same releases have. */
struct conf_plugins {
    const char *family;
    unsigned since, until; /* the first and the last release, or 0 */
    const char *names;     /* with commas */
};

/* Return the row that has this plugin, for whichever releases, or NULL. */
const struct conf_plugins *conf_find_plugin(const char *family, const char *name);

/* Return the names of the family's plugins in a release. */
struct texts conf_list_plugins(struct arena *arena, const char *family, unsigned release);

/* Return true if a plugin of this name is only built where some library is found. */
bool conf_plugin_is_optional(const char *name);

#endif
