#include "measure/usage_row.h"

static const struct {
    enum task_channel channel;
    uint64_t divisor;
    bool is_io;
} conversions[USAGE_FIELD_COUNT] = {
    [USAGE_CPU_US] = {TASK_CPU_US, 1, false},
    [USAGE_SYSTEM_US] = {TASK_SYSTEM_MS, 1000, false},
    [USAGE_MINOR_FAULTS] = {TASK_MINOR_FAULTS, 1, false},
    [USAGE_MAJOR_FAULTS] = {TASK_MAJOR_FAULTS, 1, false},
    [USAGE_READ_BYTES] = {TASK_READ_BYTES, 1, true},
    [USAGE_WRITE_BYTES] = {TASK_WRITE_BYTES, 1, true},
    [USAGE_STORAGE_READ_BYTES] = {TASK_STORAGE_READ_KIB, KIB, true},
    [USAGE_STORAGE_WRITE_BYTES] = {TASK_STORAGE_WRITE_KIB, KIB, true},
};

void row_set_usage(struct row *row, enum series_kind kind, const struct usage *usage, bool io_known)
{
    for (size_t i = 0; i < USAGE_FIELD_COUNT; i++)
        if (conversions[i].channel < schemas[kind].channel_count &&
            (io_known || !conversions[i].is_io))
            row_set(row, conversions[i].channel, reading_of(usage->of[i] / conversions[i].divisor));
}
