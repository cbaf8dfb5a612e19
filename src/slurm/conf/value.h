/* value.h - values in Slurm's files, read as Slurm reads them. */
#ifndef SLURM_CONF_VALUE_H
#define SLURM_CONF_VALUE_H

#include "slurm/conf/keys.h"

#define CONF_UNLIMITED UINT64_MAX

enum conf_fault { CONF_FINE, CONF_NOT_A_NUMBER, CONF_NEGATIVE, CONF_TOO_LARGE, CONF_NOT_A_BOOL };

/* Integers are as in C, so 010 is 8; all but the shortest may end in K.  A boolean is 0 or 1. */
enum conf_fault conf_parse_value(enum conf_type type, const char *text, uint64_t *number);

/* A time limit such as "90", "1:30:00" or "2-0", rounded up, or CONF_UNLIMITED. */
struct reading conf_parse_minutes(const char *text);

/* A count of generic resources: "4", "2K", "10G". */
struct reading conf_parse_count(const char *text);

/* Mark the members of a list such as "0-3,8" among `count` flags, which it clears first.  False if
 * the list is malformed or goes beyond them. */
bool conf_parse_ranges(const char *text, bool *members, size_t count);

/* Whether a list with commas has this word, in any case.  `list` may be NULL. */
bool conf_list_has(const char *list, const char *word);

/* Whether two values of `key` mean the same, in spite of case, order and units.  If in doubt, no.
 */
bool conf_same_value(const char *key, const char *one, const char *other);

/* One entry of a node's Gres=, such as gpu:a100:4. */
struct conf_gres {
    const char *name, *type; /* NULL if it has no type */
    uint64_t count;
    const char *sockets; /* the 0-1 of "(S:0-1)", which Slurm's commands add; or NULL */
    bool malformed;
};

struct conf_gres_list LIST_OF(struct conf_gres);

/* `text` may be NULL. */
struct conf_gres_list conf_parse_gres(struct arena *arena, const char *text);

/* Of one type, or with NULL of all. */
uint64_t conf_gres_count(struct conf_gres_list list, const char *name, const char *type);

/* Shards and MPS: parts of a GPU. */
bool conf_gres_is_share(const char *name);

#endif
