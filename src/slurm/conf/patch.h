/* patch.h - changes to a configuration's lines, as new files or as a diff.
 *
 * All else stays byte for byte, and a changed line keeps its comments.
 */
#ifndef SLURM_CONF_PATCH_H
#define SLURM_CONF_PATCH_H

#include "slurm/conf/conf.h"

struct conf_patch {
    const struct conf *conf;
    const char **replacements; /* by line->order */
    struct texts additions[CONF_KIND_COUNT];
};

/* Return a patch that changes nothing yet.  It lives in the configuration's arena. */
struct conf_patch conf_patch_new(const struct conf *conf);

/* Return the line's text as the patch leaves it. */
const char *conf_patch_text(const struct conf_patch *patch, const struct conf_line *line);

/* Put `text` in the line's place.  It is any number of logical lines, with a newline between them.
 */
void conf_patch_replace(struct conf_patch *patch, const struct conf_line *line, const char *text);

/* These add to the end of a file: a logical line, or a comment, which is wrapped. */
void conf_patch_add(struct conf_patch *patch, enum conf_kind kind, const char *text);
void conf_patch_comment(struct conf_patch *patch, enum conf_kind kind, const char *text);

/* Return the new file, with those that it includes written into it, or NULL if there is none. */
const char *conf_patch_file(const struct conf_patch *patch, enum conf_kind kind);

/* Return a unified diff of each file that changes, for `patch -p1` in the folder of slurm.conf. */
const char *conf_patch_diff(const struct conf_patch *patch);

#endif
