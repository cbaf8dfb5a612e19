/* Findings as a compiler shows them, and as JSON. */
#include "config/lint/lint.h"

#include <string.h>

#include "base/text.h"
#include "slurm/conf/edit.h"

enum { GUTTER = 8, ROOM = PAGE_COLUMNS - GUTTER, MOST_ROWS = 4, MOST_PLACES = 4 };

static const struct {
    const char *name;
    enum page_style style;
} severities[] = {[LINT_NOTE] = {"note", PAGE_BOLD},
                  [LINT_WARNING] = {"warning", PAGE_YELLOW},
                  [LINT_ERROR] = {"error", PAGE_RED}};

static unsigned row_of(const struct lint_finding *finding)
{
    return finding->pair ? finding->pair->row : finding->line->row;
}

/* With a column for each byte, so that what cannot be seen shows, and the marks line up. */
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

/* How much of `text` goes in a row of `room` columns: up to a blank, if there is one. */
static size_t row_length(const char *text, size_t room)
{
    const char *blank = strnlen(text, room + 1) > room ? memrchr(text, ' ', room + 1) : NULL;

    return blank && blank > text ? (size_t)(blank - text) : strnlen(text, room);
}

static void put_source(struct arena *arena, const struct lint_finding *finding, struct page *page)
{
    const struct conf_pair *pair = finding->pair;
    const char *source = conf_source_row(arena, finding->line, row_of(finding));
    const char *text = spelled_out(arena, source, strlen(source)), *at = text;
    const char *marked =
        pair ? spelled_out(arena, pair->line->text + pair->start, pair->end - pair->start) : "";
    const char *from =
        pair ? strstr(text + (pair->row == pair->line->row ? MIN(pair->start, strlen(text)) : 0),
                      marked)
             : NULL;
    char gutter[32];

    text_format(gutter, sizeof(gutter), "%5u | ", row_of(finding));
    if (from && from - at > (MOST_ROWS - 1) * ROOM)
        at = from;
    for (unsigned rows = 0; *at && rows < MOST_ROWS; rows++) {
        size_t length = row_length(at, ROOM - (strlen(gutter) - GUTTER));
        const char *first = from ? MAX(from, at) : at,
                   *last = from ? MIN(from + strlen(marked), at + length) : at;

        page_put(page, PAGE_DIM, gutter, 0);
        page_put(page, PAGE_PLAIN, arena_copy(arena, at, length), 0);
        page_newline(page);
        memset(gutter, ' ', strlen(gutter) - 2);
        if (first < last) {
            page_put(page, PAGE_DIM, gutter, strlen(gutter) + (size_t)(first - at));
            page_put(page, severities[finding->severity].style,
                     memset(arena_alloc(arena, ROOM + 1), '^', (size_t)(last - first)), 0);
            page_newline(page);
        }
        at += length + (at[length] == ' ');
    }
}

/* A long line is continued with backslashes, so that it can be pasted as it stands. */
static void put_fix(struct arena *arena, const char *fix, struct page *page)
{
    for (const char *line = fix; line; line = text_next_line(line)) {
        struct texts rows =
            conf_continue(arena, arena_copy(arena, line, strcspn(line, "\n")), ROOM);

        list_each (row, rows) {
            page_put(page, PAGE_PLAIN, "", GUTTER);
            page_put(page, PAGE_GREEN, row, 0);
            page_newline(page);
        }
    }
}

static void put_field(struct page *page, const char *label, const char *text)
{
    page_put(page, PAGE_DIM, label, GUTTER);
    page_wrap(page, PAGE_PLAIN, GUTTER, text);
}

static const char *list_repeats(struct arena *arena, const struct lint_finding *finding)
{
    struct buf list = {0};

    for (size_t i = 0; i < MIN(finding->repeats.count, MOST_PLACES); i++)
        buf_printf(&list, "%s%s:%u", i > 0 ? ", " : "",
                   basename(finding->repeats.items[i]->line->file->path),
                   finding->repeats.items[i]->line->row);
    if (finding->repeats.count > MOST_PLACES)
        buf_printf(&list, " and %zu more lines", finding->repeats.count - MOST_PLACES);
    return arena_take(arena, &list);
}

