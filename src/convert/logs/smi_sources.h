/* smi_sources.h - the programs whose readings one file holds.
 *
 * A job's output often has nvidia-smi's table once, and then a log.  So the rows of each format,
 * and of each way of telling their time, are recorded apart.  At the end, the source that is the
 * log is kept.
 */
#ifndef CONVERT_LOGS_SMI_SOURCES_H
#define CONVERT_LOGS_SMI_SOURCES_H

#include "convert/logs/smi_nodes.h"

enum smi_timing {
    TIMING_COLUMN,  /* each row has its timestamp */
    TIMING_STAMP,   /* another program put one before the row, or on a line above it */
    TIMING_ELAPSED, /* each row has the seconds since some start */
    TIMING_NONE,
    TIMING_COUNT
};

struct smi_source {
    struct smi_nodes nodes;
    enum smi_timing timing;
    uint64_t rows, first_line; /* that it was given, also after it failed */
    bool has_power;
    bool lacks_seconds; /* its rows do have timestamps, but not finer than minutes */
    bool failed;
    struct err why;
    char unused[LAYOUT_NAMES_SIZE], unknown[LAYOUT_NAMES_SIZE]; /* as in its layouts */
};

/* To begin, set the first three members as for struct smi_nodes, and zero the rest. */
struct smi_sources {
    const struct smi_import *import;
    const char *name, *own_node;

    struct smi_source *of[FORMAT_COUNT * TIMING_COUNT]; /* NULL until it has a row */
    size_t headers[FORMAT_COUNT];                       /* those without a label, so far */
};

/* Return the source of such rows, which is made if need be, or NULL if memory runs out. */
struct smi_source *smi_sources_get(struct smi_sources *sources, const struct smi_format *format,
                                   enum smi_timing timing);

/* Give a row to its source.  A source that fails keeps the reason for the end, when it may turn out
 * not to be the log.  Return -1 only if it plainly is. */
int smi_source_add(struct smi_source *source, struct smi_entry *entry, struct err *err);

/* Note the columns of `layout` that the source has no use for. */
void smi_source_take_layout(struct smi_source *source, const struct smi_layout *layout);

/* Tell the sources of this format that a header has come. */
void smi_sources_take_header(struct smi_sources *sources, const struct smi_format *format,
                             struct slice label);

/* Tell all sources that a row is torn on this line. */
void smi_sources_take_tear(struct smi_sources *sources, uint64_t line);

/* Return true if the source has more than the few readings of a look at the GPUs. */
bool smi_source_is_a_log(const struct smi_source *source);

/* Return the source that is most like the log, or NULL if none has a row. */
struct smi_source *smi_sources_best(const struct smi_sources *sources);

/* After the last row, remove the files of all sources but `kept`.  Fail if that one cannot be
 * trusted, or if another holds energy that it lacks. */
int smi_sources_keep(struct smi_sources *sources, struct smi_source *kept, struct err *err);

/* Give the sink the notes on the columns of `kept`, and on the readings of the other sources. */
void smi_sources_give_notes(const struct smi_sources *sources, const struct smi_source *kept,
                            struct sink *sink);

/* Release the sources' memory. */
void smi_sources_free(struct smi_sources *sources);

#endif
