/* site.h - what the checks of a site's installation share.  They read, and change nothing. */
#ifndef DOCTOR_SITE_SITE_H
#define DOCTOR_SITE_SITE_H

#include "doctor/probes/probe.h"
#include "slurm/conf/conf.h"

struct site {
    struct arena *arena;
    const struct settings *settings;
    const char *settings_path; /* where they are, or would go */
    bool settings_are_named;   /* with --config, so they need not be the site's */
    const char *conf_path;
    const struct conf *conf; /* NULL if there is no Slurm, or `conf_problem` */
    unsigned release;        /* 0 if unknown, for `release_problem` */
    struct err conf_problem, release_problem;
    const char *program, *prefix; /* ours; the prefix ends with a slash */
    const char *unfit;            /* why Slurm must not be told to run this copy; or NULL */
};

/* What a check found.  One that leaves `text` NULL has nothing to say on this host. */
struct site_result {
    const struct site *site;
    enum status status;
    const char *text;
    json_t *fix; /* the steps that close the gap, in order */
};

void site_say(struct site_result *result, enum status status, const char *fmt, ...) PRINTF(3, 4);

/* The three kinds of step.  `text` may be several lines, and `words` ends with NULL. */
void fix_add(struct site_result *result, const char *file, const char *text);
void fix_replace(struct site_result *result, const char *file, unsigned line, unsigned count,
                 const char *text);
void fix_run(struct site_result *result, const char *const *words);

/* The step that gives a key of slurm.conf or of gpuward.conf this value, where it now stands. */
void fix_slurm_key(struct site_result *result, const char *key, const char *value);
void fix_setting(struct site_result *result, const char *key, const char *value);

/* The lines of a text file of modest size, with any carriage returns; none if it is not one. */
struct texts site_read_lines(const struct site *site, const char *path);

/* Text as slurm.conf must have it, and as a shell must. */
const char *site_slurm_line(const struct site *site, const char *key, const char *value);
const char *site_quote(const struct site *site, const char *word);

void site_check_slurm(struct site_result *result);
void site_check_prolog(struct site_result *result);
void site_check_epilog(struct site_result *result);
void site_check_periodic(struct site_result *result);
void site_check_schedule(struct site_result *result);
void site_check_requeue(struct site_result *result);
void site_check_timeouts(struct site_result *result);
void site_check_plugin(struct site_result *result);
void site_check_settings(struct site_result *result);
void site_check_mode(struct site_result *result);
void site_check_tree(struct site_result *result);
void site_check_state(struct site_result *result);
void site_check_backfill(struct site_result *result);
void site_check_watch(struct site_result *result);

#endif
