/* streams.h - how each kind of series is tallied.  Only tally.c calls these. */
#ifndef REPORT_SUMMARY_STREAMS_H
#define REPORT_SUMMARY_STREAMS_H

#include "report/summary/tally.h"

struct stream_kind {
    /* Find or make what the stream adds to.  False if there is no room. */
    bool (*open)(struct stream *stream, json_t *about);
    /* The row describes the time since `from_us`. */
    void (*row)(struct stream *stream, const struct row *row, int64_t from_us);
    void (*close)(struct stream *stream); /* may be NULL */
};

extern const struct stream_kind gpu_stream, meter_stream, task_stream, process_stream, step_stream;

/* Append a pointer to a new zeroed element, and return that element, or NULL. */
void *tally_push_new(void *array, size_t *count, size_t element_size);

/* How far this row raises a counter, which is then remembered. */
static inline double stream_rise(struct stream *stream, const struct row *row, size_t channel)
{
    uint64_t added = rise(stream->counted[channel], row_get(row, channel).value);

    stream->counted[channel] += added;
    return (double)added;
}

/* May this stream add to it now? */
bool coverage_admits(struct coverage *coverage, const struct stream *stream);
void coverage_close(struct coverage *coverage, struct stream *stream);
void coverage_free(struct coverage *coverage);

/* Narrow an interval to the part's run, and return the share of it that is left. */
double part_clip(const struct part *part, int64_t *from_us, int64_t *to_us);

#endif
