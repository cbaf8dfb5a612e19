#include "convert/logs/smi_format.h"

#include <ctype.h>

#include "base/text.h"
#include "gpu/nvidia/nvml_api.h"
#include "gpu/sensor.h"

_Static_assert(SMI_FIELD_COUNT <= 32, "a field is a bit of a word");

#define SEPARATORS ",;\t| "
#define MEASURES                                                                                   \
    (SMI_ANY_POWER | SMI_BIT(SMI_BUSY) | SMI_BIT(SMI_MEMORY) | SMI_BIT(SMI_TEMPERATURE) |          \
     SMI_BIT(SMI_CLOCK) | SMI_BIT(SMI_GRAPHICS_CLOCK))

/* Names are compared by their letters alone, and with '~' for the two names of clock events. */
static const struct field {
    const char *names, *dmon_names;
    const char *unit;
    uint64_t most; /* beyond this, a decimal point was lost or columns have slipped */
} fields[SMI_FIELD_COUNT] = {
    [SMI_POWER] = {"powerdraw", "pwr", "W", 5000},
    [SMI_POWER_INSTANT] = {"powerdrawinstant", "", "W", 5000},
    [SMI_POWER_AVERAGE] = {"powerdrawaverage", "", "W", 5000},
    [SMI_POWER_LIMIT] = {"powerlimit", "", "W", 5000},
    [SMI_ENFORCED_LIMIT] = {"enforcedpowerlimit", "", "W", 5000},
    [SMI_BUSY] = {"utilizationgpu", "sm", "%", 100},
    [SMI_MEMORY] = {"memoryused", "fb", "MiB", 1 << 21},
    [SMI_MEMORY_TOTAL] = {"memorytotal", "", "MiB", 1 << 21},
    [SMI_TEMPERATURE] = {"temperaturegpu", "gtemp temp", "C", 255},
    [SMI_CLOCK] = {"clockscurrentsm clockssm", "pclk", "MHz", 100000},
    [SMI_GRAPHICS_CLOCK] = {"clockscurrentgraphics clocksgr", "", "MHz", 100000},
    [SMI_MEMORY_CLOCK] = {"clockscurrentmemory clocksmem", "mclk", "MHz", 100000},
    [SMI_POWER_VIOLATION] = {"", "pviol", "%", UINT32_MAX},
    [SMI_HEAT_VIOLATION] = {"", "tviol", "%", UINT32_MAX},
    [SMI_INDEX] = {"index gpuindex", "gpu", "", 1023},
    [SMI_UUID] = {"uuid gpuuuid", "", NULL, 0},
    [SMI_PCI] = {"pcibusid gpubusid", "", NULL, 0},
    [SMI_SERIAL] = {"serial gpuserial", "", NULL, 0},
    [SMI_NAME] = {"name gpuname", "", NULL, 0},
    [SMI_HOST] = {"hostname host node", "", NULL, 0},
    [SMI_DRIVER] = {"driverversion", "", NULL, 0},
    [SMI_CAPABILITY] = {"computecap", "", NULL, 0},
    [SMI_DATE] = {"date", "date", NULL, 0},
    [SMI_TIME] = {"timestamp time datetime", "time", NULL, 0},
    [SMI_REASONS] = {"~active", "", NULL, 0},
    [SMI_POWER_CAPPED] = {"~swpowercap", "", NULL, 0},
    [SMI_SOFTWARE_HEAT] = {"~swthermalslowdown", "", NULL, 0},
    [SMI_HARDWARE_HEAT] = {"~hwthermalslowdown", "", NULL, 0},
    [SMI_SLOWDOWN] = {"~hwslowdown", "", NULL, 0},
    [SMI_PID] = {"pid", "pid", NULL, 0},
};

struct heading {
    char name[64];
    struct slice unit; /* from its brackets */
};

