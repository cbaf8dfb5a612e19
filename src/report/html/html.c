/* The page around the plots: verdict and advice first, tables last. */
#include "report/html/html.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/html/parts.h"
#include "report/render/tables.h"

enum { MOST_OPEN_ROWS = 24, MOST_REMARKS = 40, TITLE_COLUMNS = 300 };

static void put_element(struct buf *out, const char *tag, const char *text, size_t max_columns)
{
    buf_printf(out, "<%s>", tag);
    escape_html(out, text, max_columns);
    buf_printf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

/* The policy keeps the page off the network, whatever it holds. */
static void open_page(struct buf *out, const char *title, const struct overview *overview)
{
    static const char *const verdicts[] = {[PAGE_PLAIN] = "p class=verdict",
                                           [PAGE_RED] = "p class=\"verdict bad\"",
                                           [PAGE_GREEN] = "p class=\"verdict good\"",
                                           [PAGE_YELLOW] = "p class=\"verdict doubtful\""};

    buf_puts(out, "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
                  "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
                  "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
                  "img-src data:; style-src 'unsafe-inline'; script-src "
                  "'unsafe-inline'\">\n<title>gpuward: ");
    escape_html(out, title, HTML_NAME_COLUMNS);
    buf_printf(out, "</title>\n<style>\n%s</style>\n<main>\n<header>", asset_page_css);
    put_element(out, "h1", title, TITLE_COLUMNS);
    put_element(out, verdicts[overview->verdict_style], overview->verdict, HTML_TEXT_COLUMNS);
}

static void close_page(struct buf *out)
{
    buf_puts(out, "<footer>Made by gpuward " GPUWARD_VERSION
                  ". The energy range is meant to hold what an "
                  "external meter on the GPU boards would show.</footer>\n</main>\n");
}

/* A card is narrow, and a number must stay on the line of its unit. */
static char *bind_units(char *to, size_t size, const char *text)
{
    *to = '\0';
    for (const char *at = text; *at; at++)
        if (*at == ' ' && at > text && isdigit((unsigned char)at[-1]) && !text_after(at, " of ") &&
            !text_after(at, " and "))
            text_append(to, size, "\xc2\xa0");
        else
            text_append(to, size, "%c", *at);
    return to;
}

static void put_card(struct buf *out, const struct figure *figure)
{
    bool has_bar = !isnan(figure->fraction);
    const char *rest = figure->text + (has_bar ? 0 : strlen(figure->headline.text));
    char text[2 * OVERVIEW_LINE_SIZE];

    buf_printf(out, "<div class=card><h3>%s</h3>", figure->label);
    put_element(out, "strong",
                has_bar ? units_percent(figure->fraction).text
                        : bind_units(text, sizeof(text), figure->headline.text),
                HTML_NAME_COLUMNS);
    if (has_bar)
        buf_printf(out, "<div class=bar><div style=width:%.1f%%></div></div>",
                   100 * fmin(figure->fraction, 1));
    put_element(out, "p", bind_units(text, sizeof(text), rest + strspn(rest, ",:= ")),
                HTML_TEXT_COLUMNS);
    buf_puts(out, "</div>\n");
}

static bool is_card(const struct figure *figure)
{
    return !isnan(figure->fraction) || *figure->headline.text;
}

static void put_figures(struct buf *out, const struct overview *overview)
{
    const struct figure *end = overview->figures + overview->figure_count;

    buf_puts(out, "<section class=cards>\n");
    for (const struct figure *figure = overview->figures; figure < end; figure++)
        if (is_card(figure))
            put_card(out, figure);
    buf_puts(out, "</section>\n<dl>");
    for (const struct figure *figure = overview->figures; figure < end; figure++) {
        if (!is_card(figure)) {
            put_element(out, "dt", figure->label, HTML_NAME_COLUMNS);
            put_element(out, "dd", figure->text, HTML_TEXT_COLUMNS);
        }
    }
    buf_puts(out, "</dl>\n");
}

static void put_warning(void *out, const char *text)
{
    buf_puts(out, "<div class=\"remark warning\"><b>Warning</b>");
    put_element(out, "p", text, HTML_TEXT_COLUMNS);
    buf_puts(out, "</div>\n");
}

static void put_advice(struct buf *out, const json_t *advice)
{
    buf_puts(out, "<div class=\"remark advice\"><b>Advice</b><p>");
    escape_html(out, json_text_at(advice, "text"), HTML_TEXT_COLUMNS);
    put_element(out, "code", json_text_at(advice, "paste"), HTML_TEXT_COLUMNS);
    buf_puts(out, "</p></div>\n");
}

/* Those of level "info", and the warnings that were too many for the head of the page. */
static void put_notes(struct buf *out, const json_t *remarks)
{
    size_t warnings = 0, count = 0, i;
    const json_t *remark;

    json_array_foreach (remarks, i, remark) {
        if (note_is_warning(remark) && ++warnings <= MOST_REMARKS)
            continue;
        if (count++ == 0)
            buf_puts(
                out,
                "<details><summary><h2>Notes on what was measured</h2></summary><ul class=notes>");
        put_element(out, "li", json_text_at(remark, "text"), HTML_TEXT_COLUMNS);
    }
    buf_puts(out, count > 0 ? "</ul></details>\n" : "");
}

static void put_table(void *out, const char *title, struct page_table *table, const char *rest)
{
    const char *cells = buf_text(&table->cells), *end = cells + table->cells.size;
    size_t count = 0, column = 0;

    for (const char *cell = cells; cell < end; cell += strlen(cell) + 1)
        count++;
    buf_printf(out,
               "<details%s><summary><h2>%s</h2></summary><div class=scrolls><table><thead><tr>",
               count <= MOST_OPEN_ROWS * table->column_count ? " open" : "", title);
    for (size_t i = 0; i < table->column_count; i++)
        buf_printf(out, "<th%s>%s", table->columns[i].right_aligned ? "" : " class=words",
                   table->columns[i].title);
    buf_puts(out, "<tbody>");
    for (const char *cell = cells; cell < end; cell += strlen(cell) + 1) {

        buf_puts(out, column == 0 ? "\n<tr>" : "");
        buf_puts(out, table->columns[column].right_aligned ? "<td>" : "<td class=words>");
        escape_html(out, cell, HTML_NAME_COLUMNS);
        column = column + 1 < table->column_count ? column + 1 : 0;
    }
    buf_puts(out, "</table></div>");
    if (rest)
        buf_printf(out, "<p class=note>And %s, in <code>gpuward report --json</code>.</p>", rest);
    buf_puts(out, "</details>\n");
}

static void put_facts(struct buf *out, const struct summary *summary)
{
    int64_t clock_us = summary_clock_us(summary);
    const char *model = summary->gpu_count > 0 ? json_text_at(summary->gpus->about, "model") : "";
    char line[OVERVIEW_LINE_SIZE] = "";

    for (size_t i = 0; i < summary->gpu_count; i++)
        model = fact_says(summary->gpus[i].about, "model", model) ? model : "";
    if (clock_us >= 0)
        text_append(line, sizeof(line), " · From %s", datetime_label(clock_us).text);
    if (*model)
        text_append(line, sizeof(line), " · %zu × %s", summary->gpu_count, model);
    else if (summary->gpu_count > 0)
        text_append(line, sizeof(line), " · %zu GPU%s", summary->gpu_count,
                    units_plural(summary->gpu_count));
    if (summary->gpu_count > 0 && *json_text_at(summary->gpus->about, "driver") && *model)
        text_append(line, sizeof(line), " · driver %s",
                    json_text_at(summary->gpus->about, "driver"));
    put_element(out, "p class=note", text_after(line, " · ") ?: line, HTML_TEXT_COLUMNS);
}

int html_render(struct report *report, struct buf *out, struct err *err)
{
    const struct summary *summary = report->summary;
    AUTO_REPLAY struct replay replay = {0};
    struct plots *plots =
        replay_init(&replay, report, err) == 0 ? plots_gather(&replay, err) : NULL;
    struct overview overview;
    size_t warnings = 0, i;
    const json_t *remark;

    if (!plots)
        return -1;
    overview_make(summary, &overview);
    open_page(out, replay.timeline.title, &overview);
    put_facts(out, summary);
    buf_puts(out, "</header>\n");
    json_array_foreach (summary->advice, i, remark)
        put_advice(out, remark);
    json_array_foreach (summary->warnings, i, remark)
        if (note_is_warning(remark) && ++warnings <= MOST_REMARKS)
            put_warning(out, json_text_at(remark, "text"));
    put_figures(out, &overview);
    html_put_timeline(out, &replay, plots);
    tables_put(summary, &(struct table_outlet){TABLES_FOR_A_PAGE, put_table, out});
    put_notes(out, summary->warnings);
    close_page(out);
    buf_printf(out, "<script>\n%s</script>\n", asset_crosshair_js);
    plots_free(plots);
    return 0;
}

void html_render_runs(const struct runs *runs, struct buf *out)
{
    struct page_table tables[] = {runs_hardware_table(runs), runs_table(runs, HTML_NAME_COLUMNS)};
    struct overview overview;
    char title[64];

    runs_overview(runs, &overview);
    open_page(
        out, text_format(title, sizeof(title), "%zu run%s", runs->count, units_plural(runs->count)),
        &overview);
    buf_puts(out, "</header>\n");
    runs_warn(runs, put_warning, out);
    put_figures(out, &overview);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (tables[i].cells.size > 0)
            put_table(out, i == 0 ? "Hardware" : "Runs", &tables[i], NULL);
        buf_free(&tables[i].cells);
    }
    close_page(out);
}
