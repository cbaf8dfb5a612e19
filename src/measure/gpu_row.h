/* gpu_row.h - from one GPU's readings to the rows of its series.  No I/O happens here. */
#ifndef MEASURE_GPU_ROW_H
#define MEASURE_GPU_ROW_H

#include "gpu/energy.h"
#include "measure/gpu_owners.h"

/* What the next row will say.  Zero-initialised has seen nothing. */
struct gpu_row {
    struct row status; /* the channels other than energy's */
    bool is_stored;    /* so the next reading starts a new row; until then the old figures stand */
    struct running_mean {
        uint64_t sum, count;
    } means[GPU_METRIC_COUNT];
    double stored_j; /* in the last row; the channel may not fall */
};

/* Fold in one reading of the metrics, each in the way that the table of metrics says. */
void gpu_row_add_status(struct gpu_row *next, const struct gpu_status *status);

/* Fold in who is on the GPU. */
void gpu_row_add_owners(struct gpu_row *next, const struct gpu_owners *owners);

/* Return the row, without its series and time, and start the next.  That clears the least and the
 * greatest power in `energy`. */
struct row gpu_row_take(struct gpu_row *next, struct energy *energy);

#endif
