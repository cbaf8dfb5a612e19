/* kmsg_line.h - a message of the kernel's, as other programs print it. */
#ifndef NODE_KMSG_LINE_H
#define NODE_KMSG_LINE_H

#include "base/util.h"

enum { KMSG_HOST_SIZE = 512 }; /* a file's path may stand for a host */

struct kmsg_line {
    const char *message;
    char host[KMSG_HOST_SIZE]; /* "" if the line names none */
    bool is_error;             /* the line gives its level, which is that of an error or worse */
    uint64_t repeats;          /* how many messages syslog has folded into it; at least 1 */
};

/* Fill `line` from a line of dmesg, the journal, syslog or /dev/kmsg.  Only what such programs put
 * in front is removed, so a line from a user's program keeps its tag, and cannot pass for the
 * kernel's. */
void kmsg_parse_line(const char *text, struct kmsg_line *line);

/* If `text` starts with the "NAME:" that pdsh, clush, srun and grep put in front, return the length
 * of NAME, and otherwise 0.  Many a driver starts its lines so too, but only those of GPUs are told
 * from a host. */
size_t kmsg_label_length(const char *text);

/* Return the time that such a line starts with.  It only orders the lines of one log, since it may
 * count from 1970, from New Year or from the boot. */
struct reading kmsg_time_us(const char *text);

/* Return true if, at a quick look, the line bears the kernel's tag or its kind of time. */
bool kmsg_is_marked(const char *text);

#endif
