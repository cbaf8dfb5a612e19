/* series.h - the tables that Slurm keeps of one step on one node, as series of a recording. */
#ifndef TOOLS_HDF5_SERIES_H
#define TOOLS_HDF5_SERIES_H

#include "convert/archive.h"
#include "tools/hdf5/table.h"

/* Set the first two members, and zero the rest. */
struct profile {
    const char *step;
    json_t *notes; /* an array, for what the reader should be told */

    int64_t start_us, end_us, interval_us; /* in Unix time */
    int64_t shift_us;                      /* from that to the recording's clock */
    struct archive archive;
    uint32_t last_series;
    bool has_gpus;
};

/* Find the profile's start and interval in a node's group.  The start is NEVER_US if there are no
 * samples.  Return 0, or -1 if a table is damaged. */
int profile_find_times(struct profile *profile, hid_t node, struct err *err);

/* Write the tables of a node's group to the archive as series, and find the profile's end.  Return
 * 0, or -1 if a table is damaged. */
int profile_convert(struct profile *profile, hid_t node, struct err *err);

#endif
