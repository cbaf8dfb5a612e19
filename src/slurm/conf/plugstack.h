/* plugstack.h - the SPANK plugins that a site has listed. */
#ifndef SLURM_CONF_PLUGSTACK_H
#define SLURM_CONF_PLUGSTACK_H

#include <limits.h>

#include "slurm/conf/conf.h"

struct plugstack_entry {
    char file[PATH_MAX]; /* that lists it; or if none does, where it would go */
    unsigned line;
    bool required;
    char plugin[PATH_MAX]; /* found in PluginDir if need be */
};

/* Describe in `entry` the first plugin whose file is called `name`.  Return false if none is
 * listed; a file that cannot be read lists none. */
bool plugstack_find(const struct conf *conf, const char *conf_path, const char *name,
                    struct plugstack_entry *entry);

#endif
