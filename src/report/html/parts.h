/* parts.h - what the parts of the HTML page share.  assets/ has its style and its script. */
#ifndef REPORT_HTML_PARTS_H
#define REPORT_HTML_PARTS_H

#include "base/escape.h"
#include "report/html/plots.h"

extern const unsigned char asset_page_css[], asset_crosshair_js[];

enum { HTML_NAME_COLUMNS = 80, HTML_TEXT_COLUMNS = 2000 };

/* The section with the plots, while it is being written. */
struct canvas {
    struct buf *out;
    const struct summary *summary;
    const struct timeline *timeline;
    bool explained_gaps;
    struct buf edges; /* a path through the moments when a phase or step changes, if they are few */
};

/* Return how far along a plot a column is, as a percentage for CSS. */
static inline double html_percent(double column)
{
    return 100 * column / CURVE_COLUMNS;
}

/* Append the section with the plots, unless the run has no length. */
void html_put_timeline(struct buf *out, const struct replay *replay, const struct plots *plots);

/* Append a panel that draws `count` plots on one scale.  That is one plot, or for a run on one node
 * all the plots that share a title. */
void html_put_panel(struct canvas *canvas, const struct plot *plots, size_t count);

/* Append a heat map of the plot's members, with its labels and its key. */
void html_put_heat_map(struct canvas *canvas, const struct plot *plot);

/* Append the labels of time that go below a panel. */
void html_put_time_axis(struct canvas *canvas);

#endif
