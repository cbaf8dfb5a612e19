/* conf_build.h - the steps of conf_read() after the files are cut into lines. */
#ifndef SLURM_CONF_BUILD_H
#define SLURM_CONF_BUILD_H

#include "slurm/conf.h"

/* Cut the line's text into pairs.  `joins` holds where each of its physical lines ends. */
void conf_split_line(struct conf *conf, struct conf_line *line, const size_t *joins);

/* Nodes, partitions and devices, from conf->lines. */
void conf_build(struct conf *conf);

#endif
