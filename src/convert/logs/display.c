#include "convert/logs/display.h"

#include <ctype.h>

#define TABLE_FIELDS                                                                               \
    (SMI_BIT(SMI_INDEX) | SMI_BIT(SMI_NAME) | SMI_BIT(SMI_PCI) | SMI_BIT(SMI_TEMPERATURE) |        \
     SMI_BIT(SMI_POWER) | SMI_BIT(SMI_POWER_LIMIT) | SMI_BIT(SMI_MEMORY) |                         \
     SMI_BIT(SMI_MEMORY_TOTAL) | SMI_BIT(SMI_BUSY) | SMI_BIT(SMI_DRIVER))

#define DRIVER_KEY "Driver Version"

enum { INDENT = 4 };

/* The titles of sections that have had two.  The module and the memory have power readings of their
 * own, which are not the GPU's. */
static const char *const older_titles[][2] = {
    {"Power Readings", "GPU Power Readings"},
    {"Clocks Throttle Reasons", "Clocks Event Reasons"},
};

/* A key with no section stands directly under its GPU. */
static const struct detail {
    const char *section, *key;
    enum smi_field field;
} details[] = {
    {NULL, "Product Name", SMI_NAME},
    {NULL, "GPU UUID", SMI_UUID},
    {"GPU Power Readings", "Power Draw", SMI_POWER},
    {"GPU Power Readings", "Instantaneous Power Draw", SMI_POWER_INSTANT},
    {"GPU Power Readings", "Average Power Draw", SMI_POWER_AVERAGE},
    {"GPU Power Readings", "Power Limit", SMI_POWER_LIMIT},
    {"GPU Power Readings", "Current Power Limit", SMI_ENFORCED_LIMIT},
    {"GPU Power Readings", "Enforced Power Limit", SMI_ENFORCED_LIMIT},
    {"Utilization", "GPU", SMI_BUSY},
    {"Utilization", "Memory", SMI_MEMORY_BUSY},
    {"FB Memory Usage", "Used", SMI_MEMORY},
    {"FB Memory Usage", "Total", SMI_MEMORY_TOTAL},
    {"Temperature", "GPU Current Temp", SMI_TEMPERATURE},
    {"Clocks", "SM", SMI_CLOCK},
    {"Clocks", "Memory", SMI_MEMORY_CLOCK},
    {"Clocks Event Reasons", "SW Power Cap", SMI_POWER_CAPPED},
    {"Clocks Event Reasons", "HW Slowdown", SMI_SLOWDOWN},
    {"Clocks Event Reasons", "SW Thermal Slowdown", SMI_SOFTWARE_HEAT},
};

void display_layout(enum smi_format_id format, struct smi_layout *layout)
{
    uint64_t fields = SMI_BIT(SMI_PCI) | SMI_BIT(SMI_DRIVER);

    for (size_t i = 0; i < COUNT_OF(details); i++)
        fields |= SMI_BIT(details[i].field);
    if (format == FORMAT_TABLE)
        fields = TABLE_FIELDS;
    layout_of_display(format, fields, layout);
}

static void set(struct display *display, enum smi_field field, struct slice cell)
{
    kept_text_set(&display->cells[field], cell);
}

/* Remove the first word from *text, which has no blanks around it, and return that word. */
static struct slice take_word(struct slice *text)
{
    const char *blank = memchr(text->at, ' ', text->size);
    struct slice word = *text;

    if (blank)
        word = slice_between(text->at, blank);
    *text = slice_trim(slice_from(*text, word.size));
    return word;
}

/* Do the same with the last word. */
static struct slice take_last_word(struct slice *text)
{
    const char *blank = memrchr(text->at, ' ', text->size);
    struct slice word = *text;

    if (blank)
        word = slice_from(*text, (size_t)(blank + 1 - text->at));
    *text = slice_trim(slice_between(text->at, word.at));
    return word;
}

/* Return true for an address such as "00000000:21:00.0". */
static bool is_pci_address(struct slice word)
{
    const char *end = word.at + word.size;

    return word.size >= strlen("0000:21:00.0") && end[-2] == '.' && end[-5] == ':' &&
           end[-8] == ':';
}

static void begin_gpu(struct display *display, enum smi_format_id format, struct slice address)
{
    for (enum smi_field field = 0; field < SMI_FIELD_COUNT; field++)
        if (field != SMI_DRIVER)
            display->cells[field].size = 0;
    display->has_gpu = true;
    display->format = format;
    display->section = NULL;
    set(display, SMI_PCI, address);
}

/* Take the two figures that end a cell, as in "P0   240W /  300W".  A lone one, such as "Not
 * Supported", leaves both unknown. */
static void take_pair(struct display *display, struct slice cell, enum smi_field first,
                      enum smi_field second)
{
    struct slice whole = take_last_word(&cell);

    if (!slice_is(take_last_word(&cell), "/"))
        return;
    set(display, first, take_last_word(&cell));
    set(display, second, whole);
}

/* Take a line of the table, of which `cell` is the last three. */
static enum display_line take_table_cells(struct display *display, struct slice cell[3])
{
    bool awaits_readings = display->has_gpu && display->format == FORMAT_TABLE;
    struct slice place = cell[1];
    struct slice address = take_word(&place);

