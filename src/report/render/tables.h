/* tables.h - the tables of a report: steps, nodes, GPUs and phases, where there are any. */
#ifndef REPORT_RENDER_TABLES_H
#define REPORT_RENDER_TABLES_H

#include "base/page.h"
#include "report/summary/summary.h"

enum tables_size { TABLES_FOR_A_SCREEN, TABLES_FOR_A_PAGE };

struct table_outlet {
    enum tables_size size;

    /* `rest` names the rows that were left out, as in "3 shorter", or is NULL. */
    void (*put)(void *context, const char *title, struct page_table *table, const char *rest);
    void *context;
};

void tables_put(const struct summary *summary, const struct table_outlet *outlet);

/* The command's own where that is known, else the device's. */
double gpu_memory_bytes(const struct gpu_summary *gpu);

#endif
