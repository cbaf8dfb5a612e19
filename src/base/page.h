/* page.h - lay out text for a terminal of 80 columns: paragraphs and tables.
 *
 * Everything that passes through here is escaped, so it may hold users' text.
 */
#ifndef BASE_PAGE_H
#define BASE_PAGE_H

#include "base/buf.h"

enum { PAGE_COLUMNS = 80, PAGE_MAX_TABLE_COLUMNS = 12 };

enum page_style { PAGE_PLAIN, PAGE_BOLD, PAGE_DIM, PAGE_RED, PAGE_GREEN, PAGE_YELLOW };

struct page {
    struct buf text;
    bool colour;
};

/* Return true if what is written to `fd` may have colour. */
bool page_colour_allowed(int fd);

/* Return how many columns the current line has so far. */
size_t page_current_column(const struct page *page);

/* Append `text` to the current line, padded to at least `columns`. */
void page_put(struct page *page, enum page_style style, const char *text, size_t columns);

/* Continue the current line with `text`, wrapped at spaces to lines that start at column `indent`,
 * and end the line.  A word too long for any line, such as a path, is left whole. */
void page_wrap(struct page *page, enum page_style style, size_t indent, const char *text);

/* End the current line, without its trailing spaces. */
void page_newline(struct page *page);

struct page_column {
    const char *title;
    bool right_aligned;
    bool shrinks; /* gives way when the table is too wide */
};

/* Set `columns` and `column_count`, add cells row by row, then pass it to page_table(). */
struct page_table {
    struct page_column columns[PAGE_MAX_TABLE_COLUMNS];
    size_t column_count;
    struct buf cells; /* each ends with a NUL */
};

/* Append the next cell to the table. */
void page_table_add(struct page_table *table, const char *cell);

/* Do the same, with "-" for empty text, which stands for unknown. */
void page_table_add_known(struct page_table *table, const char *cell);

/* Append the table, and free its cells. */
void page_table(struct page *page, struct page_table *table);

#endif
