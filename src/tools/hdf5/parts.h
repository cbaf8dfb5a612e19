/* parts.h - the parts of gpuward-hdf5.  docs/export.md gives the layout, which is sh5util's.
 */
#ifndef TOOLS_HDF5_PARTS_H
#define TOOLS_HDF5_PARTS_H

#include "base/fs.h"
#include "record/timeline.h"

/* Of a table in GPUs/, and the members of a declaration that they hold. */
struct gpu_attribute {
    const char *name, *key;
};

extern const struct gpu_attribute gpu_attributes[5];

/* `name` is what the user calls the file. */
int hdf5_export(const struct timeline *timeline, const char *path, const char *name,
                struct err *err);

/* Write a file of a recording into `folder` for each step on each node.  Prints warnings. */
int hdf5_import(const struct fs_names *paths, const char *folder, struct err *err);

/* One line on stderr, for gpuward to pass on. */
void hdf5_say(const char *text);

#endif
