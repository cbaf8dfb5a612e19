/* hostlist.h - Slurm's lists of names, such as "gpu[01-08,12],login".
 *
 * A list is never expanded, so one of a billion names costs no more than its text.  Names come in
 * Slurm's order, and one that is written twice counts twice.
 */
#ifndef SLURM_HOSTLIST_H
#define SLURM_HOSTLIST_H

#include "base/buf.h"
#include "base/err.h"

enum { HOSTLIST_NAME_SIZE = 512 };

/* Zero-initialised is empty. */
struct hostlist {
    uint64_t count;  /* of names */
    bool has_suffix; /* text follows a last bracket, which Slurm accepts from 23.11 */
    char *text;
    struct hostlist_term *terms;
    struct hostlist_group *groups;
    struct hostlist_range *ranges;
    size_t term_count, group_count, range_count;
};

#define AUTO_HOSTLIST __attribute__((cleanup(hostlist_free)))

/* Parse `text` into `list`.  Return 0, or -1 with the list empty if the text is malformed or too
 * large, or if memory runs out. */
int hostlist_parse(const char *text, struct hostlist *list, struct err *err);

/* Release what the list holds, and leave it empty. */
void hostlist_free(struct hostlist *list);

/* Write the name at `index`, which must be below list->count, into `name`, and return that. */
char *hostlist_name(const struct hostlist *list, uint64_t index, char name[HOSTLIST_NAME_SIZE]);

/* Return true if `name` is in the list, and put its first place in *index, which may be NULL. */
bool hostlist_find(const struct hostlist *list, const char *name, uint64_t *index);

/* Return true if the list that `text` spells has `name`.  One that does not parse holds nothing. */
bool hostlist_text_has(const char *text, const char *name);

/* Call visit() with each name, until it returns other than 0; that is then the result. */
int hostlist_each(const struct hostlist *list, int (*visit)(const char *name, void *arg),
                  void *arg);

/* Append the short form of `names`, sorted and with each once: "n[1-3,7]".  This sorts the array.
 * If memory runs out, it sets out->failed. */
void hostlist_fold(const char **names, size_t count, struct buf *out);

#endif
