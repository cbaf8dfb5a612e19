/* smi_gpu.h - one GPU of an nvidia-smi log: which rows are its, and what they say of its sensor.
 * No I/O happens here. */
#ifndef CONVERT_LOGS_SMI_GPU_H
#define CONVERT_LOGS_SMI_GPU_H

#include "convert/archive.h"
#include "convert/logs/log_series.h"
#include "convert/logs/sensor_guess.h"
#include "convert/logs/smi_format.h"
#include "convert/logs/stamps.h"

enum { SMI_TEXT_SIZE = 64 };

struct smi_gpu {
    struct reading index; /* unknown where --gpus overrides it */
    bool has_index;       /* in its first row */
    struct smi_text {
        char text[SMI_TEXT_SIZE];
        size_t size;
    } identity[SMI_IDENTITY_END - SMI_UUID];
    char driver[24];
    const char *given_model;
    enum sensor_family family; /* SENSOR_NONE unless the model is known */

    enum smi_field power_field; /* chosen afresh when the columns change */
    uint32_t chosen_among, used_fields;
    struct reading limit_mw, memory_total_bytes;
    double rated_w; /* the highest limit that a board of its model can have */
    uint64_t impossible_readings, impossible_mw; /* how many were left out, and the last of them */

    struct archive_slot slot;
    struct pace pace;
    struct sensor_guess guess;
    struct turns *turns; /* while its first rows are gathered; else NULL */
    struct log_series series;
};

/* From its first row.  `model` is the user's word for it, or NULL. */
void smi_gpu_init(struct smi_gpu *gpu, const struct smi_row *row, const char *model);

/* Whether nothing in the row says that it is another's. */
bool smi_gpu_matches(struct smi_gpu *gpu, const struct smi_row *row);

/* "" if the log has none, or if it was blanked out before the log was shared. */
const char *smi_gpu_uuid(const struct smi_gpu *gpu);

/* The row's readings, at a corrected time. */
void smi_gpu_add(struct smi_gpu *gpu, const struct smi_row *row, int64_t time_us);

/* After the last row: the attributes of its series. */
json_t *smi_gpu_describe(const struct smi_gpu *gpu);

#endif
