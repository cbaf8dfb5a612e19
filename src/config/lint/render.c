/* This file writes findings as a compiler shows them, and as JSON. */
#include "config/lint/lint.h"

#include <string.h>

#include "base/text.h"
#include "slurm/conf/edit.h"

enum { GUTTER = 8, ROOM = PAGE_COLUMNS - GUTTER, MOST_ROWS = 4, MOST_PLACES = 4, MOST_EDITS = 12 };

static const struct finding_words lint_words = {
    .severity_key = "severity",
    .about_key = "file",
    .names = {[SEVERITY_OK] = "note", [SEVERITY_WARN] = "warning", [SEVERITY_FAIL] = "error"},
};

/* Return the physical line that a finding points at.  It must have a line. */
static unsigned row_of(const struct lint_finding *finding)
{
    if (finding->pair)
        return finding->pair->row;
    return finding->line->row;
}

/* Return the text in printable ASCII, so that what cannot be seen shows, and the marks below it
 * line up. */
static const char *spelled_out(struct arena *arena, const char *text, size_t length)
{
    struct buf out = {0};

    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];

        if (byte == '\t')
            buf_puts(&out, " ");
        else if (byte < ' ' || byte > '~')
            buf_printf(&out, "\\x%02x", byte);
        else
            buf_append(&out, &byte, 1);
    }
    return arena_take(arena, &out);
}

/* Return how much of `text` goes in a row of `room` columns: up to a blank, if there is one. */
static size_t row_length(const char *text, size_t room)
{
    size_t length = strnlen(text, room + 1);

    if (length <= room)
        return length;

    const char *blank = memrchr(text, ' ', room + 1);
    if (blank && blank > text)
        return (size_t)(blank - text);
    return room;
}

/* The part of a source row that is underlined. */
struct underline {
    const char *start, *end; /* the same if nothing is */
};

/* Return where the pair stands in `text`, which is its row spelled out.  That is nowhere if the
 * pair is NULL, or is not written there in one piece. */
static struct underline find_pair(struct arena *arena, const struct conf_pair *pair,
                                  const char *text)
{
    struct underline nothing = {.start = text, .end = text};

    if (!pair)
        return nothing;

    const char *spelling =
        spelled_out(arena, pair->line->text + pair->start, pair->end - pair->start);
    const char *from = text;
    if (pair->row == pair->line->row)
        from += MIN(pair->start, strlen(text));

    const char *start = strstr(from, spelling);
    if (!start)
        return nothing;
    return (struct underline){.start = start, .end = start + strlen(spelling)};
}

/* Write the finding's row after its number, wrapped to at most MOST_ROWS, with carets below its
 * pair. */
static void put_source(struct arena *arena, const struct lint_finding *finding, struct page *page)
{
    const char *source = conf_source_row(arena, finding->line, row_of(finding));
    const char *at = spelled_out(arena, source, strlen(source));
    struct underline underline = find_pair(arena, finding->pair, at);
    char gutter[32];

    text_format(gutter, sizeof(gutter), "%5u | ", row_of(finding));
    if (underline.start - at > (MOST_ROWS - 1) * ROOM)
        at = underline.start;
    for (unsigned rows = 0; *at && rows < MOST_ROWS; rows++) {
        size_t length = row_length(at, PAGE_COLUMNS - strlen(gutter));
        const char *first = MAX(underline.start, at);
        const char *last = MIN(underline.end, at + length);

        page_put(page, PAGE_DIM, gutter, 0);
        page_put(page, PAGE_PLAIN, arena_copy(arena, at, length), 0);
        page_newline(page);
        memset(gutter, ' ', strlen(gutter) - 2); /* only the first row has the number */
        if (first < last) {
            char carets[ROOM + 1] = "";

            memset(carets, '^', (size_t)(last - first));
            page_put(page, PAGE_DIM, gutter, strlen(gutter) + (size_t)(first - at));
            page_put(page, severity_style(finding->base.severity), carets, 0);
            page_newline(page);
        }
        at += length;
        if (*at == ' ')
            at++;
    }
}

/* Write a correction.  A long line is continued with backslashes, so that it can be pasted as it
 * stands. */
static void put_fix(struct arena *arena, const char *fix, struct page *page)
{
    for (const char *line = fix; line; line = text_next_line(line)) {
        const char *text = arena_copy(arena, line, strcspn(line, "\n"));
        struct texts rows = conf_continue(arena, text, ROOM);

        list_each (row, rows)
            finding_print_paste(row, GUTTER, page);
    }
}

