/* tables.h - the tables of the text report: steps, nodes, GPUs and phases, where there are any. */
#ifndef REPORT_TABLES_H
#define REPORT_TABLES_H

#include "base/page.h"
#include "report/summary.h"

void tables_put(const struct summary *summary, struct page *page);

/* The command's own where that is known, else the device's. */
double gpu_memory_bytes(const struct gpu_summary *gpu);

#endif
