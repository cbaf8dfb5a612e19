/* export.h - a timeline as text that other programs read.  docs/export.md describes the formats. */
#ifndef CONVERT_EXPORT_EXPORT_H
#define CONVERT_EXPORT_EXPORT_H

#include "base/staging.h"
#include "record/timeline.h"

/* Stream the timeline to `output` as CSV.  `kinds` has a bit for each kind of series to write.
 * Return 0, or -1 if the recording cannot be read.  The caller commits the output, and learns there
 * of a failure to write. */
int export_csv(const struct timeline *timeline, unsigned kinds, struct output *output,
               struct err *err);

/* Do the same with Chrome's trace events, which leave out processes. */
int export_trace(const struct timeline *timeline, unsigned kinds, struct output *output,
                 struct err *err);

/* Return the name of a series' step, or "" if the series belongs to the whole node. */
static inline const char *export_step_name(const struct timeline_series *series)
{
    if (series->step == SIZE_MAX)
        return "";
    return series->node->steps[series->step].name;
}

#endif