    if (cell[0].size == 0)
        return DISPLAY_TAKEN;
    if (is_digit(cell[0].at[0]) && is_pci_address(address)) {
        if (display->has_gpu && !awaits_readings)
            return DISPLAY_GPU_ENDED;
        begin_gpu(display, FORMAT_TABLE, address);
        set(display, SMI_INDEX, take_word(&cell[0]));
        take_last_word(&cell[0]); /* the persistence mode */
        set(display, SMI_NAME, cell[0]);
        return DISPLAY_GPU;
    }
    if (!awaits_readings)
        return DISPLAY_TAKEN;
    take_pair(display, cell[0], SMI_POWER, SMI_POWER_LIMIT);
    take_pair(display, cell[1], SMI_MEMORY, SMI_MEMORY_TOTAL);
    take_word(&cell[0]); /* the fan's speed */
    set(display, SMI_TEMPERATURE, take_word(&cell[0]));
    set(display, SMI_BUSY, take_word(&cell[2]));
    return DISPLAY_GPU_ENDS;
}

/* Take a line that ends with a bar.  Other output may run into its start, so its cells are counted
 * from its end. */
static enum display_line take_table_line(struct display *display, struct slice text,
                                         struct cells *cells)
{
    const char *end = text.at + text.size - 1;
    const char *driver = NULL;

    if (slice_starts(text, "| NVIDIA-SMI "))
        driver = memmem(text.at, text.size, DRIVER_KEY ": ", strlen(DRIVER_KEY ": "));
    if (driver) {
        struct slice rest = slice_between(driver + strlen(DRIVER_KEY ": "), text.at + text.size);

        set(display, SMI_DRIVER, take_word(&rest));
    }
    for (size_t i = 3; i > 0; i--) {
        const char *bar = memrchr(text.at, '|', (size_t)(end - text.at));

        if (!bar && text.at[0] == '|')
            return DISPLAY_TAKEN;
        if (!bar)
            return DISPLAY_OTHER;
        cells->of[i - 1] = slice_between(bar + 1, end);
        end = bar;
    }

    /* Only a GPU's two lines matter, and the first of those has the colons of an address. */
    if (!display->has_gpu && !memchr(cells->of[1].at, ':', cells->of[1].size))
        return DISPLAY_TAKEN;
    for (size_t i = 0; i < 3; i++)
        cells->of[i] = slice_trim(cells->of[i]);
    return take_table_cells(display, cells->of);
}

/* Return the section with this title, or NULL if we read nothing in it. */
static const char *find_section(struct slice title)
{
    for (size_t i = 0; i < COUNT_OF(older_titles); i++)
        if (slice_is(title, older_titles[i][0]))
            return older_titles[i][1];
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (details[i].section && slice_is(title, details[i].section))
            return details[i].section;
    return NULL;
}

/* Return the value in "Key   : value", and leave the key in *text.  A title has none. */
static struct slice take_value(struct slice *text)
{
    const char *colon = memchr(text->at, ':', text->size);
    struct slice value = SLICE_EMPTY;

    if (colon) {
        value = slice_between(colon + 1, text->at + text->size);
        text->size = (size_t)(colon - text->at);
    }
    *text = slice_trim(*text);
    return slice_trim(value);
}

static bool is_in_section(const struct detail *detail, const char *section)
{
    if (!detail->section || !section)
        return detail->section == section;
    return strcmp(detail->section, section) == 0;
}

/* Take an indented line of a GPU's details. */
static enum display_line take_detail(struct display *display, struct slice text)
{
    size_t indent = 0;

    while (indent < text.size && text.at[indent] == ' ')
        indent++;
    if (indent == text.size || indent % INDENT != 0 || !isalpha((unsigned char)text.at[indent]))
        return DISPLAY_OTHER;
    if (indent > 2 * (size_t)INDENT || (indent > INDENT && !display->section))
        return DISPLAY_TAKEN;

    struct slice key = slice_from(text, indent);
    struct slice value = take_value(&key);
    if (indent == INDENT)
        display->section = find_section(key);
    if (value.size == 0)
        return DISPLAY_TAKEN;
    for (const struct detail *detail = details; detail < details + COUNT_OF(details); detail++)
        if (slice_is(key, detail->key) && is_in_section(detail, display->section))
            set(display, detail->field, value);
    return DISPLAY_TAKEN;
}

/* Return true for the line that a GPU's details begin with. */
static bool begins_details(struct slice text)
{
    return slice_starts(text, "GPU ") && is_pci_address(slice_from(text, strlen("GPU "))) &&
           !memchr(text.at + strlen("GPU "), ' ', text.size - strlen("GPU "));
}

bool display_may_begin(struct slice text)
{
    if (text.size == 0)
        return false;
    return text.at[text.size - 1] == '|' || slice_starts(text, "+----") || begins_details(text) ||
           slice_starts(text, "Timestamp     ") || slice_starts(text, DRIVER_KEY "     ");
}

enum display_line display_take(struct display *display, struct slice *text, struct cells *cells)
{
    bool in_details = display->has_gpu && display->format == FORMAT_DETAILS;
    struct slice key = *text;

    if (in_details && slice_starts(*text, "    "))
        return take_detail(display, *text);
    if (!display_may_begin(*text))
        return DISPLAY_OTHER;
    if (text->at[0] == '+')
        return DISPLAY_TAKEN;
    if (text->at[text->size - 1] == '|')
        return take_table_line(display, *text, cells);
    if (in_details)
        return DISPLAY_GPU_ENDED;
    if (begins_details(*text)) {
        begin_gpu(display, FORMAT_DETAILS, slice_from(*text, strlen("GPU ")));
        return DISPLAY_GPU;
    }

    struct slice value = take_value(&key);
    if (slice_is(key, DRIVER_KEY)) {
        set(display, SMI_DRIVER, value);
        return DISPLAY_TAKEN;
    }
    *text = value;
    return DISPLAY_STAMP;
}

void display_give_gpu(struct display *display, struct cells *cells)
{
    for (enum smi_field field = 0; field < SMI_FIELD_COUNT; field++)
        cells->of[field] = kept_slice(&display->cells[field]);
    cells->count = SMI_FIELD_COUNT;
    cells->too_many = false;
    display->has_gpu = false;
}
