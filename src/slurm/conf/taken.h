/* taken.h - which of its lines in gres.conf a slurmd takes to make up what Gres= promises. */
#ifndef SLURM_CONF_TAKEN_H
#define SLURM_CONF_TAKEN_H

#include "slurm/conf/conf.h"

/* A line, cut down to what is still wanted of it. */
struct conf_portion {
    const struct conf_device *device;
    uint64_t count;
    struct texts files;
};

struct conf_taken {
    struct LIST_OF(const struct conf_portion) portions;
    uint64_t count; /* of all portions */
    /* This many of the types in Gres= are not made up.  slurmd gives each a record with no file. */
    unsigned shortfalls;
};

/* Return what slurmd takes of `devices` for the resource `name`.  For each type that is `promised`
 * it goes through the lines of that type until it has enough; with no type, any line will do. */
struct conf_taken conf_take_devices(struct arena *arena, struct conf_devices devices,
                                    struct conf_gres_list promised, const char *name);

#endif
