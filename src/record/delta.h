/* delta.h - a row as its difference from the same series' row before it in the frame. */
#ifndef RECORD_DELTA_H
#define RECORD_DELTA_H

#include "base/idmap.h"
#include "record/frame.h"
#include "record/sink.h"

enum { DELTA_MAX_ROW_SIZE = (4 + MAX_CHANNELS) * VARINT_MAX_SIZE };

/* What the encoder and the decoder each remember of the frame they are in. */
struct delta {
    struct idmap series; /* of struct delta_series */
    uint64_t frame;      /* counts frames, so that starting one clears nothing */
    uint64_t time_us;
};

/* Declare a series.  Encoding and decoding both ignore one until it is declared, and forget it when
 * it closes.  Return false, having done nothing, if it is declared already or memory runs out. */
bool delta_declare(struct delta *delta, uint32_t series, enum series_kind kind,
                   size_t channel_count);

/* Start a frame, in which the first row of each series is a difference from zeros. */
void delta_start_frame(struct delta *delta);

/* Write a row to `out`, and return the bytes used: 0 if its series is not declared. */
size_t delta_encode(struct delta *delta, const struct row *row, uint8_t out[DELTA_MAX_ROW_SIZE]);

/* Read one row, and move *at past it.  Return false if it is malformed.  *kind is
 * SERIES_KIND_COUNT, and the row is not set, if its series is not declared. */
bool delta_decode(struct delta *delta, const uint8_t **at, const uint8_t *end, struct row *row,
                  enum series_kind *kind);

/* Forget every series. */
void delta_free(struct delta *delta);

#endif
