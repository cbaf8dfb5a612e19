/* reason.h - a node's Reason in Slurm, and whose it is.  No I/O happens here.
 *
 * Ours is "gpuward: ID: TEXT #SEAL".  The seal is a checksum, so that one which an administrator
 * has added to is no longer ours, and so that we know our own again after a reboot.
 */
#ifndef HOOK_REASON_H
#define HOOK_REASON_H

#include "health/findings.h"
#include "slurm/query/node.h"

enum { REASON_SIZE = SLURM_REASON_SIZE };

/* Write our reason for draining because of this finding, and return `reason`.  A finding's text can
 * hold a process's name, so any character that Slurm's commands would change is replaced. */
const char *reason_write(const struct health_finding *cause, char reason[REASON_SIZE]);

/* Write what our reason for any finding with this id starts with, and return `prefix`. */
const char *reason_prefix(const char *id, char prefix[REASON_SIZE]);

/* Put the id of the finding in `id` if the reason is ours and unchanged, and otherwise "". */
void reason_find_id(const char *reason, char id[HEALTH_ID_SIZE]);

#endif
