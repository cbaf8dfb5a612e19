/* health_check.h - one health check, from the survey to the findings.  It calls no driver itself,
 * so it answers by its deadline. */
#ifndef HEALTH_HEALTH_CHECK_H
#define HEALTH_HEALTH_CHECK_H

#include "health/judge.h"
#include "health/survey.h"

enum exam_purpose { EXAM_CHECK, EXAM_PROLOG, EXAM_EPILOG, EXAM_PERIODIC };

struct exam_request {
    const struct settings *settings;
    enum exam_purpose purpose;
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

/* A probe's record. */
struct visit {
    struct probe_head head;
    enum cuda_trial trial;
    size_t tried_unit;
    struct gpu_health health;
};

struct patient {
    struct exam *exam;
    struct gpu_board board;
    char slices[GPU_MAX_PARTS * GPU_SLICE_UUID_SIZE]; /* those chosen, with commas; "" for all */
    bool chosen;                                      /* in the latest round */
    struct probe probe;
    struct visit visit;
};

struct exam {
    struct exam_request request;
    struct findings findings;
    struct patient *patients[GPU_MAX];
    size_t patient_count;
    struct tenant *strangers; /* the processes that the findings name */
    size_t stranger_count;
    int64_t patience_us; /* until when a finding that may pass is waited out */

    int64_t began_us;
    int root;
    struct state state;
    struct err state_problem, log_problem;
    struct probe survey_probe;
    struct survey survey;
    bool whole_node;
    struct history history;
};

#define AUTO_EXAM __attribute__((cleanup(exam_free)))

/* NULL on failure. */
struct exam *exam_new(const struct exam_request *request, struct err *err);
void exam_free(struct exam **exam);

/* Replace the findings.  Fails only on a request that makes no sense. */
int exam_run(struct exam *exam, struct err *err);

/* Enter the job in the roster with the chosen GPUs.  After this, no probe has a context on them. */
int exam_admit(struct exam *exam, const struct state *roster, struct err *err);

/* Did every GPU that can run our kernel try it? */
bool exam_tried_cuda(const struct exam *exam);

/* For health_check.c: a patient's probe, and the judgement of what it brought back. */
void patient_open(struct patient *patient, struct exam *exam, const struct gpu_board *board);
void patient_judge(struct patient *patient, struct past_board past);

void exam_render_text(const struct exam *exam, struct page *page);
json_t *exam_render_json(const struct exam *exam);

#endif
