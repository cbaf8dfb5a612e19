/* self.h - where this program is installed.  Nothing is compiled in, so the tree can be moved. */
#ifndef BASE_SELF_H
#define BASE_SELF_H

#include <limits.h>

#include "base/err.h"

/* Put the path of the running program in `path`.  Fail if /proc does not give it. */
int self_program(char path[PATH_MAX], struct err *err);

/* Put the folder above the program's in `path`, with a slash at its end.  Fail as above. */
int self_prefix(char path[PATH_MAX], struct err *err);

/* Find one of our other programs, in libexec/gpuward of the prefix or beside us in a build folder.
 * Failure with ENOENT means that it was left out of this build. */
int self_find_tool(const char *name, char path[PATH_MAX], struct err *err);

#endif
