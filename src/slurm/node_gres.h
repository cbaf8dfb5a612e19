/* node_gres.h - the GPUs that Slurm's files promise for one node. */
#ifndef SLURM_NODE_GRES_H
#define SLURM_NODE_GRES_H

#include "base/buf.h"
#include "base/err.h"

struct node_gres {
    struct reading configured; /* by Gres= in slurm.conf; unknown if that lacks the node */
    struct reading listed;     /* by gres.conf; unknown if it has no GPU line for the node */
    bool autodetect;
    struct buf files; /* the GPUs' device files, a line each; the caller frees it */
};

/* `slurm_conf` may be NULL or empty, for the installed one.  `node` is a NodeName, or else a
 * NodeHostname that only one node has. */
int node_gres_read(const char *slurm_conf, const char *node, struct node_gres *gres,
                   struct err *err);

#endif
