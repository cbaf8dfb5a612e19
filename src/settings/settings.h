/* settings.h - gpuward.conf.  Every setting is optional; docs/settings.md describes them. */
#ifndef SETTINGS_SETTINGS_H
#define SETTINGS_SETTINGS_H

#include <limits.h>

#include "base/buf.h"
#include "base/err.h"

/* Zero-initialised is the defaults. */
struct settings {
    char file[PATH_MAX]; /* that they came from; "" if none */
    char sys_root[PATH_MAX];
    char driver_dir[PATH_MAX];
    struct buf warnings; /* a line each */
};

/* Read `file`, or with NULL the site's file if there is one.  A fault in a file that the user named
 * is an error.  One in the site's file only warns and leaves the defaults, so that it stops
 * nobody's job. */
int settings_load(struct settings *settings, const char *file, struct err *err);

/* Apply the bytes of a file, with no I/O.  Relative paths are taken from the folder of ->file. */
int settings_parse(struct settings *settings, const char *data, size_t size, struct err *err);

/* Set a folder, as the command line does.  It must exist, and root must be able to trust it. */
int settings_set_folder(char setting[PATH_MAX], const char *path, struct err *err);

void settings_free(struct settings *settings);

#endif
