/* kmsg.h - the records of the kernel's log, as /dev/kmsg gives them. */
#ifndef NODE_KMSG_H
#define NODE_KMSG_H

#include "base/err.h"

/* A priority is 8 * facility + level.  Not even root can write a record of the kernel's facility,
 * which is 0, so the priorities below this are the kernel's own. */
enum { KMSG_PRIORITIES = 8 };

/* `is_error` says that the message has the level of an error, or a worse one. */
typedef void kmsg_visitor(const char *message, bool is_error, void *arg);

/* Call visit() with each message of the kernel's own that is numbered *next or later, and move
 * *next past the last.  Fail if /dev/kmsg cannot be read.  Below a recorded root, that is a plain
 * file of the same records. */
int kmsg_read(int root, uint64_t *next, kmsg_visitor *visit, void *arg, struct err *err);

/* Parse "PRIORITY,NUMBER,TIME,FLAGS[,...];MESSAGE", as Documentation/ABI/testing/dev-kmsg has it.
 * Return the message, or NULL for anything else. */
const char *kmsg_split_record(const char *record, uint64_t *priority, uint64_t *number);

#endif
