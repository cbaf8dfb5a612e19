/* sensors.h - one reading of every GPU.  It may block for ever, and makes no CUDA context. */
#ifndef LIVE_COLLECT_SENSORS_H
#define LIVE_COLLECT_SENSORS_H

#include "live/collect/devices.h"

/* Append a struct view_gpu for each board and slice, and a struct occupant for each process.  It
 * fails if there are GPUs, but not one can be opened or list its processes. */
int sensors_read(struct devices *devices, int64_t interval_us, struct buf *gpus,
                 struct buf *occupants, struct err *err);

#endif
