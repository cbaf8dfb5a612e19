/* parts.h - the parts of gpuward-hdf5.  docs/export.md gives the layout, which is sh5util's. */
#ifndef TOOLS_HDF5_PARTS_H
#define TOOLS_HDF5_PARTS_H

#include "base/fs.h"
#include "record/timeline.h"

/* An attribute of a table in GPUs/, and the member of the GPU's declaration that it holds. */
struct gpu_attribute {
    const char *name, *key;
};

extern const struct gpu_attribute gpu_attributes[5];

/* Write the timeline to the file at `path`, which the user calls `name`.  Return 0 or -1. */
int hdf5_export(const struct timeline *timeline, const char *path, const char *name,
                struct err *err);

/* Read Slurm's profiles, and write a file of a recording into `folder` for each step on each node.
 * Print any warnings.  Return 0 or -1. */
int hdf5_import(const struct fs_names *paths, const char *folder, struct err *err);

/* Print one line on stderr, for gpuward to pass on. */
void hdf5_say(const char *text);

#endif
