/* self.h - where this program is installed.  Nothing is compiled in, so the tree can be moved. */
#ifndef BASE_SELF_H
#define BASE_SELF_H

#include <limits.h>

#include "base/err.h"

int self_program(char path[PATH_MAX], struct err *err);

/* The folder above the program's, with a slash at its end. */
int self_prefix(char path[PATH_MAX], struct err *err);

/* One of our other programs: in libexec/gpuward of the prefix, or in a build folder beside us.
 * ENOENT means that it was left out of this build. */
int self_find_tool(const char *name, char path[PATH_MAX], struct err *err);

#endif
