/* remarks.h - what a reader should be told about a summary's figures, and what to do about them.
 * No I/O happens here. */
#ifndef REPORT_DIAGNOSE_REMARKS_H
#define REPORT_DIAGNOSE_REMARKS_H

#include "report/summary/summary.h"

/* Return a new array of all the warnings and notes, each {"id", "level", "text"}. */
json_t *warnings_about(const struct summary *summary);

/* Advice is a finding with no severity in its JSON. */
extern const struct finding_words advice_words;

/* Return a new array of at most three pieces of advice, each {"id", "text", "paste"}, the most
 * useful first.  The summary must have its warnings already. */
json_t *advice_about(const struct summary *summary);

/* Append to `list` the warnings about what the recording lacks, and those that its writers left in
 * it. */
void warnings_about_recording(const struct summary *summary, json_t *list);

/* Append a warning to `list` for each of the first few caps that refused an allocation. */
void warnings_about_caps(const struct summary *summary, json_t *list);

/* The GPUs that one remark is about, so that eight alike make one remark. */
struct gpu_group {
    const struct gpu_summary *first; /* NULL if there are none */
    size_t count;
    char names[256]; /* "GPU 2", "GPUs 0, 1 and 3", or "GPUs n1:0, n2:0 and 30 more" */
};

/* Return the summary's GPUs for which matches() is true. */
struct gpu_group gpus_where(const struct summary *summary,
                            bool (*matches)(const struct gpu_summary *gpu));

struct node_names {
    char text[256];
};

/* Return the keys of an object as a host list, which ends with "..." if it had to be cut. */
struct node_names node_names_of(json_t *names);

#endif
