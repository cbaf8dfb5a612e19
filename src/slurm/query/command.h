/* command.h - asking Slurm.  Its library changes with every release, so we run its commands. */
#ifndef SLURM_QUERY_COMMAND_H
#define SLURM_QUERY_COMMAND_H

#include "base/buf.h"
#include "base/err.h"

/* Where Slurm is.  NULL or "" leaves each to $PATH and $SLURM_CONF. */
struct slurm_site {
    const char *bin_dir, *conf;
};

/* Run a command such as {"scontrol", "show", "node", NULL}, and append what it prints.  A status
 * other than 0 is an error, in Slurm's own words.  The user's SQUEUE_* and the like do not reach
 * it, and it prints times as Unix seconds. */
int slurm_ask(const struct slurm_site *site, const char *const *argv, int64_t deadline_us,
              struct buf *out, struct err *err);

/* A release as one number: 24.11.5 is 2411.  Parsing gives 0 if `text` holds none. */
int slurm_release(const struct slurm_site *site, int64_t deadline_us, unsigned *release,
                  struct err *err);
unsigned slurm_parse_release(const char *text);

/* The [[DAYS-]HOURS:]MINUTES:SECONDS that `text` starts with, as the commands print a time. */
struct reading slurm_parse_seconds(const char *text);

#endif
