/* formats.h - the table of the logs that we read, and the names that each gives its columns. */
#ifndef CONVERT_LOGS_FORMATS_H
#define CONVERT_LOGS_FORMATS_H

#include "base/util.h"

enum smi_field {
    /* Numbers, which are parsed in every row.  From SMI_MEMORY on, the tools print whole ones. */
    SMI_POWER,
    SMI_POWER_INSTANT,
    SMI_POWER_AVERAGE,
    SMI_POWER_LIMIT,
    SMI_ENFORCED_LIMIT,
    SMI_ELAPSED, /* seconds since some start */
    SMI_BUSY,
    SMI_MEMORY,
    SMI_MEMORY_TOTAL,
    SMI_MEMORY_BUSY,
    SMI_TEMPERATURE,
    SMI_CLOCK,
    SMI_GRAPHICS_CLOCK,
    SMI_MEMORY_CLOCK,
    SMI_POWER_VIOLATION,
    SMI_HEAT_VIOLATION,
    SMI_PARTITION, /* of an AMD board, whose first stands for it, since the others repeat its power
                    */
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

#define SMI_BIT(field) (UINT64_C(1) << (field))
#define SMI_ANY_TIME (SMI_BIT(SMI_DATE) | SMI_BIT(SMI_TIME) | SMI_BIT(SMI_ELAPSED))
#define SMI_ANY_POWER (SMI_BIT(SMI_POWER) | SMI_BIT(SMI_POWER_INSTANT) | SMI_BIT(SMI_POWER_AVERAGE))

#define SMI_ANY_THROTTLE                                                                           \
    (SMI_BIT(SMI_REASONS) | SMI_BIT(SMI_POWER_CAPPED) | SMI_BIT(SMI_SOFTWARE_HEAT) |               \
     SMI_BIT(SMI_HARDWARE_HEAT) | SMI_BIT(SMI_SLOWDOWN) | SMI_BIT(SMI_POWER_VIOLATION) |           \
     SMI_BIT(SMI_HEAT_VIOLATION))

/* A column's name has only its letters and digits, in lower case.  '~' stands for the two names
 * that nvidia-smi has had for clock events. */
struct smi_name {
    const char *letters;
    enum smi_field field;
};

enum smi_format_id {
    FORMAT_QUERY,
    FORMAT_OWN,
    FORMAT_DMON,
    FORMAT_DCGMI,
    FORMAT_AMD_SMI,
    FORMAT_ROCM_SMI,
    FORMAT_TABLE,
    FORMAT_DETAILS,
    FORMAT_COUNT
};

struct smi_format {
    const char *title;  /* for messages */
    const char *tool;   /* as a recording names it */
    const char *vendor; /* NULL if it may be any */

    /* The rest is for formats with a header.  The others are read by display.c. */
    const struct smi_name *names; /* the better of two for a field comes first; NULL ends them */
    const char *separators;       /* a space means any run of blanks */
    bool needs_index;             /* a header without the format's own name for that is another's */
    bool is_edited;               /* users add columns of their own to it */
    const char *index_prefix;     /* what stands before a GPU's number */
    const char *power_advice;     /* for a log that has none */
    const char *untimed_advice;   /* what follows "Give it, such as --interval 1s" */
};

extern const struct smi_format smi_formats[FORMAT_COUNT];

#endif
