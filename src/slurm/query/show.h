/* show.h - what `scontrol show` and `slurmd -C` print.
 *
 * Nothing in it is quoted, so this is only for what administrators write: nodes, partitions and
 * settings.  For jobs, see queue.h.
 */
#ifndef SLURM_QUERY_SHOW_H
#define SLURM_QUERY_SHOW_H

#include "base/arena.h"

struct show_record {
    const char *name;
    struct texts fields; /* each is Key=Value */
};

struct show_records LIST_OF(struct show_record);

/* The records, on one line each or on several, that start with `first`, such as "NodeName=". */
struct show_records show_parse(struct arena *arena, const char *text, const char *first);

/* `scontrol show config`. */
struct show_record *show_parse_config(struct arena *arena, const char *text);

/* The first value of `key`, in any case; NULL if it or the record is absent, and "" for "(null)"
 * and "N/A". */
const char *show_get(const struct show_record *record, const char *key);

#endif
