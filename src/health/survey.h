/* survey.h - the GPUs that a node has and should have, and which of them a check is about. */
#ifndef HEALTH_SURVEY_H
#define HEALTH_SURVEY_H

#include "gpu/health.h"
#include "health/finding.h"
#include "health/probe.h"
#include "settings/settings.h"
#include "slurm/node_gres.h"

/* A probe's record. */
struct survey {
    struct probe_head head;
    struct node_gres gres;
    struct gpu_census
        census; /* last, with its boards; its trail has no step until `gres` is read */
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

struct choice {
    const struct gpu_board *board;
    uint32_t slices; /* a bit for each of board->slices; 0 for the whole board */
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

/* Slurm's GPUs in the order of its indexes.  One that is not there has no board.  Returns how many.
 */
struct offered {
    struct choice choice;
    char file[NODE_GRES_FILE_SIZE]; /* "" if it was detected */
};

size_t survey_offered(const struct survey *survey, int root, struct offered offered[NODE_GRES_MAX]);

#endif
