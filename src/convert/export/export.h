/* export.h - a timeline as text that other programs read.  docs/export.md describes the formats. */
#ifndef CONVERT_EXPORT_EXPORT_H
#define CONVERT_EXPORT_EXPORT_H

#include "base/staging.h"
#include "record/timeline.h"

/* `kinds` has a bit for each kind of series to write.  Both stream, and leave the commit, which
 * reports a failure to write, to the caller. */
int export_csv(const struct timeline *timeline, unsigned kinds, struct output *output,
               struct err *err);
int export_trace(const struct timeline *timeline, unsigned kinds, struct output *output,
                 struct err *err);

#endif
