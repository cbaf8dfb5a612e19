/* html.h - a report as one page, which needs no network and reads without its script. */
#ifndef REPORT_HTML_HTML_H
#define REPORT_HTML_HTML_H

#include "report/load/load.h"
#include "report/render/runs.h"

/* Append the page for one run, whose report must have been loaded with `will_replay`.  Return 0, or
 * -1 if the recording cannot be read again or memory runs out. */
int html_render(struct report *report, struct buf *out, struct err *err);

/* Append a page with the totals and tables of many runs. */
void html_render_runs(const struct runs *runs, struct buf *out);

#endif
