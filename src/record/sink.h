/* sink.h - a recording as a stream of events, and whatever receives them.
 *
 * Samplers and the decoder produce events; the encoder and the report's tally receive them.  So a
 * summary is computed by the same code during a run and from a file.
 */
#ifndef RECORD_SINK_H
#define RECORD_SINK_H

#include "base/finding.h"
#include "record/schema.h"

/* These numbers are stored.  Every type but FRAME_ROWS holds a JSON object: a "fact". */
enum frame_type {
    FRAME_RUN = 1,    /* the command, the node, and the pairing of the two clocks */
    FRAME_LAYOUT = 2, /* the channels of one kind of series; never reaches a sink */
    FRAME_SERIES = 3, /* comes before the series' first row */
    FRAME_ROWS = 4,
    FRAME_MARK = 5,
    FRAME_NOTE = 6,        /* why something is missing or doubtful */
    FRAME_EXIT = 7,        /* the command has ended; the last rows follow */
    FRAME_END = 8,         /* a clean finish */
    FRAME_ACK = 9,         /* from a sampler to its supervisor; never in a file */
    FRAME_JOB = 10,        /* what Slurm says of the job; a later one adds to an earlier */
    FRAME_TASK_EXIT = 11,  /* a task that we only followed has ended, and this is how */
    FRAME_CAP = 12,        /* a cap on one GPU's memory; a later one raises an earlier's figures */
    FRAME_SUSPENSION = 13, /* Slurm has suspended the job, or resumed it */
    FRAME_BRIEF_STEP = 14, /* a step that was over before any of its tasks was seen */
    FRAME_TYPE_END
};

/* Times beyond this are damage.  The bound keeps sums and differences of times from overflowing. */
#define RECORD_MAX_TIME_US (INT64_C(1) << 53)

struct row {
    uint32_t series;
    int64_t time_us;  /* monotonic */
    uint64_t present; /* a bit for each channel; none at all closes the series */
    uint64_t values[MAX_CHANNELS];
};

/* Put a reading in a channel of the row.  An unknown reading leaves the row as it is. */
static inline void row_set(struct row *row, size_t channel, struct reading reading)
{
    if (reading.known) {
        row->present |= UINT64_C(1) << channel;
        row->values[channel] = reading.value;
    }
}

/* Return a channel of the row, which is unknown if the row lacks it. */
static inline struct reading row_get(const struct row *row, size_t channel)
{
    if ((row->present >> channel) & 1)
        return reading_of(row->values[channel]);
    return (struct reading){0};
}

/* A receiver of events has this as the first member of its own struct.  One that keeps `body` takes
 * a reference. */
struct sink {
    void (*fact)(struct sink *sink, enum frame_type type, json_t *body);
    void (*row)(struct sink *sink, const struct row *row);
};

/* A tee passes every event to two sinks. */
struct tee {
    struct sink sink;
    struct sink *first, *second;
};

/* Start a tee, and return the sink that feeds it. */
struct sink *tee_init(struct tee *tee, struct sink *first, struct sink *second);

/* Send a fact and release it.  NULL, from a failed allocation, is dropped. */
void sink_give(struct sink *sink, enum frame_type type, json_t *body);

/* Declare a series with these attributes, and release them. */
void sink_series(struct sink *sink, uint32_t series, enum series_kind kind, json_t *attributes);

/* A note is a finding in JSON.  With SEVERITY_WARN the user should read it.  With SEVERITY_OK it
 * explains a null that most users expect, such as no Lustre on a laptop. */
extern const struct finding_words note_words;

/* Send a FRAME_NOTE with this text.  `id` is stable: scripts match on it. */
void sink_note(struct sink *sink, enum severity level, const char *id, const char *fmt, ...)
    PRINTF(4, 5);

/* Append a note to a JSON array. */
void notes_add(json_t *list, enum severity level, const char *id, const char *fmt, ...)
    PRINTF(4, 5);

/* Return true unless a note's level is "info". */
bool note_is_warning(const json_t *note);

/* Return true if a fact's member is this text, or the same text as another fact's.  A missing
 * member is "". */
bool fact_says(const json_t *body, const char *key, const char *text);
bool facts_agree(const json_t *a, const json_t *b, const char *key);

static inline bool fact_is_true(const json_t *body, const char *key)
{
    return json_is_true(json_object_get(body, key));
}

/* Return a member of a fact that is a time, or -1 if it is missing or absurd. */
int64_t fact_time_us(const json_t *body, const char *key);

#endif