static void put_field(struct page *page, const char *label, const char *text)
{
    page_put(page, PAGE_DIM, label, GUTTER);
    page_wrap(page, PAGE_PLAIN, GUTTER, text);
}

/* Return the places of the finding's first few repeats, and how many more there are. */
static const char *list_repeats(struct arena *arena, const struct lint_finding *finding)
{
    struct buf list = {0};

    for (size_t i = 0; i < MIN(finding->repeats.count, MOST_PLACES); i++) {
        const struct conf_line *line = finding->repeats.items[i]->line;

        if (i > 0)
            buf_puts(&list, ", ");
        buf_printf(&list, "%s:%u", basename(line->file->path), line->row);
    }
    if (finding->repeats.count > MOST_PLACES)
        buf_printf(&list, " and %zu more lines", finding->repeats.count - MOST_PLACES);
    return arena_take(arena, &list);
}

/* Return the finding's advice, with what to do about its correction where that is not a
 * replacement. */
static const char *advice_of(struct arena *arena, const struct lint_finding *finding)
{
    if (finding->add_to && finding->fix)
        return arena_format(arena, "%s Add to %s:", finding->base.advice,
                            basename(finding->add_to->path));
    if (finding->fix && !*finding->fix && !text_after(finding->base.advice, "Delete"))
        return arena_format(arena, "%s Delete this line.", finding->base.advice);
    return finding->base.advice;
}

/* Write the changes of a correction that has several, or that is not on the finding's line. */
static void put_edits(struct arena *arena, const struct lint_finding *finding, struct page *page)
{
    struct lint_edits edits = lint_edits_of(arena, finding);

    for (size_t i = 0; i < MIN(edits.count, MOST_EDITS); i++) {
        const struct lint_edit *edit = edits.items[i];
        const char *file = basename(edit->file->path);
        const char *step;

        if (!edit->line)
            step = arena_format(arena, "Add to %s:", file);
        else if (*edit->text)
            step = arena_format(arena, "Replace %s:%u with:", file, edit->line->row);
        else
            step = arena_format(arena, "Delete %s:%u.", file, edit->line->row);
        put_field(page, "  edit:", step);
        put_fix(arena, conf_escape(arena, edit->text), page);
    }
    if (edits.count > MOST_EDITS)
        put_field(page, "  edit:",
                  arena_format(arena, "%zu more are in --json.", edits.count - MOST_EDITS));
}

/* Write the row that starts a finding: its place, its severity and its rule. */
static void put_heading(struct arena *arena, const struct lint_finding *finding, struct page *page)
{
    const char *verdict =
        arena_format(arena, "%s %s", lint_words.names[finding->base.severity], finding->base.id);
    const char *place;

    if (finding->line)
        place = arena_format(arena, "%s:%u: ", finding->file->path, row_of(finding));
    else
        place = arena_format(arena, "%s: ", finding->file->path);
    page_put(page, PAGE_BOLD, place, 0);
    page_put(page, severity_style(finding->base.severity), verdict, 0);
    page_newline(page);
}

/* Write the finding's nodes, unless it has none or its line starts with just those. */
static void put_nodes(struct arena *arena, const struct lint_finding *finding, struct page *page)
{
    const struct conf_line *line = finding->line;
    const char *nodes = conf_fold_nodes(arena, finding->nodes);

    if (!*nodes)
        return;
    if (line && line->pairs.count > 0 && strcmp(nodes, conf_line_name(line)) == 0)
        return;
    if (strlen(nodes) > ROOM)
        nodes = arena_format(arena, "%.*s... (all are in --json)", ROOM - 3, nodes);
    put_field(page, "  on:", nodes);
}

void lint_render_finding(const struct conf *conf, const struct lint_finding *finding,
                         struct page *page)
{
    struct arena *arena = conf->arena;

    put_heading(arena, finding, page);
    page_wrap(page, PAGE_PLAIN, 2, finding->base.text);
    if (finding->line)
        put_source(arena, finding, page);
    put_nodes(arena, finding, page);
    if (finding->repeats.count > 0)
        put_field(page, "  also:", list_repeats(arena, finding));
    if (finding->says)
        put_field(page, "  log:", finding->says);
    put_field(page, "  fix:", advice_of(arena, finding));
    if (finding->fix)
        put_fix(arena, conf_escape(arena, finding->fix), page);
    else if (finding->edits.count > 0)
        put_edits(arena, finding, page);
    page_newline(page);
}