/* False for a cell of a row, or of an echoed command. */
static bool parse_heading(struct slice cell, struct heading *heading)
{
    char letters[sizeof(heading->name)];
    size_t length = 0, at = 0;

    for (; at < cell.size && cell.at[at] != '[' && cell.at[at] != '('; at++) {
        if (cell.at[at] == '=' || (length == 0 && isdigit((unsigned char)cell.at[at])))
            return false;
        if (isalnum((unsigned char)cell.at[at]) && length < sizeof(letters) - 1)
            letters[length++] = (char)tolower((unsigned char)cell.at[at]);
    }
    letters[length] = '\0';

    const char *reason =
        text_after(letters, "clockseventreasons") ?: text_after(letters, "clocksthrottlereasons");
    text_format(heading->name, sizeof(heading->name), "%s%s", reason ? "~" : "", reason ?: letters);
    heading->unit = (struct slice){"", 0};
    if (at + 2 < cell.size)
        heading->unit = slice_trim((struct slice){cell.at + at + 1, cell.size - at - 2});
    return true;
}

/* The unit may have become the end of the name, as in "power_draw_w". */
static bool is_named(const struct heading *heading, const char *names, const char *unit)
{
    for (size_t length; (length = strcspn(names, " ")) > 0; names += length + (names[length] != 0))
        if (strncmp(heading->name, names, length) == 0 &&
            (!heading->name[length] || (unit && strcasecmp(heading->name + length, unit) == 0)))
            return true;
    return false;
}

static bool is_unit(struct slice text, const char *unit)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.at[i] != ' ' && (!*unit || tolower((unsigned char)text.at[i]) != tolower(*unit++)))
            return false;
    return !*unit;
}

static int place_column(struct smi_layout *layout, const struct heading *heading, size_t column,
                        struct err *err)
{
    for (enum smi_field id = 0; id < SMI_FIELD_COUNT; id++) {
        const struct field *field = &fields[id];

        if (layout->fields >> id & 1 ||
            !is_named(heading, layout->is_dmon ? field->dmon_names : field->names, field->unit))
            continue;
        layout->fields |= SMI_BIT(id);
        layout->column_of[id] = (uint16_t)column;
        if (field->unit && id != SMI_TEMPERATURE && heading->unit.size > 0 &&
            !is_unit(heading->unit, field->unit))
            return err_set(err, 0, "column %zu is in '%.*s', but nvidia-smi gives it in %s",
                           column + 1, (int)MIN(heading->unit.size, 20), heading->unit.at,
                           field->unit);
    }
    return 0;
}

static int take_headings(const struct cells *cells, struct smi_layout *layout, struct err *err)
{
    struct heading heading;
    bool usable = true;

    for (size_t i = 0; i < cells->count; i++) {
        if (!parse_heading(cells->of[i], &heading))
            return 0;

        /* dmon starts with "# gpu", or with "#Time". */
        if (layout->separator != ' ' || !slice_is(cells->of[i], "#"))
            usable &= place_column(layout, &heading, layout->column_count++, err) == 0;
    }
    for (size_t i = cells->count; i > 0 && cells->of[i - 1].size == 0; i--)
        layout->column_count--;
    if (!(layout->fields & (MEASURES | SMI_BIT(SMI_PID))) ||
        (layout->is_dmon && !(layout->fields & SMI_BIT(SMI_INDEX))))
        return 0;
    if (cells->too_many)
        return err_set(err, 0, "the header has more columns than the limit of %d", CELLS_MAX);
    return usable ? 1 : -1;
}

static bool is_wrapped(struct slice line)
{
    return line.size > 2 && line.at[0] == '"' &&
           memchr(line.at + 1, '"', line.size - 1) == line.at + line.size - 1;
}

static struct slice unwrapped(struct slice line)
{
    return is_wrapped(line) ? (struct slice){line.at + 1, line.size - 2} : line;
}

int smi_parse_header(struct slice line, struct cells *cells, struct smi_layout *layout,
                     struct err *err)
{
    for (const char *separator = SEPARATORS; *separator; separator++) {
        if (*separator != ',' && !memchr(line.at, *separator, line.size))
            continue;
        cells_split(cells, unwrapped(line), *separator);

        /* Only dmon sets its columns apart by blanks; a sentence that names a field is no header.
         */
        for (int dmon = *separator == ' '; dmon <= 1; dmon++) {
            struct smi_layout found = {*separator, is_wrapped(line), dmon, 0, 0, {0}};
            int result = take_headings(cells, &found, err);

            if (result != 0) {
                *layout = found;
                return result;
            }
        }
    }
    return 0;
}

