#include "base/datetime.h"

#include <ctype.h>
#include <string.h>

/* Where spreadsheets' day numbers put 1970. */
#define SPREADSHEET_EPOCH_DAYS 25569

enum { FIRST_YEAR = 1970, LAST_YEAR = 2200 };

struct scan {
    const char *at, *end;
};

static bool at_digit(const struct scan *scan)
{
    return scan->at < scan->end && isdigit((unsigned char)*scan->at);
}

/* Take one character if it is among these. */
static bool take(struct scan *scan, const char *any)
{
    bool found = scan->at < scan->end && *scan->at && strchr(any, *scan->at);

    scan->at += found;
    return found;
}

static void skip(struct scan *scan, const char *any)
{
    while (take(scan, any))
        continue;
}

static bool take_word(struct scan *scan, const char *word, size_t length)
{
    bool found =
        (size_t)(scan->end - scan->at) >= length && strncasecmp(scan->at, word, length) == 0;

    scan->at += found ? length : 0;
    return found;
}

/* Returns how many there were. */
static int take_digits(struct scan *scan, int most, int64_t *value)
{
    int count = 0;

    for (*value = 0; count < most && at_digit(scan); count++)
        *value = *value * 10 + (*scan->at++ - '0');
    return count;
}

/* From 0 to 1; negative if there is none. */
static double take_fraction(struct scan *scan)
{
    double fraction = 0, place = 1;

    if (!take(scan, ".,"))
        return -1;
    while (at_digit(scan))
        fraction += (*scan->at++ - '0') * (place /= 10);
    return fraction;
}

static int64_t part_of(double fraction, int64_t whole)
{
    return fraction > 0 ? (int64_t)(fraction * (double)whole + 0.5) : 0;
}

/* Names of three letters each, which may be spelled out.  Returns the number from 1, or 0. */
static int take_name(struct scan *scan, const char *names)
{
    for (const char *name = names; *name; name += 3) {
        if (take_word(scan, name, 3)) {
            while (scan->at < scan->end && isalpha((unsigned char)*scan->at))
                scan->at++;
            return (int)(name - names) / 3 + 1;
        }
    }
    return 0;
}

static bool days_since_1970(int64_t year, int64_t month, int64_t day, int64_t *days)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);

    if (year < FIRST_YEAR || year > LAST_YEAR || month < 1 || month > 12 || day < 1 ||
        day > before[month] - before[month - 1] + (leap && month == 2))
        return false;
    *days = (year - 1970) * 365 + (year - 1969) / 4 - (year - 1901) / 100 + (year - 1601) / 400 +
            before[month - 1] + (leap && month > 2) + day - 1;
    return true;
}

static bool take_date(struct scan *scan, enum date_order order, struct datetime *out, int64_t *days)
{
    int64_t part[3];
    int digits[3], named = -1;
    bool dotted = false;

    for (int i = 0; i < 3; i++) {
        digits[i] = take_digits(scan, 8, &part[i]);
        if (i == 0 && digits[0] == 8)
            return days_since_1970(part[0] / 10000, part[0] / 100 % 100, part[0] % 100, days);
        if (digits[i] == 0 && (part[i] = take_name(scan, "janfebmaraprmayjunjulaugsepoctnovdec")))
            named = i;
        else if (digits[i] == 0)
            return false;
        dotted |= i == 0 && take(scan, ".");
        if (i < 2)
            skip(scan, "/-., ");
    }
    if (digits[0] == 4)
        return days_since_1970(part[0], part[1], part[2], days);
    if (named < 0 && !dotted) {
        out->shown = part[0] > 12 ? DATE_DAY_FIRST : part[1] > 12 ? DATE_MONTH_FIRST : 0;
        out->ambiguous = !out->shown && part[0] != part[1];
    }

    int month = named >= 0 ? named : !dotted && (out->shown ?: order) == DATE_MONTH_FIRST ? 0 : 1;
    return month < 2 && days_since_1970(part[2] + (digits[2] == 2 ? 2000 : 0), part[month],
                                        part[1 - month], days);
}

