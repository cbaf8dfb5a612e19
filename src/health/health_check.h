/* health_check.h - one health check, from the inventory to the findings.  It calls no driver
 * itself, so it answers by its deadline. */
#ifndef HEALTH_HEALTH_CHECK_H
#define HEALTH_HEALTH_CHECK_H

#include "health/choose.h"
#include "health/judge.h"
#include "health/probe.h"

enum health_check_purpose { CHECK_BY_COMMAND, CHECK_BY_PROLOG, CHECK_BY_EPILOG, CHECK_BY_PERIODIC };

struct health_check_request {
    const struct settings *settings;
    enum health_check_purpose purpose;
    struct scope scope;
    uint32_t job;             /* that we run for, or in; 0 if none */
    bool clear;               /* first forget the chosen GPUs' past errors */
    int64_t timeout_us;       /* for the whole of it, but for the wait below */
    int64_t changed_us;       /* no result from before this will do */
    int64_t release_until_us; /* evicted work may take until then to let go of a GPU */
};

/* Why a GPU did not run our kernel. */
enum cuda_trial {
    CUDA_NOT_REACHED,
    CUDA_TRIED,
    CUDA_NOT_APPLICABLE,
    CUDA_SWITCHED_OFF,
    CUDA_UNFIT,
    CUDA_HELD,
    CUDA_IN_USE,
    CUDA_MAY_BE_HELD,
};

/* The record of the probe that finds the node's GPUs. */
struct node_record {
    struct probe_head head;
    struct node_gpus gpus; /* last, so that the room for more GPUs need not be read */
};

/* The record of the probe of one GPU. */
struct probe_result {
    struct probe_head head;
    enum cuda_trial trial;
    size_t tried_unit;
    struct gpu_health health;
};

struct gpu_check {
    struct health_check *check;
    struct gpu board;
    char slices[GPU_MAX_PARTS * GPU_PART_UUID_SIZE]; /* those chosen, with commas; "" for all */
    bool chosen;                                     /* in the latest round */
    struct probe probe;
    struct probe_result result;
};

struct health_check {
    struct health_check_request request;
    struct findings findings;
    struct gpu_check *gpus[GPU_MAX];
    size_t gpu_count;
    struct found_process *strangers; /* the processes that the findings name */
    size_t stranger_count;
    int64_t patience_us; /* until when a finding that may pass is waited out */

    int64_t began_us;
    int root;
    struct state state;
    struct err state_problem, log_problem;
    struct probe node_probe;
    struct node_record node;
    bool whole_node;
    struct history history;
};

#define AUTO_HEALTH_CHECK __attribute__((cleanup(health_check_free)))

/* NULL on failure. */
struct health_check *health_check_new(const struct health_check_request *request, struct err *err);
void health_check_free(struct health_check **check);

/* Replace the findings.  Fails only on a request that makes no sense. */
int health_check_run(struct health_check *check, struct err *err);

/* Enter the job in the list of active jobs with the chosen GPUs.  After this, no probe has a
 * context on them. */
int health_check_admit(struct health_check *check, const struct state *active_jobs,
                       struct err *err);

/* Did every GPU that can run our kernel try it? */
bool health_check_tried_cuda(const struct health_check *check);

/* For health_check.c: a GPU's probe, and the judgement of what it brought back. */
void gpu_check_open(struct gpu_check *gpu, struct health_check *check, const struct gpu *board);
void gpu_check_judge(struct gpu_check *gpu, struct past_board past);

void health_check_render_text(const struct health_check *check, struct page *page);
json_t *health_check_render_json(const struct health_check *check);

#endif
