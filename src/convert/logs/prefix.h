/* prefix.h - what other programs put before a line of a log.  No I/O happens here.
 *
 * Each function removes its prefix from the start of *text if it is there.
 */
#ifndef CONVERT_LOGS_PREFIX_H
#define CONVERT_LOGS_PREFIX_H

#include "convert/logs/cells.h"
#include "convert/logs/stamps.h"

/* Remove the "3: " of `srun --label`, the "node07: " of pdsh, the "[3] " or "[1,3]<stdout>:" of
 * mpirun, the "n1.csv:" of grep, or the "node07 " of a script.  Return the number or name, or an
 * empty slice. */
struct slice prefix_take_label(struct slice *text);

/* Return true if the label is a task's number, and not a name. */
bool label_is_task(struct slice label);

/* Remove progress bars such as tqdm's, which end in no newline.  Return true if there was one. */
bool prefix_take_progress(struct slice *text);

/* Remove a timestamp, as from `date` or `ts`, with any brackets and the separator after it.  Return
 * it, or an empty slice.  `stamps` is for stamps_measure(). */
struct slice prefix_take_stamp(struct stamps *stamps, struct slice *text);

/* Remove any text that runs into one of nvidia-smi's own timestamps: that of a row, or that above
 * its table.  Return true if there was some. */
bool prefix_take_other_text(struct slice *text);

/* Return true if the text starts with a timestamp as --query-gpu writes it. */
bool starts_with_query_stamp(struct slice text);

#endif
