/* edit.h - writing the text of Slurm's files.
 *
 * Edits take and give a logical line, as in conf_line.text, so they can be chained.  All but the
 * changed pair stays as it was typed.
 */
#ifndef SLURM_CONF_EDIT_H
#define SLURM_CONF_EDIT_H

#include "slurm/conf/conf.h"

/* These return the line with this value for `key`, where the key stands or else at the end. */
const char *conf_edit_set(struct arena *arena, const char *text, const char *key,
                          const char *value);
const char *conf_edit_number(struct arena *arena, const char *text, const char *key,
                             uint64_t value);

/* Return the line without any pair that has this key. */
const char *conf_edit_drop(struct arena *arena, const char *text, const char *key);

/* Return `text`, which is the node line `line` or an edit of it, changed so that the node has this
 * shape whatever it inherits. */
const char *conf_edit_shape(struct arena *arena, const struct conf_line *line, const char *text,
                            unsigned sockets, unsigned cores, unsigned threads);

/* Return a socket's cores as gres.conf numbers them: "14-27". */
const char *conf_socket_cores(struct arena *arena, unsigned socket, unsigned cores_per_socket);

/* Return the pair's line with `replacement`, which may be empty, in its place. */
const char *conf_edit_replace(struct arena *arena, const struct conf_pair *pair,
                              const char *replacement);

/* These return `list`, which has commas and may be NULL, with `word` in it or without. */
const char *conf_list_with(struct arena *arena, const char *list, const char *word);
const char *conf_list_without(struct arena *arena, const char *list, const char *word);

/* Return the text as it must stand in a file: with # and \ escaped. */
const char *conf_escape(struct arena *arena, const char *text);

/* Return a logical line as rows of at most `columns`, continued with backslashes.  No pair
 * is cut. */
struct texts conf_continue(struct arena *arena, const char *text, size_t columns);

/* These return the names as one host list, sorted and folded. */
const char *conf_fold(struct arena *arena, struct texts names);
const char *conf_fold_nodes(struct arena *arena, struct conf_nodes nodes);

/* Return the physical line `row` of a logical one, without its line end. */
const char *conf_source_row(struct arena *arena, const struct conf_line *line, unsigned row);

#endif
