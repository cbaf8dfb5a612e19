/* tally.h - running totals of a recording's events, in memory that does not grow with its length.
 * It only collects: summary.c judges.
 *
 * A recording has a part for each file.  Parts on one node share its monotonic clock, so a GPU or a
 * meter that several of them watched is counted once, by time.  Times here are on the node's own
 * clock; adding its offset gives the recording's timeline, which is the first node's clock.
 */
#ifndef REPORT_SUMMARY_TALLY_H
#define REPORT_SUMMARY_TALLY_H

#include "base/clock.h"
#include "base/idmap.h"
#include "record/decoder.h"
#include "record/role.h"
#include "report/summary/estimate.h"
#include "report/summary/intervals.h"
#include "report/summary/levels.h"
#include "report/summary/phases.h"
#include "report/summary/spark.h"

enum { TALLY_MAX_GPUS = 64, TALLY_MAX_METERS = 256 }; /* on one node */
enum { TALLY_MAX_NOTES = 100, TALLY_BUSIEST = 10 };

/* The times for which a GPU or a meter was watched. */
struct coverage {
    struct intervals due;        /* while a part ran that had it */
    struct intervals seen;       /* by rows */
    struct intervals credited;   /* the same, less the time that another run's step held it */
    const struct stream *feeder; /* while one is open, a second is not listened to */
};

struct gpu_tally {
    json_t *about; /* its first declaration */
    struct coverage coverage;
    struct levels levels;
    struct gpu_span span, *by_phase;
    size_t phase_count;
    double throttled_s[THROTTLE_BIT_COUNT];
    double stuck_ms, resets;
    struct cross_check check;
    struct spark spark;
    bool given;     /* to a command or a step, with no need to claim it */
    bool reachable; /* by a command that also launched steps */
    bool claimed[CLAIM_OURS + 1];
};

/* The totals of a meter of energy or of traffic. */
struct meter_tally {
    json_t *about;
    enum series_kind kind;
    struct coverage coverage;
    const struct part *opener; /* the latest; two meters of one part may have the same name */
    uint64_t seen;             /* a bit for each channel */
    double totals[TRAFFIC_CHANNEL_COUNT];
};

struct process_tally {
    struct reading pid;
    char name[64];
    double cpu_s, peak_rss_bytes;
};

struct task_tally {
    json_t *about;
    json_t *exit; /* of one that was followed, where that is known; a command's is its part's */
    const struct part *part;
    int64_t first_us, last_us;
    struct levels levels;
    double peak_cpu_cores, clock_sum_mhz, clock_cpu_s;
    struct task_span *by_phase;
    size_t phase_count;
    struct process_tally *busiest; /* by CPU time, falling */
    size_t busiest_count;
};

/* A step's cgroup, as one part saw it. */
struct step_tally {
    json_t *about;
    struct levels levels;
};

struct node_tally {
    char name[256];
    bool placed;  /* on the timeline */
    bool guessed; /* by its wall clock, as nothing was launched on it together with another node */
    int64_t offset_us;
    struct gpu_tally **gpus;
    struct meter_tally **meters;
    struct task_tally **tasks;
    struct step_tally **steps;
    size_t gpu_count, meter_count, task_count, step_count;
    json_t *caps; /* NULL until a FRAME_CAP comes */
};

struct part {
    struct sink sink; /* send it the file's events */
    struct tally *tally;
    struct node_tally *node;
    enum role role;
    json_t *run, *exit, *end;  /* NULL until they come */
    int64_t start_us, exit_us; /* -1 and NEVER_US until known */
    int64_t last_us;           /* of any event */
    bool names_phases;
    struct task_tally *first_task;
    struct idmap streams; /* of struct stream, for the series that are open */

    /* Whoever feeds the part sets these two. */
    struct decoder_damage damage;
    bool alive; /* its writer still runs */
};

/* One series of one part. */
struct stream {
    enum series_kind kind;
    struct part *part;
    union {
        struct gpu_tally *gpu;
        struct meter_tally *meter;
        struct task_tally *task; /* also of a process */
        struct step_tally *step;
    };
    bool has_rows;
    int64_t last_us;
    uint64_t counted[LEVELS_MAX]; /* the greatest so far of each counter */
    struct intervals seen, credited;
    struct process_tally process;
};

struct tally {
    struct part **parts; /* the first is the one that speaks for the whole */
    struct node_tally **nodes;
    size_t part_count, node_count;
    json_t *job;      /* every FRAME_JOB, merged */
    int64_t ended_us; /* on the timeline, when Slurm began to end the job; or NEVER_US */
    json_t *notes;    /* of {"note": the fact, "nodes": {name: true}} */
    struct phases phases;

    /* Whoever feeds the tally sets these three. */
    size_t unreadable_files, earlier_attempts;
    struct err unreadable_why; /* of the first */

    json_t *node_numbers, *launches; /* by name; by id, its start on the timeline */
    const struct part *marker;       /* the latest part that marked a phase */
};

/* Return an empty tally, or NULL if memory runs out. */
struct tally *tally_new(void);

/* Release a tally, which may be NULL, and its parts. */
void tally_free(struct tally *tally);

/* Add a part for one file of a node, and return it, or NULL if memory runs out.  `node` may be NULL
 * for the only part, whose FRAME_RUN then names it.  Parts are fed one after another, those that
 * lead first; or all at once if they overlap in nothing but time. */
struct part *tally_add_part(struct tally *tally, const char *node);

/* Close the series that a part still has open.  Call it after the part's last event. */
void tally_end_part(struct part *part);

/* End every part, and settle the totals.  Call it after the last event of all. */
void tally_finish(struct tally *tally);

/* Return when a part's command ended, or else when the part was last heard of. */
static inline int64_t part_end_us(const struct part *part)
{
    if (part->exit)
        return MAX(part->exit_us, part->start_us);
    return MAX(part->last_us, part->start_us);
}

/* Return when a part was last heard of, by its node's wall clock, or NaN if that is unknown. */
static inline double part_last_unix_s(const struct part *part)
{
    return json_real_at(part->run, "unix_us") / 1e6 + clock_seconds(part->last_us - part->start_us);
}

#endif
