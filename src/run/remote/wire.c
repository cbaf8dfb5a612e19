#include "run/remote/wire.h"

#include <string.h>

#include "base/fs.h"
#include "base/text.h"

enum { BYTES_PER_LINE = 690 };

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void wire_encode(const char *node, const void *data, size_t size, struct buf *out)
{
    const uint8_t *bytes = data;

    for (size_t from = 0; from < size; from += BYTES_PER_LINE) {
        char text[BYTES_PER_LINE * 4 / 3 + 2], *to = text;
        unsigned bits = 0, count = 0;

        for (size_t i = from; i < MIN(size, from + BYTES_PER_LINE); i++)
            for (bits = bits << 8 | bytes[i], count += 8; count >= 6; count -= 6)
                *to++ = digits[bits >> (count - 6) & 63];
        if (count > 0)
            *to++ = digits[bits << (6 - count) & 63];
        buf_printf(out, "gw %s %.*s\n", node, (int)(to - text), text);
    }
}

int wire_send(int fd, const char *node, struct encoder *encoder)
{
    AUTO_BUF struct buf lines = {0};

    encoder_flush(encoder);
    wire_encode(node, encoder->out.data, encoder->out.size, &lines);
    buf_consume(&encoder->out, SIZE_MAX);
    return fs_write_all(fd, lines.data, lines.size);
}

bool wire_decode(char *line, const char **node, const void **data, size_t *size)
{
    static uint8_t values[256]; /* one more than each digit's */
    char *text = text_after(line, "gw ") ? strchr(line + strlen("gw "), ' ') : NULL;
    unsigned bits = 0, count = 0;

    if (!text)
        return false;
    for (size_t i = 0; i < 64 && !values['/']; i++)
        values[(uint8_t)digits[i]] = (uint8_t)(i + 1);
    *text++ = '\0';
    *node = line + strlen("gw ");
    *data = text;
    *size = 0;
    for (const char *at = text; *at; at++) {
        if (!values[(uint8_t)*at])
            return false;
        bits = bits << 6 | (values[(uint8_t)*at] - 1U);
        if ((count += 6) >= 8)
            text[(*size)++] = (char)(bits >> (count -= 8));
    }
    return true;
}
