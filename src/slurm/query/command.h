/* command.h - where Slurm's commands are, and which release they belong to.
 *
 * Slurm's library changes with every release, so we run its commands instead.  Only this folder
 * builds their arguments and parses what they print; its other headers have the queries.  Each
 * query gives up at its deadline, and one that fails says why in Slurm's own words.
 */
#ifndef SLURM_QUERY_COMMAND_H
#define SLURM_QUERY_COMMAND_H

#include "base/buf.h"
#include "base/err.h"

/* Where Slurm is.  NULL or "" leaves the commands to $PATH, and slurm.conf to $SLURM_CONF. */
struct slurm_site {
    const char *bin_dir, *conf;
};

/* Find the installed release as one number, so that 24.11.5 is 2411.  This needs neither a
 * controller nor a slurm.conf.  Return 0, or -1 if sinfo does not run or names no release. */
int slurm_release(const struct slurm_site *site, int64_t deadline_us, unsigned *release,
                  struct err *err);

/* Return the release that the first digits in `text` spell, or 0 if they spell none. */
unsigned slurm_parse_release(const char *text);

#endif
