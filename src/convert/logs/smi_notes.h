/* smi_notes.h - what the reader of a report should know of a log's times and GPUs. */
#ifndef CONVERT_LOGS_SMI_NOTES_H
#define CONVERT_LOGS_SMI_NOTES_H

#include "convert/logs/smi_nodes.h"

/* After the last row. */
void smi_notes_give(const struct smi_nodes *nodes, struct sink *sink);

#endif
