/* grid.h - a node's GPUs, meters and traffic, side by side on whole seconds.
 *
 * One of Slurm's tables holds several of our series, which may come from different files.  A large
 * grid lives in a scratch file, so that memory does not grow with the run.
 */
#ifndef TOOLS_HDF5_GRID_H
#define TOOLS_HDF5_GRID_H

#include "record/timeline.h"

enum { GRID_POWER, GRID_NETWORK_IN, GRID_NETWORK_OUT, GRID_READ, GRID_WRITTEN, GRID_NODE_COLUMNS };

/* Each GPU has these columns, and then one for each further metric.  They are the fields of its own
 * table. */
enum {
    GRID_GPU_POWER,
    GRID_GPU_BUSY,
    GRID_GPU_MEMORY,
    GRID_GPU_JOB_MEMORY,
    GRID_GPU_ENERGY,
    GRID_GPU_MIN_POWER,
    GRID_GPU_MAX_POWER,
    GRID_GPU_MAX_COLUMNS = GRID_GPU_MAX_POWER + 1 + GPU_METRIC_COUNT
};

struct grid_field {
    const char *name;
    enum quantity quantity;
    double scale;
    enum {
        GRID_MEAN,
        GRID_SUM,
        GRID_FURTHER_SUM, /* over time that another series covers too */
        GRID_LEAST,
        GRID_GREATEST
    } how;
};

/* Row k ends k periods after `origin_s`, the whole second in which the run began. */
struct grid {
    struct timeline_sink sink;
    int64_t origin_s, lead_us, period_us;
    size_t row_count, gpu_count, column_count;
    const struct timeline_series *meter; /* the first of those that give the power, or NULL */
    struct grid_field gpu_fields[GRID_GPU_MAX_COLUMNS];
    size_t gpu_field_count;
    struct grid_cell *cells;
    size_t mapped_size, uses;
};

#define AUTO_GRID __attribute__((cleanup(grid_free)))

/* Make the grid of node `number`, and play the node's samples into it.  Return 0, or -1 if there is
 * no room for it or the recording cannot be read.  The grid must be freed either way. */
int grid_fill(struct grid *grid, const struct timeline *timeline, size_t number, struct err *err);

/* Release the grid's cells. */
void grid_free(struct grid *grid);

/* Return the row that a time of the run falls in. */
size_t grid_row_at(const struct grid *grid, int64_t time_us);

/* Return the Unix time at which a row ends. */
double grid_epoch_s(const struct grid *grid, size_t row);

/* Return a cell's value, or NaN if it is unknown. */
double grid_value(struct grid *grid, size_t row, size_t column);

/* Return the column of one field of the node's GPU number `gpu`. */
static inline size_t grid_gpu_column(const struct grid *grid, size_t gpu, size_t field)
{
    return GRID_NODE_COLUMNS + gpu * grid->gpu_field_count + field;
}

/* Return the first of the two columns, in and out, that a series of traffic adds to. */
size_t grid_traffic_column(const struct timeline_series *series);

#endif
