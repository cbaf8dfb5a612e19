/* smi_nodes.h - deal the rows of a log to its nodes and their GPUs, and write a file of the
 * recording for each node and run. */
#ifndef CONVERT_LOGS_SMI_NODES_H
#define CONVERT_LOGS_SMI_NODES_H

#include "convert/logs/log_names.h"
#include "convert/logs/smi_gpu.h"
#include "convert/logs/smi_log.h"
#include "convert/logs/stamps.h"

/* A node or a GPU counts once for each run that it is in. */
enum { SMI_MAX_NODES = 4096, SMI_MAX_GPUS = 16384 };
enum { SMI_NODE_NAME_SIZE = LOG_NAME_SIZE + KEPT_TEXT_SIZE };

/* One node in one run. */
struct smi_node {
    struct kept_text label, host; /* what its rows are known by */
    struct smi_node *earlier;     /* the same node in the run before, or NULL */
    bool has_ended;               /* a later run has begun */
    bool is_dropped;              /* it has no file any more */
    uint64_t first_line;
    int64_t wrapped_us;        /* as in struct pace, when the run began */
    struct log_span unix_span; /* of a dated log, once the file is complete */

    struct archive archive;
    struct archive_slot run;
    struct smi_gpu *gpus[GPU_MAX];
    size_t gpu_count, turn; /* whose row is likely to be next */
    uint64_t rows, rows_at_header;
    bool has_new_header; /* since its last row, and the logger does not print one in every round */
};

/* The nodes of one log.  To begin, set the members before `all`, and zero the rest. */
struct smi_nodes {
    const struct smi_import *import;
    const struct smi_format *format;
    const char *name;     /* of the log, without its folder */
    const char *own_node; /* the name for the node of rows that name none */
    bool timed;           /* the rows' times come from timestamps, by `stamps` */
    size_t headers;       /* those without a label, which may each be a logger's */

    struct smi_node **all;
    size_t count, gpu_count, frame_size;
    uint16_t hints[4 * SMI_MAX_NODES]; /* by a hash of its names, where a node was last found */
    struct stamps stamps;
    struct datetime first_stamp;
    int64_t zone_us; /* added to times with a zone, to put them on the local clock like the rest */
    uint64_t rows, rows_at_header;
    uint64_t tear_line; /* the latest that was the end of a row, or came before a hole */

    /* What was odd, with the line where that first happened. */
    struct line_count {
        uint64_t count, first_line;
    } backward_rows, repeated_rows, stale_rows, lone_rows, pauses, clock_sets, doubtful_steps;
    int64_t doubtful_us;   /* the sum of those steps back, which may be pieces that overlap */
    int64_t first_set_us;  /* how far back the clock was first set */
    json_t *clock_changes; /* the first few that the first GPU lived through */
};

/* Count one more, which is on this line. */
static inline void line_count_add(struct line_count *count, uint64_t line)
{
    if (count->count == 0)
        count->first_line = line;
    count->count++;
}

/* A row that has parsed, and what the lines around it say of it. */
struct smi_entry {
    const struct smi_row *row;
    struct slice label;
    int64_t time_us;           /* negative if it has none */
    uint64_t line, stamp_line; /* the rows of one round may share a timestamp on an earlier line */
};

/* Give a row to its node and GPU.  Return -1 if the log passes a limit, if its times or GPUs make
 * no sense, or if a write fails. */
int smi_nodes_add(struct smi_nodes *nodes, const struct smi_entry *entry, struct err *err);

/* Take note that a header with this label has come. */
void smi_nodes_take_header(struct smi_nodes *nodes, struct slice label);

/* Pass over the GPU whose turn it was, because the label's row could not be read. */
void smi_nodes_skip_turn(struct smi_nodes *nodes, struct slice label);

/* Keep a row of a GPU that may be several, and judge the rows once there are enough. */
int smi_nodes_gather_turn(const struct smi_nodes *nodes, const struct smi_node *node,
                          struct smi_gpu *gpu, const struct smi_row *row, int64_t time_us,
                          struct err *err);

/* Fail if time goes back in more rows than changes of the clock can explain. */
int smi_nodes_check_order(const struct smi_nodes *nodes, struct err *err);

/* After the last row, fail if the rows cannot be trusted to be what they were taken for. */
int smi_nodes_check(struct smi_nodes *nodes, struct err *err);

/* Put the node's name in `name`: its host, its label if that is no task's number, or the log's. */
void smi_node_name(const struct smi_nodes *nodes, const struct smi_node *node,
                   char name[SMI_NODE_NAME_SIZE]);

/* Return the times of the node's first and last readings. */
struct log_span smi_node_span(const struct smi_node *node);

/* Remove the files of the runs that are only looks at the GPUs, unless the log has no more than
 * that. Fail if it has several such runs and no other. */
int smi_files_drop_lone(struct smi_nodes *nodes, struct err *err);

/* Remove all the files. */
void smi_files_drop(struct smi_nodes *nodes);

/* Return a sink for notes, which go into the file of the first node that has one. */
struct sink *smi_files_first_sink(struct smi_nodes *nodes);

/* Give the sink the notes on the log's times and GPUs. */
void smi_notes_give(const struct smi_nodes *nodes, struct sink *sink);

/* Complete each file, and list it in nodes->import.  Return -1 if a write fails, or if another log
 * of one of the nodes keeps time differently. */
int smi_files_finish(struct smi_nodes *nodes, struct err *err);

/* Release the nodes' memory.  Their files stay. */
void smi_nodes_free(struct smi_nodes *nodes);

#endif
