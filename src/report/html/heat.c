/* This file draws a heat map, which has a row for each GPU or node, or for each few of them. */
#include "report/html/parts.h"

#include <math.h>

#include "report/html/png.h"

enum { LEVELS = PNG_COLOURS - 1, LABEL_PIXELS = 14, LEAST_PIXELS = 112 };
enum { MOST_LABELLED_ROWS = 16 }; /* with more than these, only some rows have a label */

/* The colours run from blue to yellow, and grow lighter all the way, so that the map reads with any
 * colour vision and in grey. */
static const uint8_t stops[][3] = {
    {28, 26, 82}, {42, 86, 146}, {48, 146, 148}, {134, 200, 112}, {252, 234, 110}};

static void make_palette(struct png *png)
{
    const size_t spans = COUNT_OF(stops) - 1;

    for (size_t level = 0; level < LEVELS; level++) {
        double at = (double)(level * spans) / (LEVELS - 1);
        size_t stop = MIN((size_t)at, spans - 1);

        for (size_t i = 0; i < 3; i++)
            png->palette[1 + level][i] = (uint8_t)lround(
                stops[stop][i] + (at - (double)stop) * (stops[stop + 1][i] - stops[stop][i]));
    }
}

/* Return the value that the lightest colour stands for. */
static double top_of(const struct plot *plot)
{
    double top = 0;

    for (size_t row = 0; row < plot->group.row_count; row++)
        for (size_t cell = 0; cell < SERIES_GROUP_CELLS; cell++)
            top = fmax(top, plot->group.rows[row].greatest[cell]);
    if (plot->measure->unit == UNIT_FRACTION || top == 0)
        return 1;
    return top;
}

/* Return the palette's index for a value.  That of an unknown value is the transparent one. */
static uint8_t colour_of(double heat, double top)
{
    if (isnan(heat))
        return 0;
    return (uint8_t)(1 + lround(fmin(heat / top, 1) * (LEVELS - 1)));
}

static void put_picture(struct buf *out, const struct series_group *group, double top)
{
    uint8_t pixels[SERIES_GROUP_ROWS * SERIES_GROUP_CELLS];
    struct png png = {.width = SERIES_GROUP_CELLS, .height = group->row_count, .pixels = pixels};

    make_palette(&png);
    for (size_t row = 0; row < group->row_count; row++) {
        for (size_t cell = 0; cell < SERIES_GROUP_CELLS; cell++) {
            double heat = series_group_heat(group, row, cell, top);

            pixels[row * SERIES_GROUP_CELLS + cell] = colour_of(heat, top);
        }
    }
    png_put_url(out, &png);
}

static void put_member(struct canvas *canvas, const struct plot *plot, size_t member)
{
    escape_html(canvas->out, plot_member_name(plot, canvas->summary, member).text,
                HTML_NAME_COLUMNS / 2);
}

static void put_row_names(struct canvas *canvas, const struct plot *plot)
{
    const struct series_group *group = &plot->group;

    for (size_t row = 0; row < group->row_count; row++) {
        size_t first = series_group_first_in_row(group, row);
        size_t last = series_group_first_in_row(group, row + 1) - 1;

        put_member(canvas, plot, first);
        if (last > first) {
            buf_puts(canvas->out, " to ");
            put_member(canvas, plot, last);
        }
        buf_puts(canvas->out, "\n");
    }
}

void html_put_heat_map(struct canvas *canvas, const struct plot *plot)
{
    const struct series_group *group = &plot->group;
    size_t rows = MAX(group->row_count, 1);
    size_t row_pixels = LABEL_PIXELS;
    size_t rows_per_label = 1;
    double top = top_of(plot);
    struct buf *out = canvas->out;

    if (rows > MOST_LABELLED_ROWS) {
        row_pixels = (LEAST_PIXELS + rows - 1) / rows;
        rows_per_label = (2 * LABEL_PIXELS + row_pixels - 1) / row_pixels;
    }
    buf_printf(out, "\n<div class=heat style=height:%zupx data-rows=\"", rows * row_pixels);
    put_row_names(canvas, plot);
    buf_printf(out, "\"><img alt=\"%s of each over time, as a heat map\" src=\"",
               plot->measure->title);
    put_picture(out, group, top);
    buf_puts(out, "\">");
    for (size_t row = 0; row < rows; row += rows_per_label) {
        buf_printf(out, "<span class=tick style=bottom:%.1f%%>",
                   100 - 100 * ((double)row + 0.5) / (double)rows);
        put_member(canvas, plot, series_group_first_in_row(group, row));
        buf_puts(out, "</span>");
    }
    buf_puts(out, "</div><p class=ramp>");
    if (group->size > rows)
        buf_printf(out, "<span>A row is the mean of about %zu, or the one that stands out.</span>",
                   (group->size + rows / 2) / rows);
    buf_puts(out, "0<i style=\"background:linear-gradient(90deg");
    for (size_t i = 0; i < COUNT_OF(stops); i++)
        buf_printf(out, ",#%02x%02x%02x", stops[i][0], stops[i][1], stops[i][2]);
    buf_printf(out, ")\"></i>%s</p>\n", axis_value_label(plot->measure->unit, top).text);
}
