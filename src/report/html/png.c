#include "report/html/png.h"

#include <endian.h>
#include <zlib.h>

#include "base/base64.h"

static void put_word(struct buf *out, uint64_t word)
{
    uint32_t stored = htobe32((uint32_t)word);

    buf_append(out, &stored, sizeof(stored));
}

static void put_chunk(struct buf *out, const char type[4], const void *data, size_t size)
{
    put_word(out, size);
    buf_append(out, type, 4);
    buf_append(out, data, size);
    put_word(out, crc32(crc32(0, (const Bytef *)type, 4), data, (uInt)size));
}

/* Append the chunk of pixels.  Each row starts with its filter, which is none, and a byte holds two
 * pixels, the first in its high half. */
static void put_pixels(struct buf *out, const struct png *png)
{
    size_t stride = 1 + (png->width + 1) / 2;
    uLongf size = compressBound(stride * png->height);
    AUTO_FREE uint8_t *rows = array_new(png->height, stride);
    AUTO_FREE uint8_t *packed = array_new(size, 1);

    if (!rows || !packed) {
        out->failed = true;
        return;
    }
    for (size_t y = 0; y < png->height; y++) {
        for (size_t x = 0; x < png->width; x++) {
            uint8_t pixel = png->pixels[y * png->width + x];

            if (x % 2 == 0)
                pixel = (uint8_t)(pixel << 4);
            rows[y * stride + 1 + x / 2] |= pixel;
        }
    }
    if (compress(packed, &size, rows, stride * png->height) == Z_OK)
        put_chunk(out, "IDAT", packed, size);
    else
        out->failed = true;
}

void png_put_url(struct buf *out, const struct png *png)
{
    AUTO_BUF struct buf header = {0};
    AUTO_BUF struct buf file = {0};

    put_word(&header, png->width);
    put_word(&header, png->height);
    buf_append(&header, "\4\3\0\0\0", 5); /* four bits that index a palette; not interlaced */
    buf_puts(&file, "\x89PNG\r\n\x1a\n");
    put_chunk(&file, "IHDR", header.data, header.size);
    put_chunk(&file, "PLTE", png->palette, sizeof(png->palette));
    put_chunk(&file, "tRNS", "", 1);
    put_pixels(&file, png);
    put_chunk(&file, "IEND", "", 0);
    buf_puts(out, "data:image/png;base64,");
    base64_encode(out, file.data, file.size);
    if (header.failed || file.failed)
        out->failed = true;
}
