/* top.h - show a view to people, and to scripts.  No I/O happens here. */
#ifndef LIVE_TOP_TOP_H
#define LIVE_TOP_TOP_H

#include "base/finding.h"
#include "live/view.h"

/* What the user wants to see.  It holds no pointers.  Zero-initialised shows every GPU and job. */
struct top_choice {
    struct reading uid; /* only this user's */
    bool only_idle;
    bool processes; /* a line for each */
};

/* Return true if the choice includes this job's use of a GPU. */
bool top_shows_usage(const struct top_choice *choice, const struct job_gpu_usage *usage);

/* Return true if the choice includes the view's GPU with this index. */
bool top_shows_gpu(const struct top_choice *choice, const struct view *view, size_t gpu);

/* Call take() with each reason why the view lacks something.  That which says why there are no
 * figures at all is a failure, and the others are warnings.  A warning lasts only for that call. */
void top_each_warning(const struct view *view,
                      void (*take)(const struct finding *warning, void *arg), void *arg);

/* Where the lines go.  Text comes in order, escaped, and no line is wider than `columns`. */
struct top_canvas {
    size_t columns;
    void (*put)(void *arg, size_t line, enum page_style style, const char *text);
    void *arg;
};

/* So many lines at the top should stay in sight when the rest scrolls. */
enum { TOP_HEAD_LINES = 2 };

/* Draw the view on the canvas, and return the number of lines. */
size_t top_draw(const struct view *view, const struct top_choice *choice,
                const struct top_canvas *canvas);

/* Return the view as a new JSON object. */
json_t *top_json(const struct view *view, const struct top_choice *choice);

#endif
