/* settings.h - gpuward.conf.  Every setting is optional; docs/settings.md describes them. */
#ifndef SETTINGS_SETTINGS_H
#define SETTINGS_SETTINGS_H

#include <limits.h>

#include "base/buf.h"
#include "base/err.h"
#include "slurm/command.h"

enum { SETTINGS_LIST_SIZE = 2048 };

/* Zero-initialised is the defaults. */
struct settings {
    char file[PATH_MAX]; /* that they came from; "" if none */
    char sys_root[PATH_MAX];
    char driver_dir[PATH_MAX];
    char state_dir[PATH_MAX];
    char slurm_bin_dir[PATH_MAX], slurm_conf[PATH_MAX];
    bool profile_all_jobs, share_root_counters;
    double power_tolerance;               /* a fraction; 0 for the sensor's own */
    char lint_ignore[SETTINGS_LIST_SIZE]; /* rule ids, with commas between */
    struct buf warnings;                  /* a line each */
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

static inline const char *settings_state_dir(const struct settings *settings)
{
    return *settings->state_dir ? settings->state_dir : "/run/gpuward";
}

static inline struct slurm_site settings_slurm(const struct settings *settings)
{
    return (struct slurm_site){settings->slurm_bin_dir, settings->slurm_conf};
}

#endif
