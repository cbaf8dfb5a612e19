#include "convert/logs/smi_gpu.h"

#include <inttypes.h>

#include "base/plausible.h"
#include "base/text.h"
#include "gpu/gpu.h"

#define IDENTITY (SMI_BIT(SMI_IDENTITY_END) - SMI_BIT(SMI_UUID))

static const char *identity(const struct smi_gpu *gpu, enum smi_field field)
{
    return gpu->identity[field - SMI_UUID].text;
}

/* Return the GPU's model as the user gave it, or else as the log does, or else "". */
static const char *model_of(const struct smi_gpu *gpu)
{
    return text_or(gpu->given_model, identity(gpu, SMI_NAME));
}

bool smi_gpu_may_be_nvidia(const struct smi_gpu *gpu)
{
    return !gpu->vendor || strcmp(gpu->vendor, "NVIDIA") == 0;
}

/* Return the family of the GPU's sensor: by the user's word, the logged compute capability or the
 * logged name, in that order. */
static enum sensor_family find_family(const struct smi_gpu *gpu, const struct smi_row *row)
{
    uint64_t capability;
    enum cell_value value = cell_any_number(smi_cell(row, SMI_CAPABILITY), "", "", &capability);

    if (!smi_gpu_may_be_nvidia(gpu))
        return SENSOR_NONE;
    if (!gpu->given_model && value == CELL_NUMBER && capability < 100000)
        return sensor_family_of_capability((int)capability / 1000, (int)capability / 100 % 10);
    return sensor_family_of_model(model_of(gpu));
}

void smi_gpu_init(struct smi_gpu *gpu, const struct smi_row *row, const char *model)
{
    gpu->vendor = row->layout->format->vendor;
    gpu->index = reading_scale(smi_number(row, SMI_INDEX), 1, 1000);
    gpu->has_index = gpu->index.known;
    for (enum smi_field field = SMI_UUID; field < SMI_IDENTITY_END; field++) {
        struct slice cell = smi_cell(row, field);

        if (!cell_is_missing(cell))
            kept_text_set(&gpu->identity[field - SMI_UUID], cell);
    }
    if (!cell_is_missing(smi_cell(row, SMI_DRIVER)))
        slice_copy(gpu->driver, sizeof(gpu->driver), smi_cell(row, SMI_DRIVER));
    gpu->given_model = model;
    gpu->family = find_family(gpu, row);
    gpu->rated_w = sensor_highest_limit_w(gpu->family, model_of(gpu));
}

/* Return true if the row is the GPU's although its name differs, and keep the better name.  A name
 * may be respelled from one row to the next; only another kind of GPU is another GPU. */
static bool takes_name(struct smi_gpu *gpu, const struct smi_row *row)
{
    const uint64_t other_identity = SMI_BIT(SMI_INDEX) | (IDENTITY & ~SMI_BIT(SMI_NAME));
    struct kept_text *kept = &gpu->identity[SMI_NAME - SMI_UUID];
    struct kept_text name;

    if (!(row->layout->fields & other_identity))
        return false;
    kept_text_set(&name, smi_cell(row, SMI_NAME));

    enum sensor_family before = sensor_family_of_model(kept->text);
    enum sensor_family now = sensor_family_of_model(name.text);
    if (before != now && MAX(before, now) != SENSOR_NONE)
        return false;
    if (now != SENSOR_NONE || before == SENSOR_NONE)
        *kept = name;
    return true;
}

bool smi_gpu_matches(struct smi_gpu *gpu, const struct smi_row *row)
{
    struct reading index = smi_number(row, SMI_INDEX);

    if (index.known && gpu->index.known && index.value != gpu->index.value * 1000)
        return false;
    for (uint64_t left = row->layout->fields & IDENTITY; left; left &= left - 1) {
        enum smi_field field = (enum smi_field)__builtin_ctzll(left);
        const struct kept_text *kept = &gpu->identity[field - SMI_UUID];
        struct slice cell = smi_cell(row, field);

        if (kept_text_is(kept, cell))
            continue;
        if (kept->size == 0 || cell_is_missing(cell) || slice_is(cell, kept->text))
            continue;
        return field == SMI_NAME && takes_name(gpu, row);
    }
    return true;
}

const char *smi_gpu_uuid(const struct smi_gpu *gpu)
{
    const char *uuid = identity(gpu, SMI_UUID);

    if (strspn(uuid, "GPU-0xX*") == strlen(uuid))
        return "";
    return uuid;
}

bool smi_gpu_is_identified(const struct smi_gpu *gpu)
{
    return gpu->has_index || *identity(gpu, SMI_PCI) || *smi_gpu_uuid(gpu);
}

