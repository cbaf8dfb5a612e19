/* png.h - a picture of 16 colours, as a data: URL.  A heat map as SVG would take megabytes. */
#ifndef REPORT_HTML_PNG_H
#define REPORT_HTML_PNG_H

#include "base/buf.h"

enum { PNG_COLOURS = 16 };

struct png {
    size_t width, height;
    const uint8_t *pixels;           /* row by row, each an index into the palette */
    uint8_t palette[PNG_COLOURS][3]; /* the first is transparent */
};

/* Append the picture as a data: URL.  If it cannot be made, `out` is marked as failed. */
void png_put_url(struct buf *out, const struct png *png);

#endif
