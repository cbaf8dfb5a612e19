/* This file draws one panel.  Its paths are also its data: assets/crosshair.js reads values back
 * from them. */
#include "report/html/parts.h"

#include <math.h>

#include "base/text.h"

/* A limit further above the data than this would flatten it, and is only named. */
#define FURTHEST_LIMIT 25.0

enum { HEIGHT = 10000, FEWEST_FOR_PERCENTILES = 16, NAME_SIZE = 128 };

struct panel {
    struct buf *out;
    struct buf legend;
    struct axis axis;
    bool covered[CURVE_COLUMNS]; /* some curve has a reading in the column */
};

/* Return the SVG's y coordinate of a value, which counts down from the top. */
static long height_of(const struct panel *panel, double value)
{
    return HEIGHT - lround(fmin(value / panel->axis.top, 1) * HEIGHT);
}

/* Continue a path, which is at height `y`, with a step for each value from the left edge of column
 * `from` to that of column `to`.  It may run either way.  Return the last height. */
static long put_steps(const struct panel *panel, const float *values, long from, long to, long y)
{
    long step = 1;
    long ahead = 0; /* from an edge to the column that the path crosses next */
    long x = from;

    if (to < from) {
        step = -1;
        ahead = -1;
    }
    while (x != to) {
        long start = x;
        long next_y = height_of(panel, values[x + ahead]);

        while (x != to && height_of(panel, values[x + ahead]) == next_y)
            x += step;
        if (next_y != y)
            buf_printf(panel->out, "v%ld", next_y - y);
        buf_printf(panel->out, "h%ld", x - start);
        y = next_y;
    }
    return y;
}

/* Append a line along the curve's means, or with `outline` the shape between its extremes.  Either
 * is broken at gaps. */
static void put_path(struct panel *panel, const struct curve *curve, bool outline)
{
    const float *upper = curve->mean;
    const char *style = "line";
    long end;

    if (outline) {
        upper = curve->greatest;
        style = "shade";
    }
    buf_printf(panel->out, "<path class=%s d=\"", style);
    for (long first = 0; first < CURVE_COLUMNS; first = end + 1) {
        for (end = first; end < CURVE_COLUMNS && curve->weight[end] > 0; end++)
            panel->covered[end] = true;
        if (end == first)
            continue;

        long y = height_of(panel, upper[first]);
        buf_printf(panel->out, "M%ld %ld", first, y);
        y = put_steps(panel, upper, first, end, y);
        if (outline) {
            put_steps(panel, curve->least, end, first, y);
            buf_puts(panel->out, "z");
        }
    }
    buf_puts(panel->out, "\"/>");
}

enum { WITH_SHADE = 1, WITH_LINE = 2 };

/* Draw the `parts` of a curve, with `style` as its CSS class, and give it an entry in the
 * legend. */
static void put_curve(struct panel *panel, const char *style, const char *name,
                      const struct curve *curve, unsigned parts)
{
    const struct extent extent = curve_extent(curve, 0, CURVE_COLUMNS);
    enum plot_unit unit = panel->axis.unit;

    buf_printf(panel->out, "<g class=%s>", style);
    if (parts & WITH_SHADE)
        put_path(panel, curve, true);
    if (parts & WITH_LINE)
        put_path(panel, curve, false);
    buf_puts(panel->out, "</g>\n");

    buf_printf(&panel->legend, "<li class=%s><i></i><b>", style);
    escape_html(&panel->legend, name, HTML_NAME_COLUMNS);
    buf_puts(&panel->legend, "</b> <output>");
    if (isnan(extent.mean))
        buf_puts(&panel->legend, "no readings");
    else if (parts & WITH_LINE)
        buf_printf(&panel->legend, "mean %s", axis_value_label(unit, extent.mean).text);
    if (!isnan(extent.mean) && parts == (WITH_SHADE | WITH_LINE))
        buf_printf(&panel->legend, ", peak %s", axis_value_label(unit, extent.greatest).text);
    buf_puts(&panel->legend, "</output>");
}