static bool take_time(struct scan *scan, struct datetime *out)
{
    int64_t part[3] = {0};
    int count = 0;

    do {
        if (take_digits(scan, 2, &part[count++]) == 0)
            return false;
    } while (count < 3 && take(scan, ":"));

    double fraction = take_fraction(scan);
    if (count == 2 && fraction >= 0 && out->wraps_us) { /* Excel's own form for milliseconds */
        part[2] = part[1];
        part[1] = part[0];
        part[0] = 0;
        out->wraps_us = HOUR_US;
    } else if (count == 1 || (count == 2 && fraction >= 0)) {
        return false;
    }
    out->has_seconds = count == 3 || fraction >= 0;
    skip(scan, " ");
    take_word(scan, "\xe2\x80\xaf", 3); /* the narrow space of recent locales */

    bool pm = take_word(scan, "pm", 2);
    if (part[0] <= 12 && (pm || take_word(scan, "am", 2)))
        part[0] = part[0] % 12 + (pm ? 12 : 0);
    out->clock_us +=
        ((part[0] * 60 + part[1]) * 60 + part[2]) * SECOND_US + part_of(fraction, SECOND_US);
    return part[0] < 24 && part[1] < 60 && part[2] <= 60;
}

static bool take_zone(struct scan *scan, struct datetime *out)
{
    int64_t hours = 0, minutes = 0;

    skip(scan, " ");
    out->has_zone = take(scan, "Zz") || take_word(scan, "utc", 3) || take_word(scan, "gmt", 3);

    bool behind = take(scan, "-");
    if (behind || take(scan, "+")) {
        if (take_digits(scan, 2, &hours) == 0)
            return false;
        take(scan, ":");
        take_digits(scan, 2, &minutes);
        out->has_zone = true;
    }
    out->zone_us = (behind ? -1 : 1) * (hours * HOUR_US + minutes * MINUTE_US);
    return hours <= 14 && minutes < 60 && scan->at == scan->end;
}

/* Unix seconds or milliseconds, or a spreadsheet's days. */
static bool take_count(struct scan scan, struct datetime *out)
{
    int64_t whole;
    int digits = take_digits(&scan, 13, &whole);
    double fraction = take_fraction(&scan);

    if (scan.at != scan.end)
        return false;
    out->has_seconds = true;
    if (digits == 5 && fraction >= 0 && whole > SPREADSHEET_EPOCH_DAYS) {
        out->clock_us =
            (whole - SPREADSHEET_EPOCH_DAYS) * DAY_US + part_of(fraction, DAY_US / MS_US) * MS_US;
        return true;
    }

    int64_t unit_us = digits == 10 ? SECOND_US : MS_US;
    if ((digits != 10 && digits != 13) || whole * unit_us > (LAST_YEAR - FIRST_YEAR) * 365 * DAY_US)
        return false;
    out->clock_us = whole * unit_us + part_of(fraction, unit_us);
    out->has_zone = true;
    return true;
}

bool datetime_parse(const char *text, size_t size, enum date_order order, struct datetime *out)
{
    struct scan scan = {text, text + size};
    int64_t days = 0;

    *out = (struct datetime){0};
    if (take_count(scan, out))
        return true;
    out->has_seconds = false;
    if (memchr(text, ':', MIN(size, 3))) {
        out->wraps_us = DAY_US;
        return take_time(&scan, out) && take_zone(&scan, out);
    }
    if (take_name(&scan, "montuewedthufrisatsun"))
        skip(&scan, ", ");
    if (!take_date(&scan, order, out, &days))
        return false;
    out->clock_us = days * DAY_US;
    skip(&scan, "Tt_, ");
    return scan.at == scan.end || (take_time(&scan, out) && take_zone(&scan, out));
}

int64_t datetime_unix_us(int64_t clock_us)
{
    time_t seconds = clock_us / SECOND_US;
    struct tm shown;

    gmtime_r(&seconds, &shown);
    shown.tm_isdst = -1;
    return mktime(&shown) * SECOND_US + clock_us % SECOND_US;
}

int64_t datetime_clock_us(int64_t unix_us)
{
    time_t seconds = unix_us / SECOND_US;
    struct tm local;

    return localtime_r(&seconds, &local) ? unix_us + local.tm_gmtoff * SECOND_US : unix_us;
}

struct label datetime_label(int64_t clock_us)
{
    time_t seconds = clock_us / SECOND_US;
    struct label label = {""};
    struct tm shown;

    if (gmtime_r(&seconds, &shown))
        strftime(label.text, sizeof(label.text),
                 clock_us < DAY_US ? "%H:%M:%S" : "%Y-%m-%d %H:%M:%S", &shown);
    return label;
}
