/* keyvalue.h - the Key=Value syntax of Slurm's configuration files.  No I/O happens here. */
#ifndef SLURM_CONF_KEYVALUE_H
#define SLURM_CONF_KEYVALUE_H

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

/* The two steps of that, for a reader that goes on after a failure. */

/* Append one physical line, less its comment and escapes, and say whether it continues. */
bool keyvalue_join(const char *line, struct buf *logical);

struct keyvalue_span {
    size_t key_length, value_length;
    const char *value; /* inside its quotes */
    const char *end;
    char sign;   /* the + of "Key+=", or 0 */
    bool spaced; /* a blank follows the = */
};

enum keyvalue_match { KEYVALUE_NO_PAIR, KEYVALUE_NO_VALUE, KEYVALUE_PAIR };

/* The pair that starts at `text`, in a joined line. */
enum keyvalue_match keyvalue_match(const char *text, struct keyvalue_span *span);

#endif
