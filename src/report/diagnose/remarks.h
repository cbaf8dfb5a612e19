/* remarks.h - what a reader should be told about a summary's figures, and what to do about them.
 * No I/O happens here. */
#ifndef REPORT_DIAGNOSE_REMARKS_H
#define REPORT_DIAGNOSE_REMARKS_H

#include "report/summary/summary.h"

json_t *warnings_about(const struct summary *summary);
json_t *advice_about(const struct summary *summary);

void warnings_about_recording(const struct summary *summary, json_t *list);

/* The GPUs that one remark is about, so that eight alike make one remark. */
struct gpu_group {
    const struct gpu_summary *first; /* NULL if there are none */
    size_t count;
    char names[256]; /* "GPU 2", "GPUs 0, 1 and 3", or "GPUs n1:0, n2:0 and 30 more" */
};

struct gpu_group gpus_where(const struct summary *summary,
                            bool (*matches)(const struct gpu_summary *gpu));

/* The keys of an object, as a host list. */
struct node_names {
    char text[256];
};

struct node_names node_names_of(json_t *names);

#endif
