/* parts.h - what the queries share: running a command, and the parsers of what it prints. */
#ifndef SLURM_QUERY_PARTS_H
#define SLURM_QUERY_PARTS_H

#include "slurm/query/command.h"

/* command.c */

/* Run a command such as {"scontrol", "show", "node", NULL}, and replace `answer`, which may be
 * NULL, with what it prints.  The user's SQUEUE_* and the like do not reach it, and it prints times
 * as Unix seconds.  Return 0, or -1 if it cannot run, is late, or ends with a status other than 0.
 */
int slurm_ask(const struct slurm_site *site, const char *const *argv, int64_t deadline_us,
              struct buf *answer, struct err *err);

/* Do the same for a caller that logs the failure as it is: `err` then starts with the command's
 * first two words.  The command is not started if the deadline has passed. */
int slurm_ask_named(const struct slurm_site *site, const char *const *argv, int64_t deadline_us,
                    struct buf *answer, struct err *err);

/* field.c */

/* A part of a command's answer.  It is not terminated, but the answer is. */
struct field {
    const char *text;
    size_t length;
};

/* Return the whole of `text` as a field. */
struct field field_of(const char *text);

/* Take the next field of delimited rows: put what comes before the first `delimiter` in `field`,
 * and move `rest` past the delimiter.  If there is none, take all that is left and return false. */
bool field_take(struct field *rest, const char *delimiter, struct field *field);

/* Return true if the field is exactly `text`. */
bool field_is(struct field field, const char *text);

/* Return true if the field starts with `prefix`. */
bool field_starts_with(struct field field, const char *prefix);

/* Return true if the field is one of Slurm's two ways to say that there is no value. */
bool field_is_unset(struct field field);

/* Copy as much of the field as fits, and terminate it. */
void field_copy(struct field field, char *to, size_t size);

/* Return the number that the field starts with, which is unknown if there is none. */
struct reading field_number(struct field field);

/* Return the seconds in the [[DAYS-]HOURS:]MINUTES:SECONDS that the field starts with.  They are
 * unknown for a word such as UNLIMITED. */
struct reading field_seconds(struct field field);

/* Read the next "N" or "FIRST-LAST" of a list such as "0-3,8", and move *cursor past it and its
 * comma.  Return false if no number comes next. */
bool field_take_range(const char **cursor, uint64_t *first, uint64_t *last);

/* accounting.c */

struct job_outcome;

/* Fill in all that a job's state, as scontrol or sacct spells it, says of its outcome. */
void outcome_take_state(struct job_outcome *outcome, struct field state);

/* Return a job's time limit, which is unknown if Slurm means that there is none. */
struct reading outcome_time_limit(struct reading seconds);

/* show.c */

/* scontrol indents a record's first line by nothing, its other lines by three spaces, and with -d
 * the lines for each of a job's nodes by five. */
enum { SHOW_RECORD_INDENT = 0, SHOW_FIELD_INDENT = 3, SHOW_DETAIL_INDENT = 5 };

/* Return true if this line of `scontrol show` has exactly that indent, and `key` comes first. */
bool show_line_is(const char *line, size_t indent, const char *key);

/* Return the value of `key` in this one line, which is empty if the line has no such key.  Free
 * text, such as a Reason or a JobName, runs to the end of the line, and no key is found in it. */
struct field show_line_get(const char *line, const char *key);

#endif
