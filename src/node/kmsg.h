/* kmsg.h - the kernel's log: its own records, and the forms that other programs print them in. */
#ifndef NODE_KMSG_H
#define NODE_KMSG_H

#include "base/err.h"

enum { KMSG_HOST_SIZE = 64 };

/* Call visit() with each message of the kernel's own that is numbered *next or later, and move
 * *next past the last.  Fail if /dev/kmsg cannot be read.  Below a recorded root, that is a plain
 * file of the same records. */
int kmsg_read(int root, uint64_t *next, void (*visit)(const char *message, void *arg), void *arg,
              struct err *err);

/* Return the message in a line from dmesg, the journal, syslog or /dev/kmsg, and set `host` if the
 * line names one.  Only what such programs put in front is removed, so a line from a user's program
 * keeps its tag, and cannot pass for the kernel's. */
const char *kmsg_message(const char *line, char host[KMSG_HOST_SIZE]);

/* Return true if, at a quick look, the line bears the kernel's tag or its kind of time. */
bool kmsg_is_marked(const char *line);

#endif
