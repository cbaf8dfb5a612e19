/* This file draws the time axis and the phases and steps along it, and chooses the panels below
 * it. */
#include "report/html/parts.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

enum {
    MAX_STEP_STRIPS = 4,
    MAX_EDGES = 40,
    PHASE_COLOURS = 6,
    FEWEST_LETTERS = 6,
    COLUMNS_PER_LETTER = 8
};

/* A row of named stretches of time above the panels: the phases, or steps that do not overlap. */
struct strip {
    const char *names[CURVE_COLUMNS]; /* NULL where there is none */
    int64_t until_us;
    size_t next; /* column that is free */
};

static size_t column_at(const struct canvas *canvas, int64_t time_us)
{
    return (size_t)fmin((double)time_us * CURVE_COLUMNS / (double)canvas->timeline->length_us + 0.5,
                        CURVE_COLUMNS);
}

/* Give a slice its columns of the strip.  A slice that is too short for a column gets one, unless
 * that is taken. */
static void place(const struct canvas *canvas, struct strip *strip,
                  const struct timeline_slice *slice)
{
    size_t first = MIN(column_at(canvas, slice->from_us), CURVE_COLUMNS - 1);
    size_t end = MAX(column_at(canvas, slice->to_us), first + 1);

    for (size_t column = MAX(strip->next, first); column < end; column++)
        strip->names[column] = slice->name;
    strip->next = MAX(strip->next, end);
    strip->until_us = MAX(strip->until_us, slice->to_us);
}

/* Return the number of a phase's colour, which it keeps each time that it comes, or 0 for a
 * step. */
static size_t colour_of(const struct canvas *canvas, const char *name)
{
    const struct phases *phases = &canvas->summary->tally->phases;

    for (size_t i = 0; i < phases->count; i++)
        if (phases->all[i].name == name)
            return i % PHASE_COLOURS + 1;
    return 0;
}

/* Append a strip.  If it has few edges, add them to those that the panels draw. */
static void put_strip(struct canvas *canvas, const char *title, const struct strip *strip)
{
    AUTO_BUF struct buf edges = {0};
    size_t edge_count = 0;
    size_t end = 0;

    buf_printf(canvas->out, "<div class=lane><b>%s</b>", title);
    for (size_t first = 0; first < CURVE_COLUMNS; first = end) {
        const char *name = strip->names[first];

        while (end < CURVE_COLUMNS && strip->names[end] == name)
            end++;
        if (first > 0) {
            edge_count++;
            buf_printf(&edges, "M%zu 0V1e4", first);
        }
        if (!name)
            continue;
        buf_printf(canvas->out, "<span class=p%zu style=left:%.2f%%;width:%.2f%% title=\"",
                   colour_of(canvas, name), html_percent((double)first),
                   html_percent((double)(end - first)));
        escape_html(canvas->out, name, HTML_NAME_COLUMNS / 2);
        buf_puts(canvas->out, "\">");
        if (end - first >= COLUMNS_PER_LETTER * (MIN(strlen(name), FEWEST_LETTERS) + 1))
            escape_html(canvas->out, name, HTML_NAME_COLUMNS);
        buf_puts(canvas->out, "</span>");
    }
    buf_puts(canvas->out, "</div>\n");
    if (edge_count <= MAX_EDGES)
        buf_puts(&canvas->edges, buf_text(&edges));
}

/* Append a key to the phases' colours, if a phase is too short to bear its name and each has a
 * colour of its own. */
static void put_phase_key(struct canvas *canvas)
{
    const struct summary *summary = canvas->summary;
    const struct timeline *timeline = canvas->timeline;
    bool needed = false;

    for (size_t i = 0; i < timeline->phase_count; i++) {
        const struct timeline_slice *phase = &timeline->phases[i];

        if (column_at(canvas, phase->to_us - phase->from_us) <
            COLUMNS_PER_LETTER * (strlen(phase->name) + 1))
            needed = true;
    }
    if (!needed || summary->phase_count > PHASE_COLOURS + 1)
        return;
    buf_puts(canvas->out, "<p class=phases>");
    for (size_t i = 0; i < summary->phase_count; i++) {
        const char *name = summary->phases[i].phase->name;

        if (name) {
            buf_printf(canvas->out, "<i class=p%zu></i>", colour_of(canvas, name));
            escape_html(canvas->out, name, HTML_NAME_COLUMNS / 2);
        }
    }
    buf_puts(canvas->out, "</p>\n");
}

/* Return the first of the steps' strips that is free when this step begins, or else the last. */
static struct strip *find_free_strip(const struct canvas *canvas, struct strip *strips,
                                     const struct timeline_slice *step)
{
    size_t start = column_at(canvas, step->from_us);

    for (size_t i = 0; i < MAX_STEP_STRIPS - 1; i++)
        if (strips[i].next == 0 || column_at(canvas, strips[i].until_us) <= start + 1)
            return &strips[i];
    return &strips[MAX_STEP_STRIPS - 1];
}

