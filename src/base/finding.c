#include "base/finding.h"

#include <string.h>

#include "base/text.h"

enum { PASTE_INDENT = 2 };

enum page_style severity_style(enum severity severity)
{
    static const enum page_style styles[SEVERITY_COUNT] = {
        [SEVERITY_OFF] = PAGE_DIM,     [SEVERITY_OK] = PAGE_GREEN, [SEVERITY_UNKNOWN] = PAGE_YELLOW,
        [SEVERITY_WARN] = PAGE_YELLOW, [SEVERITY_FAIL] = PAGE_RED,
    };

    return styles[severity];
}

size_t severity_print(enum severity severity, const struct finding_words *words, struct page *page)
{
    const char *label = text_or(words->labels[severity], words->names[severity]);

    page_put(page, severity_style(severity), text_or(label, "?"), words->label_columns);
    return page_current_column(page);
}

void finding_print_paste(const char *lines, size_t indent, struct page *page)
{
    for (const char *line = lines; line; line = text_next_line(line)) {
        AUTO_BUF struct buf text = {0};

        buf_append(&text, line, strcspn(line, "\n"));
        page_put(page, PAGE_PLAIN, "", indent);
        page_put(page, PAGE_BOLD, buf_text(&text), 0);
        page_newline(page);
    }
}

size_t finding_print(const struct finding *finding, const struct finding_words *words,
                     struct page *page)
{
    size_t indent = severity_print(finding->severity, words, page);
    AUTO_BUF struct buf text = {0};

    buf_puts(&text, finding->text);
    if (finding->id)
        buf_printf(&text, " [%s]", finding->id);
    page_wrap(page, PAGE_PLAIN, indent, buf_text(&text));
    if (finding->advice)
        page_wrap(page, PAGE_PLAIN, indent, finding->advice);
    if (finding->paste)
        finding_print_paste(finding->paste, indent + PASTE_INDENT, page);
    return indent;
}

json_t *finding_to_json(const struct finding *finding, const struct finding_words *words)
{
    json_t *object = json_object();

    json_object_set_new(object, "id", json_from_text(finding->id));
    if (words->severity_key)
        json_object_set_new(object, words->severity_key,
                            json_from_text(words->names[finding->severity]));
    if (words->about_key)
        json_object_set_new(object, words->about_key, json_text_or_null(finding->about));
    json_object_set_new(object, "text", json_from_text(finding->text));
    if (finding->advice)
        json_object_set_new(object, "advice", json_from_text(finding->advice));
    if (finding->paste)
        json_object_set_new(object, "paste", json_from_text(finding->paste));
    return object;
}

static enum severity severity_named(const char *name, const struct finding_words *words)
{
    for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++)
        if (words->names[severity] && strcmp(words->names[severity], name) == 0)
            return severity;
    return SEVERITY_UNKNOWN;
}

struct finding finding_from_json(const json_t *object, const struct finding_words *words)
{
    struct finding finding = {
        .id = json_text_at(object, "id"),
        .severity = SEVERITY_OK,
        .text = json_text_at(object, "text"),
        .advice = json_string_value(json_object_get(object, "advice")),
        .paste = json_string_value(json_object_get(object, "paste")),
    };

    if (words->severity_key)
        finding.severity = severity_named(json_text_at(object, words->severity_key), words);
    if (words->about_key)
        finding.about = json_text_at(object, words->about_key);
    return finding;
}
