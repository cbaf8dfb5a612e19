/* render.h - a summary for people, and for programs.  docs/report.md describes both. */
#ifndef REPORT_RENDER_RENDER_H
#define REPORT_RENDER_RENDER_H

#include "report/render/overview.h"

/* `recording` is the folder to name at the foot, or NULL. */
void render_text(const struct summary *summary, const char *recording, struct page *page);

void render_overview(const struct overview *overview, struct page *page);

json_t *render_json(const struct summary *summary);
json_t *render_energy_json(const struct estimate *total);

#endif