char smi_guess_separator(struct slice line, struct cells *cells)
{
    uint64_t value;

    /* Semicolons and tabs before commas, which may be decimal. */
    for (const char *separator = ";\t|, "; *separator; separator++) {
        size_t numbers = 0;

        cells_split(cells, unwrapped(line), *separator);
        for (size_t i = 0; i < cells->count; i++)
            numbers += cells->of[i].size > 0 && (isdigit((unsigned char)cells->of[i].at[0]) ||
                                                 cell_is_missing(cells->of[i]));
        if (cells->count == 2 && cell_number(line, "W", false, &value) == CELL_NUMBER)
            return *separator == ',' ? ',' : ';';
        if (cells->count > 1 && numbers >= (*separator == ' ' ? cells->count : 1))
            return *separator;
    }
    return cell_number(slice_trim(line), "W", false, &value) == CELL_NUMBER ? ',' : 0;
}

int smi_parse_row(struct slice line, struct smi_row *row, struct err *err)
{
    const struct smi_layout *layout = row->layout;
    struct cells *cells = &row->cells;

    cells_split(cells, layout->wrapped ? unwrapped(line) : line, layout->separator);
    while (cells->count > layout->column_count && cells->of[cells->count - 1].size == 0)
        cells->count--;
    if (cells->count != layout->column_count)
        return err_set(err, 0, "it has %s%zu columns, not %zu", cells->too_many ? "over " : "",
                       cells->count, layout->column_count);

    row->known = 0;
    for (uint32_t left = layout->fields & (SMI_BIT(SMI_NUMBER_COUNT) - 1); left; left &= left - 1) {
        int id = __builtin_ctz(left);
        const struct field *field = &fields[id];
        struct slice cell = cells->of[layout->column_of[id]];
        enum cell_value value = cell_number(cell, field->unit, id >= SMI_MEMORY, &row->numbers[id]);

        if (value == CELL_GARBLED ||
            (value == CELL_NUMBER && row->numbers[id] > field->most * 1000))
            return err_set(err, 0, "'%.*s' in column %d is not a reading%s%s",
                           (int)MIN(cell.size, 40), cell.at, layout->column_of[id] + 1,
                           *field->unit ? " in " : "", field->unit);
        row->known |= (uint32_t)(value == CELL_NUMBER) << id;
    }
    return 0;
}

struct reading smi_throttle(const struct smi_row *row)
{
    static const struct {
        enum smi_field field;
        uint64_t reason;
    } flags[] = {
        {SMI_POWER_CAPPED, nvmlClocksEventReasonSwPowerCap},
        {SMI_SOFTWARE_HEAT, nvmlClocksEventReasonSwThermalSlowdown},
        {SMI_HARDWARE_HEAT, nvmlClocksThrottleReasonHwThermalSlowdown},
        {SMI_SLOWDOWN, nvmlClocksThrottleReasonHwSlowdown},
    };
    struct reading power = smi_number(row, SMI_POWER_VIOLATION);
    struct reading heat = smi_number(row, SMI_HEAT_VIOLATION);
    char mask[24];

    const char *digits =
        text_after(slice_copy(mask, sizeof(mask), smi_cell(row, SMI_REASONS)), "0x");
    struct reading reasons = {digits || power.known || heat.known,
                              strtoull(digits ?: "", NULL, 16)};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        reasons.known |= !cell_is_missing(smi_cell(row, flags[i].field));
        reasons.value |= slice_is(smi_cell(row, flags[i].field), "Active") ? flags[i].reason : 0;
    }
    reasons.value |= power.known && power.value > 0 ? nvmlClocksEventReasonSwPowerCap : 0;
    reasons.value |= heat.known && heat.value > 0 ? nvmlClocksEventReasonSwThermalSlowdown : 0;
    return nvidia_throttle(reasons);
}
