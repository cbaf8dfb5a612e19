#include "convert/logs/layout.h"

#include <ctype.h>

#include "base/text.h"

#define SEPARATORS ",;\t| "
#define MEASURES                                                                                   \
    (SMI_ANY_POWER | SMI_BIT(SMI_BUSY) | SMI_BIT(SMI_MEMORY) | SMI_BIT(SMI_TEMPERATURE) |          \
     SMI_BIT(SMI_CLOCK) | SMI_BIT(SMI_GRAPHICS_CLOCK))

/* These are the fields of --query-gpu that have no dot, and that we have no use for. */
#define PLAIN_QUERY_FIELDS                                                                         \
    "pstate,count,computemode,persistencemode,displaymode,displayactive,displayattached,"          \
    "addressingmode,vbiosversion,kmdversion,moduleid,gpurecoveryaction"

/* A column of a user's own that is called just "gpu" may hold the GPU's use instead. */
enum { MOST_OWN_INDEX = 15 };

static const struct number_spec {
    const char *unit;
    uint64_t most;
} numbers[SMI_NUMBER_COUNT] = {
    [SMI_POWER] = {"W", 5000},
    [SMI_POWER_INSTANT] = {"W", 5000},
    [SMI_POWER_AVERAGE] = {"W", 5000},
    [SMI_POWER_LIMIT] = {"W", 5000},
    [SMI_ENFORCED_LIMIT] = {"W", 5000},
    [SMI_ELAPSED] = {"s", UINT32_MAX},
    [SMI_BUSY] = {"%", 100},
    [SMI_MEMORY] = {"MiB", 1 << 21},
    [SMI_MEMORY_TOTAL] = {"MiB", 1 << 21},
    [SMI_MEMORY_BUSY] = {"%", 100},
    [SMI_TEMPERATURE] = {"C", 255},
    [SMI_CLOCK] = {"MHz", 100000},
    [SMI_GRAPHICS_CLOCK] = {"MHz", 100000},
    [SMI_MEMORY_CLOCK] = {"MHz", 100000},
    [SMI_POWER_VIOLATION] = {"%", UINT32_MAX},
    [SMI_HEAT_VIOLATION] = {"%", UINT32_MAX},
    [SMI_PARTITION] = {"", 1023},
    [SMI_INDEX] = {"", 1023},
};

/* The units that a heading may name, besides nvidia-smi's own.  The tools' "MB" are MiB. */
static const struct unit_spec {
    const char *name, *of;
    uint32_t times, over; /* both 0 if it is only another name */
} units[] = {
    {"watt", "W", 0, 0},    {"watts", "W", 0, 0}, {"mW", "W", 1, 1000},     {"kW", "W", 1000, 1},
    {"MB", "MiB", 0, 0},    {"B", "MiB", 1, MIB}, {"bytes", "MiB", 1, MIB}, {"KiB", "MiB", 1, KIB},
    {"GiB", "MiB", KIB, 1}, {"pct", "%", 0, 0},   {"percent", "%", 0, 0},   {"\u00b0C", "C", 0, 0},
    {"celsius", "C", 0, 0}, {"sec", "s", 0, 0},   {"seconds", "s", 0, 0},   {"ms", "s", 1, 1000},
};

struct heading {
    char letters[64];  /* as in struct smi_name */
    struct slice unit; /* from the brackets at its end */
};

/* Read a cell of a header.  Return false for a cell of a row, or of an echoed command. */
static bool parse_heading(struct slice cell, struct heading *heading)
{
    size_t size = cell.size;
    size_t length = 0;

    heading->unit = SLICE_EMPTY;
    if (size > 0 && (cell.at[size - 1] == ']' || cell.at[size - 1] == ')')) {
        while (size > 1 && cell.at[size - 1] != '[' && cell.at[size - 1] != '(')
            size--;
        if (size < cell.size)
            heading->unit = slice_trim(slice_between(cell.at + size, cell.at + cell.size - 1));
        size--;
    }
    for (size_t at = 0; at < size; at++) {
        unsigned char byte = (unsigned char)cell.at[at];

        if (byte == '=' || (length == 0 && isdigit(byte)) || length == sizeof(heading->letters) - 1)
            return false;
        if (isalnum(byte))
            heading->letters[length++] = (char)tolower(byte);
    }
    heading->letters[length] = '\0';

    const char *reason = text_after(heading->letters, "clockseventreasons");
    if (!reason)
        reason = text_after(heading->letters, "clocksthrottlereasons");
    if (reason) {
        heading->letters[0] = '~';
        memmove(heading->letters + 1, reason, strlen(reason) + 1);
    }
    return true;
}

