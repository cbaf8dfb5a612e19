#include "record/frame.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

/* As in PNG, the first byte and the line ending catch a transfer in text mode. */
static const uint8_t magic[8] = {0x89, 'G', 'P', 'U', 'W', 'D', '\r', '\n'};

/* 0xf5 and 0xc1 never occur in UTF-8, so no JSON payload holds the sync word. */
static const uint8_t sync_word[4] = {0xf5, 'g', 'w', 0xc1};

enum { LINE_ENDING_AT = 6 };                                 /* in the file's header */
enum { TYPE_AND_SIZE_AT = 4, SEQUENCE_AT = 8, CRC_AT = 12 }; /* in a frame's header */

static void put_u32(uint8_t *at, uint32_t value)
{
    value = htole32(value);
    memcpy(at, &value, sizeof(value));
}

static uint32_t get_u32(const uint8_t *at)
{
    uint32_t value;

    memcpy(&value, at, sizeof(value));
    return le32toh(value);
}

void record_header_make(uint8_t header[RECORD_HEADER_SIZE])
{
    memcpy(header, magic, sizeof(magic));
    put_u32(header + sizeof(magic), RECORD_VERSION);
}

int record_header_check(const uint8_t *data, size_t size, struct err *err)
{
    if (size == 0)
        return err_set(err, 0, "the file is empty (was the disk full?)");
    if (size > LINE_ENDING_AT && memcmp(data, magic, LINE_ENDING_AT) == 0 &&
        data[LINE_ENDING_AT] != magic[LINE_ENDING_AT])
        return err_set(err, 0, "its line endings were converted; copy it again in binary mode");
    if (memcmp(data, magic, MIN(size, sizeof(magic))) != 0)
        return err_set(err, 0, "it is not a gpuward recording");
    if (size < RECORD_HEADER_SIZE)
        return err_set(err, 0, "the file is cut short inside its header");

    uint32_t version = get_u32(data + sizeof(magic));
    if (version != RECORD_VERSION)
        return err_set(err, 0,
                       "it has format version %u, and this gpuward reads version %d; use a "
                       "newer gpuward",
                       version, RECORD_VERSION);
    return 0;
}

/* Return the CRC-32 of a frame's type, size, sequence number and payload. */
static uint32_t checksum(const uint8_t *header, const uint8_t *payload, size_t size)
{
    uLong crc = crc32(0, header + TYPE_AND_SIZE_AT, CRC_AT - TYPE_AND_SIZE_AT);

    /* An empty payload may be NULL, for which crc32() would start again. */
    if (size > 0)
        crc = crc32(crc, payload, (uInt)size);
    return (uint32_t)crc;
}

void frame_append(struct buf *out, const struct frame *frame)
{
    uint8_t header[FRAME_HEADER_SIZE];

    memcpy(header, sync_word, sizeof(sync_word));
    put_u32(header + TYPE_AND_SIZE_AT, (uint32_t)frame->size << 8 | frame->type);
    put_u32(header + SEQUENCE_AT, frame->sequence);
    put_u32(header + CRC_AT, checksum(header, frame->payload, frame->size));
    buf_append(out, header, sizeof(header));
    buf_append(out, frame->payload, frame->size);
}

bool frame_find(const uint8_t *data, size_t size, bool at_end, struct frame *frame, size_t *skipped)
{
    size_t at = 0;

    for (; size - at >= FRAME_HEADER_SIZE; at++) {
        const uint8_t *header = data + at;

        if (memcmp(header, sync_word, sizeof(sync_word)) != 0)
            continue;
        *frame = (struct frame){
            .type = header[TYPE_AND_SIZE_AT],
            .sequence = get_u32(header + SEQUENCE_AT),
            .payload = header + FRAME_HEADER_SIZE,
            .size = get_u32(header + TYPE_AND_SIZE_AT) >> 8,
        };
        if (frame->size > FRAME_MAX_PAYLOAD)
            continue;
        if (frame->size > size - at - FRAME_HEADER_SIZE) {
            if (at_end)
                continue;
            break;
        }
        if (checksum(header, frame->payload, frame->size) == get_u32(header + CRC_AT)) {
            *skipped = at;
            return true;
        }
    }
    *skipped = at;
    return false;
}
