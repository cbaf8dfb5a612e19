/* log_names.h - what to call the node of a log that names none.  No I/O happens here. */
#ifndef CONVERT_LOGS_LOG_NAMES_H
#define CONVERT_LOGS_LOG_NAMES_H

#include "base/fs.h"

enum { LOG_NAME_SIZE = 192 };

/* Append a name for each path: "n1" for logs/n1.csv.  Logs that get one name are taken to be of one
 * node, so where that is too little, it is "n1/power" or "power.n1". */
int log_names_make(char *const *paths, size_t count, struct fs_names *names, struct err *err);

#endif
