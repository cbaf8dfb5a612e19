#include "slurm/conf/patch.h"

#include <string.h>

#include "base/page.h"
#include "base/text.h"
#include "slurm/conf/edit.h"

enum { CONTEXT = 2 };

/* One physical line of the old file, the new, or both. */
struct row {
    char sign;        /* as in a diff */
    const char *text; /* with its line end, if it has one */
    const struct conf_file *included;
};

struct rows LIST_OF(struct row);

struct conf_patch conf_patch_new(const struct conf *conf)
{
    return (struct conf_patch){
        conf, .replacements = arena_alloc(conf->arena, conf->lines.count * sizeof(char *))};
}

const char *conf_patch_text(const struct conf_patch *patch, const struct conf_line *line)
{
    return patch->replacements[line->order] ?: line->text;
}

void conf_patch_replace(struct conf_patch *patch, const struct conf_line *line, const char *text)
{
    patch->replacements[line->order] = strcmp(text, line->text) == 0 ? NULL : text;
}

void conf_patch_add(struct conf_patch *patch, enum conf_kind kind, const char *text)
{
    list_add(patch->conf->arena, patch->additions[kind], conf_escape(patch->conf->arena, text));
}

void conf_patch_comment(struct conf_patch *patch, enum conf_kind kind, const char *text)
{
    struct arena *arena = patch->conf->arena;
    struct page page = {0};

    page_wrap(&page, PAGE_PLAIN, 3, text);
    for (const char *line = arena_take(arena, &page.text); line; line = text_next_line(line))
        list_add(arena, patch->additions[kind],
                 arena_format(arena, "#%.*s", (int)rise(2, strcspn(line, "\n")),
                              line + MIN(2, strcspn(line, "\n"))));
}

static void add_row(struct arena *arena, struct rows *rows, struct row row)
{
    struct row *kept = ARENA_NEW(arena, struct row);

    *kept = row;
    list_add(arena, *rows, kept);
}

static const char *comments_of(struct arena *arena, const struct conf_line *line)
{
    const char *comments = "";

    for (unsigned i = 0; i < line->row_count; i++) {
        const char *at = conf_source_row(arena, line, line->row + i);

        while (*at && *at != '#')
            at += at[0] == '\\' && at[1] ? 2 : 1;
        if (*at)
            comments = arena_format(arena, "%s %s", comments, at);
    }
    return comments;
}

static void add_replacement(const struct conf_patch *patch, const struct conf_line *line,
                            const char *ending, struct rows *rows)
{
    struct arena *arena = patch->conf->arena;
    const char *comments = comments_of(arena, line);

    for (const char *at = conf_escape(arena, conf_patch_text(patch, line)); at && *at;
         at = text_next_line(at), comments = "")
        add_row(arena, rows,
                (struct row){'+', .text = arena_format(arena, "%.*s%s%s", (int)strcspn(at, "\n"),
                                                       at, comments, ending)});
}

static void add_additions(struct arena *arena, struct texts additions, const char *ending,
                          struct rows *rows)
{
    struct row *last = rows->count > 0 ? rows->items[rows->count - 1] : NULL;

    if (last && last->sign == ' ' && !text_ends_with(last->text, "\n")) {
        last->sign = '-';
        add_row(arena, rows,
                (struct row){'+', arena_format(arena, "%s%s", last->text, ending), last->included});
    }
    if (last)
        add_row(arena, rows, (struct row){'+', .text = ending});
    list_each (text, additions)
        add_row(arena, rows, (struct row){'+', .text = arena_format(arena, "%s%s", text, ending)});
}

static struct rows rows_of(const struct conf_patch *patch, const struct conf_file *file)
{
    struct arena *arena = patch->conf->arena;
    const char *ending = strstr(file->text ?: "", "\r\n") ? "\r\n" : "\n";
    struct rows rows = {0};
    size_t next = 0;
    unsigned number = 1;

