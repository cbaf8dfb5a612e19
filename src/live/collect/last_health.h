/* last_health.h - the node's health, judged from what its checks and hooks last left in StateDir.
 *
 * It starts no probe, so it calls no driver.  Only root can read those records.
 */
#ifndef LIVE_COLLECT_LAST_HEALTH_H
#define LIVE_COLLECT_LAST_HEALTH_H

#include "live/view.h"
#include "settings/settings.h"

/* Zero-initialised is a node that was never checked. */
struct checkup {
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
void checkup_read(struct checkup *checkup, const struct settings *settings);
void checkup_free(struct checkup *checkup);

/* Give the view its findings and verdicts. */
void checkup_show(const struct checkup *checkup, struct view *view);

/* For those who cannot read the records. */
json_t *checkup_to_json(const struct checkup *checkup);
void checkup_from_json(struct checkup *checkup, const json_t *saved);

#endif
