/* decoder.h - turn frames back into events, whatever has happened to the bytes. */
#ifndef RECORD_DECODER_H
#define RECORD_DECODER_H

#include "record/delta.h"

struct decoder_damage {
    uint64_t lost_frames;   /* missing from the sequence, or sound but unreadable */
    uint64_t skipped_bytes; /* between sound frames; a tail cut short is not counted */
};

struct decoder {
    struct sink *sink;
    struct decoder_damage damage;
    uint32_t skipped_types; /* for the caller to set: a bit for each unwanted type of frame */

    struct buf pending;
    uint64_t pending_skipped;
    uint32_t next_sequence;
    struct delta delta;
    struct decoder_layout {
        size_t channel_count; /* in the file; 0 until it is declared */
        bool in_our_order;
        uint8_t ours[MAX_CHANNELS]; /* our index for each, or MAX_CHANNELS if we have none */
    } layouts[SERIES_KIND_COUNT];
};

/* Start a decoder that sends events to `sink`.  The sink gets each series once however often it is
 * declared, and rows only of declared series, with their channels in the order of schema.h.  What a
 * later release added is left out. */
void decoder_init(struct decoder *decoder, struct sink *sink);

/* Decode more of the bytes after the file header, which may come in pieces of any size.  What
 * cannot be read is skipped, and counted in `damage`. */
void decoder_feed(struct decoder *decoder, const void *data, size_t size);

/* Deliver what can still be found now that no more bytes will come, and free everything. */
void decoder_finish(struct decoder *decoder);

#endif
