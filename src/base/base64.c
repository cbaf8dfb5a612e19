#include "base/base64.h"

enum { DIGIT_BITS = 6, DIGIT_COUNT = 64, DIGIT_MASK = DIGIT_COUNT - 1 };

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode_unpadded(struct buf *out, const void *data, size_t size)
{
    const uint8_t *bytes = data;
    char block[1024];
    size_t length = 0;
    unsigned bits = 0;
    unsigned bit_count = 0;

    for (size_t i = 0; i < size; i++) {
        bits = bits << 8 | bytes[i];
        bit_count += 8;
        while (bit_count >= DIGIT_BITS) {
            bit_count -= DIGIT_BITS;
            block[length++] = digits[bits >> bit_count & DIGIT_MASK];
        }
        if (length + 2 > sizeof(block)) { /* a byte makes two digits at most */
            buf_append(out, block, length);
            length = 0;
        }
    }
    if (bit_count > 0)
        block[length++] = digits[bits << (DIGIT_BITS - bit_count) & DIGIT_MASK];
    if (length > 0)
        buf_append(out, block, length);
}

void base64_encode(struct buf *out, const void *data, size_t size)
{
    base64_encode_unpadded(out, data, size);
    buf_repeat(out, '=', (3 - size % 3) % 3);
}

/* Return a table that has, for each digit, one more than its value, and 0 for any other byte. */
static const uint8_t *digit_values(void)
{
    static uint8_t values[256];

    if (values['A'] == 0) {
        for (size_t i = 0; i < DIGIT_COUNT; i++)
            values[(uint8_t)digits[i]] = (uint8_t)(i + 1);
    }
    return values;
}

ssize_t base64_decode_unpadded(char *text)
{
    const uint8_t *values = digit_values();
    ssize_t size = 0;
    unsigned bits = 0;
    unsigned bit_count = 0;

    for (const char *at = text; *at; at++) {
        unsigned value = values[(uint8_t)*at];

        if (value == 0)
            return -1;
        bits = bits << DIGIT_BITS | (value - 1);
        bit_count += DIGIT_BITS;
        if (bit_count >= 8) {
            bit_count -= 8;
            text[size++] = (char)(bits >> bit_count);
        }
    }
    return size;
}
