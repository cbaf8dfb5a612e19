/* caps.h - caps on GPU memory: what was used of each, and what it refused. */
#ifndef REPORT_SUMMARY_CAPS_H
#define REPORT_SUMMARY_CAPS_H

#include "report/summary/summary.h"

/* One cap on one GPU.  Figures are NaN where unknown, and strings belong to the tally. */
struct cap_summary {
    const struct node_summary *node;
    const struct gpu_summary *gpu; /* NULL if it was not measured */
    const char *gpu_id;            /* "" for a cap on every GPU, none of which was used */
    const char *name, *advice, *layer;
    double bytes, peak_bytes, refusals, largest_refused_bytes;
};

/* Merge a FRAME_CAP into the node's list of caps.  A cap beyond the list's limit is dropped. */
void caps_take(struct node_tally *node, json_t *fact);

/* Call callback() for each of a node's caps, in the order in which they were first recorded. */
void caps_each(const struct node_summary *node,
               void (*callback)(const struct cap_summary *cap, void *arg), void *arg);

/* Find the cap to show: that with the most refusals, or else the fullest, or else the lowest.
 * Return false if there is none. */
bool caps_tightest(const struct summary *summary, struct cap_summary *tightest);

/* Return the name of a cap's GPU: "GPU 0", "GPU n1:0", or the UUID of one that was not measured. */
struct gpu_label caps_gpu_label(const struct summary *summary, const struct cap_summary *cap);

#endif
