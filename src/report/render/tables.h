/* tables.h - the tables of a report: steps, nodes, GPUs and phases, where there are any. */
#ifndef REPORT_RENDER_TABLES_H
#define REPORT_RENDER_TABLES_H

#include "base/page.h"
#include "report/summary/summary.h"

enum tables_size { TABLES_FOR_A_SCREEN, TABLES_FOR_A_PAGE };

/* Where the tables go, and how much room they have there. */
struct table_sink {
    enum tables_size size;

    /* Write one table.  `rest` names the rows that were left out, as in "3 shorter", or is NULL. */
    void (*put)(void *context, const char *title, struct page_table *table, const char *rest);
    void *context;
};

/* Make each table that the run has rows for, and pass it to the sink. */
void tables_put(const struct summary *summary, const struct table_sink *sink);

/* Return the command's own peak of memory on the GPU if that is known, or else the device's, or
 * else NaN. */
double gpu_memory_bytes(const struct gpu_summary *gpu);

#endif
