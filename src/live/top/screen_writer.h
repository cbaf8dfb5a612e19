/* screen_writer.h - writing lines of styled text on a canvas of any width.  It escapes all that it
 * is given, and cuts what does not fit. */
#ifndef LIVE_TOP_SCREEN_WRITER_H
#define LIVE_TOP_SCREEN_WRITER_H

#include "live/top/top.h"

struct screen_writer {
    const struct top_canvas *canvas;
    size_t line, column;
};

size_t screen_room(const struct screen_writer *writer);
void screen_put(struct screen_writer *writer, enum page_style style, const char *text);

/* In a field of this width, of which one column stays blank: the last, or on the right the first.
 */
void screen_left(struct screen_writer *writer, enum page_style style, const char *text,
                 size_t width);
void screen_right(struct screen_writer *writer, enum page_style style, const char *text,
                  size_t width);

/* Over as many lines as it takes, each from the present column; then a new line. */
void screen_wrap(struct screen_writer *writer, enum page_style style, const char *text);

void screen_newline(struct screen_writer *writer);

#endif
