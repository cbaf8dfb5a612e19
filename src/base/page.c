#include "base/page.h"

#include <string.h>
#include <unistd.h>

#include "base/escape.h"

enum { COLUMN_GAP = 2, NARROWEST_COLUMN = 8 };

bool page_colour_allowed(int fd)
{
    const char *no_color = getenv("NO_COLOR");
    const char *term = getenv("TERM");

    if (no_color && *no_color)
        return false;
    if (!term || strcmp(term, "dumb") == 0)
        return false;
    return isatty(fd);
}

/* Append text that is already escaped, in its style if the page has colour. */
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

size_t page_current_column(const struct page *page)
{
    const char *line = buf_text(&page->text);
    const char *newline = memrchr(line, '\n', page->text.size);

    if (newline)
        line = newline + 1;
    return escape_columns(line, strlen(line));
}

/* Escape `text` and append it, padded to `least` columns and cut to `most`. */
static void put_field(struct page *page, enum page_style style, const char *text, size_t least,
                      size_t most, bool right_aligned)
{
    AUTO_BUF struct buf safe = {0};

    escape_terminal(&safe, text, most);
    size_t padding = rise(escape_columns(buf_text(&safe), safe.size), least);
    if (right_aligned)
        buf_repeat(&page->text, ' ', padding);
    put_escaped(page, style, buf_text(&safe), safe.size);
    if (!right_aligned)
        buf_repeat(&page->text, ' ', padding);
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

/* Return how many bytes of `text` fit in `room` columns, in whole words.  The first word always
 * counts. */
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
        size_t column = page_current_column(page);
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

void page_table_add_known(struct page_table *table, const char *cell)
{
    if (*cell)
        page_table_add(table, cell);
    else
        page_table_add(table, "-");
}

static size_t next_column(const struct page_table *table, size_t i)
{
    if (i + 1 < table->column_count)
        return i + 1;
    return 0;
}

/* Set each column's width to that of its widest cell or its title. */
static void measure_columns(const struct page_table *table, size_t *widths)
{
    size_t column = 0;
    size_t at = 0;

    for (size_t i = 0; i < table->column_count; i++)
        widths[i] = strlen(table->columns[i].title);
    while (at < table->cells.size) {
        AUTO_BUF struct buf safe = {0};
        const char *cell = table->cells.data + at;

        escape_terminal(&safe, cell, SIZE_MAX);
        widths[column] = MAX(widths[column], escape_columns(buf_text(&safe), safe.size));
        at += strlen(cell) + 1;
        column = next_column(table, column);
    }
}

/* Narrow the columns that may shrink, from the left, until the table fits the page. */
static void shrink_columns(const struct page_table *table, size_t *widths)
{
    size_t total = COLUMN_GAP * (table->column_count - 1);

    for (size_t i = 0; i < table->column_count; i++)
        total += widths[i];
    for (size_t i = 0; i < table->column_count; i++) {
        if (!table->columns[i].shrinks)
            continue;

        size_t spare = rise(NARROWEST_COLUMN, widths[i]);
        size_t given = MIN(spare, rise(PAGE_COLUMNS, total));
        widths[i] -= given;
        total -= given;
    }
}

/* Append a cell of column `i`, and end the line after the last column. */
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
    size_t column = 0;
    size_t at = 0;

    measure_columns(table, widths);
    shrink_columns(table, widths);
    for (size_t i = 0; i < table->column_count; i++)
        put_cell(page, table, i, widths[i], PAGE_BOLD, table->columns[i].title);
    while (at < table->cells.size) {
        const char *cell = table->cells.data + at;

        put_cell(page, table, column, widths[column], PAGE_PLAIN, cell);
        at += strlen(cell) + 1;
        column = next_column(table, column);
    }
    buf_free(&table->cells);
}
