#include "base/page.h"

#include <string.h>
#include <unistd.h>

#include "base/escape.h"

enum { COLUMN_GAP = 2, NARROWEST_COLUMN = 8 };

bool page_colour_allowed(int fd)
{
    const char *no_color = getenv("NO_COLOR"), *term = getenv("TERM");

    return !(no_color && *no_color) && term && strcmp(term, "dumb") != 0 && isatty(fd);
}

static void put_escaped(struct page *page, enum page_style style, const char *text, size_t size)
{
    static const char *const codes[] = {[PAGE_BOLD] = "1",
                                        [PAGE_DIM] = "2",
                                        [PAGE_RED] = "1;31",
                                        [PAGE_GREEN] = "32",
                                        [PAGE_YELLOW] = "33"};

    if (page->colour && style != PAGE_PLAIN && size > 0)
        buf_printf(&page->text, "\033[%sm%.*s\033[0m", codes[style], (int)size, text);
    else
        buf_append(&page->text, text, size);
}

static size_t current_column(const struct page *page)
{
    const char *text = buf_text(&page->text), *newline = memrchr(text, '\n', page->text.size);
    const char *line = newline ? newline + 1 : text;

    return escape_columns(line, strlen(line));
}

static void put_field(struct page *page, enum page_style style, const char *text, size_t least,
                      size_t most, bool right_aligned)
{
    AUTO_BUF struct buf safe = {0};

    escape_terminal(&safe, text, most);
    size_t padding = rise(escape_columns(buf_text(&safe), safe.size), least);
    buf_repeat(&page->text, ' ', right_aligned ? padding : 0);
    put_escaped(page, style, buf_text(&safe), safe.size);
    buf_repeat(&page->text, ' ', right_aligned ? 0 : padding);
}

void page_put(struct page *page, enum page_style style, const char *text, size_t columns)
{
    put_field(page, style, text, columns, SIZE_MAX, false);
}

void page_newline(struct page *page)
{
    while (page->text.size > 0 && page->text.data[page->text.size - 1] == ' ')
        page->text.size--;
    buf_puts(&page->text, "\n");
}

/* Bytes of `text` that fit in `room` columns, ending at a word; at least one word. */
static size_t fitting_words(const char *text, size_t room)
{
    size_t fits = strcspn(text, " ");

    while (text[fits]) {
        size_t next = fits + 1 + strcspn(text + fits + 1, " ");

        if (escape_columns(text, next) > room)
            break;
        fits = next;
    }
    return fits;
}

void page_wrap(struct page *page, enum page_style style, size_t indent, const char *text)
{
    AUTO_BUF struct buf safe = {0};

    escape_terminal(&safe, text, SIZE_MAX);
    const char *rest = buf_text(&safe);
    do {
        size_t column = current_column(page);
        size_t size = fitting_words(rest, rise(MAX(column, indent), PAGE_COLUMNS));

        buf_repeat(&page->text, ' ', rise(column, indent));
        put_escaped(page, style, rest, size);
        page_newline(page);
        rest += size + strspn(rest + size, " ");
    } while (*rest);
}

void page_table_add(struct page_table *table, const char *cell)
{
    buf_append(&table->cells, cell, strlen(cell) + 1);
}

static size_t next_column(const struct page_table *table, size_t i)
{
    return i + 1 < table->column_count ? i + 1 : 0;
}

static void measure_columns(const struct page_table *table, size_t *widths)
{
    size_t total = COLUMN_GAP * (table->column_count - 1);

    for (size_t i = 0; i < table->column_count; i++)
        widths[i] = strlen(table->columns[i].title);
    for (size_t at = 0, i = 0; at < table->cells.size; i = next_column(table, i)) {
        AUTO_BUF struct buf safe = {0};

        escape_terminal(&safe, table->cells.data + at, SIZE_MAX);
        widths[i] = MAX(widths[i], escape_columns(buf_text(&safe), safe.size));
        at += strlen(table->cells.data + at) + 1;
    }
    for (size_t i = 0; i < table->column_count; i++)
        total += widths[i];
    for (size_t i = 0; i < table->column_count; i++) {
        size_t spare = table->columns[i].shrinks ? rise(NARROWEST_COLUMN, widths[i]) : 0;
        size_t given = MIN(spare, rise(PAGE_COLUMNS, total));

        widths[i] -= given;
        total -= given;
    }
}

static void put_cell(struct page *page, const struct page_table *table, size_t i, size_t width,
                     enum page_style style, const char *text)
{
    put_field(page, style, text, width, width, table->columns[i].right_aligned);
    buf_repeat(&page->text, ' ', COLUMN_GAP);
    if (i + 1 == table->column_count)
        page_newline(page);
}

void page_table(struct page *page, struct page_table *table)
{
    size_t widths[PAGE_MAX_TABLE_COLUMNS] = {0};

    measure_columns(table, widths);
    for (size_t i = 0; i < table->column_count; i++)
        put_cell(page, table, i, widths[i], PAGE_BOLD, table->columns[i].title);
    for (size_t at = 0, i = 0; at < table->cells.size; i = next_column(table, i)) {
        put_cell(page, table, i, widths[i], PAGE_PLAIN, table->cells.data + at);
        at += strlen(table->cells.data + at) + 1;
    }
    buf_free(&table->cells);
}
