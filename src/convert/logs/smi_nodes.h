/* smi_nodes.h - deal the rows of an nvidia-smi log to its nodes and their GPUs, and write a file of
 * the recording for each node. */
#ifndef CONVERT_LOGS_SMI_NODES_H
#define CONVERT_LOGS_SMI_NODES_H

#include "convert/logs/log_names.h"
#include "convert/logs/smi_gpu.h"
#include "convert/logs/smi_log.h"

enum { SMI_MAX_NODES = 4096, SMI_MAX_GPUS = 16384 };

struct smi_node {
    struct smi_text label, host; /* what its rows are known by */
    struct archive archive;
    struct archive_slot run;
    struct smi_gpu *gpus[GPU_MAX];
    size_t gpu_count, turn; /* whose row is likely to be next */
};

/* The nodes of one log.  To begin, set the first three members, and zero the rest. */
struct smi_nodes {
    const struct smi_import *import;
    const char *name;     /* of the log, without its folder */
    const char *own_node; /* the name for the node of rows that name none */

    struct smi_node **all;
    size_t count, gpu_count, frame_size;
    uint16_t hints[4 * SMI_MAX_NODES]; /* by a hash of its names, where a node was last found */
    struct stamps stamps;
    bool timed;      /* the rows' times come from timestamps, not from --interval */
    int64_t zone_us; /* added to times with a zone, to put them on the local clock like the rest */
    uint64_t rows, backward_rows, first_backward_line;
    json_t *clock_changes; /* the first few that the first GPU lived through */
    uint64_t first_change_line;
    int64_t first_change_us;
};

/* Give a row that has parsed to its node and GPU.  `time_us` is negative if it has no time.  Return
 * -1 if the log passes a limit, if its times or GPUs make no sense, or if a write fails. */
int smi_nodes_add(struct smi_nodes *nodes, struct slice label, const struct smi_row *row,
                  int64_t time_us, uint64_t line, struct err *err);

/* Expect the label's next row to be its first GPU's, because a header has come. */
void smi_nodes_restart_turns(struct smi_nodes *nodes, struct slice label);

/* Pass over the GPU whose turn it was, because the label's row could not be read. */
void smi_nodes_skip_turn(struct smi_nodes *nodes, struct slice label);

/* After the last row, give the sink the notes on the log's times and GPUs. */
void smi_notes_give(const struct smi_nodes *nodes, struct sink *sink);

/* Complete each node's file.  Return -1 for the same reasons as smi_nodes_add(). */
int smi_nodes_finish(struct smi_nodes *nodes, struct err *err);

/* Release the nodes' memory.  Their files stay. */
void smi_nodes_free(struct smi_nodes *nodes);

#endif
