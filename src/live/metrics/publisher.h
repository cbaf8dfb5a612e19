/* publisher.h - the files that other programs read: node_exporter's, dcgm-exporter's and jobstats'.
 * Each appears whole or not at all. */
#ifndef LIVE_METRICS_PUBLISHER_H
#define LIVE_METRICS_PUBLISHER_H

#include "live/view.h"
#include "settings/settings.h"

struct publisher {
    const struct settings *settings;
    int64_t written_us; /* 0 if everything is to be written at the next chance */
    bool was_up;
    struct buf mapped_jobs; /* each job, GPU and user that the job maps show */
};

/* Make the folders that the settings name.  Fail on one that others could write. */
int publisher_open(struct publisher *publisher, const struct settings *settings, struct err *err);

/* Release the publisher's memory.  The files stay as they are. */
void publisher_close(struct publisher *publisher);

/* Bring the files up to date with the view.  The job maps follow every change.  The metrics wait
 * for MetricsInterval, unless the figures have just gone or come back.  Fail if a file cannot be
 * written whole; the next call then writes them all. */
int publisher_update(struct publisher *publisher, const struct view *view, struct err *err);

/* Leave the metrics with no figures, and the maps of the GPUs in `last` with no jobs. */
void publisher_retract(const struct publisher *publisher, const struct view *last);

#endif
