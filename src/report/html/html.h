/* html.h - a report as one page, which needs no network and reads without its script. */
#ifndef REPORT_HTML_HTML_H
#define REPORT_HTML_HTML_H

#include "report/load/load.h"
#include "report/render/runs.h"

/* The report must have been loaded with `will_replay`. */
int html_render(struct report *report, struct buf *out, struct err *err);

void html_render_runs(const struct runs *runs, struct buf *out);

#endif
