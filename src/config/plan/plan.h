/* plan.h - one node in two partitions, with cores kept for each GPU.  See docs/plan.md. */
#ifndef CONFIG_PLAN_PLAN_H
#define CONFIG_PLAN_PLAN_H

#include "config/hardware.h"
#include "config/lint/lint.h"
#include "slurm/conf/patch.h"

/* What the user asks for.  A figure of 0 was not asked for. */
struct plan_request {
    const struct conf *conf;  /* the configuration to change */
    bool is_blank;            /* `conf` comes from plan_blank() */
    struct machines machines; /* empty if only the configuration describes the hardware */
    const char *nodes;        /* a host list, or NULL */
    const char *gpu_sockets;  /* one for each GPU, with commas; or NULL */
    uint64_t gpus, cpus_per_gpu, mem_per_gpu_mib, shard_mib, gpu_memory_mib;
};

/* The names under which one machine is declared. */
struct plan_host {
    struct conf_node *node; /* the name that stays */
    struct conf_nodes names;
    struct plan_split *split;
};

/* The limits of a CPU partition, which hold on all of its nodes.  0 stands for no limit. */
struct plan_limits {
    uint64_t node_cap, socket_cap;
    uint64_t mem_per_cpu_cap, most_mem_per_cpu_cap; /* the least and the most that its nodes need */
};

/* How machines that are alike are shared between GPU jobs and CPU jobs. */
struct plan_split {
    struct machine machine;  /* with a socket and a file for each GPU */
    struct conf_nodes nodes; /* empty for nodes that are new */
    const char *names;       /* of the nodes, as a host list */
    bool is_declared;        /* the hardware is only what the configuration says */
    bool sockets_guessed, files_guessed;
    bool keeps_devices; /* gres.conf lists these very GPUs */

    uint64_t memory_mib, usable_mib;
    unsigned cpus_per_core, system_cores, cores_per_gpu;
    unsigned *free_cores;          /* by socket */
    unsigned node_cap, socket_cap; /* the CPUs that CPU jobs get; 0 for no cap */
    uint64_t mem_per_cpu_cap;
    uint64_t *shards;                 /* by GPU; NULL if none were asked for */
    const struct plan_limits *limits; /* shared with the splits that need the same */
};

struct plan {
    struct arena *arena;
    const struct plan_request *request;
    unsigned release;
    struct LIST_OF(struct plan_split) splits;
    struct LIST_OF(struct plan_limits) limits;
    struct namemap hosts;   /* from each name to its struct plan_host */
    bool repairs;           /* a machine has two names */
    bool books_memory_anew; /* so far, a job without --mem did not keep others from a node's memory
                             */
    struct namemap cpu_partitions; /* the names of those that get the limits */
    struct namemap new_partitions; /* the names of those that the plan adds */
    const char *powered;           /* SuspendExcParts, once it has changed */
    struct reading cpu_tier; /* the highest PriorityTier that they may have, if one can be set */
    struct texts caveats;
    struct texts effects; /* on other nodes, partitions and jobs than those that are planned */

    struct conf_patch patch;
    const char *files[CONF_KIND_COUNT]; /* the new text of each; NULL for one that does not exist */
    const struct conf *result;          /* those files, read again */
    struct lint_result findings;        /* of the result */
};

/* Return an empty configuration, for a request that comes without one. */
const struct conf *plan_blank(struct arena *arena, unsigned release);

/* Work out the plan for `request`, without any I/O.  Return 0, or -1 if the request cannot be met.
 * A plan whose findings hold an error must not be used. */
int plan_make(struct plan *plan, const struct plan_request *request, struct err *err);

/* Append the plan to `page`, for the user to read.  `folder` is where the files went, or NULL. */
void plan_render(const struct plan *plan, const char *folder, struct page *page);

/* Write the plan's files into `folder`, which is made if need be.  Return 0, or -1 with none of
 * them written.  A file that exists is never written over. */
int plan_save(const struct plan *plan, const char *folder, struct err *err);

#endif
