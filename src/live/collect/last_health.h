/* last_health.h - the node's health, judged from what its checks and hooks last left in StateDir.
 *
 * It starts no probe, so it calls no driver.  Only root can read those records.
 */
#ifndef LIVE_COLLECT_LAST_HEALTH_H
#define LIVE_COLLECT_LAST_HEALTH_H

#include "live/view.h"
#include "settings/settings.h"

/* Zero-initialised is a node that was never checked. */
struct last_health {
    struct reading checked_us; /* the latest check of any kind */
    struct checked_gpu {
        char pci[GPU_PCI_SIZE];
        uint64_t checked_us;
    } gpus[GPU_MAX];
    size_t gpu_count;
    struct view_finding *findings; /* none that is ok */
    size_t finding_count;
};

/* While a check is under way, it stays as it was. */
void last_health_read(struct last_health *last_health, const struct settings *settings);
void last_health_free(struct last_health *last_health);

/* Give the view its findings and verdicts. */
void last_health_show(const struct last_health *last_health, struct view *view);

/* For those who cannot read the records. */
json_t *last_health_to_json(const struct last_health *last_health);
void last_health_from_json(struct last_health *last_health, const json_t *saved);

#endif
