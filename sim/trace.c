#include "trace.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "base/buf.h"
#include "base/text.h"

enum { MAX_CELLS = 64, LINE_SIZE = 1024 };

static const char *const names[TRACE_COLUMN_COUNT] = {
    [TRACE_POWER_W] = "power.draw",
    [TRACE_INSTANT_W] = "power.draw.instant",
    [TRACE_COUNTER_MJ] = "total_energy_consumption",
    [TRACE_BUSY_PERCENT] = "utilization.gpu",
    [TRACE_TEMPERATURE_C] = "temperature.gpu",
    [TRACE_CLOCK_MHZ] = "clocks.current.sm",
};

/* Which column each cell of a row is; TRACE_COLUMN_COUNT for one that is not replayed. */
static void read_header(const char *line, enum trace_column columns[MAX_CELLS])
{
    char cell[64];

    for (size_t i = 0; i < MAX_CELLS; i++) {
        columns[i] = TRACE_COLUMN_COUNT;
        if (!text_take_entry(&line, cell, sizeof(cell)))
            continue;
        cell[strcspn(cell, " ")] = '\0';
        for (enum trace_column column = 0; column < TRACE_COLUMN_COUNT; column++)
            if (strcmp(cell, names[column]) == 0)
                columns[i] = column;
    }
}

/* False if the line does not start with a timestamp. */
static bool read_row(const char *line, const enum trace_column columns[MAX_CELLS],
                     struct trace_row *row)
{
    struct tm time = {0};
    const char *fraction = strptime(line, "%Y/%m/%d %H:%M:%S", &time);
    char cell[64], *end;

    if (!fraction)
        return false;
    row->seconds = (double)timegm(&time) + strtod(fraction, NULL);
    for (enum trace_column column = 0; column < TRACE_COLUMN_COUNT; column++)
        row->of[column] = NAN;
    for (size_t i = 0; i < MAX_CELLS && text_take_entry(&line, cell, sizeof(cell)); i++) {
        double value = strtod(cell, &end);

        if (columns[i] != TRACE_COLUMN_COUNT && end != cell)
            row->of[columns[i]] = value;
    }
    return true;
}

int trace_parse(struct trace *trace, const char *text, struct err *err)
{
    enum trace_column columns[MAX_CELLS];
    char line[LINE_SIZE];
    double first_s = 0;

    read_header(text_copy_until(line, sizeof(line), text, '\n'), columns);
    while ((text = text_next_line(text))) {
        struct trace_row row, *slot;

        if (!read_row(text_copy_until(line, sizeof(line), text, '\n'), columns, &row))
            continue;
        if (trace->count == 0)
            first_s = row.seconds;
        row.seconds -= first_s;
        if (!(slot = array_push(&trace->rows, &trace->count, sizeof(*slot))))
            return err_set(err, 0, "out of memory");
        *slot = row;
    }
    if (trace->count == 0 ||
        (isnan(trace->rows[0].of[TRACE_POWER_W]) && isnan(trace->rows[0].of[TRACE_INSTANT_W])))
        return err_set(err, 0, "it is not a CSV log with a header, timestamps and power.draw");
    return 0;
}

double trace_value(const struct trace *trace, enum trace_column column, double seconds)
{
    size_t low = 0, high = trace->count;

    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        if (trace->rows[middle].seconds <= seconds)
            low = middle;
        else
            high = middle;
    }
    return trace->rows[low].of[column];
}
