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

/* Encoding and decoding both ignore a series until it is declared, and forget it when it closes.
 * Declaring one twice does nothing, and returns false. */
bool delta_declare(struct delta *delta, uint32_t series, enum series_kind kind,
                   size_t channel_count);

void delta_start_frame(struct delta *delta);

/* Returns the bytes used. */
size_t delta_encode(struct delta *delta, const struct row *row, uint8_t out[DELTA_MAX_ROW_SIZE]);

/* Moves *at past one row; false if it is malformed.  *kind is SERIES_KIND_COUNT, and the row is
 * meaningless, if its series is not declared. */
bool delta_decode(struct delta *delta, const uint8_t **at, const uint8_t *end, struct row *row,
                  enum series_kind *kind);

void delta_free(struct delta *delta);

#endif
