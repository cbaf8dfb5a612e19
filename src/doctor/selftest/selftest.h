/* selftest.h - does what gpuward assumes hold on this very GPU?  docs/doctor.md has the method. */
#ifndef DOCTOR_SELFTEST_SELFTEST_H
#define DOCTOR_SELFTEST_SELFTEST_H

#include "base/json.h"
#include "base/page.h"
#include "settings/settings.h"

struct selftest_options {
    const struct settings *settings;
    const char *device;                 /* as for --devices; NULL for the first that is free */
    const char *only;                   /* stages' names with commas; NULL for all */
    void (*progress)(const char *text); /* as each stage begins */
};

/* Fail if `only` has a name that is no stage's. */
int selftest_check_names(const char *only, struct err *err);

/* Run the stages within two minutes, and return the document that `doctor --selftest --json`
 * prints.  Return NULL only if the test cannot begin, as when there is no GPU that may be tested.
 */
json_t *selftest_run(const struct selftest_options *options, struct err *err);

/* Append the document of selftest_run() to `page`, as text for a bug report. */
void selftest_render_text(const json_t *document, struct page *page);

/* For `gpuward internal selftest`: carry out a stage's orders from `fd`, until it closes. */
void selftest_worker_main(int fd);

#endif
