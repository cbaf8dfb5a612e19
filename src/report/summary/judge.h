/* judge.h - the stages of summary_new(), in their order.  Each fills in its share of the summary.
 */
#ifndef REPORT_SUMMARY_JUDGE_H
#define REPORT_SUMMARY_JUDGE_H

#include <math.h>

#include "report/summary/summary.h"

void judge_run(struct summary *summary);

/* For each node in turn.  They append to the summary's arrays, which have room. */
void judge_node_tasks(struct summary *summary, struct node_summary *node);
void judge_node_memory(const struct summary *summary, struct node_summary *node);
void judge_node_gpus(struct summary *summary, struct node_summary *node);
void judge_node_meters(struct summary *summary, struct node_summary *node);

void judge_steps(struct summary *summary);
void judge_job(struct summary *summary);

/* What the GPUs did in one phase, whose time is already known. */
void judge_phase_gpus(const struct summary *summary, size_t index, struct phase_summary *phase);

/* After the phases, which need the readings as they were. */
void judge_power_ranges(struct summary *summary);

/* The peak of those of a node's tasks that were started together. */
struct peak_memory judge_memory_of(const struct task_summary *tasks, size_t count);

static inline double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

/* A sum that is unknown only while all its terms are. */
static inline void add_known(double *sum, double term)
{
    *sum = isnan(*sum) ? term : isnan(term) ? *sum : *sum + term;
}

extern const struct usage_summary usage_unknown;
void usage_summary_add(struct usage_summary *sum, const struct usage_summary *term);

extern const struct spread spread_unknown;
void spread_add(struct spread *spread, double value, size_t at);

struct ending ending_of(const json_t *exit);
bool same_step(const struct task_summary *a, const struct task_summary *b);

#endif