/* Append the strips of the steps, which may overlap and so need several, and the strip of the
 * phases. */
static void put_strips(struct canvas *canvas)
{
    const struct timeline *timeline = canvas->timeline;
    struct strip phases = {0};
    struct strip pauses = {0};
    struct strip steps[MAX_STEP_STRIPS] = {0};
    const char *title = "Step";

    for (size_t i = 0; i < timeline->phase_count; i++)
        place(canvas, &phases, &timeline->phases[i]);
    for (size_t i = 0; i < timeline->step_count; i++) {
        const struct timeline_slice *step = &timeline->steps[i];

        place(canvas, find_free_strip(canvas, steps, step), step);
    }
    for (size_t i = 0; i < MAX_STEP_STRIPS && steps[i].next > 0; i++) {
        put_strip(canvas, title, &steps[i]);
        title = "";
    }
    if (phases.next > 0)
        put_strip(canvas, "Phase", &phases);
    for (size_t i = 0; i < timeline->pause_count; i++)
        place(canvas, &pauses, &timeline->pauses[i]);
    if (pauses.next > 0)
        put_strip(canvas, "Pause", &pauses);
}

void html_put_time_axis(struct canvas *canvas)
{
    int64_t length_us = canvas->timeline->length_us;
    int64_t step_us = axis_time_step_us(length_us);

    buf_puts(canvas->out, "<div class=times aria-hidden=true>");
    for (int64_t time_us = 0; time_us <= length_us; time_us += step_us)
        buf_printf(canvas->out, "<span style=left:%.2f%%>%s</span>",
                   100 * (double)time_us / (double)length_us,
                   axis_time_label(time_us, step_us).text);
    buf_puts(canvas->out, "</div>");
}

static bool any_has_readings(const struct plot *plots, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (plots[i].group.seen > 0)
            return true;
    return false;
}

static bool any_rises_above_zero(const struct plot *plots, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (curve_extent(&plots[i].group.all, 0, CURVE_COLUMNS).greatest > 0)
            return true;
    return false;
}

/* Append a note that says why some plots are not drawn, if there are any.  Each of `titles` starts
 * with ", ". */
static void put_absent(struct canvas *canvas, const char *why, const char *titles)
{
    if (*titles)
        buf_printf(canvas->out, "<p class=note>%s: %s.</p>\n", why, titles + strlen(", "));
}

/* Return how many plots in a row, from number `first` on, have the same title. */
static size_t count_same_title(const struct plots *plots, size_t first)
{
    const char *title = plots->all[first].measure->title;
    size_t end = first + 1;

    while (end < plots->count && strcmp(plots->all[end].measure->title, title) == 0)
        end++;
    return end - first;
}

/* Append the panels that have something to show, and notes that name the others.  Plots of one
 * title share a panel if they have one member. */
static void put_panels(struct canvas *canvas, const struct plots *plots)
{
    char unknown[256] = "";
    char zero[256] = "";
    size_t count;

    for (size_t at = 0; at < plots->count; at += count) {
        const struct plot *first = &plots->all[at];
        const struct measure *measure = first->measure;

        count = count_same_title(plots, at);
        if (!any_has_readings(first, count)) {
            if (!measure->covers)
                text_append(unknown, sizeof(unknown), ", %s", measure->title);
        } else if (measure->unit == UNIT_BYTES_PER_S && !any_rises_above_zero(first, count)) {
            text_append(zero, sizeof(zero), ", %s", measure->title);
        } else if (first->group.size == 1) {
            html_put_panel(canvas, first, count);
        } else {
            for (size_t i = 0; i < count; i++)
                if (first[i].group.seen > 0)
                    html_put_panel(canvas, &first[i], 1);
        }
    }
    put_absent(canvas, "Zero throughout", zero);
    put_absent(canvas, "Not in this recording", unknown);
}

void html_put_timeline(struct buf *out, const struct replay *replay, const struct plots *plots)
{
    struct canvas canvas = {
        .out = out, .summary = replay->report->summary, .timeline = &replay->timeline};
    int64_t clock_us = summary_clock_us(canvas.summary);
    double clock_s = -1;

    if (canvas.timeline->length_us <= 0)
        return;
    if (clock_us >= 0)
        clock_s = clock_seconds(clock_us);
    buf_printf(out,
               "<h2>Over time</h2>\n<section id=timeline tabindex=0 data-seconds=%.6f "
               "data-clock=%.3f><div id=lanes>\n",
               clock_seconds(canvas.timeline->length_us), clock_s);
    put_strips(&canvas);
    buf_puts(out, "</div>\n");
    put_phase_key(&canvas);
    put_panels(&canvas, plots);
    buf_puts(out, "</section>\n<p class=note>A line is the mean in each pixel's time, and its "
                  "shade runs from the least to the greatest value in that time. Network, Lustre "
                  "and node power are the whole node's.</p>\n");
    buf_free(&canvas.edges);
}
