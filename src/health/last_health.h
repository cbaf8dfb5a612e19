/* last_health.h - the node's health, judged from what its checks and hooks last left in StateDir.
 *
 * It starts no probe, so it calls no driver.  Only root can read those records.
 */
#ifndef HEALTH_LAST_HEALTH_H
#define HEALTH_LAST_HEALTH_H

#include "base/json.h"
#include "gpu/gpu.h"
#include "health/findings.h"
#include "settings/settings.h"

/* Zero-initialised is a node that was never checked. */
struct last_health {
    struct reading checked_us; /* the latest check of any kind */
    struct checked_gpu {
        char pci[GPU_PCI_SIZE];
        uint64_t checked_us;
    } gpus[GPU_MAX];
    size_t gpu_count;
    struct health_finding *findings; /* none that is ok */
    size_t finding_count;
};

/* Replace *last_health with what the records now say.  While a check is under way, or if the
 * records cannot be read, it stays as it was. */
void last_health_read(struct last_health *last_health, const struct settings *settings);

/* Release the findings, and leave a node that was never checked. */
void last_health_free(struct last_health *last_health);

/* Return when the GPU at this address was last checked; unknown if it never was. */
struct reading last_health_checked_us(const struct last_health *last_health, const char *pci);

/* Return the verdict on the GPU at this address, or with NULL on the node; unknown if there is
 * none. What is wrong with the node is wrong with each of its GPUs. */
struct reading last_health_verdict(const struct last_health *last_health, const char *pci);

/* Return it as a new JSON object, which is stored for those who cannot read the records. */
json_t *last_health_to_json(const struct last_health *last_health);

/* Replace *last_health with what such an object holds.  What makes no sense in it is left out. */
void last_health_from_json(struct last_health *last_health, const json_t *saved);

#endif
