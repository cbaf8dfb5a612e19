#include "convert/logs/smi_row.h"

#include "base/text.h"
#include "gpu/nvidia/nvml_api.h"
#include "gpu/sensor.h"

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

    return cell_any_number(text, "W", "", &value) == CELL_NUMBER;
}

char smi_guess_separator(struct slice line, struct cells *cells)
{
    /* Semicolons and tabs are tried before commas, which may be decimal. */
    for (const char *separator = ";\t|, "; *separator; separator++) {
        cells_split(cells, slice_unquote(line), *separator);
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

/* Return the text without the word that the format puts before a GPU's number. */
static struct slice without_index_prefix(const struct smi_layout *layout, struct slice text)
{
    const char *prefix = layout->format->index_prefix;

    if (!prefix || !slice_starts(text, prefix))
        return text;
    return slice_from(text, strlen(prefix));
}

void smi_row_split(struct smi_row *row, struct slice line)
{
    const struct smi_layout *layout = row->layout;

    if (layout->wrapped)
        line = slice_unquote(line);
    if (layout->format->index_prefix)
        line = without_index_prefix(layout, slice_trim(line));
    cells_split(&row->cells, line, layout->separator);
}

void smi_row_prepend(struct smi_row *row, struct slice cell)
{
    struct cells *cells = &row->cells;

    cells->count = MIN(cells->count, CELLS_MAX - 1);
    memmove(cells->of + 1, cells->of, cells->count * sizeof(*cells->of));
    cells->of[0] = cell;
    cells->count++;
}

/* Return true if the row's power is written with this decimal mark, and is no text with a unit that
 * a spreadsheet left as it was. */
static bool has_decimal_mark(const struct smi_row *row, char mark)
{
    struct slice power = smi_cell(row, row->layout->numbers[0].field);

    if (power.size == 0 || !memchr(power.at, mark, power.size))
        return false;
    return mark == ',' || is_digit(power.at[power.size - 1]);
}

/* Return the marks that group thousands in a column.  They are only in columns of whole numbers.  A
 * point does so only where the decimal mark is a comma, as it is where semicolons separate. */
static const char *grouping_marks(const struct smi_row *row, const struct smi_number_column *number)
{
    char separator = row->layout->separator;

    if (number->field < SMI_MEMORY || number->over == 1)
        return "";
    if (separator == ';' && !has_decimal_mark(row, '.'))
        return ".";
    if (separator != ',' && has_decimal_mark(row, ','))
        return ".";
    return ",";
}

/* Read a cell that is not a plain number.  This is never inlined, to keep the usual path short. */
__attribute__((noinline)) static enum cell_value
read_unusual(const struct smi_row *row, const struct smi_number_column *number, uint64_t *value)
{
    struct slice cell = row->cells.of[number->column];

    if (number->field == SMI_INDEX)
        cell = without_index_prefix(row->layout, cell);
    return cell_any_number(cell, number->unit, grouping_marks(row, number), value);
}

bool smi_row_read(struct smi_row *row)
{
    const struct smi_layout *layout = row->layout;
    const struct smi_number_column *number = layout->numbers;
    struct cells *cells = &row->cells;
    uint64_t known = 0;

    row->garbled = NULL;
    while (cells->count > layout->column_count && cells->of[cells->count - 1].size == 0)
        cells->count--;
    if (cells->count != layout->column_count)
        return false;
    for (; number < layout->numbers + layout->number_count; number++) {
        uint64_t *value = &row->numbers[number->field];
        enum cell_value kind = CELL_NUMBER;

        if (!cell_plain_number(cells->of[number->column], number->unit, value))
            kind = read_unusual(row, number, value);
        if (kind == CELL_MISSING)
            continue;
        if (number->times > 0)
            *value = MIN(*value, UINT64_MAX / number->times) * number->times / number->over;
        if (kind == CELL_GARBLED || *value > number->most) {
            row->garbled = number;
            return false;
        }
        known |= SMI_BIT(number->field);
    }
    row->known = known;
    return true;
}

void smi_row_explain(const struct smi_row *row, struct err *why)
{
    const struct smi_number_column *number = row->garbled;
    size_t expected = row->layout->column_count;

    if (!number && row->cells.too_many) {
        err_format(why, 0, "it has over %zu columns, not %zu", row->cells.count, expected);
        return;
    }
    if (!number) {
        err_format(why, 0, "it has %zu columns, not %zu", row->cells.count, expected);
        return;
    }

    struct slice cell = row->cells.of[number->column];
    int length = (int)MIN(cell.size, 40);
    if (number->unit[0] == '\0')
        err_format(why, 0, "'%.*s' in column %d is not a GPU's number", length, cell.at,
                   number->column + 1);
    else
        err_format(why, 0, "'%.*s' in column %d is not a reading in %s", length, cell.at,
                   number->column + 1, number->unit);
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
