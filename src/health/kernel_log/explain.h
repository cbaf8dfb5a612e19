/* explain.h - a log in plain words, with repeats folded.  No I/O happens here. */
#ifndef HEALTH_KERNEL_LOG_EXPLAIN_H
#define HEALTH_KERNEL_LOG_EXPLAIN_H

#include "base/json.h"
#include "base/namemap.h"
#include "health/kernel_log/xid_table.h"

/* One event, and all its repeats. */
struct explained {
    struct gpu_event event;
    struct xid_entry entry;
    const char *cause; /* set only for a message of Slurm's, which has no event */
    const char *host;
    const char *line; /* the first of them */
    uint64_t count, first_line, last_line;
};

/* Set `arena` and `overrides`, and zero the rest. */
struct explanation {
    struct arena *arena;
    const char *overrides; /* the Verdict setting */
    struct LIST_OF(struct explained) entries;
    uint64_t line_count;

    struct namemap folded;  /* the entries, by what makes two of them the same */
    struct namemap parsers; /* one for each host, since their lines may be interleaved */
    bool in_users_text;     /* the last record quotes a file name, which may span lines */
};

/* Take the next line of the log, which has this number.  Return false if it is no GPU event. */
bool explanation_add_line(struct explanation *explanation, const char *line, uint64_t number);

/* Explain that line as one of Slurm's, which breaks this rule of `gpuward lint`. */
void explanation_add_slurm(struct explanation *explanation, const char *line, const char *rule,
                           const char *cause, const char *cure);

/* Append each entry that is not switched off to `page`, or a line that says that there is none. */
void explanation_render_text(const struct explanation *explanation, struct page *page);

/* Return the same as the document that `explain --json` prints. */
json_t *explanation_render_json(const struct explanation *explanation);

#endif
