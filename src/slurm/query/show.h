/* show.h - the records that `scontrol show` and `slurmd -C` print.
 *
 * Nothing in them is quoted, so these are only for what administrators write: nodes, partitions and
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

/* Return the records in `text` that start with `first`, such as "NodeName=".  A record may be on
 * one line or on several.  Text before the first record is skipped. */
struct show_records show_parse(struct arena *arena, const char *text, const char *first);

/* Return what `scontrol show config` printed, as one record without a name. */
struct show_record *show_parse_config(struct arena *arena, const char *text);

/* Return the first value of `key`, whose case does not matter.  Return NULL if the key or the
 * record is absent, and "" for "(null)" and "N/A". */
const char *show_get(const struct show_record *record, const char *key);

/* Do as show_get() does, but return "" for what is absent. */
const char *show_text(const struct show_record *record, const char *key);

#endif
