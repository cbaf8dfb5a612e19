/* stage.h - what the stages of the self-test share.  Each runs in a child of its own. */
#ifndef DOCTOR_SELFTEST_STAGE_H
#define DOCTOR_SELFTEST_STAGE_H

#include "base/finding.h"
#include "doctor/selftest/call_table.h"
#include "doctor/selftest/selftest.h"
#include "gpu/device.h"

/* The GPU under test is described in memory that all the stages share. */
struct subject_gpu {
    char unit[GPU_UUID_SIZE]; /* the UUID of the board or of its slice, or else its address */
    char pci[GPU_PCI_SIZE], vendor[16], model[96], driver[80];
    bool runs_cuda, vendor_has_health, is_slice;
    struct reading memory_bytes, power_limit_uw;

    struct reading free_bytes; /* beside a context; known once CUDA has worked */
    struct call_table calls;   /* of the stage at hand, so that a hang has a name */
};

/* A stage passes, warns, fails, or with SEVERITY_OFF is skipped. */
extern const struct finding_words stage_words;

struct stage {
    const struct selftest_options *options;
    struct subject_gpu *subject;
    const char *scratch; /* a folder, for plain files */
    int64_t deadline_us;

    enum severity outcome;
    char text[768];
    json_t *figures; /* an object */
};

/* Set the stage's outcome and its text.  An argument may be the text that it had. */
void stage_say(struct stage *stage, enum severity outcome, const char *fmt, ...) PRINTF(3, 4);

/* Return how many of a document's "stages" have this outcome. */
size_t stages_count(const json_t *stages, enum severity outcome);

/* Add members to the stage's figures, which take over their values. */
#define STAGE_FIGURES(stage, ...)                                                                  \
    json_extend((stage)->figures, (struct json_member[]){__VA_ARGS__, {0}})

/* Return the GPU under test, ready to be read.  If it is gone, fail the stage and return NULL. */
struct gpu_device *stage_open_gpu(struct stage *stage);

/* Open a device with only the first of its selected MIG slices, since CUDA shows a process only
 * one. Fail as gpu_device_open() does. */
int selftest_open_unit(struct gpu_device *device, const struct gpu_options *options,
                       struct err *err);

/* Return the UUID of that slice, or "" for a board without MIG. */
const char *selftest_slice_of(const struct gpu_device *device);

/* Fail, with the reason, unless nobody uses this prepared GPU or has been given it. */
int selftest_check_free(const struct selftest_options *options, struct gpu_device *gpu,
                        struct err *err);

/* The guard chooses the subject, and then holds the driver open.  It answers that, and each byte
 * that it is sent, with a struct err, whose text is empty while nobody else uses the GPU. */
void selftest_guard(int fd, const struct selftest_options *options, struct subject_gpu *subject);

/* Time the driver's calls, as a sampler and a health check make them. */
void stage_calls(struct stage *stage);

/* Start CUDA and run a kernel.  If that works, set subject->free_bytes, which later stages need. */
void stage_cuda(struct stage *stage);

/* Time `gpuward check` on the GPU, and pass on its verdict. */
void stage_health(struct stage *stage);

/* Measure how often the power and the energy counter change, and compare that with what we expect.
 */
void stage_sensor(struct stage *stage);

/* Compare the energy counter with the integrated power, under a square wave of load. */
void stage_energy(struct stage *stage);

/* Measure how much sampling slows short kernels down. */
void stage_slowdown(struct stage *stage);

/* Try each path to the GPU's memory against the cap's layer 1, the driver's limit on a cgroup. */
void stage_hard_limit(struct stage *stage);

/* The same against layer 2, the preloaded library. */
void stage_library(struct stage *stage);

/* The same against layer 3, which ends a process that is over its cap. */
void stage_watchdog(struct stage *stage);

#endif
