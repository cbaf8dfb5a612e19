/* parts.h - the steps of conf_read() after the files are cut into lines. */
#ifndef SLURM_CONF_PARTS_H
#define SLURM_CONF_PARTS_H

#include "slurm/conf/conf.h"
#include "slurm/hostlist.h"

/* Cut the line's text into pairs.  `joins` holds where each of its physical lines ends. */
void conf_split_line(struct conf *conf, struct conf_line *line, const size_t *joins);

/* Each of these notes in conf->odd_lists why it fails, or gives no names.  `most` is the limit for
 * this list; there is also one for all together. */
bool conf_spend(struct conf *conf, const struct conf_pair *pair, uint64_t count, uint64_t most);
bool conf_parse_list(struct conf *conf, const struct conf_pair *pair, const char *text,
                     struct hostlist *list);
struct texts conf_expand_text(struct conf *conf, const struct conf_pair *pair, const char *text,
                              uint64_t most);
struct texts conf_expand(struct conf *conf, const struct conf_pair *pair, uint64_t most);

void conf_add_group(struct conf *conf, const struct conf_line *line);

/* Nodes, partitions and devices, from conf->lines. */
void conf_build(struct conf *conf);

#endif
