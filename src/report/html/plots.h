/* plots.h - what the HTML page plots, gathered from a timeline. */
#ifndef REPORT_HTML_PLOTS_H
#define REPORT_HTML_PLOTS_H

#include "report/html/axis.h"
#include "report/html/series_group.h"
#include "report/load/replay.h"

/* A plot has a member for each GPU, or else for each node, whose series are added up. */
struct measure {
    const char *title;
    const char *part; /* where neighbours share a title, and on one node a panel; else NULL */
    enum plot_unit unit;
    enum series_kind kind;
    enum quantity quantity;
    const char *covers; /* of the meters or traffic that count */
    bool has_heat_map;
    const char *limit_name;
    double (*limit)(const struct summary *summary, size_t member);
};

enum { PLOT_MAX_LINES = 4, PLOT_OUTLIER_LINES = 3 };

/* Those that every page may have, and at most one more for each of a GPU's metrics. */
enum { PLOT_FIXED_COUNT = 18, PLOT_MAX_COUNT = PLOT_FIXED_COUNT + GPU_METRIC_COUNT };

struct plot {
    const struct measure *measure;
    struct series_group group;
    double limit; /* the greatest of its members'; NaN if there is none */

    /* Every member if they are few, and otherwise the outliers. */
    struct plot_line {
        size_t member;
        struct curve curve;
    } lines[PLOT_MAX_LINES];
    size_t line_count;
};

struct plots {
    struct measure measures[PLOT_MAX_COUNT];
    struct plot all[PLOT_MAX_COUNT]; /* beside those */
    size_t count;
};

/* Play the timeline, and return its plots.  Return NULL if the recording cannot be read again or
 * memory runs out. */
struct plots *plots_gather(const struct replay *replay, struct err *err);

/* Release the plots, which may be NULL. */
void plots_free(struct plots *plots);

/* Return true if the plot has too many members for a line each, and so draws them as a group. */
static inline bool plot_is_grouped(const struct plot *plot)
{
    return plot->group.size > PLOT_MAX_LINES;
}

/* Return a member's name, such as "GPU 3", "n1:3" or "n1". */
struct gpu_label plot_member_name(const struct plot *plot, const struct summary *summary,
                                  size_t member);

#endif