/* Return what the plot's members are called. */
static const char *noun_of(const struct plot *plot)
{
    if (plot->measure->kind == SERIES_GPU)
        return "GPU";
    return "node";
}

/* Write what the legend calls one member's line. */
static void name_line(const struct plot *plot, const struct summary *summary, size_t member,
                      char name[NAME_SIZE])
{
    if (plot->group.size == 1 && plot->measure->kind != SERIES_GPU)
        text_copy(name, NAME_SIZE, text_or(plot->measure->part, "used"));
    else
        text_copy(name, NAME_SIZE, plot_member_name(plot, summary, member).text);
}

/* Draw the curve of a group as a whole, if there is one, and then the lines of single members. */
static void put_curves(struct panel *panel, const struct summary *summary, const struct plot *plots,
                       size_t count)
{
    const struct series_group *group = &plots->group;
    unsigned parts = WITH_SHADE | WITH_LINE;
    char name[NAME_SIZE], style[16];
    size_t colour = 0;

    if (plot_is_grouped(plots)) {
        text_format(name, sizeof(name), "%zu %s%s", group->seen, noun_of(plots),
                    units_plural(group->seen));
        put_curve(panel, "all", name, &group->all, WITH_SHADE | WITH_LINE);
        parts = WITH_LINE;
        colour = 1;
    }
    if (group->seen >= FEWEST_FOR_PERCENTILES)
        put_curve(panel, "middle", "middle 80%", &group->middle, WITH_SHADE);
    for (const struct plot *plot = plots; plot < plots + count; plot++) {
        if (plot->group.seen == 0)
            continue;
        for (size_t i = 0; i < plot->line_count; i++) {
            name_line(plot, summary, plot->lines[i].member, name);
            text_format(style, sizeof(style), "s%zu", colour);
            put_curve(panel, style, name, &plot->lines[i].curve, parts);
            colour++;
        }
    }
}

/* Mark the times that no curve covers.  The first panel that has any explains them in its
 * legend. */
static void put_gaps(struct panel *panel, struct canvas *canvas)
{
    size_t end;

    for (size_t first = 0; first < CURVE_COLUMNS; first = end + 1) {
        end = first;
        while (end < CURVE_COLUMNS && !panel->covered[end])
            end++;
        if (end == first)
            continue;
        buf_printf(panel->out, "<div class=gap style=left:%.2f%%;width:%.2f%%></div>",
                   html_percent((double)first), html_percent((double)(end - first)));
        if (!canvas->explained_gaps)
            buf_puts(&panel->legend, "<li class=key><i class=gap></i>no readings");
        canvas->explained_gaps = true;
    }
}

static void put_grid(const struct panel *panel, const struct canvas *canvas)
{
    buf_puts(panel->out, "<path class=grid d=\"");
    for (int tick = 0; tick <= panel->axis.steps; tick++)
        buf_printf(panel->out, "M0 %ldH%d", height_of(panel, panel->axis.step * tick),
                   CURVE_COLUMNS);
    buf_puts(panel->out, "\"/>");
    if (canvas->edges.size > 0)
        buf_printf(panel->out, "<path class=edges d=\"%s\"/>", buf_text(&canvas->edges));
}

static void put_scale(struct panel *panel)
{
    const struct axis *axis = &panel->axis;

    for (int tick = 0; tick <= axis->steps; tick++)
        buf_printf(panel->out, "<span class=tick style=bottom:%.1f%%>%s</span>",
                   100.0 * tick / axis->steps, axis_tick_label(axis, tick).text);
}

/* Name the plot's limit in the legend, and draw it if it is on the scale. */
static void put_limit(struct panel *panel, const struct plot *plot)
{
    const struct axis *axis = &panel->axis;
    bool on_scale = plot->limit <= axis->top;

    buf_puts(&panel->legend, "<li class=key>");
    if (on_scale) {
        buf_printf(panel->out, "<div class=limit style=bottom:%.2f%%></div>",
                   100 * plot->limit / axis->top);
        buf_puts(&panel->legend, "<i class=limit></i>");
    }
    buf_printf(&panel->legend, "%s ", plot->measure->limit_name);
    if (axis->unit == UNIT_CORES)
        buf_printf(&panel->legend, "%.0f", plot->limit);
    else
        buf_puts(&panel->legend, axis_value_label(axis->unit, plot->limit).text);
    if (!on_scale)
        buf_puts(&panel->legend, ", off the scale");
}

