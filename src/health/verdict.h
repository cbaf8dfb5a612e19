/* verdict.h - how bad a thing is, and a site's say in that. */
#ifndef HEALTH_VERDICT_H
#define HEALTH_VERDICT_H

#include "base/page.h"

/* Ordered by severity.  These are not exit codes. */
enum verdict { VERDICT_OFF, VERDICT_OK, VERDICT_UNKNOWN, VERDICT_WARN, VERDICT_FAIL };

enum { HEALTH_ID_SIZE = 32 };

const char *verdict_name(enum verdict verdict);

/* Start a line with the verdict, in a column of its own. */
void verdict_put(struct page *page, enum verdict verdict);
enum { VERDICT_COLUMNS = 8 };

/* Does the pattern, in which '*' stands for any text, cover this id? */
bool verdict_pattern_covers(const char *pattern, const char *id);

/* Apply the last entry of the Verdict setting that covers `id`.  False if none does. */
bool verdict_override(const char *overrides, const char *id, enum verdict *verdict);

#endif
