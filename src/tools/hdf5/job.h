/* job.h - the file that an export is writing, and the node that it has come to. */
#ifndef TOOLS_HDF5_JOB_H
#define TOOLS_HDF5_JOB_H

#include "tools/hdf5/grid.h"
#include "tools/hdf5/table.h"

enum { NAME_SIZE = 256, TRAFFIC_TABLE_COUNT = 2 };

/* The first fields of every table. */
enum { ELAPSED, EPOCH, TIME_FIELD_COUNT };

struct job_file {
    const struct timeline *timeline;
    hid_t steps;
    json_t *node_counts; /* by step */

    /* sh5util refuses a series that any step or node lacks. */
    bool has_energy, has_traffic[TRAFFIC_TABLE_COUNT];

    const struct timeline_node *node;
    struct grid *grid;
};

/* Open or make the current node's group in one of its steps.  The caller releases it. */
hid_t job_open_group(const struct job_file *job, const struct timeline_slice *step);

/* Return the grid's row that ends as the step begins, or just before. */
size_t job_first_row(const struct job_file *job, const struct timeline_slice *step);

/* Return how many of the grid's rows the step has, that first one included. */
size_t job_count_rows(const struct job_file *job, const struct timeline_slice *step);

/* Return a table that has only the fields of time so far. */
struct hdf5_table job_new_table(void);

/* Set the times in `values` to those of a row of the grid, and append them to the table. */
void job_put_row(const struct job_file *job, struct hdf5_table *table,
                 const struct timeline_slice *step, size_t row, double *values);

/* Write the table of each of the current node's tasks.  Return 0, or -1 if the recording cannot be
 * read or memory runs out. */
int job_put_tasks(const struct job_file *job, struct err *err);

#endif
