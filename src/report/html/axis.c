#include "report/html/axis.h"

#include <math.h>

#include "base/datetime.h"
#include "base/text.h"

enum { MOST_STEPS = 4, MOST_TIME_STEPS = 9 };

static bool is_binary(enum plot_unit unit)
{
    return unit == UNIT_BYTES || unit == UNIT_BYTES_PER_S;
}

/* Return the power of 1024 to count so many bytes in. */
static int binary_order(double bytes)
{
    return (int)fmin(fmax(log2(bytes) / 10, 0), 5);
}

struct axis axis_for(enum plot_unit unit, double greatest)
{
    static const double round_numbers[] = {1, 2, 2.5, 5, 10};
    double scale = 1;
    double step = 0;

    if (unit == UNIT_FRACTION)
        return (struct axis){.unit = unit, .step = 0.5, .top = 1, .steps = 2};
    if (is_binary(unit)) {
        greatest = fmax(greatest, MOST_STEPS);

        /* From 1000 of a unit on, the scale would end past 1024 of them. */
        scale = ldexp(1, 10 * binary_order(greatest * 1.024));
    } else {
        greatest = fmax(greatest, 0.1);
    }

    double decade = scale * pow(10, floor(log10(greatest / scale / MOST_STEPS)));
    for (size_t i = 0; i < COUNT_OF(round_numbers); i++) {
        step = round_numbers[i] * decade;
        if (step * MOST_STEPS >= greatest)
            break;
    }

    int steps = (int)ceil(greatest / step - 1e-9);
    return (struct axis){.unit = unit, .step = step, .top = step * steps, .steps = steps};
}

struct label axis_tick_label(const struct axis *axis, int tick)
{
    static const char *const prefixes[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi"};
    static const char *const symbols[] = {
        [UNIT_WATTS] = " W",        [UNIT_FRACTION] = "%", [UNIT_BYTES] = "B",
        [UNIT_BYTES_PER_S] = "B/s", [UNIT_CORES] = "",     [UNIT_CELSIUS] = " °C"};
    double value = axis->step * tick;
    struct label label = {.text = "0"};

    if (tick <= 0)
        return label;
    if (axis->unit == UNIT_FRACTION)
        value *= 100;
    if (is_binary(axis->unit)) {
        int order = binary_order(axis->top);

        text_format(label.text, sizeof(label.text), "%.4g %s%s", ldexp(value, -10 * order),
                    prefixes[order], symbols[axis->unit]);
    } else {
        text_format(label.text, sizeof(label.text), "%.4g%s", value, symbols[axis->unit]);
    }
    return label;
}

struct label axis_value_label(enum plot_unit unit, double value)
{
    struct label label = {.text = ""};

    switch (unit) {
    case UNIT_WATTS:
        text_format(label.text, sizeof(label.text), "%s W", units_number(value).text);
        break;
    case UNIT_FRACTION:
        label = units_percent(value);
        break;
    case UNIT_BYTES:
        label = units_bytes(value);
        break;
    case UNIT_BYTES_PER_S:
        text_format(label.text, sizeof(label.text), "%s/s", units_bytes(value).text);
        break;
    case UNIT_CORES:
        text_format(label.text, sizeof(label.text), "%s CPUs", units_number(value).text);
        break;
    case UNIT_CELSIUS:
        text_format(label.text, sizeof(label.text), "%.0f °C", value);
        break;
    }
    return label;
}

/* Return the first of 1, 2, 5, 10, 20, 50 and so on times `unit_us` that reaches `least_us`. */
static int64_t decimal_step_us(int64_t unit_us, int64_t least_us)
{
    static const int multiples[] = {1, 2, 5};

    for (int64_t decade_us = unit_us;; decade_us *= 10)
        for (size_t i = 0; i < COUNT_OF(multiples); i++)
            if (multiples[i] * decade_us >= least_us)
                return multiples[i] * decade_us;
}

int64_t axis_time_step_us(int64_t length_us)
{
    static const int64_t steps_s[] = {1,   2,   5,    10,   15,   30,    60,    120,  300,
                                      600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
    int64_t least_us = length_us / MOST_TIME_STEPS;

    if (least_us <= SECOND_US / 2)
        return decimal_step_us(10, least_us);
    for (size_t i = 0; i < COUNT_OF(steps_s); i++)
        if (steps_s[i] * SECOND_US >= least_us)
            return steps_s[i] * SECOND_US;
    return decimal_step_us(DAY_US, least_us);
}

struct label axis_time_label(int64_t time_us, int64_t step_us)
{
    static const struct {
        int64_t least_step_us, unit_us;
        const char *name;
    } units[] = {{DAY_US, DAY_US, "d"},
                 {HOUR_US / 2, HOUR_US, "h"},
                 {MINUTE_US / 2, MINUTE_US, "min"},
                 {SECOND_US / 10, SECOND_US, "s"},
                 {0, MS_US, "ms"}};
    struct label label = {.text = "0"};
    size_t i = 0;

    while (step_us < units[i].least_step_us)
        i++;
    if (time_us > 0)
        text_format(label.text, sizeof(label.text), "%g %s",
                    (double)time_us / (double)units[i].unit_us, units[i].name);
    return label;
}
