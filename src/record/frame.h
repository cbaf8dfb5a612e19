/* frame.h - the bytes of a recording: file header, frames and variable-length integers.
 * docs/recording-format.md is the specification. */
#ifndef RECORD_FRAME_H
#define RECORD_FRAME_H

#include "base/buf.h"
#include "base/err.h"

enum {
    RECORD_VERSION = 1,
    RECORD_HEADER_SIZE = 12,
    FRAME_HEADER_SIZE = 16,
    FRAME_MAX_PAYLOAD = 256 * 1024,
    VARINT_MAX_SIZE = 10,
};

/* Write the bytes that every file of a recording starts with. */
void record_header_make(uint8_t header[RECORD_HEADER_SIZE]);

/* Check the first bytes of a file.  If they are no header that we can read, fail with what the file
 * is instead: empty, cut short, foreign or too new. */
int record_header_check(const uint8_t *data, size_t size, struct err *err);

struct frame {
    uint8_t type;
    uint32_t sequence;
    const uint8_t *payload;
    size_t size;
};

/* Append a frame's header, with its checksum, and its payload to `out`. */
void frame_append(struct buf *out, const struct frame *frame);

/* Find the first sound frame in `data`, and set *skipped to the bytes of damage before it.  Returns
 * false if there is none yet; the bytes after *skipped may then be the start of one.  With
 * `at_end`, no more will come, so a frame that is cut short is searched like other damage. */
bool frame_find(const uint8_t *data, size_t size, bool at_end, struct frame *frame,
                size_t *skipped);

/* Write a number, seven bits to a byte, and return the place after it. */
static inline uint8_t *varint_put(uint8_t *at, uint64_t value)
{
    while (value >= 0x80) {
        *at++ = (uint8_t)(value | 0x80);
        value >>= 7;
    }
    *at++ = (uint8_t)value;
    return at;
}

/* Read a number, and move *at past it.  Return false if it runs past `end` or is too long. */
static inline bool varint_take(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = **at;

        (*at)++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Map a wrapped difference to a number that is small when the difference is, of either sign. */
static inline uint64_t zigzag_encode(uint64_t difference)
{
    return (difference << 1) ^ -(difference >> 63);
}

/* Undo zigzag_encode(). */
static inline uint64_t zigzag_decode(uint64_t value)
{
    return (value >> 1) ^ -(value & 1);
}

#endif
