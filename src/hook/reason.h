/* reason.h - a node's Reason in Slurm, and whose it is.  No I/O happens here.
 *
 * Ours is "gpuward: ID: TEXT #SEAL".  The seal is a checksum, so that one which an administrator
 * has added to is no longer ours, and so that we know our own again after a reboot.
 */
#ifndef HOOK_REASON_H
#define HOOK_REASON_H

#include "health/finding.h"

enum { REASON_SIZE = 512 };

const char *reason_write(const struct finding *cause, char reason[REASON_SIZE]);

struct node_status {
    bool drained;   /* or draining */
    bool taken_out; /* in any way: drained, down, failing or due for a reboot */
    bool rebooting;
    char reason[REASON_SIZE];
    char our_id[HEALTH_ID_SIZE]; /* "" unless the reason is ours */
};

/* From what `scontrol show node NAME` prints.  False if that does not give a state. */
bool reason_parse_node(const char *text, struct node_status *status);

/* How many nodes carry our reason for this finding, in lines of "NODE REASON" sorted by node. */
uint64_t reason_count(const char *lines, const char *id);

#endif
