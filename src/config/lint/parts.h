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
#include "slurm/conf/taken.h"

/* The state of one call of lint_check(). */
struct lint {
    struct arena *arena;
    const struct conf *conf;
    unsigned release;
    const struct lint_options *options;
    const struct conf_pair *first_gpus; /* the first Gres= with a GPU, or NULL */
    bool gpu_nodes_differ;              /* in their Gres=, sockets or cores */
    struct texts gres_types;
    bool has_scoped_lines;             /* the correction for RULE_DEVICE_ABSENT has been made */
    const char *ignore;                /* the ids that are silenced everywhere, with commas */
    struct namemap kinds;              /* the first finding of each kind */
    struct namemap reach, votes;       /* see reach.c */
    const struct conf_group *measured; /* the last group whose memory was worked out, */
    uint64_t measured_mib;             /* and what lint_memory_to_declare() said of it */
    struct lint_result result;
};

/* Add a finding to the result, unless it is silenced.  One of a kind that is there already only
 * adds its line and its nodes to the first. */
void lint_add(struct lint *lint, struct lint_finding finding);

/* These are short for lint_add().  After the rule's name come members of struct lint_finding, by
 * name. */
#define lint_report(lint, how, name, ...)                                                          \
    lint_add(lint, (struct lint_finding){.rule = (name), .base.severity = (how), __VA_ARGS__})
#define lint_error(lint, ...) lint_report(lint, SEVERITY_FAIL, __VA_ARGS__)
#define lint_warning(lint, ...) lint_report(lint, SEVERITY_WARN, __VA_ARGS__)
#define lint_note(lint, ...) lint_report(lint, SEVERITY_OK, __VA_ARGS__)

/* Return formatted text that lives as long as the findings. */
#define lint_text(lint, ...) arena_format((lint)->arena, __VA_ARGS__)

/* Add a finding whose cure is this setting.  It points at the setting's line if there is one.  The
 * correction includes what the setting needs in order to work, or is left out if that is unsafe. */
void lint_want(struct lint *lint, const char *key, const char *value, struct lint_finding finding);

/* Add to the finding's edits one that puts `text` in the place of `line`. */
void lint_edit(const struct lint *lint, struct lint_finding *finding, const struct conf_line *line,
               const char *text);

/* Give a finding that deletes a retired setting the correction that brings in its successor,
 * "Key=word", unless the configuration does that job already.  The key's other words stay. */
void lint_supersede(const struct lint *lint, struct lint_finding *finding, const char *setting);

/* Note that a correction is offered for the finding's nodes. */
void lint_count_fix(struct lint *lint, const struct lint_finding *finding);

/* Once all rules have run, take from the finding each correction that would change other nodes than
 * those that it was offered for. */
void lint_withdraw_fixes(const struct lint *lint, struct lint_finding *finding);

/* These return the pair's line with another value, or without the pair. */
const char *lint_with(const struct lint *lint, const struct conf_pair *pair, const char *value);
const char *lint_without(const struct lint *lint, const struct conf_pair *pair);

/* These return the pair's line with another word in the place of one in its list, or without it. */
const char *lint_with_word(const struct lint *lint, const struct conf_pair *pair, const char *from,
                           const char *to);
const char *lint_without_word(const struct lint *lint, const struct conf_pair *pair,
                              const char *word);

/* Return why the release lacks what only those from `since` to `until` have, as in "is gone from
 * 23.11 on". */
const char *lint_when(const struct lint *lint, unsigned since, unsigned until);

/* Return true if an error so far points at this setting.  One slip then causes one complaint. */
bool lint_has_error(const struct lint *lint, const char *key);

/* Return true if a list of `count` entries is short enough to check.  Otherwise report its pair. */
bool lint_within_limit(struct lint *lint, const struct conf_pair *pair, size_t count);

/* Return true if this machine's Slurm has a plugin in a file of this name. */
bool lint_has_plugin_file(const struct lint *lint, const char *name);

/* Return where the line is, as "slurm.conf:12". */
const char *lint_place(const struct lint *lint, const struct conf_line *line);

/* Return a new line that stands for the file's first row, for a finding that is about no setting.
 */
struct conf_line *lint_top_of(const struct lint *lint, const struct conf_file *file);

/* Return true if Links= holds only numbers that Slurm takes, with -1 for the GPU itself exactly
 * once. */
