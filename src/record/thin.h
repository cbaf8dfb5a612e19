/* thin.h - a recording's totals and peaks, in far fewer events: no processes, and rare rows. */
#ifndef RECORD_THIN_H
#define RECORD_THIN_H

#include "base/idmap.h"
#include "record/sink.h"

struct thin {
    struct sink sink;
    struct sink *next;
    int64_t interval_us;
    int64_t eager_until_us; /* rows before this are not merged */
    struct idmap series;
};

/* Return a sink that passes events on to `next`, with each series' rows merged into one for each
 * interval.  What is held back goes out before FRAME_END, which also frees everything. */
struct sink *thin_init(struct thin *thin, int64_t interval_us, struct sink *next);

#endif
