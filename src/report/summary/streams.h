/* streams.h - how each kind of series is tallied.  Only the tally's own files include this. */
#ifndef REPORT_SUMMARY_STREAMS_H
#define REPORT_SUMMARY_STREAMS_H

#include "report/summary/tally.h"

struct stream_kind {
    /* Find or make the tally that the stream adds to.  Return false if there is no room. */
    bool (*open)(struct stream *stream, json_t *about);

    /* Add a row, which describes the time since `from_us`. */
    void (*row)(struct stream *stream, const struct row *row, int64_t from_us);

    /* Finish after the stream's last row.  It may be NULL. */
    void (*close)(struct stream *stream);
};

extern const struct stream_kind gpu_stream, meter_stream, task_stream, process_stream, step_stream;

/* Append a pointer to a new zeroed element to an array of pointers.  Return that element, or NULL
 * if memory runs out. */
void *tally_push_new(void *array, size_t *count, size_t element_size);

/* Append an empty attempt, and return it, or NULL if memory runs out. */
struct attempt *tally_add_attempt(struct tally *tally);

/* Take in a FRAME_JOB, or a FRAME_SUSPENSION. */
void part_take_job(const struct part *part, json_t *facts);
void part_take_suspension(struct part *part, const json_t *fact);

/* Return how far this row raises one of the stream's counters, and remember the new value. */
static inline double stream_rise(struct stream *stream, const struct row *row, size_t channel)
{
    uint64_t added = rise(stream->counted[channel], row_get(row, channel).value);

    stream->counted[channel] += added;
    return (double)added;
}

/* Release the memory of a GPU's or a meter's coverage. */
void coverage_free(struct coverage *coverage);

#endif
