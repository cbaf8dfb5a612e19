#include "slurm/conf/patch.h"

#include <string.h>

#include "base/page.h"
#include "base/text.h"
#include "slurm/conf/edit.h"

enum { CONTEXT = 2 }; /* unchanged rows that a diff shows on each side of a change */

/* One physical line of the old file, the new, or both. */
struct patch_row {
    char sign;        /* as in a diff */
    const char *text; /* with its line end, if it has one */
    const struct conf_file *included;
};

struct patch_rows LIST_OF(struct patch_row);

struct conf_patch conf_patch_new(const struct conf *conf)
{
    return (struct conf_patch){
        .conf = conf,
        .replacements = arena_alloc(conf->arena, conf->lines.count * sizeof(char *)),
    };
}

const char *conf_patch_text(const struct conf_patch *patch, const struct conf_line *line)
{
    return text_or(patch->replacements[line->order], line->text);
}

void conf_patch_replace(struct conf_patch *patch, const struct conf_line *line, const char *text)
{
    if (strcmp(text, line->text) == 0)
        patch->replacements[line->order] = NULL;
    else
        patch->replacements[line->order] = text;
}

void conf_patch_add(struct conf_patch *patch, enum conf_kind kind, const char *text)
{
    list_add(patch->conf->arena, patch->additions[kind], conf_escape(patch->conf->arena, text));
}

void conf_patch_comment(struct conf_patch *patch, enum conf_kind kind, const char *text)
{
    struct arena *arena = patch->conf->arena;
    struct page page = {0};

    /* The text is wrapped with three blanks before it, and a # takes the place of the first two. */
    page_wrap(&page, PAGE_PLAIN, 3, text);

    const char *wrapped = arena_take(arena, &page.text);
    for (const char *line = wrapped; line; line = text_next_line(line)) {
        size_t length = strcspn(line, "\n");
        size_t skipped = MIN(2, length);
        const char *comment = arena_format(arena, "#%.*s", (int)(length - skipped), line + skipped);

        list_add(arena, patch->additions[kind], comment);
    }
}

/* Append a row, and return it. */
static struct patch_row *add_row(struct arena *arena, struct patch_rows *rows, char sign,
                                 const char *text)
{
    struct patch_row *row = ARENA_NEW(arena, struct patch_row);

    row->sign = sign;
    row->text = text;
    list_add(arena, *rows, row);
    return row;
}

/* Return the comments on all of a logical line's rows, each after a blank. */
static const char *comments_of(struct arena *arena, const struct conf_line *line)
{
    const char *comments = "";

    for (unsigned i = 0; i < line->row_count; i++) {
        const char *at = conf_source_row(arena, line, line->row + i);

        while (*at && *at != '#') {
            if (at[0] == '\\' && at[1])
                at++;
            at++;
        }
        if (*at)
            comments = arena_format(arena, "%s %s", comments, at);
    }
    return comments;
}

/* Append the rows that replace a line.  The first of them keeps the line's comments. */
static void add_replacement(const struct conf_patch *patch, const struct conf_line *line,
                            const char *ending, struct patch_rows *rows)
{
    struct arena *arena = patch->conf->arena;
    const char *comments = comments_of(arena, line);
    const char *text = conf_escape(arena, conf_patch_text(patch, line));

    for (const char *at = text; at && *at; at = text_next_line(at)) {
        int length = (int)strcspn(at, "\n");

        add_row(arena, rows, '+', arena_format(arena, "%.*s%s%s", length, at, comments, ending));
        comments = "";
    }
}

/* Append the rows that are new at the end of a file.  If it has rows already, its last gets a line
 * end if it lacks one, and a blank row follows. */
static void add_additions(struct arena *arena, struct texts additions, const char *ending,
                          struct patch_rows *rows)
{
    if (rows->count > 0) {
        struct patch_row *last = rows->items[rows->count - 1];

        if (last->sign == ' ' && !text_ends_with(last->text, "\n")) {
            struct patch_row *ended =
                add_row(arena, rows, '+', arena_format(arena, "%s%s", last->text, ending));

            ended->included = last->included;
            last->sign = '-';
        }
        add_row(arena, rows, '+', ending);
    }
    list_each (text, additions)
        add_row(arena, rows, '+', arena_format(arena, "%s%s", text, ending));
}

/* Return the line end that new rows of this file should have. */
static const char *line_ending_of(const struct conf_file *file)
{
    if (file->text && strstr(file->text, "\r\n"))
        return "\r\n";
    return "\n";
}

/* Return the file's old and new rows, in order. */
static struct patch_rows rows_of(const struct conf_patch *patch, const struct conf_file *file)
{
    struct arena *arena = patch->conf->arena;
    const char *ending = line_ending_of(file);
    struct patch_rows rows = {0};
    size_t next = 0; /* the first logical line that has not ended yet */
    unsigned number = 0;

    for (const char *at = file->text; at && *at; at = text_next_line(at)) {
        size_t length = strcspn(at, "\n");

        if (at[length] == '\n')
            length++;
        number++;

        struct patch_row *row = add_row(arena, &rows, ' ', arena_copy(arena, at, length));
        if (next == file->lines.count || number < file->lines.items[next]->row)
            continue; /* it is blank, or a comment */

        const struct conf_line *line = file->lines.items[next];
        bool changes = patch->replacements[line->order] != NULL;
        row->included = line->included;
        if (changes)
            row->sign = '-';
        if (number + 1 < line->row + line->row_count)
            continue;
        if (changes)
            add_replacement(patch, line, ending, &rows);
        next++;
    }
    if (file == patch->conf->files[file->kind] && patch->additions[file->kind].count > 0)
        add_additions(arena, patch->additions[file->kind], ending, &rows);
    return rows;
}

