/* hdf5_tool.h - have gpuward-hdf5 do what needs libhdf5, which gpuward itself does not link. */
#ifndef CONVERT_HDF5_TOOL_H
#define CONVERT_HDF5_TOOL_H

#include "convert/import.h"

bool hdf5_is_file(const char *path);

/* Whether it is named as Slurm names one step's profile on one node: JOB_STEP_NODE.h5. */
bool hdf5_is_node_file(const char *path);

/* `words` are its arguments, and end with NULL.  The `paths` of its input, each followed by a NUL,
 * may be too many for a command line.  Of `options`, only the callbacks are used. */
int hdf5_tool_run(const char *const *words, const struct buf *paths,
                  const struct import_options *options, struct err *err);

#endif
