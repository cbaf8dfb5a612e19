/* explain.h - a log in plain words, with repeats folded.  No I/O happens here. */
#ifndef HEALTH_KERNEL_LOG_EXPLAIN_H
#define HEALTH_KERNEL_LOG_EXPLAIN_H

#include "base/json.h"
#include "health/kernel_log/pcie_map.h"
#include "health/kernel_log/unwrap.h"
#include "health/kernel_log/xid_table.h"

/* docs/check.md states these limits.  A log that passes one of the first two is refused.  Unknown
 * errors past the others are only counted. */
enum {
    EXPLAIN_MAX_ENTRIES = 100000,
    EXPLAIN_MAX_PLACES = 250000, /* hosts and PCI devices together */
    EXPLAIN_MAX_UNKNOWN = 1000,
    EXPLAIN_MAX_UNKNOWN_OF_HOST = 20,
    EXPLAIN_KEPT_LINE_SIZE = 1024, /* the kernel writes no longer message */
};

/* One machine, or several that said the same.  The lines of several may be interleaved. */
struct log_host {
    const char *name, *source; /* as in struct log_line */
    bool is_list;
    struct gpu_event_parser parser;
    struct pcie_map map;
    struct namemap entries; /* by what makes two of them the same */
    size_t unknown_count;   /* of those entries */
};

/* One event, and all its repeats. */
struct explained {
    struct gpu_event event;
    struct xid_entry entry;
    const char *cause; /* set only for a message of Slurm's, which has no event */
    const struct log_host *origin;
    const char *host;
    const char *gpu;  /* its address; "" if it names none, or may not be about one */
    const char *line; /* the first of them */
    uint64_t count, first_line, last_line;
    uint64_t latest_us; /* of their times, as kmsg_time_us() gives them */
    bool has_ended;     /* a later event has shown it to be over */
};

/* A rule of `gpuward lint` that one of Slurm's messages shows to be broken. */
struct slurm_complaint {
    const char *rule, *cause, *cure;
};

/* Call explanation_begin(), add the log, call explanation_end(), and then render it. */
struct explanation {
    struct arena *arena;
    const char *overrides; /* the Verdict setting */

    /* Unless this is NULL, it fills `complaint` and returns true if the line is one. */
    bool (*find_complaint)(const char *line, struct slurm_complaint *complaint);

    struct LIST_OF(struct explained) entries;
    uint64_t line_count;
    struct log_gaps gaps;
    uint64_t unknown_lines; /* all of them; known once the explanation has ended */
    uint64_t unshown_lines; /* those of them that have no entry */
    bool is_cut_short;      /* the caller could not read the log to its end */
    bool is_full;           /* a limit was passed, so no more is added */

    struct unwrapper unwrapper;
    struct namemap hosts;
    struct log_host *last_host;
    size_t place_count, unknown_count;
    bool in_users_text; /* the last record quotes a file name, which may span lines */
    size_t last_indent; /* of that record; its further lines are indented more */
};

/* Make the explanation ready.  Set `arena`, `overrides` and `find_complaint`, and zero the rest. */
void explanation_begin(struct explanation *explanation);

/* Take the next line of a saved log, which has this number. */
void explanation_add_line(struct explanation *explanation, const char *text, uint64_t number);

/* Take the next message of this node's own kernel.  This is a kmsg_visitor. */
void explanation_add_message(const char *message, bool is_error, void *arg);

/* Return the map of this node's PCIe bus, for the caller to fill. */
struct pcie_map *explanation_own_map(struct explanation *explanation);

/* Give each entry its one host and GPU, and its verdict.  Fail if the log passed a limit; what was
 * found until then can still be rendered. */
int explanation_end(struct explanation *explanation, struct err *err);

/* Append each entry to `page`, and what was not read; or else say that the log is clean. */
void explanation_render_text(const struct explanation *explanation, struct page *page);

/* Return the same as the document that `explain --json` prints. */
json_t *explanation_render_json(const struct explanation *explanation);

#endif
