/* reseal.h - make a fuzzer's bytes into sound frames. */
#ifndef TESTS_RESEAL_H
#define TESTS_RESEAL_H

#include <string.h>

#include "record/frame.h"

/* A fuzzer cannot guess a checksum, so whatever lies between sync words is sealed afresh. */
static inline void reseal(const uint8_t *data, size_t size, struct buf *out)
{
    static const uint8_t sync[] = {0xf5, 'g', 'w', 0xc1};
    const uint8_t *end = data + size, *at = memmem(data, size, sync, sizeof(sync));

    for (uint32_t sequence = 0; at && end - at >= FRAME_HEADER_SIZE; sequence++) {
        const uint8_t *payload = at + FRAME_HEADER_SIZE;
        const uint8_t *next = memmem(payload, (size_t)(end - payload), sync, sizeof(sync));

        frame_append(out, &(struct frame){at[sizeof(sync)], sequence, payload,
                                          (size_t)((next ?: end) - payload)});
        at = next;
    }
}

#endif
