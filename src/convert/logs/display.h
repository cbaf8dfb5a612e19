/* display.h - what nvidia-smi prints for people: its table, and the details of `nvidia-smi -q`.
 * Both spread a GPU over several lines, which are gathered into a row.  No I/O happens here. */
#ifndef CONVERT_LOGS_DISPLAY_H
#define CONVERT_LOGS_DISPLAY_H

#include "convert/logs/smi_row.h"

/* The state of one writer's display.  Zero-initialised is ready. */
struct display {
    bool has_gpu;              /* whose cells are being gathered */
    enum smi_format_id format; /* of that GPU's lines */
    const char *section;       /* of the details, if it is one that we read; or NULL */
    struct kept_text cells[SMI_FIELD_COUNT];
};

/* Fill in the layout of the rows of FORMAT_TABLE or FORMAT_DETAILS. */
void display_layout(enum smi_format_id format, struct smi_layout *layout);

enum display_line {
    DISPLAY_OTHER,    /* it is none of a display's */
    DISPLAY_TAKEN,    /* it is, and needs nothing more */
    DISPLAY_STAMP,    /* it gives the time of the details; *text is then that time */
    DISPLAY_GPU,      /* it begins a GPU */
    DISPLAY_GPU_ENDS, /* it completes a GPU */
    DISPLAY_GPU_ENDED /* the GPU before it is complete; take that, and give the line again */
};

/* Return true for a line that a display may begin with. */
bool display_may_begin(struct slice text);

/* Take a line, and return what it was.  `cells` is room to work in. */
enum display_line display_take(struct display *display, struct slice *text, struct cells *cells);

/* Put the complete GPU's cells in `cells`, where they are valid until the next line. */
void display_give_gpu(struct display *display, struct cells *cells);

#endif
