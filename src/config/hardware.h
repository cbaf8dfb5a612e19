/* hardware.h - what a node really has, from a file or from this machine. */
#ifndef CONFIG_HARDWARE_H
#define CONFIG_HARDWARE_H

#include "settings/settings.h"
#include "slurm/conf/conf.h"

enum { MACHINE_MAX_GPUS = 256 };

struct machine_gpu {
    const char *pci;  /* "" if unknown */
    const char *type; /* as Slurm spells the driver's name for it; NULL if unknown */
    const char *file; /* NULL if unknown */
    bool is_nvidia;   /* or nothing says otherwise */
    struct reading socket, memory_bytes;
};

struct machine_gpus LIST_OF(struct machine_gpu);

struct machine {
    const char *name;                 /* "" if unknown */
    const char *source;               /* for messages */
    unsigned sockets, cores, threads; /* cores per socket, threads per core */
    uint64_t memory_mib;
    bool knows_gpus;
    bool from_controller; /* so its figures and types are those declared, and it may have more */
    bool memory_reported; /* but this one figure is the node's own */
    bool is_anonymous;    /* its name, if any, need not be a node's */
    struct machine_gpus gpus;
    struct texts socket_cpus; /* only from hwloc */
};

struct machines LIST_OF(struct machine);

/* Add to `machines` those that the file describes.  It holds the output of `slurmd -C` or of
 * `scontrol show node`, for any number of nodes, or hwloc's XML.  `conf` may be NULL; its
 * SlurmdParameters say what counts as a socket.  Return -1 if the file cannot be read or used. */
int hardware_read(struct arena *arena, const char *path, const struct conf *conf,
                  struct machines *machines, struct err *err);

/* Add to `machines` those in `text`, which is the output of `slurmd -C` or `scontrol show node`.
 * Return -1 if it shows no machine, or if one lacks a figure. */
int hardware_parse(struct arena *arena, const char *text, const char *source,
                   struct machines *machines, struct err *err);

/* Have the hwloc program describe the XML at `path`, or with a NULL `path` this machine.  Return
 * NULL on failure. */
struct machine *hardware_ask_hwloc(struct arena *arena, const char *path, const char *sys_root,
                                   const struct conf *conf, struct err *err);

/* Return this machine, with the GPUs as their driver shows them, or NULL on failure. */
struct machine *hardware_probe(struct arena *arena, const struct settings *settings,
                               const struct conf *conf, struct err *err);

/* Return this machine's name, without its domain. */
const char *hardware_hostname(struct arena *arena);

/* Return a model's name as AutoDetect spells it, less what a Gres type cannot hold.  Return NULL
 * for "". */
const char *hardware_type_of(struct arena *arena, const char *model);

/* Fill `by_node`, a map from NodeName to machine.  With `nodes`, a host list, a single machine
 * stands for those.  Otherwise names decide, and an anonymous machine stands for the GPU nodes if
 * they are all declared alike.  The map may come out empty.  Return -1 if a single machine is to
 * stand for a list that cannot be parsed, or for a node that is not declared. */
int hardware_assign(const struct conf *conf, struct machines machines, const char *nodes,
                    struct namemap *by_node, struct err *err);

/* Return the machine's RealMemory: a little less than it has, since the next kernel may report
 * less.  A figure that a person chose, such as a round one, stays. */
uint64_t machine_memory_to_declare(const struct machine *machine);

/* Return true if `memory_mib` is what the machine has.  Otherwise it has at least that much. */
static inline bool machine_knows_memory(const struct machine *machine)
{
    return !machine->from_controller || machine->memory_reported;
}

/* Return the machine's hardware threads. */
static inline unsigned machine_cpus(const struct machine *machine)
{
    return machine->sockets * machine->cores * machine->threads;
}

#endif