/* Return the timing of the reading among `fields` that averages over the longest time. */
static struct gpu_sensor timing(const struct smi_gpu *gpu, enum sensor_family family,
                                uint64_t fields)
{
    /* In this one series of drivers, the plain reading is the instantaneous one. */
    bool instant =
        !(fields & SMI_BIT(SMI_POWER)) || text_after(gpu->driver, "530.") || gpu->guess.jumped;
    struct gpu_sensor sensor = sensor_timing(family, instant);

    if (fields & SMI_BIT(SMI_POWER_AVERAGE))
        sensor.window_us = SECOND_US;
    return sensor;
}

/* Set how much earlier than their timestamps the GPU's readings are placed.  A value is a mean over
 * the window, and on average half a period old. */
static void choose_shift(struct smi_gpu *gpu)
{
    int64_t shift_us = 0;

    if (gpu->family == SENSOR_NONE)
        return;

    struct gpu_sensor sensor = timing(gpu, gpu->family, SMI_BIT(gpu->power_field));
    if (!sensor.assumed)
        shift_us = (sensor.period_us + sensor.window_us) / 2;

    /* Once a series has begun, its time must not go back. */
    if (gpu->series.count == 0 || shift_us < gpu->series.shift_us)
        gpu->series.shift_us = shift_us;
}

/* Return true if the row has an instantaneous reading to use.  One of 0 W is no reading, so any
 * other column of power is better. */
static bool has_instant(const struct smi_row *row)
{
    if (!(row->known & SMI_BIT(SMI_POWER_INSTANT)))
        return false;
    return smi_number(row, SMI_POWER_INSTANT).value > 0 ||
           (row->known & SMI_ANY_POWER) == SMI_BIT(SMI_POWER_INSTANT);
}

/* Choose the column of power that the GPU's energy comes from. */
static void choose_power(struct smi_gpu *gpu, const struct smi_row *row)
{
    if (has_instant(row))
        gpu->power_field = SMI_POWER_INSTANT;
    else if (row->known & SMI_BIT(SMI_POWER))
        gpu->power_field = SMI_POWER;
    else
        gpu->power_field = SMI_POWER_AVERAGE;
    gpu->chosen_among = row->layout->fields;
    choose_shift(gpu);
}

static struct reading whole(struct reading thousandths)
{
    return (struct reading){.known = thousandths.known, .value = (thousandths.value + 500) / 1000};
}

/* Return the row's number for `first` if that is known, or else for `second`. */
static struct reading either(const struct smi_row *row, enum smi_field first, enum smi_field second)
{
    if (row->known & SMI_BIT(first))
        return smi_number(row, first);
    return smi_number(row, second);
}

/* Take the row's readings other than power.  Most logs have few columns, so only those that are
 * there cost anything. */
static void take_status(struct smi_gpu *gpu, const struct smi_row *row,
                        struct log_series_values *values)
{
    if (row->known & SMI_BIT(SMI_BUSY)) {
        log_series_set(values, LOG_BUSY_PERCENT, whole(smi_number(row, SMI_BUSY)));
        values->busy_count = 1;
    }
    if (row->known & SMI_BIT(SMI_MEMORY))
        log_series_set(values, LOG_MEMORY_KIB,
                       reading_scale(smi_number(row, SMI_MEMORY), KIB, 1000));
    if (row->known & SMI_BIT(SMI_TEMPERATURE))
        log_series_set(values, LOG_TEMPERATURE_C, whole(smi_number(row, SMI_TEMPERATURE)));
    if (row->known & (SMI_BIT(SMI_CLOCK) | SMI_BIT(SMI_GRAPHICS_CLOCK)))
        log_series_set(values, LOG_CLOCK_MHZ, whole(either(row, SMI_CLOCK, SMI_GRAPHICS_CLOCK)));
    if (row->known & SMI_BIT(SMI_MEMORY_CLOCK))
        log_series_set(values, LOG_MEMORY_CLOCK_MHZ, whole(smi_number(row, SMI_MEMORY_CLOCK)));
    if (row->known & SMI_BIT(SMI_MEMORY_BUSY))
        log_series_set(values, LOG_MEMORY_BUSY_PERCENT, whole(smi_number(row, SMI_MEMORY_BUSY)));
    if (row->layout->fields & SMI_ANY_THROTTLE)
        log_series_set(values, LOG_THROTTLE, smi_throttle(row));
    if (row->known & (SMI_BIT(SMI_ENFORCED_LIMIT) | SMI_BIT(SMI_POWER_LIMIT)))
        reading_keep_max(&gpu->limit_mw, either(row, SMI_ENFORCED_LIMIT, SMI_POWER_LIMIT));
    if (row->known & SMI_BIT(SMI_MEMORY_TOTAL))
        reading_keep_max(&gpu->memory_total_bytes,
                         reading_scale(smi_number(row, SMI_MEMORY_TOTAL), MIB, 1000));
}

/* Return the limit that the GPU's readings are judged against.  It may be up to twice the logged
 * one, since a board whose limit has been set very low may not be able to keep to it. */
