#include "base/units.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

int units_parse_duration(const char *text, int64_t *us, struct err *err)
{
    static const struct {
        const char *name;
        double us;
    } units[] = {{"us", 1},     {"ms", 1e3}, {"s", 1e6},    {"sec", 1e6},
                 {"min", 60e6}, {"m", 60e6}, {"h", 3600e6}, {"d", 86400e6}};
    size_t digits = strspn(text, "0123456789.");
    const char *unit = text + digits + strspn(text + digits, " ");
    char number[32], *end;
    double value = strtod(text_copy(number, MIN(digits + 1, sizeof(number)), text), &end);

    if (digits == 0 || (size_t)(end - number) != digits)
        return err_set(err, 0, "'%s' is not a duration such as 500ms, 2s or 5min", text);
    if (*unit == '\0')
        return err_set(err, 0, "'%s' needs a unit, as in %sms, %ss or %smin", text, number, number,
                       number);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) != 0)
            continue;
        if (value * units[i].us > 1e17)
            return err_set(err, 0, "'%s' is too long a time", text);
        *us = llround(value * units[i].us);
        return 0;
    }
    return err_set(err, 0, "'%s' has an unknown unit; use ms, s, min, h or d", text);
}

static struct label labelled(double value, int decimals, const char *space, const char *unit)
{
    struct label label = {"-"};

    if (isfinite(value))
        text_format(label.text, sizeof(label.text), "%.*f%s%s", decimals, value, space, unit);
    return label;
}

static int decimals_for(double value)
{
    return value == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
}

/* `units` ends with NULL. */
static struct label scaled(double value, double step, const char *const *units)
{
    for (; value >= 999.5 && units[1]; units++)
        value /= step;
    return labelled(value, decimals_for(value), " ", *units);
}

struct label units_number(double value)
{
    return labelled(value, decimals_for(value), "", "");
}

struct label units_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL};

    return bytes < 999.5 ? labelled(bytes, 0, " ", "B") : scaled(bytes, 1024, units);
}

struct label units_energy(double joules)
{
    static const char *const units[] = {"J", "kJ", "MJ", "GJ", "TJ", NULL};

    return scaled(joules, 1000, units);
}

struct label units_watt_hours(double joules)
{
    static const char *const units[] = {"mWh", "Wh", "kWh", "MWh", "GWh", NULL};

    return scaled(joules / 3.6, 1000, units);
}

struct label units_duration(double seconds)
{
    static const char *const units[] = {"us", "ms", "s", NULL};
    struct label label;

    if (!(seconds >= 59.95 && seconds < 1e15))
        return seconds == 0 ? labelled(0, 0, " ", "s") : scaled(seconds * 1e6, 1000, units);

    long long s = llround(seconds), min = llround(seconds / 60), h = llround(seconds / 3600);
    if (s < 3600)
        text_format(label.text, sizeof(label.text), "%lld min %02lld s", s / 60, s % 60);
    else if (min < 2880)
        text_format(label.text, sizeof(label.text), "%lld h %02lld min", min / 60, min % 60);
    else
        text_format(label.text, sizeof(label.text), "%lld d %lld h", h / 24, h % 24);
    return label;
}

struct label units_power(double watts)
{
    return labelled(watts, 0, " ", "W");
}

struct label units_percent(double fraction)
{
    return labelled(100 * fraction, 0, "", "%");
}

const char *units_plural(size_t count)
{
    return count == 1 ? "" : "s";
}
