/* The time axis, the phases and steps along it, and which panels hang from it. */
#include "report/html/parts.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

enum {
    MAX_STEP_LANES = 4,
    MAX_EDGES = 40,
    LANE_COLOURS = 6,
    FEWEST_LETTERS = 6,
    COLUMNS_PER_LETTER = 8
};

/* The name in each column, or NULL. */
struct lane {
    const char *names[CURVE_COLUMNS];
    int64_t until_us;
    size_t next; /* column that is free */
};

static size_t column_at(const struct canvas *canvas, int64_t time_us)
{
    return (size_t)fmin((double)time_us * CURVE_COLUMNS / (double)canvas->timeline->length_us + 0.5,
                        CURVE_COLUMNS);
}

/* One that is too short for a column gets one, unless that is taken. */
static void place(const struct canvas *canvas, struct lane *lane,
                  const struct timeline_slice *slice)
{
    size_t first = MIN(column_at(canvas, slice->from_us), CURVE_COLUMNS - 1);
    size_t end = MAX(column_at(canvas, slice->to_us), first + 1);

    for (lane->next = MAX(lane->next, first); lane->next < end; lane->next++)
        lane->names[lane->next] = slice->name;
    lane->until_us = MAX(lane->until_us, slice->to_us);
}

/* A phase keeps its colour each time that it comes. */
static size_t colour_of(const struct canvas *canvas, const char *name)
{
    const struct phases *phases = &canvas->summary->tally->phases;

    for (size_t i = 0; i < phases->count; i++)
        if (phases->all[i].name == name)
            return i % LANE_COLOURS + 1;
    return 0;
}

static void put_lane(struct canvas *canvas, const char *title, const struct lane *lane)
{
    AUTO_BUF struct buf edges = {0};
    size_t count = 0;

    buf_printf(canvas->out, "<div class=lane><b>%s</b>", title);
    for (size_t first = 0, end = 0; first < CURVE_COLUMNS; first = end) {
        const char *name = lane->names[first];

        while (end < CURVE_COLUMNS && lane->names[end] == name)
            end++;
        if (first > 0 && ++count <= MAX_EDGES)
            buf_printf(&edges, "M%zu 0V1e4", first);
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
    if (count <= MAX_EDGES)
        buf_puts(&canvas->edges, buf_text(&edges));
}

/* For phases too short to bear their names, while each has a colour of its own. */
static void put_phase_key(struct canvas *canvas)
{
    const struct summary *summary = canvas->summary;
    const struct timeline *timeline = canvas->timeline;
    bool needed = false;

    for (size_t i = 0; i < timeline->phase_count; i++) {
        const struct timeline_slice *phase = &timeline->phases[i];

        needed |= column_at(canvas, phase->to_us - phase->from_us) <
                  COLUMNS_PER_LETTER * (strlen(phase->name) + 1);
    }
    if (!needed || summary->phase_count > LANE_COLOURS + 1)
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

/* Steps may overlap, so each goes in the first lane that is free. */
static void put_lanes(struct canvas *canvas)
{
    const struct timeline *timeline = canvas->timeline;
    struct lane phases = {0}, steps[MAX_STEP_LANES] = {0};

    for (size_t i = 0; i < timeline->phase_count; i++)
        place(canvas, &phases, &timeline->phases[i]);
    for (size_t i = 0; i < timeline->step_count; i++) {
        const struct timeline_slice *step = &timeline->steps[i];
        struct lane *lane = steps;

        while (lane < steps + MAX_STEP_LANES - 1 && lane->next > 0 &&
               column_at(canvas, lane->until_us) > column_at(canvas, step->from_us) + 1)
            lane++;
        place(canvas, lane, step);
    }
    for (size_t i = 0; i < MAX_STEP_LANES && steps[i].next > 0; i++)
        put_lane(canvas, i == 0 ? "Step" : "", &steps[i]);
    if (phases.next > 0)
        put_lane(canvas, "Phase", &phases);
}

void html_put_time_axis(struct canvas *canvas)
{
    int64_t length_us = canvas->timeline->length_us, step_us = axis_time_step_us(length_us);

    buf_puts(canvas->out, "<div class=times aria-hidden=true>");
    for (int64_t time_us = 0; time_us <= length_us; time_us += step_us)
        buf_printf(canvas->out, "<span style=left:%.2f%%>%s</span>",
                   100 * (double)time_us / (double)length_us,
                   axis_time_label(time_us, step_us).text);
    buf_puts(canvas->out, "</div>");
}

static bool any_has(const struct plot *plots, size_t count, bool above_zero)
{
    for (size_t i = 0; i < count; i++)
        if (plots[i].group.seen > 0 &&
            (!above_zero || curve_extent(&plots[i].group.all, 0, CURVE_COLUMNS).greatest > 0))
            return true;
    return false;
}

static void put_absent(struct canvas *canvas, const char *why, const char *titles)
{
    if (*titles)
        buf_printf(canvas->out, "<p class=note>%s: %s.</p>\n", why, titles + strlen(", "));
}

static void put_panels(struct canvas *canvas, const struct plots *plots)
{
    const struct plot *end = plots->all + PLOT_COUNT;
    char unknown[256] = "", zero[256] = "";

    for (const struct plot *first = plots->all, *next = first; first < end; first = next) {
        const struct measure *measure = first->measure;

        while (next < end && strcmp(next->measure->title, measure->title) == 0)
            next++;

        size_t count = (size_t)(next - first);
        bool may_be_idle = measure->unit == UNIT_BYTES_PER_S;
        if (!any_has(first, count, false) && !measure->covers)
            text_append(unknown, sizeof(unknown), ", %s", measure->title);
        else if (any_has(first, count, false) && !any_has(first, count, may_be_idle))
            text_append(zero, sizeof(zero), ", %s", measure->title);
        else if (first->group.size == 1 && any_has(first, count, false))
            html_put_panel(canvas, first, count);
        else
            for (const struct plot *plot = first; plot < next; plot++)
                if (any_has(plot, 1, false))
                    html_put_panel(canvas, plot, 1);
    }
    put_absent(canvas, "Zero throughout", zero);
    put_absent(canvas, "Not in this recording", unknown);
}

void html_put_timeline(struct buf *out, const struct replay *replay, const struct plots *plots)
{
    struct canvas canvas = {out, replay->report->summary, &replay->timeline, false, {0}};
    int64_t clock_us = summary_clock_us(canvas.summary);

    if (canvas.timeline->length_us <= 0)
        return;
    buf_printf(out,
               "<h2>Over time</h2>\n<section id=timeline tabindex=0 data-seconds=%.6f "
               "data-clock=%.3f><div id=lanes>\n",
               clock_seconds(canvas.timeline->length_us),
               clock_us < 0 ? -1 : clock_seconds(clock_us));
    put_lanes(&canvas);
    buf_puts(out, "</div>\n");
    put_phase_key(&canvas);
    put_panels(&canvas, plots);
    buf_puts(out, "</section>\n<p class=note>A line is the mean in each pixel's time, and its "
                  "shade runs from the least to the greatest value in that time. Network, Lustre "
                  "and node power are the whole node's.</p>\n");
    buf_free(&canvas.edges);
}
