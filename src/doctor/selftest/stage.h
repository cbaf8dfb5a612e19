/* stage.h - what the stages of the self-test share.  Each runs in a child of its own. */
#ifndef DOCTOR_SELFTEST_STAGE_H
#define DOCTOR_SELFTEST_STAGE_H

#include "doctor/selftest/call_table.h"
#include "doctor/selftest/selftest.h"
#include "gpu/gpu.h"

/* In memory that all of them share. */
struct subject_gpu {
    char unit[GPU_UUID_SIZE]; /* the UUID of the board or of its slice, or else its address */
    char pci[GPU_PCI_SIZE], vendor[16], model[96], driver[80];
    bool runs_cuda, is_slice;
    struct reading memory_bytes, power_limit_uw;

    struct reading free_bytes; /* beside a context; known once CUDA has worked */
    struct call_table calls;   /* of the stage at hand, so that a hang has a name */
};

enum outcome { OUTCOME_PASS, OUTCOME_WARN, OUTCOME_FAIL, OUTCOME_SKIP };

struct stage {
    const struct selftest_options *options;
    struct subject_gpu *subject;
    const char *scratch; /* a folder, for plain files */
    int64_t deadline_us;

    enum outcome outcome;
    char text[768];
    json_t *figures; /* an object */
};

void stage_say(struct stage *stage, enum outcome outcome, const char *fmt, ...) PRINTF(3, 4);

/* Takes over the members. */
#define STAGE_FIGURES(stage, ...)                                                                  \
    json_extend((stage)->figures, (struct json_member[]){__VA_ARGS__, {0}})

const char *outcome_name(enum outcome outcome);

struct gpu_options selftest_hardware(const struct settings *settings);

/* The subject, ready to be read; or NULL, and the stage has failed. */
struct gpu *stage_open_gpu(struct stage *stage);

/* Fail, with the reason, unless nobody uses this prepared GPU or has been given it. */
int selftest_check_free(const struct selftest_options *options, struct gpu *gpu, struct err *err);

/* The guard chooses the subject, and then holds the driver open.  It answers that, and each byte
 * that it is sent, with a struct err, whose text is empty while nobody else uses the GPU. */
void selftest_guard(int fd, const struct selftest_options *options, struct subject_gpu *subject);

void stage_calls(struct stage *stage);
void stage_cuda(struct stage *stage);
void stage_health(struct stage *stage);
void stage_sensor(struct stage *stage);
void stage_energy(struct stage *stage);
void stage_slowdown(struct stage *stage);
void stage_hard_limit(struct stage *stage);
void stage_library(struct stage *stage);
void stage_watchdog(struct stage *stage);

#endif
