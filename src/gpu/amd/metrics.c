#include "gpu/amd/metrics.h"

#include <string.h>

#include "gpu/metrics.h"

/* The header is a 16-bit size, then these two bytes. */
enum { FORMAT_AT = 2, CONTENT_AT = 3, HEADER_SIZE = 4 };

enum { HOT_SPOT_AT = 6 }; /* 16 bits, in the layout that has reasons for throttling */

/* Offsets in gpu_metrics_v1_N of Linux's kgd_pp_interface.h; 0 where it has no such field.
 * v1.0's energy has only 32 bits, and v1.9 is a list of attributes: both use hwmon's power. */
static const struct {
    size_t energy_at, throttle_at;
} layouts[] = {
    [1] = {24, 0}, [2] = {24, 0}, [3] = {24, 112}, [4] = {24, 0},
    [5] = {88, 0}, [6] = {16, 0}, [7] = {24, 0},   [8] = {24, 0},
};

/* Return the 64-bit field at offset `at`.  It is unknown if the file lacks it, or if it is all
 * ones, as the driver leaves what a GPU does not report. */
static struct reading field(const uint8_t *data, size_t size, size_t at)
{
    uint64_t value;

    if (at == 0 || size < at + sizeof(value))
        return (struct reading){0};
    memcpy(&value, data + at, sizeof(value));
    if (value == UINT64_MAX)
        return (struct reading){0};
    return reading_of(value);
}

struct amd_metrics amd_metrics_parse(const uint8_t *data, size_t size)
{
    /* SMU_THROTTLER_*_BIT: power and current below bit 32, temperature from there. */
    const uint64_t power_bits = 0x00ff00ff;
    const uint64_t hot_spot_bit = UINT64_C(1) << 36;
    const uint64_t heat_bits = (UINT64_C(0xffff) << 32) & ~hot_spot_bit;

    if (size < HEADER_SIZE)
        return (struct amd_metrics){0};
    if (data[FORMAT_AT] != 1 || data[CONTENT_AT] >= COUNT_OF(layouts))
        return (struct amd_metrics){.is_apu = data[FORMAT_AT] == 2 || data[FORMAT_AT] == 3};

    struct reading ticks = field(data, size, layouts[data[CONTENT_AT]].energy_at);
    struct reading reasons = field(data, size, layouts[data[CONTENT_AT]].throttle_at);

    /* A tick is 2^-16 J, not a microjoule.  Two steps keep years of them from overflowing. */
    uint64_t energy_uj = (ticks.value >> 16) * 1000000 + ((ticks.value & 0xffff) * 1000000 >> 16);
    struct amd_metrics metrics = {
        /* Firmware that does not count leaves 0. */
        .energy_uj = {.known = ticks.value > 0, .value = energy_uj},
        .throttle.known = reasons.known,
        .blames_hot_spot = (reasons.value & hot_spot_bit) != 0,
    };

    if (reasons.value & power_bits)
        metrics.throttle.value |= GPU_THROTTLED_BY_POWER;
    if (reasons.value & heat_bits)
        metrics.throttle.value |= GPU_THROTTLED_BY_HEAT;
    if (metrics.blames_hot_spot)
        metrics.hot_spot_c = data[HOT_SPOT_AT] | (unsigned)data[HOT_SPOT_AT + 1] << 8;
    return metrics;
}