/* Put in *unit what `name` stands for in this field.  Return false if it is no unit of the field's.
 */
static bool find_unit(enum smi_field field, struct slice name, struct unit_spec *unit)
{
    if (field >= SMI_NUMBER_COUNT)
        return false;
    *unit = (struct unit_spec){.name = numbers[field].unit};
    if (name.size == 0 || slice_is(name, unit->name))
        return true;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (slice_is(name, units[i].name) && strcmp(units[i].of, numbers[field].unit) == 0) {
            if (units[i].times > 0)
                *unit = units[i];
            return true;
        }
    }
    return false;
}

/* Return the format's name that the heading is, or NULL.  The unit may have become the end of the
 * name, as in "power_draw_w", and is then given to the heading. */
static const struct smi_name *find_name(const struct smi_format *format, struct heading *heading)
{
    struct unit_spec unit;

    for (const struct smi_name *name = format->names; name->letters; name++) {
        if (name->letters[0] != heading->letters[0])
            continue;

        const char *rest = text_after(heading->letters, name->letters);
        if (rest && *rest == '\0')
            return name;
        if (rest && find_unit(name->field, slice_of(rest), &unit)) {
            heading->unit = slice_of(rest);
            return name;
        }
    }
    return NULL;
}

/* Return true for a heading such as "gpu1_power", which shows a column for each GPU. */
static bool is_one_gpus_power(const struct heading *heading)
{
    const char *gpu = strstr(heading->letters, "gpu");
    const char *power = strstr(heading->letters, "power");

    if (!power || strlen(heading->letters) > strlen("gpu00powerdrawinstantwatts"))
        return false;
    return is_digit(power[strlen("power")]) || (gpu && is_digit(gpu[strlen("gpu")]));
}

/* Return the format of the header whose cells these are, or NULL if they are no header. */
static const struct smi_format *choose_format(const struct cells *cells, char separator)
{
    const struct smi_format *best = NULL;
    uint64_t fields[FORMAT_COUNT] = {0};
    struct heading heading;
    size_t gpu_columns = 0;
    int most = 0;

    for (size_t i = 0; i < cells->count; i++) {
        if (!parse_heading(cells->of[i], &heading))
            return NULL;
        if (separator != ' ' && is_one_gpus_power(&heading))
            gpu_columns++;
        for (enum smi_format_id id = 0; id < FORMAT_COUNT; id++) {
            const struct smi_format *format = &smi_formats[id];

            if (!format->names || !strchr(format->separators, separator))
                continue;

            const struct smi_name *name = find_name(format, &heading);
            if (name)
                fields[id] |= SMI_BIT(name->field);
        }
    }
    if (gpu_columns > 1)
        fields[FORMAT_OWN] |= SMI_BIT(SMI_POWER);
    for (enum smi_format_id id = 0; id < FORMAT_COUNT; id++) {
        int count = __builtin_popcountll(fields[id]);

        if (!(fields[id] & (MEASURES | SMI_BIT(SMI_PID))) || count <= most)
            continue;
        if (smi_formats[id].needs_index && !(fields[id] & SMI_BIT(SMI_INDEX)))
            continue;
        best = &smi_formats[id];
        most = count;
    }
    return best;
}

/* What the heading of a column means. */
struct match {
    const struct smi_name *name; /* NULL if it is unknown */
    ptrdiff_t rank;              /* of two for one field, the lower is used */
    struct unit_spec unit;
    bool has_wrong_unit;
};

