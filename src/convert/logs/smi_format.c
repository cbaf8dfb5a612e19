#include "convert/logs/smi_format.h"

#include <ctype.h>

#include "base/text.h"
#include "gpu/nvidia/nvml_api.h"
#include "gpu/sensor.h"

_Static_assert(SMI_FIELD_COUNT <= 32, "a field is a bit of a word");

#define SEPARATORS ",;\t| "
#define NUMBERS (SMI_BIT(SMI_NUMBER_COUNT) - 1)
#define MEASURES                                                                                   \
    (SMI_ANY_POWER | SMI_BIT(SMI_BUSY) | SMI_BIT(SMI_MEMORY) | SMI_BIT(SMI_TEMPERATURE) |          \
     SMI_BIT(SMI_CLOCK) | SMI_BIT(SMI_GRAPHICS_CLOCK))

/* Names are compared by their letters alone, and with '~' for the two names of clock events. */
static const struct field_spec {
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

struct smi_heading {
    char name[64];
    struct slice unit; /* from its brackets */
};

/* Read a cell of a header.  Return false for a cell of a row, or of an echoed command. */
static bool parse_heading(struct slice cell, struct smi_heading *heading)
{
    char letters[sizeof(heading->name)];
    size_t length = 0;
    size_t at = 0;

    for (; at < cell.size && cell.at[at] != '[' && cell.at[at] != '('; at++) {
        if (cell.at[at] == '=' || (length == 0 && isdigit((unsigned char)cell.at[at])))
            return false;
        if (isalnum((unsigned char)cell.at[at]) && length < sizeof(letters) - 1)
            letters[length++] = (char)tolower((unsigned char)cell.at[at]);
    }
    letters[length] = '\0';

    const char *reason = text_after(letters, "clockseventreasons");
    if (!reason)
        reason = text_after(letters, "clocksthrottlereasons");
    if (reason)
        text_format(heading->name, sizeof(heading->name), "~%s", reason);
    else
        text_copy(heading->name, sizeof(heading->name), letters);
    heading->unit = SLICE_EMPTY;
    if (at + 2 < cell.size)
        heading->unit = slice_trim(slice_between(cell.at + at + 1, cell.at + cell.size - 1));
    return true;
}

/* Return true if the heading is one of `names`, which have spaces between them.  The unit may have
 * become the end of the name, as in "power_draw_w". */
static bool is_named(const struct smi_heading *heading, const char *names, const char *unit)
{
    while (*names) {
        size_t length = strcspn(names, " ");

        if (strncmp(heading->name, names, length) == 0) {
            const char *rest = heading->name + length;

            if (*rest == '\0' || (unit && strcasecmp(rest, unit) == 0))
                return true;
        }
        names += length;
        if (*names == ' ')
            names++;
    }
    return false;
}

/* Return true if the text is `unit`, in any case and with any spaces. */
static bool is_unit(struct slice text, const char *unit)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.at[i] == ' ')
            continue;
        if (*unit == '\0' || tolower((unsigned char)text.at[i]) != tolower(*unit))
            return false;
        unit++;
    }
    return *unit == '\0';
}

