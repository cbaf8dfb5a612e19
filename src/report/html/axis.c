#include "report/html/axis.h"

#include <math.h>

#include "base/datetime.h"
#include "base/text.h"

enum { MOST_STEPS = 4, MOST_TIME_STEPS = 9 };

static bool is_binary(enum plot_unit unit)
{
    return unit == UNIT_BYTES || unit == UNIT_BYTES_PER_S;
}

/* The power of 1024 to count in. */
static int binary_order(double bytes)
{
    return (int)fmin(fmax(log2(bytes) / 10, 0), 5);
}

struct axis axis_for(enum plot_unit unit, double greatest)
{
    static const double round_numbers[] = {1, 2, 2.5, 5, 10};

    if (unit == UNIT_FRACTION)
        return (struct axis){unit, 0.5, 1, 2};
    greatest = fmax(greatest, is_binary(unit) ? MOST_STEPS : 0.1);

    /* From 1000 of a unit on, the scale would end past 1024 of them. */
    double scale = is_binary(unit) ? ldexp(1, 10 * binary_order(greatest * 1.024)) : 1;
    double decade = scale * pow(10, floor(log10(greatest / scale / MOST_STEPS))), step = 0;
    for (size_t i = 0; i < COUNT_OF(round_numbers) && step * MOST_STEPS < greatest; i++)
        step = round_numbers[i] * decade;

    int steps = (int)ceil(greatest / step - 1e-9);
    return (struct axis){unit, step, step * steps, steps};
}

struct label axis_tick_label(const struct axis *axis, int tick)
{
    static const char *const prefixes[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi"};
    static const char *const symbols[] = {
        [UNIT_WATTS] = " W",        [UNIT_FRACTION] = "%", [UNIT_BYTES] = "B",
        [UNIT_BYTES_PER_S] = "B/s", [UNIT_CORES] = "",     [UNIT_CELSIUS] = " °C"};
    int order = is_binary(axis->unit) ? binary_order(axis->top) : 0;
    double value = ldexp(axis->step * tick, -10 * order) * (axis->unit == UNIT_FRACTION ? 100 : 1);
    struct label label = {"0"};

    if (tick > 0)
        text_format(label.text, sizeof(label.text), "%.4g%s%s%s", value,
                    is_binary(axis->unit) ? " " : "", prefixes[order], symbols[axis->unit]);
    return label;
}

struct label axis_value_label(enum plot_unit unit, double value)
{
    struct label label = is_binary(unit)         ? units_bytes(value)
                         : unit == UNIT_FRACTION ? units_percent(value)
                                                 : units_number(value);

    if (unit == UNIT_CELSIUS)
        text_format(label.text, sizeof(label.text), "%.0f °C", value);
    text_append(label.text, sizeof(label.text), "%s",
                unit == UNIT_WATTS         ? " W"
                : unit == UNIT_BYTES_PER_S ? "/s"
                : unit == UNIT_CORES       ? " CPUs"
                                           : "");
    return label;
}

int64_t axis_time_step_us(int64_t length_us)
{
    static const int64_t steps_s[] = {1,   2,   5,    10,   15,   30,    60,    120,  300,
                                      600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
    int64_t least_us = length_us / MOST_TIME_STEPS;

    for (size_t i = 0; least_us > SECOND_US / 2 && i < COUNT_OF(steps_s); i++)
        if (steps_s[i] * SECOND_US >= least_us)
            return steps_s[i] * SECOND_US;
    for (int64_t step_us = least_us > SECOND_US ? DAY_US : 10;; step_us *= 10)
        for (int times = 1; times <= 5; times = times * 5 / 2) /* 1, 2, 5 */
            if (times * step_us >= least_us)
                return times * step_us;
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
    struct label label = {"0"};
    size_t i = 0;

    while (step_us < units[i].least_step_us)
        i++;
    if (time_us > 0)
        text_format(label.text, sizeof(label.text), "%g %s",
                    (double)time_us / (double)units[i].unit_us, units[i].name);
    return label;
}