bool lint_links_are_valid(const struct lint *lint, const char *text);

/* Return true if a node is declared, or if there is room for dynamic ones. */
bool lint_may_have_nodes(const struct lint *lint);

/* Return true if GresTypes has this name. */
bool lint_knows_gres(const struct lint *lint, const char *name);

/* Return SEVERITY_FAIL if the harm is certain, and otherwise SEVERITY_WARN. */
static inline enum severity error_if(bool certain)
{
    if (certain)
        return SEVERITY_FAIL;
    return SEVERITY_WARN;
}

/* Return a list of just *node, for a finding's `nodes`.  It lasts as long as that variable. */
static inline struct conf_nodes only_node(struct conf_node **node)
{
    return (struct conf_nodes){.items = node, .count = 1};
}

/* Return the RealMemory that suits all of the group's nodes, or 0 if the memory of one is unknown
 * or they differ by more than a twentieth. */
uint64_t lint_memory_to_declare(const struct lint *lint, const struct conf_group *group);

/* One node's share of gres.conf. */
struct node_view {
    const struct conf_node *node;
    struct conf_nodes nodes; /* just that one */
    struct conf_devices devices;
    struct conf_taken gpus;        /* those of the devices that slurmd takes as its GPUs */
    const struct machine *machine; /* NULL if unknown */
    bool autodetects;
    /* This is less than an error if gres.conf may well be another node's own. */
    enum severity severity;
};

/* Add a finding about Cores or Links for which Slurm drains a node.  Those of a cloud node
 * slurmctld reads when it starts: then it stops at a CPU that is not there, and only logs the rest.
 */
void lint_add_topology(struct lint *lint, const struct node_view *view,
                       struct lint_finding finding);
#define lint_report_topology(lint, view, how, name, ...)                                           \
    lint_add_topology(lint, view,                                                                  \
                      (struct lint_finding){.rule = (name), .base.severity = (how), __VA_ARGS__})

/* Return true if each Cores= of the node's GPUs would be one whole socket, or all of them, on a
 * node of this shape. */
bool lint_cores_fit(const struct node_view *view, unsigned sockets, unsigned cores);

/* Return true if Slurm would take RestrictedCoresPerGPU=`kept` for the node, and keep the cores. */
bool lint_can_restrict(const struct lint *lint, const struct conf_node *node, unsigned kept);

/* Each of these stands in the file of its name, and runs the checks of one subject. */
void lint_settings(struct lint *lint);   /* gpuward.conf */
void lint_syntax(struct lint *lint);     /* lines that Slurm cannot read */
void lint_keys(struct lint *lint);       /* unknown, outdated and repeated keys */
void lint_values(struct lint *lint);     /* the form of values */
void lint_words(struct lint *lint);      /* keys that take only certain words */
void lint_plugins(struct lint *lint);    /* the plugins that are named */
void lint_conflicts(struct lint *lint);  /* settings that are refused together */
void lint_accounts(struct lint *lint);   /* TRES, their weights, and QOS */
void lint_detection(struct lint *lint);  /* AutoDetect */
void lint_nodes(struct lint *lint);      /* NodeName lines */
void lint_devices(struct lint *lint);    /* each Gres= and each line of gres.conf by itself */
void lint_partitions(struct lint *lint); /* partitions and node sets */
void lint_starvation(struct lint *lint); /* the CPUs that are left for GPU jobs */
void lint_cluster(struct lint *lint);    /* settings for the whole cluster */
void lint_copies(struct lint *lint);     /* the files that other hosts read */

/* So do these, which are called for each node. */
void lint_gres(struct lint *lint, const struct node_view *view);      /* Gres= against gres.conf */
void lint_gpu_lines(struct lint *lint, const struct node_view *view); /* against each other */
void lint_shares(struct lint *lint, const struct node_view *view);    /* its shards and MPS */
void lint_cores(struct lint *lint, const struct node_view *view);     /* the cores of its GPUs */
void lint_hardware(struct lint *lint, const struct node_view *view);  /* needs view->machine */

/* Return true if the node's GPUs are left to AutoDetect, and not just to its lines of gres.conf. */
bool lint_detects(const struct lint *lint, const struct conf_node *node);

/* Check the AutoDetect that holds for one node.  This stands in detection.c. */
void lint_node_detection(struct lint *lint, const struct node_view *view);

#endif
