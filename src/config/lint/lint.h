/* lint.h - what Slurm will make of a configuration.  docs/lint.md describes the rules. */
#ifndef CONFIG_LINT_LINT_H
#define CONFIG_LINT_LINT_H

#include "base/finding.h"
#include "config/lint/rules.h"
#include "slurm/conf/conf.h"

/* A slurm.conf whose first line starts with this is not meant to be a whole one. */
#define LINT_PART_MARK "# Part of a slurm.conf"

/* A further line with the fault of a finding, and its own correction. */
struct lint_repeat {
    const struct conf_line *line;
    const char *fix;
};

/* One change to the files. */
struct lint_edit {
    const struct conf_file *file;
    const struct conf_line *line; /* NULL to add `text` to the end of the file */
    const char *text;             /* "" to delete the line */
};

struct lint_edits LIST_OF(const struct lint_edit);

struct lint_finding {
    /* A rule sets the severity and the text, and the advice if its usual cure does not fit.
     * SEVERITY_FAIL is an error: Slurm will refuse the files, or jobs will fail.  SEVERITY_OK is a
     * note.  lint_add() sets the id, and the file that it is about. */
    struct finding base;
    enum rule_name rule;

    /* These say where the fault is.  Each implies those after it; with none it is in slurm.conf as
     * a whole. */
    const struct conf_pair *pair;
    const struct conf_line *line;
    const struct conf_file *file;
    struct conf_nodes nodes;

    const char *kind; /* findings of one kind are reported once; by default it is the text */
    const char *says; /* Slurm's own message, if it has one */
    const char *fix;  /* the corrected line; "" to delete it */
    const struct conf_file *add_to; /* `fix` is a new line for this file */
    struct lint_edits edits;        /* in place of `fix`, a correction that changes other lines */
    bool suits_all_nodes; /* `fix` is right for all nodes of its line, not only for `nodes` */

    struct LIST_OF(struct lint_repeat) repeats; /* further lines with the same fault */
};

/* The files of this machine's Slurm. */
struct lint_plugin_files {
    struct texts names;
    bool are_of_release; /* they were found, and that Slurm will read the configuration */
};

struct lint_options {
    struct namemap machines;                   /* from NodeName to struct machine */
    const struct conf *copy;                   /* another host's files, which should be the same */
    const char *ignore;                        /* ids, with commas */
    const char *settings_path, *settings_text; /* gpuward.conf */
    struct err settings_problem;               /* why there is no text */
    struct lint_plugin_files plugins;
};

struct lint_result {
    struct LIST_OF(struct lint_finding) findings; /* in the order of the files */
    size_t counts[SEVERITY_COUNT], silenced;
};

/* Run every rule, and return the findings, which live in the configuration's arena.  No I/O happens
 * here. */
struct lint_result lint_check(const struct conf *conf, const struct lint_options *options);

/* Read what lint_check() needs besides the configuration: gpuward.conf beside it, and the names of
 * this machine's plugins.  `installed` says that the configuration's release is this machine's. */
void lint_collect(const struct conf *conf, bool installed, struct lint_options *options);

/* Return every change that the finding's correction makes, on all its lines. */
struct lint_edits lint_edits_of(struct arena *arena, const struct lint_finding *finding);

/* Write one finding to the page as a compiler would: its place, its line, and how to mend it. */
void lint_render_finding(const struct conf *conf, const struct lint_finding *finding,
                         struct page *page);

/* Write all findings to the page, and then their counts.  With nothing found or silenced, this
 * writes nothing. */
void lint_render_text(const struct conf *conf, const struct lint_result *result, struct page *page);

/* Return the findings as a new JSON object. */
json_t *lint_render_json(const struct conf *conf, const struct lint_result *result);

#endif