    for (const char *at = file->text; at && *at; at = text_next_line(at), number++) {
        const struct conf_line *line =
            next < file->lines.count && file->lines.items[next]->row <= number
                ? file->lines.items[next]
                : NULL;
        bool changes = line && patch->replacements[line->order];
        size_t length = strcspn(at, "\n");

        add_row(arena, &rows,
                (struct row){changes ? '-' : ' ',
                             arena_copy(arena, at, length + (at[length] == '\n')),
                             line ? line->included : NULL});
        if (!line || number + 1 < line->row + line->row_count)
            continue;
        if (changes)
            add_replacement(patch, line, ending, &rows);
        next++;
    }
    if (file == patch->conf->files[file->kind] && patch->additions[file->kind].count > 0)
        add_additions(arena, patch->additions[file->kind], ending, &rows);
    return rows;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the reader went
static void put_file(const struct conf_patch *patch, const struct conf_file *file,
                     struct texts *pieces)
{
    struct arena *arena = patch->conf->arena;
    struct rows rows = rows_of(patch, file);

    for (size_t i = 0; i < rows.count; i++) {
        const struct row *row = rows.items[i];
        bool expands = row->included && row->included->text;

        if (row->sign == '-')
            continue;
        list_add(arena, *pieces,
                 arena_format(arena, "%s%s%s", expands ? "# " : "", row->text,
                              text_ends_with(row->text, "\n") ? "" : "\n"));
        if (expands && (i + 1 == rows.count || rows.items[i + 1]->included != row->included)) {
            put_file(patch, row->included, pieces);
            list_add(arena, *pieces, "# (end of that Include)\n");
        }
    }
}

const char *conf_patch_file(const struct conf_patch *patch, enum conf_kind kind)
{
    struct texts pieces = {0};
    struct buf text = {0};

    put_file(patch, patch->conf->files[kind], &pieces);
    list_each (piece, pieces)
        buf_puts(&text, piece);
    return pieces.count > 0 || patch->conf->files[kind]->text
               ? arena_take(patch->conf->arena, &text)
               : NULL;
}

static bool is_near_change(struct rows rows, size_t index)
{
    for (size_t i = rise(CONTEXT, index); i < MIN(index + CONTEXT + 1, rows.count); i++)
        if (rows.items[i]->sign != ' ')
            return true;
    return false;
}

/* In a run of changes, all the old rows come before the new. */
static void put_rows(struct rows rows, struct buf *out)
{
    AUTO_BUF struct buf added = {0};

    list_each (row, rows) {
        if (row->sign == ' ') {
            buf_puts(out, buf_text(&added));
            buf_consume(&added, SIZE_MAX);
        }
        buf_printf(row->sign == '+' ? &added : out, "%c%s%s", row->sign, row->text,
                   text_ends_with(row->text, "\n") ? "" : "\n\\ No newline at end of file\n");
    }
    buf_puts(out, buf_text(&added));
    out->failed |= added.failed;
}

static void put_hunks(struct rows rows, struct buf *out)
{
    size_t old_before = 0, new_before = 0;

    for (size_t first = 0, end; first < rows.count; first = end) {
        bool shown = is_near_change(rows, first);
        size_t old_count = 0, new_count = 0;

        for (end = first; end < rows.count && is_near_change(rows, end) == shown; end++) {
            old_count += rows.items[end]->sign != '+';
            new_count += rows.items[end]->sign != '-';
        }
        if (shown)
            buf_printf(out, "@@ -%zu,%zu +%zu,%zu @@\n", old_before + (old_count > 0), old_count,
                       new_before + (new_count > 0), new_count);
        if (shown)
            put_rows((struct rows){rows.items + first, end - first}, out);
        old_before += old_count;
        new_before += new_count;
    }
}

static const char *diff_of(const struct conf_patch *patch, const struct conf_file *file)
{
    struct arena *arena = patch->conf->arena;
    const char *name =
        text_after(file->path, conf_beside(arena, patch->conf->files[SLURM_CONF]->path, ""))
            ?: file->path;
    struct rows rows = rows_of(patch, file);
    struct buf out = {0};

    put_hunks(rows, &out);

    const char *hunks = arena_take(arena, &out);
    return *hunks ? arena_format(arena, "--- %s%s\n+++ b/%s\n%s", file->text ? "a/" : "/dev/null",
                                 file->text ? name : "", name, hunks)
                  : "";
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