static double highest_limit_w(const struct smi_gpu *gpu)
{
    double logged_w = (double)(int64_t)gpu->limit_mw.value / 1000;

    if (logged_w == 0)
        return gpu->rated_w;
    return MAX(logged_w, MIN(2 * logged_w, gpu->rated_w));
}

/* Return the row's power.  One that the board cannot have drawn is counted, and becomes unknown. */
static struct reading take_power_mw(struct smi_gpu *gpu, const struct smi_row *row)
{
    struct reading power_mw = smi_number(row, gpu->power_field);

    if (!power_mw.known ||
        power_is_plausible((double)(int64_t)power_mw.value / 1000, highest_limit_w(gpu)))
        return power_mw;
    gpu->impossible_readings++;
    if (power_mw.value > 0)
        gpu->high_readings++;
    gpu->impossible_mw = power_mw.value;
    return (struct reading){0};
}

void smi_gpu_add(struct smi_gpu *gpu, const struct smi_row *row, int64_t time_us)
{
    bool better_appeared = gpu->power_field != SMI_POWER_INSTANT && has_instant(row);
    bool columns_changed = gpu->chosen_among != row->layout->fields;
    struct log_series_values values = {0};

    if ((row->known & SMI_ANY_POWER) && (columns_changed || better_appeared))
        choose_power(gpu, row);
    take_status(gpu, row, &values);

    struct reading power_mw = take_power_mw(gpu, row);
    log_series_set(&values, LOG_LEAST_MW, power_mw);
    log_series_set(&values, LOG_GREATEST_MW, power_mw);
    if (power_mw.known) {
        bool had_jumped = gpu->guess.jumped;
        struct reading plain_mw = {0};

        if (gpu->power_field == SMI_POWER_INSTANT)
            plain_mw = either(row, SMI_POWER, SMI_POWER_AVERAGE);
        gpu->used_fields |= SMI_BIT(gpu->power_field);
        sensor_guess_add(&gpu->guess, time_us, power_mw.value, plain_mw);
        if (gpu->guess.jumped && !had_jumped)
            choose_shift(gpu);
    }
    log_series_add(&gpu->series, time_us, &values);
}

int smi_gpu_check_power(const struct smi_gpu *gpu, struct err *err)
{
    if (!gpu->used_fields || gpu->high_readings <= MAX(gpu->series.count / 10, 2))
        return 0;
    return err_set(err, 0,
                   "%" PRIu64 " of a GPU's readings are more than one board can draw. A column of "
                   "power must be of one GPU, and not a sum over several",
                   gpu->high_readings);
}

/* Return the GPU's PCI address as sysfs spells it, or null. */
static json_t *pci_address(const struct smi_gpu *gpu)
{
    char address[GPU_PCI_SIZE];

    if (!gpu_parse_pci(identity(gpu, SMI_PCI), address))
        return json_null();
    return json_string(address);
}

/* Return the GPU's logged index, or else its place among its node's GPUs. */
static json_int_t index_of(const struct smi_gpu *gpu)
{
    if (gpu->index.known)
        return (json_int_t)gpu->index.value;
    return gpu->series.series - 1;
}

json_t *smi_gpu_describe(const struct smi_gpu *gpu)
{
    enum sensor_family family = gpu->family;
    char model[KEPT_TEXT_SIZE];

    if (!smi_gpu_may_be_nvidia(gpu))
        family = SENSOR_ANY;
    else if (family == SENSOR_NONE)
        family = sensor_guess_family(&gpu->guess);
    text_copy(model, sizeof(model), model_of(gpu));

    struct gpu_sensor sensor = timing(gpu, family, gpu->used_fields);
    return json_object_of((struct json_member[]){
        {"id", json_integer(gpu->series.series)},
        {"kind", json_string(schemas[SERIES_GPU].name)},
        {"vendor", json_from_text(gpu->vendor)},
        {"model", json_text_or_null(model)},
        {"driver", json_text_or_null(gpu->driver)},
        {"uuid", json_text_or_null(smi_gpu_uuid(gpu))},
        {"pci", pci_address(gpu)},
        {"index", json_integer(index_of(gpu))},
        {"period_us", json_integer(sensor.period_us)},
        {"window_us", json_integer(sensor.window_us)},
        {"sensor_assumed", json_boolean(sensor.assumed)},
        {"sensor", json_string(sensor_family_name(family))},
        {"spacing_us", json_integer(log_series_spacing_us(&gpu->series))},
        {"shift_us", json_integer(gpu->series.shift_us)},
        {"power_limit_mw", json_from_reading(gpu->limit_mw)},
        {"highest_limit_mw", json_from_count(highest_limit_w(gpu) * 1000)},
        {"memory_total_bytes", json_from_reading(gpu->memory_total_bytes)},
        {0},
    });
}
