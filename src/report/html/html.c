/* This file writes the page around the plots: the verdict and advice first, and the tables last. */
#include "report/html/html.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/html/parts.h"
#include "report/render/tables.h"

enum { MOST_OPEN_ROWS = 24, MOST_REMARKS = 40, TITLE_COLUMNS = 300 };

/* Append an element that holds escaped text.  `tag` may have attributes after its name. */
static void put_element(struct buf *out, const char *tag, const char *text, size_t max_columns)
{
    buf_printf(out, "<%s>", tag);
    escape_html(out, text, max_columns);
    buf_printf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

/* Append the page's head, title and verdict, and leave its <header> open.  The security policy
 * keeps the page off the network, whatever it holds. */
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

/* Return true if `at` points to a space in `text` that stands between a number and its unit. */
static bool precedes_unit(const char *text, const char *at)
{
    if (*at != ' ' || at == text || !isdigit((unsigned char)at[-1]))
        return false;
    return !text_after(at, " of ") && !text_after(at, " and ");
}

/* Copy `text` with a no-break space before each unit.  A card is narrow, and a number must stay on
 * the line of its unit. */
static void bind_units(char *to, size_t size, const char *text)
{
    *to = '\0';
    for (const char *at = text; *at; at++) {
        if (precedes_unit(text, at))
            text_append(to, size, "\xc2\xa0");
        else
            text_append(to, size, "%c", *at);
    }
}

/* Append a card: a percentage and its bar, or else the figure's headline, above the rest of its
 * text. */
static void put_card(struct buf *out, const struct figure *figure)
{
    const char *rest = figure->text;
    char text[2 * OVERVIEW_LINE_SIZE];

    buf_printf(out, "<div class=card><h3>%s</h3>", figure->label);
    if (isnan(figure->fraction)) {
        bind_units(text, sizeof(text), figure->headline.text);
        put_element(out, "strong", text, HTML_NAME_COLUMNS);
        rest += strlen(figure->headline.text);
    } else {
        put_element(out, "strong", units_percent(figure->fraction).text, HTML_NAME_COLUMNS);
        buf_printf(out, "<div class=bar><div style=width:%.1f%%></div></div>",
                   100 * fmin(figure->fraction, 1));
    }
    rest += strspn(rest, ",:= ");
    bind_units(text, sizeof(text), rest);
    put_element(out, "p", text, HTML_TEXT_COLUMNS);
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
    for (const char *line = json_text_at(advice, "paste"); line && *line;
         line = text_next_line(line)) {
        char text[HTML_TEXT_COLUMNS];

        put_element(out, "code", text_copy_until(text, sizeof(text), line, '\n'),
                    HTML_TEXT_COLUMNS);
    }
    buf_puts(out, "</p></div>\n");
}

/* Append the warnings that there is room for at the head of the page. */
static void put_first_warnings(struct buf *out, const json_t *remarks)
{
    size_t warnings = 0;
    const json_t *remark;
    size_t i;

    json_array_foreach (remarks, i, remark) {
        if (note_is_warning(remark) && warnings < MOST_REMARKS) {
            put_warning(out, json_text_at(remark, "text"));
            warnings++;
        }
    }
}

/* Append the remarks of level "info", and the warnings that were too many for the head of the
 * page. */
static void put_notes(struct buf *out, const json_t *remarks)
{
    size_t warnings = 0;
    bool opened = false;
    const json_t *remark;
    size_t i;

    json_array_foreach (remarks, i, remark) {
        if (note_is_warning(remark) && warnings < MOST_REMARKS) {
            warnings++;
            continue;
        }
        if (!opened)
            buf_puts(
                out,
                "<details><summary><h2>Notes on what was measured</h2></summary><ul class=notes>");
        opened = true;
        put_element(out, "li", json_text_at(remark, "text"), HTML_TEXT_COLUMNS);
    }
    if (opened)
        buf_puts(out, "</ul></details>\n");
}

/* Append the start of a cell, where `tag` is "th" or "td". */
static void open_cell(struct buf *out, const char *tag, const struct page_column *column)
{
    buf_puts(out, "<");
    buf_puts(out, tag);
    if (!column->right_aligned)
        buf_puts(out, " class=words");
    buf_puts(out, ">");
}

/* Append a table under a heading that folds it away.  A long table starts folded. */
static void put_table(void *out, const char *title, struct page_table *table, const char *rest)
{
    const char *cells = buf_text(&table->cells);
    const char *end = cells + table->cells.size;
    size_t count = 0;
    size_t column = 0;

    for (const char *cell = cells; cell < end; cell += strlen(cell) + 1)
        count++;
    if (count <= MOST_OPEN_ROWS * table->column_count)
        buf_puts(out, "<details open>");
    else
        buf_puts(out, "<details>");
    buf_printf(out, "<summary><h2>%s</h2></summary><div class=scrolls><table><thead><tr>", title);
    for (size_t i = 0; i < table->column_count; i++) {
        open_cell(out, "th", &table->columns[i]);
        buf_puts(out, table->columns[i].title);
    }
    buf_puts(out, "<tbody>");
    for (const char *cell = cells; cell < end; cell += strlen(cell) + 1) {
        if (column == 0)
            buf_puts(out, "\n<tr>");
        open_cell(out, "td", &table->columns[column]);
        escape_html(out, cell, HTML_NAME_COLUMNS);
        column++;
        if (column == table->column_count)
            column = 0;
    }
    buf_puts(out, "</table></div>");
    if (rest)
        buf_printf(out, "<p class=note>And %s, in <code>gpuward report --json</code>.</p>", rest);
    buf_puts(out, "</details>\n");
}

/* Return the model of the run's GPUs, or "" if they differ or there are none. */
static const char *common_model(const struct summary *summary)
{
    if (summary->gpu_count == 0)
        return "";

    const char *model = json_text_at(summary->gpus->about, "model");
    for (size_t i = 0; i < summary->gpu_count; i++)
        if (!fact_says(summary->gpus[i].about, "model", model))
            return "";
    return model;
}

/* Append the line below the verdict, which says when the run began and on what GPUs. */
static void put_facts(struct buf *out, const struct summary *summary)
{
    int64_t clock_us = summary_clock_us(summary);
    const char *model = common_model(summary);
    char line[OVERVIEW_LINE_SIZE] = "";

    if (clock_us >= 0)
        text_append(line, sizeof(line), " · From %s", datetime_label(clock_us).text);
    if (*model) {
        const char *driver = json_text_at(summary->gpus->about, "driver");

        text_append(line, sizeof(line), " · %zu × %s", summary->gpu_count, model);
        if (*driver)
            text_append(line, sizeof(line), " · driver %s", driver);
    } else if (summary->gpu_count > 0) {
        text_append(line, sizeof(line), " · %zu GPU%s", summary->gpu_count,
                    units_plural(summary->gpu_count));
    }
    put_element(out, "p class=note", text_or(text_after(line, " · "), line), HTML_TEXT_COLUMNS);
}

int html_render(struct report *report, struct buf *out, struct err *err)
{
    const struct summary *summary = report->summary;
    AUTO_REPLAY struct replay replay = {0};
    const struct table_sink tables = {.size = TABLES_FOR_A_PAGE, .put = put_table, .context = out};
    struct overview overview;
    const json_t *remark;
    size_t i;

    if (replay_init(&replay, report, err) != 0)
        return -1;

    struct plots *plots = plots_gather(&replay, err);
    if (!plots)
        return -1;
    overview_make(summary, &overview);
    open_page(out, replay.timeline.title, &overview);
    put_facts(out, summary);
    buf_puts(out, "</header>\n");
    json_array_foreach (summary->advice, i, remark)
        put_advice(out, remark);
    put_first_warnings(out, summary->warnings);
    put_figures(out, &overview);
    html_put_timeline(out, &replay, plots);
    tables_put(summary, &tables);
    put_notes(out, summary->warnings);
    close_page(out);
    buf_printf(out, "<script>\n%s</script>\n", asset_crosshair_js);
    plots_free(plots);
    return 0;
}

void html_render_runs(const struct runs *runs, struct buf *out)
{
    struct page_table hardware = runs_hardware_table(runs);
    struct page_table rows = runs_table(runs, HTML_NAME_COLUMNS);
    struct overview overview;
    char title[64];

    runs_overview(runs, &overview);
    text_format(title, sizeof(title), "%zu run%s", runs->count, units_plural(runs->count));
    open_page(out, title, &overview);
    buf_puts(out, "</header>\n");
    runs_warn(runs, put_warning, out);
    put_figures(out, &overview);
    if (hardware.cells.size > 0)
        put_table(out, "Hardware", &hardware, NULL);
    if (rows.cells.size > 0)
        put_table(out, "Runs", &rows, NULL);
    close_page(out);
    buf_free(&hardware.cells);
    buf_free(&rows.cells);
}