/* Look a heading up among the format's own names, and then among those that any table may have. */
static struct match match_heading(const struct smi_format *format, struct heading *heading)
{
    static const struct smi_name time_with_unit = {"time", SMI_ELAPSED};
    const struct smi_format *const order[] = {format, &smi_formats[FORMAT_QUERY],
                                              &smi_formats[FORMAT_OWN]};
    struct match match = {0};

    for (size_t i = 0; i < COUNT_OF(order) && !match.name; i++) {
        match.name = find_name(order[i], heading);
        if (match.name)
            match.rank = (ptrdiff_t)i * CELLS_MAX + (match.name - order[i]->names);
    }
    if (!match.name)
        return match;

    bool has_unit = heading->unit.size > 0;
    if (match.name->field == SMI_TIME && has_unit &&
        find_unit(SMI_ELAPSED, heading->unit, &match.unit))
        match.name = &time_with_unit;
    if (match.name->field < SMI_NUMBER_COUNT)
        match.has_wrong_unit = !find_unit(match.name->field, heading->unit, &match.unit);
    if (text_after(match.name->letters, "elapsed") && !has_unit)
        match.has_wrong_unit = true;
    return match;
}

static void add_number(struct smi_layout *layout, enum smi_field field, struct unit_spec unit)
{
    layout->numbers[layout->number_count++] = (struct smi_number_column){
        .field = (uint16_t)field,
        .column = layout->column_of[field],
        .unit = unit.name,
        .times = unit.times,
        .over = unit.over,
        .most = numbers[field].most * 1000,
    };
}

/* Give each field the best column that has it, and put how that matched in `matches`.  Fail where
 * leaving a column out would lose energy. */
static int place_columns(const struct cells *cells, struct smi_layout *layout,
                         struct match matches[SMI_FIELD_COUNT], struct err *err)
{
    for (size_t column = 0; column < layout->column_count; column++) {
        struct slice cell = cells->of[column];
        int shown = (int)MIN(cell.size, 40);
        struct heading heading;

        if (!parse_heading(cell, &heading))
            continue;

        const struct match match = match_heading(layout->format, &heading);
        bool is_power = match.name && (SMI_BIT(match.name->field) & SMI_ANY_POWER);
        bool is_second_power = is_power && matches[match.name->field].name == match.name;
        if (is_second_power || (layout->format->is_edited && is_one_gpus_power(&heading)))
            return err_set(err, 0,
                           "column %zu, '%.*s', is one of several for power. A log must have a row "
                           "for each GPU; to read just one column, name it with --columns",
                           column + 1, shown, cell.at);
        if (is_power && match.has_wrong_unit)
            return err_set(err, 0, "column %zu is in '%.*s', and not in W, mW or kW", column + 1,
                           (int)MIN(heading.unit.size, 20), heading.unit.at);
        if (!match.name || match.has_wrong_unit)
            continue;

        struct match *kept = &matches[match.name->field];
        if (!kept->name || match.rank < kept->rank) {
            *kept = match;
            layout->fields |= SMI_BIT(match.name->field);
            layout->column_of[match.name->field] = (uint16_t)column;
        }
    }
    return 0;
}

static bool is_used(const struct smi_layout *layout, size_t column)
{
    for (enum smi_field field = 0; field < SMI_FIELD_COUNT; field++)
        if ((layout->fields & SMI_BIT(field)) && layout->column_of[field] == column)
            return true;
    return false;
}

/* Return true if the tool itself prints a column with this heading. */
static bool is_the_tools(const struct smi_layout *layout, struct slice cell)
{
    struct heading heading;

    if (!layout->format->is_edited)
        return true;
    if (!parse_heading(cell, &heading))
        return false;
    return memchr(cell.at, '.', cell.size) || text_list_has(PLAIN_QUERY_FIELDS, heading.letters);
}

