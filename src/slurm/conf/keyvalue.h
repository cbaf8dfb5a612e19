/* keyvalue.h - the Key=Value syntax of Slurm's configuration files.  No I/O happens here. */
#ifndef SLURM_CONF_KEYVALUE_H
#define SLURM_CONF_KEYVALUE_H

#include <string.h>

#include "base/buf.h"
#include "base/err.h"

#define KEYVALUE_BLANKS " \t\r\v\f"

struct keyvalue {
    const char *key; /* as written; Slurm ignores its case */
    const char *value;
    unsigned line; /* where its logical line starts */
};

/* Call visit() for each pair.  As in Slurm, '#' starts a comment even inside quotes, a backslash
 * at the end joins the next line, and any other backslash is dropped.  A failure, ours or
 * visit()'s, stops the parse and is given the prefix "line N". */
int keyvalue_parse(const char *text,
                   int (*visit)(const struct keyvalue *pair, void *arg, struct err *err), void *arg,
                   struct err *err);

/* What follows are the steps of that, for a reader that goes on after a failure. */

/* Append one physical line, less its comment and escapes.  Return true if the next continues it. */
bool keyvalue_join(const char *row, struct buf *logical);

/* Append the logical line at *cursor to `logical`, less its comments and escapes, and return how
 * many physical lines it takes.  *cursor moves to the next line, and is NULL after the last. Unless
 * it is NULL, `row_ends` gets a size_t for each physical line: where that ends in `logical`. */
unsigned keyvalue_take_line(const char **cursor, struct buf *logical, struct buf *row_ends);

/* Return the first character of `text` that is not a blank. */
static inline const char *keyvalue_skip_blanks(const char *text)
{
    return text + strspn(text, KEYVALUE_BLANKS);
}

struct keyvalue_span {
    size_t key_length, value_length;
    const char *value; /* inside its quotes */
    const char *end;
    char sign;   /* the + of "Key+=", or 0 */
    bool spaced; /* a blank follows the = */
};

enum keyvalue_match { KEYVALUE_NO_PAIR, KEYVALUE_NO_VALUE, KEYVALUE_PAIR };

/* Return whether a pair starts at `text`, in a logical line, and if so describe it in `span`. */
enum keyvalue_match keyvalue_match(const char *text, struct keyvalue_span *span);

#endif