static const char *advice_of(struct arena *arena, const struct lint_finding *finding)
{
    if (finding->add_to)
        return arena_format(arena, "%s Add to %s:", finding->advice,
                            basename(finding->add_to->path));
    if (finding->fix && !*finding->fix && !text_after(finding->advice, "Delete"))
        return arena_format(arena, "%s Delete this line.", finding->advice);
    return finding->advice;
}

void lint_render_finding(const struct conf *conf, const struct lint_finding *finding,
                         struct page *page)
{
    struct arena *arena = conf->arena;
    const char *nodes = conf_fold_nodes(arena, finding->nodes);

    page_put(page, PAGE_BOLD,
             finding->line ? arena_format(arena, "%s:%u: ", finding->file->path, row_of(finding))
                           : arena_format(arena, "%s: ", finding->file->path),
             0);
    page_put(page, severities[finding->severity].style,
             arena_format(arena, "%s %s", severities[finding->severity].name,
                          rule_get(finding->rule)->id),
             0);
    page_newline(page);
    page_wrap(page, PAGE_PLAIN, 2, finding->text);
    if (finding->line)
        put_source(arena, finding, page);
    if (*nodes && !(finding->line && finding->line->pairs.count > 0 &&
                    strcmp(nodes, conf_line_name(finding->line)) == 0))
        put_field(page, "  on:",
                  strlen(nodes) > ROOM
                      ? arena_format(arena, "%.*s... (all are in --json)", ROOM - 3, nodes)
                      : nodes);
    if (finding->repeats.count > 0)
        put_field(page, "  also:", list_repeats(arena, finding));
    if (finding->says)
        put_field(page, "  log:", finding->says);
    put_field(page, "  fix:", advice_of(arena, finding));
    if (finding->fix)
        put_fix(arena, conf_escape(arena, finding->fix), page);
    page_newline(page);
}

void lint_render_text(const struct conf *conf, const struct lint_result *result, struct page *page)
{
    char summary[160] = "";

    list_each (finding, result->findings)
        lint_render_finding(conf, finding, page);
    for (size_t i = LINT_SEVERITY_COUNT; i-- > 0;)
        if (result->counts[i] > 0)
            text_append(summary, sizeof(summary), "%zu %s%s, ", result->counts[i],
                        severities[i].name, units_plural(result->counts[i]));
    if (result->silenced > 0)
        text_append(summary, sizeof(summary), "%zu silenced, ", result->silenced);
    if (*summary)
        page_wrap(page, PAGE_BOLD, 0,
                  text_append(summary, sizeof(summary), "for Slurm %s",
                              conf_release_name(conf->release).text));
}

static json_t *finding_json(struct arena *arena, const struct lint_finding *finding)
{
    json_t *repeats = json_array();

    list_each (repeat, finding->repeats)
        json_array_append_new(
            repeats,
            json_object_of((struct json_member[]){
                {"file", json_from_text(repeat->line->file->path)},
                {"line", json_integer(repeat->line->row)},
                {"fix", json_from_text(repeat->fix ? conf_escape(arena, repeat->fix) : NULL)},
                {0},
            }));
    return json_object_of((struct json_member[]){
        {"id", json_string(rule_get(finding->rule)->id)},
        {"severity", json_string(severities[finding->severity].name)},
        {"file", json_from_text(finding->file->path)},
        {"line", finding->line ? json_integer(row_of(finding)) : json_null()},
        {"text", json_from_text(finding->says ? arena_format(arena, "%s Slurm says: %s",
                                                             finding->text, finding->says)
                                              : finding->text)},
        {"fix", json_from_text(finding->fix && *finding->fix ? conf_escape(arena, finding->fix)
                                                             : advice_of(arena, finding))},
        {"advice", json_from_text(finding->advice)},
        {"edit", !finding->fix ? json_null()
                               : json_string(finding->add_to ? "add"
                                             : *finding->fix ? "replace"
                                                             : "delete")},
        {"edit_file",
         json_from_text(finding->fix ? (finding->add_to ?: finding->file)->path : NULL)},
        {"source",
         json_from_text(finding->line ? conf_source_row(arena, finding->line, row_of(finding))
                                      : NULL)},
        {"slurm_message", json_from_text(finding->says)},
        {"nodes",
         json_from_text(finding->nodes.count > 0 ? conf_fold_nodes(arena, finding->nodes) : NULL)},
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
