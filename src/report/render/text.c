/* This file writes the report for one screen: a verdict, usage bars, a row for each GPU, the
 * phases, and then warnings and advice. */
#include "report/render/render.h"

#include <math.h>
#include <string.h>

#include "base/escape.h"
#include "base/text.h"
#include "report/diagnose/remarks.h"
#include "report/render/overview.h"
#include "report/render/tables.h"

enum { LABEL_COLUMNS = 13, BAR_CELLS = 20 };

static void put_title(const struct summary *summary, struct page *page)
{
    AUTO_BUF struct buf title = {0};
    AUTO_BUF struct buf line = {0};

    overview_title(summary, &title);
    buf_puts(&line, "gpuward: ");
    escape_terminal(&line, buf_text(&title), PAGE_COLUMNS - line.size);
    page_put(page, PAGE_BOLD, buf_text(&line), 0);
    page_newline(page);
}

/* Write a figure's line.  A figure with nothing to measure against has no bar, only its text. */
static void put_figure(const struct figure *figure, struct page *page)
{
    char bar[BAR_CELLS + 16] = "";

    if (!isnan(figure->fraction)) {
        bar[0] = '[';
        for (int cell = 0; cell < BAR_CELLS; cell++) {
            bool filled = cell + 0.5 < figure->fraction * BAR_CELLS;

            bar[cell + 1] = filled ? '#' : '.';
        }
        text_append(bar, sizeof(bar), "] %4s  ", units_percent(fmin(figure->fraction, 9.99)).text);
    }
    page_put(page, PAGE_PLAIN, figure->label, LABEL_COLUMNS);
    page_put(page, PAGE_PLAIN, bar, 0);
    page_wrap(page, figure->style, LABEL_COLUMNS + strlen(bar), figure->text);
}

void render_overview(const struct overview *overview, struct page *page)
{
    page_wrap(page, overview->verdict_style, 0, overview->verdict);
    for (size_t i = 0; i < overview->figure_count; i++)
        put_figure(&overview->figures[i], page);
}

static void put_table(void *page, const char *title, struct page_table *table, const char *rest)
{
    char line[OVERVIEW_LINE_SIZE];

    (void)title;
    page_newline(page);
    page_table(page, table);
    if (rest) {
        text_format(line, sizeof(line), "and %s, in 'gpuward report --json'", rest);
        page_wrap(page, PAGE_DIM, 0, line);
    }
}

void render_remark(const struct finding *remark, struct page *page)
{
    static const struct finding_words words = {
        .labels = {[SEVERITY_OK] = "Advice:", [SEVERITY_WARN] = "Warning:"},
        .label_columns = 9,
    };

    finding_print(remark, &words, page);
}

/* Write the warnings and then the advice.  Mere notes are left to the JSON. */
static void put_remarks(const struct summary *summary, struct page *page)
{
    const json_t *object;
    size_t i;

    page_newline(page);
    json_array_foreach (summary->warnings, i, object) {
        const struct finding note = finding_from_json(object, &note_words);

        if (note.severity == SEVERITY_WARN)
            render_remark(&note, page);
    }
    json_array_foreach (summary->advice, i, object) {
        struct finding advice = finding_from_json(object, &advice_words);

        advice.id = NULL; /* it would stand between the text's colon and the line to paste */
        render_remark(&advice, page);
    }
}

static void put_footer(const struct summary *summary, const char *recording, struct page *page)
{
    AUTO_BUF struct buf line = {0};

    if (!isnan(summary->own_cpu_s))
        buf_printf(&line, "Measuring cost %s of CPU time. ",
                   units_duration(summary->own_cpu_s).text);
    if (recording) {
        buf_puts(&line, "Recorded in ");
        escape_shell(&line, recording);
    }
    if (line.size > 0)
        page_wrap(page, PAGE_DIM, 0, buf_text(&line));
}

void render_text(const struct summary *summary, const char *recording, struct page *page)
{
    const struct table_sink tables = {
        .size = TABLES_FOR_A_SCREEN, .put = put_table, .context = page};
    struct overview overview;

    overview_make(summary, &overview);
    put_title(summary, page);
    render_overview(&overview, page);
    tables_put(summary, &tables);
    put_remarks(summary, page);
    put_footer(summary, recording, page);
}
