/* survey.h - the GPUs that a node has and should have, and which of them a check
 * is about. */
#ifndef HEALTH_SURVEY_H
#define HEALTH_SURVEY_H

#include "health/finding.h"
#include "health/probe.h"
#include "job/slurm_gpus.h"
#include "settings/settings.h"

/* A probe's record. */
struct survey {
    struct probe_head head;
    struct node_gres gres;
    struct gpu_census
        census; /* last, with its boards; its record of errors has no step until `gres` is read */
};

/* May block for ever. */
void survey_take(const struct settings *settings, bool ask_driver, struct survey *survey);

/* Which GPUs.  With nothing set: all that the node has or should have. */
struct scope {
    const char *devices;  /* as --devices takes them */
    bool of_job;          /* only a job's: */
    const char *indexes;  /* $SLURM_JOB_GPUS, or NULL */
    const char *visible;  /* $CUDA_VISIBLE_DEVICES, which may give the same GPUs by UUID, or NULL */
    bool from_inside;     /* we run in that job, and may be kept from the others' GPUs */
    bool only_if_offered; /* none on a node where Slurm hands out no GPUs */
};

struct choices {
    struct choice of[GPU_MAX];
    size_t count;
    bool whole_node;
};

/* Choose, and add a finding for each GPU that should be there and is not.  Fails only if
 * scope->devices names none, or several. */
int survey_choose(const struct survey *survey, const struct settings *settings, int root,
                  const struct scope *scope, struct choices *choices, struct findings *findings,
                  struct err *err);

/* As offered_list(). */
size_t survey_offered(const struct survey *survey, int root, struct offered offered[NODE_GRES_MAX]);

#endif
