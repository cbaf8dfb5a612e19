/* hdf5_tool.h - have gpuward-hdf5 do what needs libhdf5, which gpuward itself does not link. */
#ifndef CONVERT_HDF5_TOOL_H
#define CONVERT_HDF5_TOOL_H

#include "convert/import.h"

/* Return true if `path` is a regular file that starts as HDF5 files do. */
bool hdf5_is_file(const char *path);

/* Return true if `path` is an HDF5 file, named as Slurm names one step's profile on one node:
 * JOB_STEP_NODE.h5. */
bool hdf5_is_node_file(const char *path);

/* Run the tool to its end.  `words` are its arguments, and end with NULL.  The `paths` of its
 * input, each followed by a NUL, go to its stdin, since they may be too many for a command line. Of
 * `options`, only the callbacks are used.  Return -1, with the tool's reason, if it fails. */
int hdf5_tool_run(const char *const *words, const struct buf *paths,
                  const struct import_options *options, struct err *err);

#endif