static void put_outliers(struct canvas *canvas, const struct plot *plot)
{
    const struct series_group *group = &plot->group;
    enum plot_unit unit = plot->measure->unit;

    if (group->outlier_count == 0)
        return;
    buf_printf(canvas->out,
               "<p class=outliers>Unlike the typical %s, whose mean is %s: ", noun_of(plot),
               axis_value_label(unit, group->median).text);
    for (size_t i = 0; i < MIN(group->outlier_count, SERIES_GROUP_OUTLIERS); i++) {
        if (i > 0)
            buf_puts(canvas->out, ", ");
        buf_puts(canvas->out, "<b>");
        escape_html(canvas->out, plot_member_name(plot, canvas->summary, group->outliers[i]).text,
                    HTML_NAME_COLUMNS);
        buf_printf(canvas->out, "</b> %s",
                   axis_value_label(unit, group->means[group->outliers[i]]).text);
    }
    if (group->outlier_count > SERIES_GROUP_OUTLIERS)
        buf_printf(canvas->out, ", and %zu more", group->outlier_count - SERIES_GROUP_OUTLIERS);
    buf_puts(canvas->out, ".</p>\n");
}

/* Return an axis with room for all the plots, and for their limit unless that is far above them. */
static struct axis choose_axis(const struct plot *plots, size_t count)
{
    double greatest = 0;

    for (size_t i = 0; i < count; i++)
        greatest = fmax(greatest, curve_extent(&plots[i].group.all, 0, CURVE_COLUMNS).greatest);
    if (plots->limit > greatest && (plots->limit <= FURTHEST_LIMIT * greatest || greatest == 0))
        greatest = plots->limit;
    return axis_for(plots->measure->unit, greatest);
}

void html_put_panel(struct canvas *canvas, const struct plot *plots, size_t count)
{
    static const char *const unit_names[] = {
        [UNIT_WATTS] = "watts",      [UNIT_FRACTION] = "fraction", [UNIT_BYTES] = "bytes",
        [UNIT_BYTES_PER_S] = "rate", [UNIT_CORES] = "cores",       [UNIT_CELSIUS] = "celsius"};
    const struct measure *measure = plots->measure;
    AUTO_BUF struct buf drawing = {0};
    struct panel panel = {.out = &drawing, .axis = choose_axis(plots, count)};
    char title[NAME_SIZE];

    text_copy(title, sizeof(title), measure->title);
    if (measure->part && plots->group.size > 1)
        text_append(title, sizeof(title), ", %s", measure->part);
    buf_printf(
        &drawing,
        "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=none role=img aria-label=\"%s over time\">",
        CURVE_COLUMNS, HEIGHT, title);
    put_grid(&panel, canvas);
    put_curves(&panel, canvas->summary, plots, count);
    buf_puts(&drawing, "</svg>");
    put_scale(&panel);
    if (plots->limit > 0)
        put_limit(&panel, plots);
    put_gaps(&panel, canvas);

    buf_printf(
        canvas->out,
        "<figure data-top=%.9g data-unit=%s><figcaption><h3>%s</h3><ul>%s</ul></figcaption>\n<div "
        "class=plot>%s</div>",
        panel.axis.top, unit_names[measure->unit], title, buf_text(&panel.legend),
        buf_text(&drawing));
    html_put_time_axis(canvas);
    if (plot_is_grouped(plots) && measure->has_heat_map)
        html_put_heat_map(canvas, plots);
    put_outliers(canvas, plots);
    buf_puts(canvas->out, "</figure>\n");
    buf_free(&panel.legend);
}