/* Append the text of the new file to `pieces`.  An Include line becomes a comment, and the file
 * that it names follows. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the reader went
static void put_file(const struct conf_patch *patch, const struct conf_file *file,
                     struct texts *pieces)
{
    struct arena *arena = patch->conf->arena;
    struct patch_rows rows = rows_of(patch, file);

    for (size_t i = 0; i < rows.count; i++) {
        const struct patch_row *row = rows.items[i];
        bool expands = row->included && row->included->text;
        bool line_goes_on = i + 1 < rows.count && rows.items[i + 1]->included == row->included;

        if (row->sign == '-')
            continue;
        if (expands)
            list_add(arena, *pieces, "# ");
        list_add(arena, *pieces, row->text);
        if (!text_ends_with(row->text, "\n"))
            list_add(arena, *pieces, "\n");
        if (expands && !line_goes_on) {
            put_file(patch, row->included, pieces);
            list_add(arena, *pieces, "# (end of that Include)\n");
        }
    }
}

const char *conf_patch_file(const struct conf_patch *patch, enum conf_kind kind)
{
    const struct conf_file *file = patch->conf->files[kind];
    struct texts pieces = {0};
    struct buf text = {0};

    put_file(patch, file, &pieces);
    if (pieces.count == 0 && !file->text)
        return NULL;
    list_each (piece, pieces)
        buf_puts(&text, piece);
    return arena_take(patch->conf->arena, &text);
}

/* Return true if the row at `index` is changed, or within CONTEXT rows of one that is. */
static bool is_near_change(struct patch_rows rows, size_t index)
{
    for (size_t i = rise(CONTEXT, index); i < MIN(index + CONTEXT + 1, rows.count); i++)
        if (rows.items[i]->sign != ' ')
            return true;
    return false;
}

static void put_row(const struct patch_row *row, struct buf *out)
{
    buf_printf(out, "%c%s", row->sign, row->text);
    if (!text_ends_with(row->text, "\n"))
        buf_puts(out, "\n\\ No newline at end of file\n");
}

/* Append the rows of one hunk.  In a run of changes, all the old rows come before the new. */
static void put_rows(struct patch_rows rows, struct buf *out)
{
    AUTO_BUF struct buf added = {0};

    list_each (row, rows) {
        if (row->sign == ' ') {
            buf_puts(out, buf_text(&added));
            buf_consume(&added, SIZE_MAX);
        }
        if (row->sign == '+')
            put_row(row, &added);
        else
            put_row(row, out);
    }
    buf_puts(out, buf_text(&added));
    if (added.failed)
        out->failed = true;
}

/* Return the number at which a hunk's header starts a range of `count` rows that has `before` rows
 * before it.  An empty range is named by the row that it follows. */
static size_t range_start(size_t before, size_t count)
{
    if (count == 0)
        return before;
    return before + 1;
}

/* Append a hunk for each run of rows that are near a change. */
static void put_hunks(struct patch_rows rows, struct buf *out)
{
    size_t old_before = 0;
    size_t new_before = 0;
    size_t first = 0;

    while (first < rows.count) {
        bool shown = is_near_change(rows, first);
        size_t old_count = 0;
        size_t new_count = 0;
        size_t end = first;

        while (end < rows.count && is_near_change(rows, end) == shown) {
            if (rows.items[end]->sign != '+')
                old_count++;
            if (rows.items[end]->sign != '-')
                new_count++;
            end++;
        }
        if (shown) {
            buf_printf(out, "@@ -%zu,%zu +%zu,%zu @@\n", range_start(old_before, old_count),
                       old_count, range_start(new_before, new_count), new_count);
            put_rows((struct patch_rows){.items = rows.items + first, .count = end - first}, out);
        }
        old_before += old_count;
        new_before += new_count;
        first = end;
    }
}

/* Return the diff of one file, or "" if it does not change. */
static const char *diff_of(const struct conf_patch *patch, const struct conf_file *file)
{
    struct arena *arena = patch->conf->arena;
    const char *folder = conf_beside(arena, patch->conf->files[SLURM_CONF]->path, "");
    const char *name = text_or(text_after(file->path, folder), file->path);
    struct patch_rows rows = rows_of(patch, file);
    struct buf out = {0};

    put_hunks(rows, &out);

    const char *hunks = arena_take(arena, &out);
    if (!*hunks)
        return "";
    if (!file->text)
        return arena_format(arena, "--- /dev/null\n+++ b/%s\n%s", name, hunks);
    return arena_format(arena, "--- a/%s\n+++ b/%s\n%s", name, name, hunks);
}

const char *conf_patch_diff(const struct conf_patch *patch)
{
    const struct conf *conf = patch->conf;
    struct texts diffs = {0};
    struct buf out = {0};

    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++)
        list_add(conf->arena, diffs, diff_of(patch, conf->files[kind]));
    list_each (line, conf->lines)
        if (line->included)
            list_add(conf->arena, diffs, diff_of(patch, line->included));
    list_each (diff, diffs)
        buf_puts(&out, diff);
    return arena_take(conf->arena, &out);
}
