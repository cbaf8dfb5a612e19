/* keyvalue.h - the Key=Value syntax of Slurm's configuration files.  No I/O happens here. */
#ifndef SLURM_KEYVALUE_H
#define SLURM_KEYVALUE_H

#include "base/err.h"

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

#endif
