/* smi_gpu.h - one GPU of a log: which rows are its, and what they say of its sensor.
 * No I/O happens here. */
#ifndef CONVERT_LOGS_SMI_GPU_H
#define CONVERT_LOGS_SMI_GPU_H

#include "convert/archive.h"
#include "convert/logs/log_series.h"
#include "convert/logs/pace.h"
#include "convert/logs/sensor_guess.h"
#include "convert/logs/smi_row.h"
#include "convert/logs/turns.h"

struct smi_gpu {
    const char *vendor;   /* NULL if the log does not show it */
    struct reading index; /* unknown where --gpus overrides it */
    bool has_index;       /* its first row had one */
    struct kept_text identity[SMI_IDENTITY_END - SMI_UUID];
    char driver[24];
    const char *given_model;
    enum sensor_family family; /* SENSOR_NONE unless the model is known */

    enum smi_field power_field; /* chosen afresh when the columns change */
    uint64_t chosen_among, used_fields;
    struct reading limit_mw, memory_total_bytes;
    double rated_w; /* the highest limit that a board of its model can have */
    uint64_t impossible_readings, impossible_mw; /* how many were left out, and the last of them */
    uint64_t high_readings;                      /* those of them that were not zero */

    struct archive_slot slot;
    struct pace pace;
    struct sensor_guess guess;
    struct turns_watch turns;
    uint64_t line, stamp_line; /* of its latest row, and of that row's timestamp */
    struct log_series series;
};

/* Set up a zeroed GPU from its first row.  `model` is the user's word for it, or NULL. */
void smi_gpu_init(struct smi_gpu *gpu, const struct smi_row *row, const char *model);

/* Return true if nothing in the row says that it is another GPU's. */
bool smi_gpu_matches(struct smi_gpu *gpu, const struct smi_row *row);

/* Return the GPU's UUID, or "" if the log has none or it was blanked out before the log was shared.
 */
const char *smi_gpu_uuid(const struct smi_gpu *gpu);

/* Return true if what is known of NVIDIA's sensors may apply to the GPU. */
bool smi_gpu_may_be_nvidia(const struct smi_gpu *gpu);

/* Return true if the log gives the GPU a number, an address or a UUID. */
bool smi_gpu_is_identified(const struct smi_gpu *gpu);

/* Add the row's readings to the GPU's series.  `time_us` has been corrected by pace_follow(). */
void smi_gpu_add(struct smi_gpu *gpu, const struct smi_row *row, int64_t time_us);

/* Fail if so many readings were too high for the board that the rest would give a wrong figure. */
int smi_gpu_check_power(const struct smi_gpu *gpu, struct err *err);

/* Return the attributes of the GPU's series as a new object.  Call this after the last row. */
json_t *smi_gpu_describe(const struct smi_gpu *gpu);

#endif
