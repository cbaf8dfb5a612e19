/* log_names.h - what to call the node of a log that names none.  No I/O happens here. */
#ifndef CONVERT_LOGS_LOG_NAMES_H
#define CONVERT_LOGS_LOG_NAMES_H

#include "base/fs.h"

enum { LOG_NAME_SIZE = 192 };

/* Append to `names` a name for each path, such as "n1" for logs/n1.csv.  Logs that get one name are
 * taken to be of one node, so those whose short names are the same get longer ones, such as
 * "n1/power" or "power.n1".  Return -1 if memory runs out. */
int log_names_make(char *const *paths, size_t count, struct fs_names *names, struct err *err);

#endif
