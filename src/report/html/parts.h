/* parts.h - what the parts of the HTML page share.  assets/ has its style and its script. */
#ifndef REPORT_HTML_PARTS_H
#define REPORT_HTML_PARTS_H

#include "base/escape.h"
#include "report/html/plots.h"

extern const unsigned char asset_page_css[], asset_crosshair_js[];

enum { HTML_NAME_COLUMNS = 80, HTML_TEXT_COLUMNS = 2000 };

struct canvas {
    struct buf *out;
    const struct summary *summary;
    const struct timeline *timeline;
    bool explained_gaps;
    struct buf edges; /* a path through the moments when a phase or step changes, if they are few */
};

/* Where a column is, for CSS. */
static inline double html_percent(double column)
{
    return 100 * column / CURVE_COLUMNS;
}

/* The section with the plots. */
void html_put_timeline(struct buf *out, const struct replay *replay, const struct plots *plots);

/* Plots of one measure, or on one node of all the parts of one title. */
void html_put_panel(struct canvas *canvas, const struct plot *plots, size_t count);
void html_put_heat_map(struct canvas *canvas, const struct plot *plot);
void html_put_time_axis(struct canvas *canvas);

#endif
