/* smi_log.h - read a log of a GPU's power, as people really keep them, into a recording. */
#ifndef CONVERT_LOGS_SMI_LOG_H
#define CONVERT_LOGS_SMI_LOG_H

#include "base/json.h"
#include "convert/import.h"
#include "convert/logs/log_runs.h"

/* What the logs of one import share. */
struct smi_import {
    const struct import_options *options;
    const char *folder;
    const char *job_id;      /* of the profiles that they are imported with, or NULL */
    json_t *node_by_uuid;    /* an object, empty at first: each GPU's node */
    json_t *runs;            /* an object: for each node, the FRAME_RUN of its first file */
    struct log_files *files; /* those that have been written */
};

/* Read the log at `path`, and write a file into import->folder for each node and run.  `node` is
 * the name for the node of rows that name none.  Return -1 if the log cannot be read or trusted;
 * some files may then be there. */
int smi_log_import(const char *path, const char *node, const struct smi_import *import,
                   struct err *err);

#endif
