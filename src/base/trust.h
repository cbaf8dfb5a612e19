/* trust.h - the check that root makes before it relies on a path. */
#ifndef BASE_TRUST_H
#define BASE_TRUST_H

#include "base/err.h"

/* When we are root, fail if anyone else can write `path` or replace it, by way of any folder or
 * symbolic link that leads to it.  A sticky folder above it is fine.  Other users always pass:
 * they can only harm themselves. */
int trust_path(const char *path, struct err *err);

/* Make the folder, with exactly `mode`, unless it is there.  Then check it with trust_path(). */
int trust_make_folder(const char *path, unsigned mode, struct err *err);

#endif
