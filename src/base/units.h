/* units.h - quantities as people type them and as they like to read them. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include "base/err.h"

/* "500ms", "1.5s", "2min", "1h".  A bare number is refused: Slurm reads one as minutes in some
 * places and seconds in others. */
int units_parse_duration(const char *text, int64_t *us, struct err *err);

/* "4G", "1.5GiB", "4gb", or as in Slurm a bare number of MiB.  Every unit is a power of 1024. */
int units_parse_size(const char *text, uint64_t *bytes, struct err *err);

/* Returned by value, so that units_energy(x).text can be an argument of printf(). */
struct label {
    char text[40];
};

/* Three significant digits and a fitting unit; "-" for NaN. */
struct label units_number(double value);
struct label units_bytes(double bytes);
struct label units_energy(double joules);
struct label units_watt_hours(double joules);
struct label units_duration(double seconds);

/* Three significant digits however small it is, and no exponent. */
struct label units_significant(double value);

/* Whole numbers; "-" for NaN. */
struct label units_power(double watts);
struct label units_percent(double fraction);

/* "" for a count of one, else "s". */
const char *units_plural(size_t count);

#endif
