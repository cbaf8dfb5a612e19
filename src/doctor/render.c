/* This file lays out the document of doctor_examine() as text. */
#include "doctor/probes/probe.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum { TITLE_COLUMNS = 21, STEP_INDENT = 2, LINE_INDENT = 4 };

/* Put one step of a fix.  What the reader is to copy has lines of its own, and is never wrapped. */
static void put_step(const json_t *step, struct page *page)
{
    const char *action = json_text_at(step, "action");
    const char *file = json_text_at(step, "file");
    unsigned first = (unsigned)json_reading_at(step, "line").value;
    unsigned count = (unsigned)json_reading_at(step, "line_count").value;
    char text[2 * PATH_MAX];

    if (strcmp(action, "run") == 0)
        text_copy(text, sizeof(text), "run:");
    else if (strcmp(action, "add") == 0)
        text_format(text, sizeof(text), "add to %s:", file);
    else if (count > 1)
        text_format(text, sizeof(text), "make lines %u to %u of %s:", first, first + count - 1,
                    file);
    else
        text_format(text, sizeof(text), "make line %u of %s:", first, file);
    page_wrap(page, PAGE_DIM, STEP_INDENT, text);
    finding_print_paste(json_text_at(step, "text"), LINE_INDENT, page);
}

/* Put what a read of the source costs and how often it changes, as far as they are known. */
static void put_timing(const json_t *source, size_t indent, struct page *page)
{
    double cost_s = json_real_at(source, "read_seconds");
    double period_s = json_real_at(source, "period_seconds");
    bool observed = strcmp(json_text_at(source, "period_basis"), "observed") == 0;
    char line[128];

    if (isnan(cost_s))
        return;
    text_format(line, sizeof(line), "%s a read", units_duration(cost_s).text);
    if (!isnan(period_s) && observed)
        text_append(line, sizeof(line), "; changes every %s", units_duration(period_s).text);
    else if (!isnan(period_s))
        text_append(line, sizeof(line), "; this model changes every %s",
                    units_duration(period_s).text);
    page_wrap(page, PAGE_DIM, indent, line);
}

static void put_source(const json_t *source, struct page *page)
{
    const struct finding finding = finding_from_json(source, &doctor_words);
    const json_t *fix = json_object_get(source, "fix");

    page_put(page, PAGE_PLAIN, finding.about, TITLE_COLUMNS);

    size_t indent = finding_print(&finding, &doctor_words, page);
    put_timing(source, indent, page);
    for (size_t i = 0; i < json_array_size(fix); i++)
        put_step(json_array_get(fix, i), page);
}

static bool is_of_site(const json_t *source)
{
    return strcmp(json_text_at(source, "section"), "site") == 0;
}

/* Put the findings about the site's installation under a heading, if there are any. */
static void put_site(const json_t *sources, struct page *page)
{
    bool has_heading = false;
    size_t gaps = 0;
    char text[256];

    for (size_t i = 0; i < json_array_size(sources); i++) {
        const json_t *source = json_array_get(sources, i);

        if (!is_of_site(source))
            continue;
        if (!has_heading) {
            has_heading = true;
            page_newline(page);
            page_wrap(page, PAGE_BOLD, 0, "The site's installation, which measuring does not need");
            page_newline(page);
        }
        put_source(source, page);
        if (json_array_size(json_object_get(source, "fix")) > 0)
            gaps++;
    }
    if (gaps == 0)
        return;
    text_format(text, sizeof(text),
                "Root can close %zu gap%s with the lines above. Change Slurm's files "
                "where their master copy is; once every node has them, run 'scontrol "
                "reconfigure'.",
                gaps, units_plural(gaps));
    page_newline(page);
    page_wrap(page, PAGE_PLAIN, 0, text);
}

static void put_interval(double interval_s, struct page *page)
{
    char interval[32], text[512];

    if (interval_s < 1)
        text_format(interval, sizeof(interval), "%.0fms", interval_s * 1000);
    else
        text_format(interval, sizeof(interval), "%.0fs", interval_s);
    text_format(text, sizeof(text),
                "The shortest --interval that makes sense here is %s: below that, sensors "
                "repeat themselves or reading them takes over %s of a core. Without the "
                "option, rows come every 100 ms at first and every second later; energy is "
                "as exact either way.",
                interval, units_percent(AFFORDABLE_SHARE).text);
    page_wrap(page, PAGE_PLAIN, 0, text);
}

void doctor_render_text(const json_t *document, struct page *page)
{
    const json_t *sources = json_object_get(document, "sources");

    page_wrap(page, PAGE_BOLD, 0, json_text_at(json_object_get(document, "place"), "text"));
    page_newline(page);
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const json_t *source = json_array_get(sources, i);

        if (!is_of_site(source))
            put_source(source, page);
    }
    page_newline(page);
    put_interval(json_real_at(document, "shortest_interval_seconds"), page);
    put_site(sources, page);
}