void lint_render_text(const struct conf *conf, const struct lint_result *result, struct page *page)
{
    char summary[160] = "";

    list_each (finding, result->findings)
        lint_render_finding(conf, finding, page);
    for (enum severity i = SEVERITY_FAIL; i > SEVERITY_OFF; i--)
        if (result->counts[i] > 0)
            text_append(summary, sizeof(summary), "%zu %s%s, ", result->counts[i],
                        lint_words.names[i], units_plural(result->counts[i]));
    if (result->silenced > 0)
        text_append(summary, sizeof(summary), "%zu silenced, ", result->silenced);
    if (!*summary)
        return;
    text_append(summary, sizeof(summary), "for Slurm %s", conf_release_name(conf->release).text);
    page_wrap(page, PAGE_BOLD, 0, summary);
}

static json_t *repeat_json(struct arena *arena, const struct lint_repeat *repeat)
{
    const char *fix = NULL;

    if (repeat->fix)
        fix = conf_escape(arena, repeat->fix);
    return json_object_of((struct json_member[]){
        {"file", json_from_text(repeat->line->file->path)},
        {"line", json_integer(repeat->line->row)},
        {"fix", json_from_text(fix)},
        {0},
    });
}

static const char *action_of(const struct lint_edit *edit)
{
    if (!edit->line)
        return "add";
    if (*edit->text)
        return "replace";
    return "delete";
}

static json_t *edit_json(struct arena *arena, const struct lint_edit *edit)
{
    json_t *first = json_null();
    json_t *last = json_null();

    if (edit->line) {
        first = json_integer(edit->line->row);
        last = json_integer(edit->line->row + edit->line->row_count - 1);
    }
    return json_object_of((struct json_member[]){
        {"edit", json_string(action_of(edit))},
        {"file", json_from_text(edit->file->path)},
        {"line", first},
        {"last_line", last},
        {"text", json_from_text(conf_escape(arena, edit->text))},
        {0},
    });
}

static json_t *finding_json(struct arena *arena, const struct lint_finding *finding)
{
    struct finding base = finding->base;
    struct lint_edits edits = lint_edits_of(arena, finding);
    json_t *changes = json_array();
    const char *action = NULL;
    const char *edit_path = NULL;
    json_t *repeats = json_array();
    json_t *row = json_null();
    const char *source = NULL;
    const char *nodes = NULL;
    const char *fix;

    if (finding->line) {
        row = json_integer(row_of(finding));
        source = conf_source_row(arena, finding->line, row_of(finding));
    }
    if (finding->says)
        base.text = arena_format(arena, "%s Slurm says: %s", base.text, finding->says);
    if (finding->fix && *finding->fix)
        fix = conf_escape(arena, finding->fix);
    else
        fix = advice_of(arena, finding);
    if (finding->nodes.count > 0)
        nodes = conf_fold_nodes(arena, finding->nodes);
    list_each (repeat, finding->repeats)
        json_array_append_new(repeats, repeat_json(arena, repeat));
    list_each (edit, edits)
        json_array_append_new(changes, edit_json(arena, edit));
    if (finding->fix && edits.count > 0) {
        action = action_of(edits.items[0]);
        edit_path = edits.items[0]->file->path;
    }

    json_t *object = finding_to_json(&base, &lint_words);
    return json_extend(object, (struct json_member[]){
                                   {"line", row},
                                   {"fix", json_from_text(fix)},
                                   {"edit", json_from_text(action)},
                                   {"edit_file", json_from_text(edit_path)},
                                   {"edits", changes},
                                   {"source", json_from_text(source)},
                                   {"slurm_message", json_from_text(finding->says)},
                                   {"nodes", json_from_text(nodes)},
                                   {"also", repeats},
                                   {0},
                               });
}

json_t *lint_render_json(const struct conf *conf, const struct lint_result *result)
{
    json_t *findings = json_array();

    list_each (finding, result->findings)
        json_array_append_new(findings, finding_json(conf->arena, finding));
    return json_object_of((struct json_member[]){
        {"version", json_integer(1)},
        {"slurm_version", json_string(conf_release_name(conf->release).text)},
        {"findings", findings},
        {"silenced", json_from_count((double)result->silenced)},
        {0},
    });
}
