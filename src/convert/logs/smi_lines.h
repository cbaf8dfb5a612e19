/* smi_lines.h - tell what each line of a log is: a row, a header, a timestamp, part of a display,
 * or other output.  Rows go to their sources. */
#ifndef CONVERT_LOGS_SMI_LINES_H
#define CONVERT_LOGS_SMI_LINES_H

#include "convert/logs/display.h"
#include "convert/logs/smi_sources.h"

enum { SMI_MAX_TABLES = 8 };

/* A header that has been seen, and what its rows have been like. */
struct smi_table {
    struct smi_layout layout;
    struct buf header;
    struct smi_source *source; /* of its latest row */
    uint64_t rows, last_line;
    int64_t last_us;
    size_t last_cell_size;
    bool has_names;      /* its header or its first row has a label that may be a node's name */
    bool is_prefixed;    /* its latest row came after another program's timestamp */
    bool may_share_time; /* the next line may be of the same round, and have no timestamp */
};

/* What one node or task has written so far, which later lines of its own depend on. */
struct smi_writer {
    struct kept_text label;
    struct kept_text stamp; /* the latest that stood before a row or on a line of its own */
    uint64_t stamp_line;    /* 0 if there has been none */
    struct display display;
    struct kept_text gpu_stamp; /* as `stamp` was when the display's GPU began */
    uint64_t gpu_stamp_line, gpu_line;
};

/* To begin, zero it, set up `sources`, and call smi_lines_begin(). */
struct smi_lines {
    struct smi_sources sources;
    struct smi_table *tables[SMI_MAX_TABLES]; /* the one that was last used comes first */
    size_t table_count;
    struct smi_layout displays[2]; /* of FORMAT_TABLE and FORMAT_DETAILS */
    struct smi_row row;

    struct smi_writer **writers, *writer; /* all, and the latest */
    size_t writer_count;
    json_t *writer_numbers; /* by label */
    struct stamps prefixes;
    struct kept_text label; /* of the latest line */

    struct buf early;      /* the rows before the first header: each a struct line, then its text */
    char before_early[80]; /* the line before the first of them */
    uint64_t before_early_line, early_rows;
    bool saw_processes, saw_amd_display;
    uint64_t other_lines, garbled_lines, cut_line;
    struct err first_garbled;
};

/* Get ready for the first line.  Return -1 if --columns cannot be used. */
int smi_lines_begin(struct smi_lines *log, struct err *err);

/* Take the log's next line.  Return -1 if reading on is no use. */
int smi_lines_take(struct smi_lines *log, const struct line *line, struct err *err);

/* Take what the last lines left open. */
int smi_lines_end(struct smi_lines *log, struct err *err);

/* Fail because too many rows could not be read. */
int smi_lines_refuse_garbled(const struct smi_lines *log, struct err *err);

/* Fail because rows came before any header, and none came that we know. */
int smi_lines_refuse_headless(const struct smi_lines *log, struct err *err);

/* Release the memory, that of the sources too. */
void smi_lines_free(struct smi_lines *log);

#endif
