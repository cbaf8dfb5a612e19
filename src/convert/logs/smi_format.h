/* smi_format.h - the headers and rows of `nvidia-smi --query-gpu` and `nvidia-smi dmon`.
 * No I/O happens here. */
#ifndef CONVERT_LOGS_SMI_FORMAT_H
#define CONVERT_LOGS_SMI_FORMAT_H

#include "convert/logs/cells.h"

enum smi_field {
    /* Numbers, which are parsed in every row. */
    SMI_POWER,
    SMI_POWER_INSTANT,
    SMI_POWER_AVERAGE,
    SMI_POWER_LIMIT,
    SMI_ENFORCED_LIMIT,
    SMI_BUSY,
    SMI_MEMORY,
    SMI_MEMORY_TOTAL,
    SMI_TEMPERATURE,
    SMI_CLOCK,
    SMI_GRAPHICS_CLOCK,
    SMI_MEMORY_CLOCK,
    SMI_POWER_VIOLATION,
    SMI_HEAT_VIOLATION,
    SMI_INDEX,
    SMI_NUMBER_COUNT,

    /* With the index, these tell GPUs apart. */
    SMI_UUID = SMI_NUMBER_COUNT,
    SMI_PCI,
    SMI_SERIAL,
    SMI_NAME,
    SMI_IDENTITY_END,

    SMI_HOST = SMI_IDENTITY_END,
    SMI_DRIVER,
    SMI_CAPABILITY,
    SMI_DATE,
    SMI_TIME,
    SMI_REASONS,
    SMI_POWER_CAPPED,
    SMI_SOFTWARE_HEAT,
    SMI_HARDWARE_HEAT,
    SMI_SLOWDOWN,
    SMI_PID, /* makes it a log of processes */
    SMI_FIELD_COUNT
};

#define SMI_BIT(field) (UINT32_C(1) << (field))
#define SMI_ANY_TIME (SMI_BIT(SMI_DATE) | SMI_BIT(SMI_TIME))
#define SMI_ANY_POWER (SMI_BIT(SMI_POWER) | SMI_BIT(SMI_POWER_INSTANT) | SMI_BIT(SMI_POWER_AVERAGE))

#define SMI_ANY_THROTTLE                                                                           \
    (SMI_BIT(SMI_REASONS) | SMI_BIT(SMI_POWER_CAPPED) | SMI_BIT(SMI_SOFTWARE_HEAT) |               \
     SMI_BIT(SMI_HARDWARE_HEAT) | SMI_BIT(SMI_SLOWDOWN) | SMI_BIT(SMI_POWER_VIOLATION) |           \
     SMI_BIT(SMI_HEAT_VIOLATION))

struct smi_layout {
    char separator;
    bool wrapped; /* a spreadsheet took each line for one cell, and quoted it */
    bool is_dmon;
    size_t column_count;
    uint32_t fields; /* a bit for each that it has */
    uint16_t column_of[SMI_FIELD_COUNT];
};

/* Return 1 and fill in `layout` if the line is a header.  Return 0 for any other line, and -1 for a
 * header that cannot be used.  `cells` is room to work in. */
int smi_parse_header(struct slice line, struct cells *cells, struct smi_layout *layout,
                     struct err *err);

/* Return the separator of a line that might be a row, or 0 if it cannot be one.  `cells` is room to
 * work in. */
char smi_guess_separator(struct slice line, struct cells *cells);

struct smi_row {
    const struct smi_layout *layout;
    struct cells cells;
    uint32_t known;                     /* a bit for each of `numbers` */
    uint64_t numbers[SMI_NUMBER_COUNT]; /* in thousandths of nvidia-smi's unit */
};

/* Split the line by row->layout, and read its numbers into `row`.  Its time is left to the caller.
 * Return -1, with what is wrong, if it does not fit the layout. */
int smi_parse_row(struct slice line, struct smi_row *row, struct err *err);

/* Return the row's number for a field, in thousandths of nvidia-smi's unit. */
static inline struct reading smi_number(const struct smi_row *row, enum smi_field field)
{
    return (struct reading){
        .known = (row->known & SMI_BIT(field)) != 0,
        .value = row->numbers[field],
    };
}

/* Return the row's cell for a field.  It is empty if the log or the row lacks the field. */
static inline struct slice smi_cell(const struct smi_row *row, enum smi_field field)
{
    size_t column = row->layout->column_of[field];

    if (!(row->layout->fields & SMI_BIT(field)) || column >= row->cells.count)
        return SLICE_EMPTY;
    return row->cells.of[column];
}

/* Return why the row says that the GPU was slowed, as bits of enum throttle_bit.  The result is
 * unknown if the row does not say. */
struct reading smi_throttle(const struct smi_row *row);

#endif
