/* parts.h - what the files that hold lint's rules share. */
#ifndef CONFIG_LINT_PARTS_H
#define CONFIG_LINT_PARTS_H

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/hardware.h"
#include "config/lint/lint.h"
#include "slurm/conf/edit.h"

/* Of a line.  No sane one has more, and a correction repeats the whole line. */
enum { LINT_MAX_PAIRS = 100 };

struct lint {
    struct arena *arena;
    const struct conf *conf;
    unsigned release;
    const struct lint_options *options;
    const struct conf_pair *first_gpus; /* the first Gres= with a GPU, or NULL */
    bool gpu_nodes_differ;
    struct texts gres_types;
    const char *scoped_line; /* R22's correction, made once */
    const char *ignore;
    struct namemap kinds;
    struct lint_result result;
};

void lint_add(struct lint *lint, struct lint_finding finding);

/* After the rule's name come members of struct lint_finding, by name. */
#define lint_report(lint, how, name, ...)                                                          \
    lint_add(lint, (struct lint_finding){.rule = (name), .severity = (how), __VA_ARGS__})
#define lint_error(lint, ...) lint_report(lint, LINT_ERROR, __VA_ARGS__)
#define lint_warning(lint, ...) lint_report(lint, LINT_WARNING, __VA_ARGS__)
#define lint_note(lint, ...) lint_report(lint, LINT_NOTE, __VA_ARGS__)
#define lint_text(lint, ...) arena_format((lint)->arena, __VA_ARGS__)

/* Add a finding whose cure is this setting.  It points at the setting's line if there is one. */
void lint_want(struct lint *lint, const char *key, const char *value, struct lint_finding finding);

/* The pair's line with another value, or without the pair. */
const char *lint_with(const struct lint *lint, const struct conf_pair *pair, const char *value);
const char *lint_without(const struct lint *lint, const struct conf_pair *pair);

/* "slurm.conf:12" */
const char *lint_place(const struct lint *lint, const struct conf_line *line);

static inline enum lint_severity error_if(bool certain)
{
    return certain ? LINT_ERROR : LINT_WARNING;
}

/* One node's share of gres.conf. */
struct node_view {
    const struct conf_node *node;
    struct conf_nodes nodes; /* just that one */
    struct conf_devices devices;
    const struct machine *machine; /* NULL if unknown */
    bool autodetects;
    /* Less than an error if gres.conf may well be another node's own. */
    enum lint_severity severity;
};

/* Each stands in the file of its name. */
void lint_syntax(struct lint *lint);
void lint_keys(struct lint *lint);
void lint_values(struct lint *lint);
void lint_nodes(struct lint *lint);
void lint_devices(struct lint *lint);
void lint_partitions(struct lint *lint);
void lint_cluster(struct lint *lint);
void lint_copies(struct lint *lint);
void lint_settings(struct lint *lint);
void lint_gres(struct lint *lint, const struct node_view *view);
void lint_cores(struct lint *lint, const struct node_view *view);
void lint_hardware(struct lint *lint, const struct node_view *view);

/* Whether GresTypes has it. */
bool lint_knows_gres(const struct lint *lint, const char *name);

#endif
