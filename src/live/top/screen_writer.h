/* screen_writer.h - write lines of styled text on a canvas of any width.  It escapes all that it
 * is given, and cuts what does not fit. */
#ifndef LIVE_TOP_SCREEN_WRITER_H
#define LIVE_TOP_SCREEN_WRITER_H

#include "live/top/top.h"

struct screen_writer {
    const struct top_canvas *canvas;
    size_t line, column;
};

/* Return how many columns are left in the current line. */
size_t screen_room(const struct screen_writer *writer);

/* Append `text` to the current line. */
void screen_put(struct screen_writer *writer, enum page_style style, const char *text);

/* Append `text` at the left of a field of this width, cut so that the last column stays blank. */
void screen_left(struct screen_writer *writer, enum page_style style, const char *text,
                 size_t width);

/* Append `text` at the right of such a field, after at least one blank.  It is for figures, so it
 * is shown whole or not at all. */
void screen_right(struct screen_writer *writer, enum page_style style, const char *text,
                  size_t width);

/* Append `text` over as many lines as it takes, each from the present column, and end the line. */
void screen_wrap(struct screen_writer *writer, enum page_style style, const char *text);

/* End the current line. */
void screen_newline(struct screen_writer *writer);

#endif
