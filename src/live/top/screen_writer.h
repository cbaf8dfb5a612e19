/* screen_writer.h - writing lines of styled text on a canvas of any width.  It escapes all that it
 * is given, and cuts what does not fit. */
#ifndef LIVE_TOP_SCREEN_WRITER_H
#define LIVE_TOP_SCREEN_WRITER_H

#include "live/top/top.h"

struct pen {
    const struct top_canvas *canvas;
    size_t line, column;
};

size_t pen_room(const struct pen *pen);
void pen_put(struct pen *pen, enum page_style style, const char *text);

/* In a field of this width, of which one column stays blank: the last, or on the right the first.
 */
void pen_left(struct pen *pen, enum page_style style, const char *text, size_t width);
void pen_right(struct pen *pen, enum page_style style, const char *text, size_t width);

/* Over as many lines as it takes, each from the present column; then a new line. */
void pen_wrap(struct pen *pen, enum page_style style, const char *text);

void pen_newline(struct pen *pen);

#endif
