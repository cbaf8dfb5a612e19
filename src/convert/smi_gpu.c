#include "convert/smi_gpu.h"

#include <ctype.h>

#include "base/text.h"

#define IDENTITY (SMI_BIT(SMI_IDENTITY_END) - SMI_BIT(SMI_UUID))

static const char *identity(const struct smi_gpu *gpu, enum smi_field field)
{
    return gpu->identity[field - SMI_UUID].text;
}

static enum sensor_family find_family(const struct smi_gpu *gpu, const struct smi_row *row)
{
    enum sensor_family family = sensor_family_of_model(gpu->given_model ?: identity(gpu, SMI_NAME));
    uint64_t capability;

    if (!gpu->given_model &&
        cell_number(smi_cell(row, SMI_CAPABILITY), "", false, &capability) == CELL_NUMBER &&
        capability < 100000)
        return sensor_family_of_capability((int)capability / 1000, (int)capability / 100 % 10);
    return family;
}

void smi_gpu_init(struct smi_gpu *gpu, const struct smi_row *row, const char *model)
{
    gpu->index = reading_scale(smi_number(row, SMI_INDEX), 1, 1000);
    for (enum smi_field field = SMI_UUID; field < SMI_IDENTITY_END; field++) {
        struct smi_text *kept = &gpu->identity[field - SMI_UUID];

        if (!cell_is_missing(smi_cell(row, field)))
            kept->size = strlen(slice_copy(kept->text, sizeof(kept->text), smi_cell(row, field)));
    }
    if (!cell_is_missing(smi_cell(row, SMI_DRIVER)))
        slice_copy(gpu->driver, sizeof(gpu->driver), smi_cell(row, SMI_DRIVER));
    gpu->given_model = model;
    gpu->family = find_family(gpu, row);
}

bool smi_gpu_matches(const struct smi_gpu *gpu, const struct smi_row *row)
{
    struct reading index = smi_number(row, SMI_INDEX);

    if (index.known && gpu->index.known && index.value != gpu->index.value * 1000)
        return false;
    for (uint32_t left = row->layout->fields & IDENTITY; left; left &= left - 1) {
        enum smi_field field = (enum smi_field)__builtin_ctz(left);
        const struct smi_text *kept = &gpu->identity[field - SMI_UUID];
        struct slice cell = smi_cell(row, field);
        bool same = MIN(cell.size, SMI_TEXT_SIZE - 1) == kept->size &&
                    memcmp(cell.at, kept->text, kept->size) == 0;

        if (!same && kept->size > 0 && !cell_is_missing(cell) && !slice_is(cell, kept->text))
            return false;
    }
    return true;
}

const char *smi_gpu_uuid(const struct smi_gpu *gpu)
{
    const char *uuid = identity(gpu, SMI_UUID);

    return uuid[strspn(uuid, "GPU-0xX*")] ? uuid : "";
}

/* Of the widest reading among `fields`. */
static struct gpu_sensor timing(const struct smi_gpu *gpu, enum sensor_family family,
                                uint32_t fields)
{
    /* In this one series of drivers, the plain reading is the instantaneous one. */
    bool instant =
        !(fields & SMI_BIT(SMI_POWER)) || text_after(gpu->driver, "530.") || gpu->habits.jumped;
    struct gpu_sensor sensor = sensor_timing(family, instant);

    if (fields & SMI_BIT(SMI_POWER_AVERAGE))
        sensor.window_us = SECOND_US;
    return sensor;
}

/* A value is a mean over the window, and on average half a period old. */
static void choose_shift(struct smi_gpu *gpu)
{
    if (gpu->family != SENSOR_NONE) {
        struct gpu_sensor sensor = timing(gpu, gpu->family, SMI_BIT(gpu->power_field));
        int64_t shift_us = sensor.assumed ? 0 : (sensor.period_us + sensor.window_us) / 2;

        /* Once begun, a track's time must not go back. */
        gpu->track.shift_us = gpu->track.count == 0 ? shift_us : MIN(shift_us, gpu->track.shift_us);
    }
}

static void choose_power(struct smi_gpu *gpu, const struct smi_row *row)
{
    gpu->power_field = row->known & SMI_BIT(SMI_POWER_INSTANT) ? SMI_POWER_INSTANT
                       : row->known & SMI_BIT(SMI_POWER)       ? SMI_POWER
                                                               : SMI_POWER_AVERAGE;
    gpu->chosen_among = row->layout->fields;
    choose_shift(gpu);
}

