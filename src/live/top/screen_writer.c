#include "live/top/screen_writer.h"

#include <string.h>

#include "base/escape.h"

enum { ELLIPSIS_COLUMNS = 3 };

size_t pen_room(const struct pen *pen)
{
    return rise(pen->column, pen->canvas->columns);
}

static void emit(struct pen *pen, enum page_style style, const struct buf *safe)
{
    size_t columns = escape_columns(buf_text(safe), safe->size);

    if (columns > 0 && columns <= pen_room(pen))
        pen->canvas->put(pen->canvas->arg, pen->line, style, buf_text(safe));
    pen->column += columns;
}

static void pad(struct pen *pen, size_t columns)
{
    AUTO_BUF struct buf blanks = {0};

    buf_repeat(&blanks, ' ', MIN(columns, pen_room(pen)));
    emit(pen, PAGE_PLAIN, &blanks);
}

static void put_within(struct pen *pen, enum page_style style, const char *text, size_t most)
{
    AUTO_BUF struct buf safe = {0};

    escape_terminal(&safe, text, MAX(MIN(most, pen_room(pen)), ELLIPSIS_COLUMNS));
    emit(pen, style, &safe);
}

void pen_put(struct pen *pen, enum page_style style, const char *text)
{
    put_within(pen, style, text, SIZE_MAX);
}

void pen_left(struct pen *pen, enum page_style style, const char *text, size_t width)
{
    size_t end = pen->column + width;

    put_within(pen, style, text, width - 1);
    pad(pen, rise(pen->column, end));
}

/* A figure is shown whole or not at all. */
void pen_right(struct pen *pen, enum page_style style, const char *text, size_t width)
{
    AUTO_BUF struct buf safe = {0};

    escape_terminal(&safe, text, SIZE_MAX);
    pad(pen, MAX(rise(escape_columns(buf_text(&safe), safe.size), width), 1));
    emit(pen, style, &safe);
}

void pen_wrap(struct pen *pen, enum page_style style, const char *text)
{
    size_t indent = pen->column;

    while (*text) {
        AUTO_BUF struct buf word = {0};
        size_t length = strcspn(text, " ");

        buf_append(&word, text, length);
        if (pen->column > indent && escape_columns(text, length) >= pen_room(pen)) {
            pen_newline(pen);
            pad(pen, indent);
        } else if (pen->column > indent) {
            pad(pen, 1);
        }
        pen_put(pen, style, buf_text(&word));
        text += length + strspn(text + length, " ");
    }
    pen_newline(pen);
}

void pen_newline(struct pen *pen)
{
    pen->line++;
    pen->column = 0;
}