/* Note in the layout which field the column holds, if any.  Fail if its unit is the wrong one. */
static int place_column(struct smi_layout *layout, const struct smi_heading *heading, size_t column,
                        struct err *err)
{
    for (enum smi_field id = 0; id < SMI_FIELD_COUNT; id++) {
        const struct field_spec *field = &fields[id];
        const char *names = layout->is_dmon ? field->dmon_names : field->names;

        if ((layout->fields & SMI_BIT(id)) || !is_named(heading, names, field->unit))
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

/* Fill in the layout's columns from the cells of a line, with the results of smi_parse_header(). */
static int take_headings(const struct cells *cells, struct smi_layout *layout, struct err *err)
{
    struct smi_heading heading;
    bool usable = true;

    for (size_t i = 0; i < cells->count; i++) {
        if (!parse_heading(cells->of[i], &heading))
            return 0;

        /* dmon starts with "# gpu", or with "#Time". */
        if (layout->separator == ' ' && slice_is(cells->of[i], "#"))
            continue;
        if (place_column(layout, &heading, layout->column_count, err) != 0)
            usable = false;
        layout->column_count++;
    }
    for (size_t i = cells->count; i > 0 && cells->of[i - 1].size == 0; i--)
        layout->column_count--;
    if (!(layout->fields & (MEASURES | SMI_BIT(SMI_PID))))
        return 0;
    if (layout->is_dmon && !(layout->fields & SMI_BIT(SMI_INDEX)))
        return 0;
    if (cells->too_many)
        return err_set(err, 0, "the header has more columns than the limit of %d", CELLS_MAX);
    if (!usable)
        return -1;
    return 1;
}

/* Return true if the whole line stands in one pair of quotes. */
static bool is_wrapped(struct slice line)
{
    return line.size > 2 && line.at[0] == '"' &&
           memchr(line.at + 1, '"', line.size - 1) == line.at + line.size - 1;
}

static struct slice unwrapped(struct slice line)
{
    if (!is_wrapped(line))
        return line;
    return slice_between(line.at + 1, line.at + line.size - 1);
}

int smi_parse_header(struct slice line, struct cells *cells, struct smi_layout *layout,
                     struct err *err)
{
    for (const char *separator = SEPARATORS; *separator; separator++) {
        if (*separator != ',' && !memchr(line.at, *separator, line.size))
            continue;
        cells_split(cells, unwrapped(line), *separator);

        const struct smi_layout empty = {.separator = *separator, .wrapped = is_wrapped(line)};
        struct smi_layout found = empty;
        int result = 0;

        /* Only dmon sets its columns apart by blanks; a sentence that names a field is no header.
         */
        if (*separator != ' ')
            result = take_headings(cells, &found, err);
        if (result == 0) {
            found = empty;
            found.is_dmon = true;
            result = take_headings(cells, &found, err);
        }
        if (result != 0) {
            *layout = found;
            return result;
        }
    }
    return 0;
}

/* Return how many of the cells start with a digit, or say that a value is missing. */
static size_t count_values(const struct cells *cells)
{
    size_t count = 0;

    for (size_t i = 0; i < cells->count; i++) {
        struct slice cell = cells->of[i];

        if (cell.size > 0 && (is_digit(cell.at[0]) || cell_is_missing(cell)))
            count++;
    }
    return count;
}

static bool is_one_power_reading(struct slice text)
{
    uint64_t value;

    return cell_number(text, "W", false, &value) == CELL_NUMBER;
}

char smi_guess_separator(struct slice line, struct cells *cells)
{
    /* Semicolons and tabs are tried before commas, which may be decimal. */
    for (const char *separator = ";\t|, "; *separator; separator++) {
        cells_split(cells, unwrapped(line), *separator);
        if (cells->count < 2)
            continue;

        /* A lone reading, such as "56,38" or "56.38 W", has fallen in two. */
        if (cells->count == 2 && is_one_power_reading(line)) {
            if (*separator == ',')
                return ',';
            return ';';
        }

        /* Any sentence splits at blanks, so there every cell must be a value. */
        size_t values = count_values(cells);
        if (values == cells->count || (values > 0 && *separator != ' '))
            return *separator;
    }
    if (is_one_power_reading(slice_trim(line)))
        return ',';
    return 0;
}

static int refuse_column_count(const struct smi_row *row, struct err *err)
{
    size_t count = row->cells.count;
    size_t expected = row->layout->column_count;

    if (row->cells.too_many)
        return err_set(err, 0, "it has over %zu columns, not %zu", count, expected);
    return err_set(err, 0, "it has %zu columns, not %zu", count, expected);
}

static int refuse_cell(struct slice cell, int column, const char *unit, struct err *err)
{
    int length = (int)MIN(cell.size, 40);

    if (unit[0] == '\0')
        return err_set(err, 0, "'%.*s' in column %d is not a reading", length, cell.at, column + 1);
    return err_set(err, 0, "'%.*s' in column %d is not a reading in %s", length, cell.at,
                   column + 1, unit);
}

int smi_parse_row(struct slice line, struct smi_row *row, struct err *err)
{
    const struct smi_layout *layout = row->layout;
    struct cells *cells = &row->cells;

    if (layout->wrapped)
        line = unwrapped(line);
    cells_split(cells, line, layout->separator);
    while (cells->count > layout->column_count && cells->of[cells->count - 1].size == 0)
        cells->count--;
    if (cells->count != layout->column_count)
        return refuse_column_count(row, err);

    row->known = 0;
    for (uint32_t left = layout->fields & NUMBERS; left; left &= left - 1) {
        int id = __builtin_ctz(left);
        const struct field_spec *field = &fields[id];
        struct slice cell = cells->of[layout->column_of[id]];
        bool whole = id >= SMI_MEMORY;
        enum cell_value value = cell_number(cell, field->unit, whole, &row->numbers[id]);

        if (value == CELL_MISSING)
            continue;
        if (value == CELL_GARBLED || row->numbers[id] > field->most * 1000)
            return refuse_cell(cell, layout->column_of[id], field->unit, err);
        row->known |= SMI_BIT(id);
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
    struct reading reasons = {.known = power.known || heat.known};
    char mask[24];

    slice_copy(mask, sizeof(mask), smi_cell(row, SMI_REASONS));

    const char *digits = text_after(mask, "0x");
    if (digits)
        reasons = reading_of(strtoull(digits, NULL, 16));
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        struct slice cell = smi_cell(row, flags[i].field);

        if (!cell_is_missing(cell))
            reasons.known = true;
        if (slice_is(cell, "Active"))
            reasons.value |= flags[i].reason;
    }
    if (power.known && power.value > 0)
        reasons.value |= nvmlClocksEventReasonSwPowerCap;
    if (heat.known && heat.value > 0)
        reasons.value |= nvmlClocksEventReasonSwThermalSlowdown;
    return nvidia_throttle(reasons);
}