static struct reading whole(struct reading thousandths)
{
    return (struct reading){thousandths.known, (thousandths.value + 500) / 1000};
}

static struct reading either(const struct smi_row *row, enum smi_field first, enum smi_field second)
{
    return smi_number(row, row->known >> first & 1 ? first : second);
}

void smi_gpu_add(struct smi_gpu *gpu, const struct smi_row *row, int64_t time_us)
{
    bool better_appeared =
        gpu->power_field != SMI_POWER_INSTANT && row->known & SMI_BIT(SMI_POWER_INSTANT);

    if (row->known & SMI_ANY_POWER && (gpu->chosen_among != row->layout->fields || better_appeared))
        choose_power(gpu, row);

    const struct track_reading reading = {
        .time_us = time_us,
        .power_mw = smi_number(row, gpu->power_field),
        .busy_percent = whole(smi_number(row, SMI_BUSY)),
        .memory_kib = reading_scale(smi_number(row, SMI_MEMORY), KIB, 1000),
        .temperature_c = whole(smi_number(row, SMI_TEMPERATURE)),
        .clock_mhz = whole(either(row, SMI_CLOCK, SMI_GRAPHICS_CLOCK)),
        .memory_clock_mhz = whole(smi_number(row, SMI_MEMORY_CLOCK)),
        .throttle = smi_throttle(row),
    };
    if (reading.power_mw.known) {
        bool had_jumped = gpu->habits.jumped;

        gpu->used_fields |= SMI_BIT(gpu->power_field);
        habits_add(&gpu->habits, time_us, reading.power_mw.value,
                   gpu->power_field == SMI_POWER_INSTANT ? either(row, SMI_POWER, SMI_POWER_AVERAGE)
                                                         : (struct reading){0});
        if (gpu->habits.jumped && !had_jumped)
            choose_shift(gpu);
    }
    reading_keep_max(&gpu->limit_mw, either(row, SMI_ENFORCED_LIMIT, SMI_POWER_LIMIT));
    reading_keep_max(&gpu->memory_total_bytes,
                     reading_scale(smi_number(row, SMI_MEMORY_TOTAL), MIB, 1000));
    gpu->row_count++;
    track_add(&gpu->track, &reading);
}

/* nvidia-smi gives the domain eight digits, and sysfs four. */
static json_t *pci_address(const char *logged)
{
    char address[SMI_TEXT_SIZE];

    text_copy(address, sizeof(address),
              strcspn(logged, ":") == 8 ? text_after(logged, "0000") ?: logged : logged);
    for (char *at = address; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return json_from_text(*address ? address : NULL);
}

static json_t *text_or_null(const char *text)
{
    return json_from_text(*text ? text : NULL);
}

json_t *smi_gpu_describe(const struct smi_gpu *gpu)
{
    enum sensor_family family =
        gpu->family != SENSOR_NONE ? gpu->family : habits_family(&gpu->habits);
    struct gpu_sensor sensor = timing(gpu, family, gpu->used_fields);
    char model[SMI_TEXT_SIZE];

    text_copy(model, sizeof(model), gpu->given_model ?: identity(gpu, SMI_NAME));
    return json_object_of((struct json_member[]){
        {"id", json_integer(gpu->track.series)},
        {"kind", json_string(schemas[SERIES_GPU].name)},
        {"vendor", json_string("NVIDIA")},
        {"model", text_or_null(model)},
        {"driver", text_or_null(gpu->driver)},
        {"uuid", text_or_null(smi_gpu_uuid(gpu))},
        {"pci", pci_address(identity(gpu, SMI_PCI))},
        {"index",
         json_integer(gpu->index.known ? (json_int_t)gpu->index.value : gpu->track.series - 1)},
        {"period_us", json_integer(sensor.period_us)},
        {"window_us", json_integer(sensor.window_us)},
        {"sensor_assumed", json_boolean(sensor.assumed)},
        {"sensor", json_string(sensor_family_name(family))},
        {"spacing_us", json_integer(track_spacing_us(&gpu->track))},
        {"shift_us", json_integer(gpu->track.shift_us)},
        {"power_limit_mw", json_from_reading(gpu->limit_mw)},
        {"memory_total_bytes", json_from_reading(gpu->memory_total_bytes)},
        {0},
    });
}
