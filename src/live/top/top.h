/* top.h - a view for people, and for scripts.  No I/O happens here. */
#ifndef LIVE_TOP_TOP_H
#define LIVE_TOP_TOP_H

#include "live/view.h"

/* It holds no pointers.  Zero-initialised shows every GPU and job. */
struct top_choice {
    struct reading uid; /* only this user's */
    bool only_idle;
    bool processes; /* a line for each */
};

bool top_shows_usage(const struct top_choice *choice, const struct job_gpu_usage *usage);
bool top_shows_gpu(const struct top_choice *choice, const struct view *view, size_t gpu);

/* Why something is not shown. */
struct top_warning {
    const char *id;
    bool grave; /* it is why there are no figures at all */
    char text[640];
};

/* Start with *next at 0.  False after the last. */
bool top_next_warning(const struct view *view, size_t *next, struct top_warning *warning);

/* Where the lines go.  Text comes in order, escaped, and no line is wider than `columns`. */
struct top_canvas {
    size_t columns;
    void (*put)(void *arg, size_t line, enum page_style style, const char *text);
    void *arg;
};

enum { TOP_HEAD_LINES = 2 }; /* that should stay in sight */

/* Returns the number of lines. */
size_t top_draw(const struct view *view, const struct top_choice *choice,
                const struct top_canvas *canvas);

json_t *top_json(const struct view *view, const struct top_choice *choice);

#endif
