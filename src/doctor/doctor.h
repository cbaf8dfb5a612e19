/* doctor.h - which sources of measurements work here, what the site has installed, and why not. */
#ifndef DOCTOR_DOCTOR_H
#define DOCTOR_DOCTOR_H

#include "base/json.h"
#include "base/page.h"
#include "settings/settings.h"

struct doctor_options {
    const struct settings *settings;
    bool settings_are_named; /* with --config */
};

/* Try every source, in children with a deadline, and return the document that `doctor --json`
 * prints.  It takes about a second, to see the sensors change. */
json_t *doctor_examine(const struct doctor_options *options);

/* Append the document of doctor_examine() to `page`, as text. */
void doctor_render_text(const json_t *document, struct page *page);

#endif