/* List the columns that hold no field.  One with no name, or with "-", is meant to be left out. */
static void list_other_columns(const struct cells *cells, struct smi_layout *layout)
{
    char name[48];

    for (size_t column = 0; column < layout->column_count; column++) {
        struct slice cell = cells->of[column];
        char *list = layout->unknown;

        if (cell.size == 0 || slice_is(cell, "-") || is_used(layout, column))
            continue;
        if (is_the_tools(layout, cell))
            list = layout->unused;
        else if (layout->unknown_count < LAYOUT_MAX_UNKNOWN)
            layout->unknown_columns[layout->unknown_count++] = (uint16_t)column;
        text_format(name, sizeof(name), "'%.*s'", (int)MIN(cell.size, 40), cell.at);
        if (strlen(list) + 2 * sizeof(name) < LAYOUT_NAMES_SIZE)
            text_list_append(list, LAYOUT_NAMES_SIZE, ", ", name);
        else if (!text_ends_with(list, "more"))
            text_append(list, LAYOUT_NAMES_SIZE, " and more");
    }
}

/* Fill in a layout whose format is known, from the cells of its header. */
static int take_headings(const struct cells *cells, struct smi_layout *layout, struct err *err)
{
    struct match matches[SMI_FIELD_COUNT] = {0};

    if (cells->too_many)
        return err_set(err, 0, "the header has more columns than the limit of %d", CELLS_MAX);
    layout->column_count = cells->count;
    while (layout->column_count > 0 && cells->of[layout->column_count - 1].size == 0)
        layout->column_count--;
    if (place_columns(cells, layout, matches, err) != 0)
        return -1;
    if (layout->fields & SMI_BIT(SMI_TIME))
        layout->fields &= ~SMI_BIT(SMI_ELAPSED);
    for (enum smi_field field = 0; field < SMI_NUMBER_COUNT; field++)
        if (layout->fields & SMI_BIT(field))
            add_number(layout, field, matches[field].unit);

    const struct smi_name *index = matches[SMI_INDEX].name;
    if (layout->format->is_edited && index && strcmp(index->letters, "gpu") == 0)
        layout->numbers[layout->number_count - 1].most = MOST_OWN_INDEX * UINT64_C(1000);
    list_other_columns(cells, layout);
    return 0;
}

int layout_of_header(struct slice line, struct cells *cells, struct smi_layout *layout,
                     struct err *err)
{
    struct slice text = slice_unquote(line);
    bool is_comment = text.size > 0 && text.at[0] == '#';

    /* dmon starts with "# gpu", or with "#Time". */
    if (is_comment)
        text = slice_between(text.at + 1, text.at + text.size);
    for (const char *separator = SEPARATORS; *separator; separator++) {
        if (*separator != ',' && !memchr(text.at, *separator, text.size))
            continue;

        /* Any sentence splits at blanks, and may name a GPU and its power. */
        if (*separator == ' ' && !is_comment)
            continue;
        cells_split(cells, text, *separator);

        const struct smi_format *format = choose_format(cells, *separator);
        if (!format)
            continue;
        *layout = (struct smi_layout){
            .format = format,
            .separator = *separator,
            .wrapped = slice_unquote(line).size < line.size,
        };
        if (take_headings(cells, layout, err) != 0)
            return -1;
        return 1;
    }
    return 0;
}

int layout_of_columns(const char *columns, struct cells *cells, struct smi_layout *layout,
                      struct err *err)
{
    cells_split(cells, slice_of(columns), ',');
    *layout = (struct smi_layout){.format = choose_format(cells, ','), .wrapped = true};
    if (!layout->format)
        return err_set(err, 0, "it names no reading, such as power.draw or utilization.gpu");
    return take_headings(cells, layout, err);
}

void layout_of_display(enum smi_format_id format, uint64_t fields, struct smi_layout *layout)
{
    *layout = (struct smi_layout){
        .format = &smi_formats[format],
        .column_count = SMI_FIELD_COUNT,
        .fields = fields,
    };
    for (enum smi_field field = 0; field < SMI_FIELD_COUNT; field++) {
        layout->column_of[field] = (uint16_t)field;
        if (field < SMI_NUMBER_COUNT && (fields & SMI_BIT(field)))
            add_number(layout, field, (struct unit_spec){.name = numbers[field].unit});
    }
}
