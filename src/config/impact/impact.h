/* impact.h - what a change of Slurm's files does to jobs.  docs/impact.md has the rules. */
#ifndef CONFIG_IMPACT_IMPACT_H
#define CONFIG_IMPACT_IMPACT_H

#include <limits.h>
#include <time.h>

#include "config/lint/lint.h"
#include "slurm/query/queue.h"
#include "slurm/query/show.h"

/* What a change does to jobs, and what it takes to apply it.  In both, a later value outweighs an
 * earlier one. */
enum impact_effect { IMPACT_NONE, IMPACT_DRAINS, IMPACT_REQUEUES, IMPACT_KILLS, IMPACT_UNKNOWN };
enum impact_means { MEANS_NONE, MEANS_RECONFIGURE, MEANS_RESTART };

/* Which jobs a change ends. */
enum impact_reach {
    REACH_NOBODY,
    REACH_EVERYBODY,
    REACH_OVERDUE,      /* running jobs that are past their time limits */
    REACH_INTERACTIVE,  /* running jobs that have no batch script */
    REACH_PER_JOB_GRES, /* jobs that use --gpus or its kin */
    REACH_PARTITION,    /* jobs that name it */
    REACH_GONE_NODES,   /* jobs on them, and jobs that ask for them by name */
    REACH_NODES,        /* jobs on them */
    REACH_DOWN_NODES,   /* the same, but they stay down */
    REACH_GRES,         /* jobs that hold it on them */
};

/* A job that at least one change ends. */
struct impact_loss {
    const struct queue_job *job;
    enum impact_effect fate; /* from all changes together */
    bool certain;
};

/* A job that one particular change ends, or may end. */
struct impact_victim {
    const struct impact_loss *loss;
    bool certain;
};

struct impact_change {
    const char *text;
    const char *detail;        /* what follows from it; may be NULL */
    const char *says;          /* what Slurm then logs; may be NULL */
    enum impact_effect effect; /* where it reaches somebody, on the jobs that there are */
    enum impact_means means;
    bool crashes_reconfigure, is_refused, needs_empty_cluster;

    enum impact_reach reach;
    struct conf_nodes nodes;
    const char *partition, *gres, *type; /* NULL for any type */
    struct LIST_OF(struct impact_victim) victims;
    const struct lint_finding *finding;
};

/* What the controller shows. */
struct impact_cluster {
    unsigned release;
    const struct show_record *config;
    struct show_records nodes, partitions;
    struct queue_jobs jobs;
    struct texts qos; /* the names of those that it shows */
    bool hides_jobs;  /* of other users, from us */
};

/* What this machine has at a path that the new files name. */
struct impact_path {
    bool is_program;
    bool can_be_written, is_only_for_root; /* the file, or its folder if it is yet to be made */
};

struct impact {
    struct arena *arena;
    const struct conf *new;
    const struct conf *files; /* the old ones; NULL if they are not at hand */
    const struct conf *old; /* what holds now: `files`, or those as the cluster has changed them */
    const struct impact_cluster *cluster; /* NULL without one */
    struct namemap machines;              /* as for lint */
    struct lint_plugin_files plugins;     /* as for lint */
    struct namemap paths;                 /* from a path to its struct impact_path */
    struct texts unread_changes;          /* the names of Slurm's other files that differ */

    struct LIST_OF(struct impact_change) changes;
    struct LIST_OF(struct impact_loss) losses;
    struct namemap changes_by_text;
    struct texts remarks;
    enum impact_effect worst;
    enum impact_means means;
    bool crashes_reconfigure, is_refused, has_errors;
    bool has_grave_errors; /* which do more than drain a node */
};

/* Ask the controller for its configuration, nodes, partitions and jobs.  Return -1 if it does not
 * give them all. */
int impact_observe(struct arena *arena, const struct slurm_site *site,
                   struct impact_cluster *cluster, struct err *err);

/* Fill impact->paths for the programs and the log files that impact->new names, and
 * impact->unread_changes. */
void impact_look_at_paths(struct impact *impact);

/* Compare impact->new with impact->files, impact->cluster or both, and fill in the rest of
 * `impact`.  No I/O happens here. */
void impact_assess(struct impact *impact);

struct impact_step {
    const char *text;
    struct texts commands;
};

struct impact_steps LIST_OF(struct impact_step);

/* Return the steps that apply the changes without losing a job. */
struct impact_steps impact_procedure(const struct impact *impact, time_t now);

/* Return the seconds until the last running job that would be lost reaches its time limit.  The
 * result is unknown if such a job has no limit. */
struct reading impact_seconds_to_wait(const struct impact *impact);

/* Append the numbered steps of impact_procedure() to `page`. */
void impact_render_steps(const struct impact *impact, time_t now, struct page *page);

/* Append the changes, their jobs and the steps to `page`. */
void impact_render_text(const struct impact *impact, time_t now, struct page *page);

/* Return the same as a new JSON object. */
json_t *impact_render_json(const struct impact *impact, time_t now);

#endif
