#include "live/top/screen_writer.h"

#include <string.h>

#include "base/escape.h"

enum { ELLIPSIS_COLUMNS = 3 };

size_t screen_room(const struct screen_writer *writer)
{
    return rise(writer->column, writer->canvas->columns);
}

/* Pass escaped text to the canvas if all of it fits, and move on by its width either way. */
static void emit(struct screen_writer *writer, enum page_style style, const struct buf *safe)
{
    size_t columns = escape_columns(buf_text(safe), safe->size);

    if (columns > 0 && columns <= screen_room(writer))
        writer->canvas->put(writer->canvas->arg, writer->line, style, buf_text(safe));
    writer->column += columns;
}

static void pad(struct screen_writer *writer, size_t columns)
{
    AUTO_BUF struct buf blanks = {0};

    buf_repeat(&blanks, ' ', MIN(columns, screen_room(writer)));
    emit(writer, PAGE_PLAIN, &blanks);
}

/* Append `text`, cut to `most` columns or to the end of the line. */
static void put_within(struct screen_writer *writer, enum page_style style, const char *text,
                       size_t most)
{
    size_t room = MIN(most, screen_room(writer));
    AUTO_BUF struct buf safe = {0};

    escape_terminal(&safe, text, MAX(room, ELLIPSIS_COLUMNS));
    emit(writer, style, &safe);
}

void screen_put(struct screen_writer *writer, enum page_style style, const char *text)
{
    put_within(writer, style, text, SIZE_MAX);
}

void screen_left(struct screen_writer *writer, enum page_style style, const char *text,
                 size_t width)
{
    size_t end = writer->column + width;

    put_within(writer, style, text, width - 1);
    pad(writer, rise(writer->column, end));
}

void screen_right(struct screen_writer *writer, enum page_style style, const char *text,
                  size_t width)
{
    AUTO_BUF struct buf safe = {0};

    escape_terminal(&safe, text, SIZE_MAX);

    size_t blanks = rise(escape_columns(buf_text(&safe), safe.size), width);
    pad(writer, MAX(blanks, 1));
    emit(writer, style, &safe);
}

void screen_wrap(struct screen_writer *writer, enum page_style style, const char *text)
{
    size_t indent = writer->column;

    while (*text) {
        AUTO_BUF struct buf word = {0};
        size_t length = strcspn(text, " ");

        buf_append(&word, text, length);
        if (writer->column > indent && escape_columns(text, length) >= screen_room(writer)) {
            screen_newline(writer);
            pad(writer, indent);
        } else if (writer->column > indent) {
            pad(writer, 1);
        }
        screen_put(writer, style, buf_text(&word));
        text += length + strspn(text + length, " ");
    }
    screen_newline(writer);
}

void screen_newline(struct screen_writer *writer)
{
    writer->line++;
    writer->column = 0;
}
