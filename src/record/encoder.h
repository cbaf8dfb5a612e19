/* encoder.h - turn events into frames. */
#ifndef RECORD_ENCODER_H
#define RECORD_ENCODER_H

#include "record/delta.h"

struct encoder {
    struct sink sink;
    struct buf out; /* whole frames, which the owner takes away */

    struct buf rows; /* the payload of the frame being filled */
    struct delta delta;
    uint32_t sequence;
    unsigned marks_ahead_of_rows;
    bool layout_sent[SERIES_KIND_COUNT];
    json_t *run;
    json_t *declarations; /* of the open series, but for processes */
};

/* Start an encoder, which takes events through its `sink`.  Release it with encoder_free(). */
void encoder_init(struct encoder *encoder);
void encoder_free(struct encoder *encoder);

/* Put the rows that have gathered into `out`, as a frame.  A fact goes there at once, but rows
 * gather until their frame is full or this is called. */
void encoder_flush(struct encoder *encoder);

/* Say again what the rows cannot be read without, so that losing one copy loses no totals. */
void encoder_repeat_declarations(struct encoder *encoder);

#endif
