#include "base/datetime.h"

#include <ctype.h>
#include <string.h>

/* Where spreadsheets' day numbers put 1970. */
#define SPREADSHEET_EPOCH_DAYS 25569

enum { FIRST_YEAR = 1970, LAST_YEAR = 2200 };

struct date_scan {
    const char *at, *end;
};

static bool at_digit(const struct date_scan *scan)
{
    return scan->at < scan->end && isdigit((unsigned char)*scan->at);
}

/* Move past one character if it is among `any`, and return true if it was. */
static bool take(struct date_scan *scan, const char *any)
{
    if (scan->at >= scan->end || !*scan->at || !strchr(any, *scan->at))
        return false;
    scan->at++;
    return true;
}

static void skip(struct date_scan *scan, const char *any)
{
    while (take(scan, any))
        continue;
}

/* Move past the first `length` bytes of `word`, in either case, and return true if they were
 * there. */
static bool take_word(struct date_scan *scan, const char *word, size_t length)
{
    if ((size_t)(scan->end - scan->at) < length || strncasecmp(scan->at, word, length) != 0)
        return false;
    scan->at += length;
    return true;
}

/* Read a number of at most `most` digits, and return how many it had. */
static int take_digits(struct date_scan *scan, int most, int64_t *value)
{
    int count = 0;

    *value = 0;
    while (count < most && at_digit(scan)) {
        *value = *value * 10 + (*scan->at - '0');
        scan->at++;
        count++;
    }
    return count;
}

/* Read a decimal point or comma and its digits.  Return their value, or -1 if there is no point. */
static double take_fraction(struct date_scan *scan)
{
    double fraction = 0;
    double place = 1;

    if (!take(scan, ".,"))
        return -1;
    while (at_digit(scan)) {
        place /= 10;
        fraction += (*scan->at - '0') * place;
        scan->at++;
    }
    return fraction;
}

/* Return that fraction of `whole`, rounded, or 0 if there was no fraction. */
static int64_t part_of(double fraction, int64_t whole)
{
    if (fraction > 0)
        return (int64_t)(fraction * (double)whole + 0.5);
    return 0;
}

/* Read one of `names`, which have three letters each and may be spelled out in the text.  Return
 * its place, counted from 1, or 0 if none is there. */
static int take_name(struct date_scan *scan, const char *names)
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

/* Count the days from 1970 to a date.  Return false if there is no such date in our range of
 * years. */
static bool days_since_1970(int64_t year, int64_t month, int64_t day, int64_t *days)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);

    if (year < FIRST_YEAR || year > LAST_YEAR || month < 1 || month > 12)
        return false;

    int month_length = before[month] - before[month - 1];
    if (leap && month == 2)
        month_length++;
    if (day < 1 || day > month_length)
        return false;

    int64_t leap_days = (year - 1969) / 4 - (year - 1901) / 100 + (year - 1601) / 400;
    if (leap && month > 2)
        leap_days++;
    *days = (year - 1970) * 365 + leap_days + before[month - 1] + day - 1;
    return true;
}

/* Return the order that a date's first two numbers allow, if they allow only one. */
static enum date_order order_shown_by(int64_t first, int64_t second)
{
    if (first > 12)
        return DATE_DAY_FIRST;
    if (second > 12)
        return DATE_MONTH_FIRST;
    return DATE_ORDER_UNKNOWN;
}

/* Read a date as days since 1970, and note in `out` what it shows of the order of day and month.
 * Return false if it is no date. */
static bool take_date(struct date_scan *scan, enum date_order order, struct datetime *out,
                      int64_t *days)
{
    int64_t part[3];
    int digits[3];
    int named = -1; /* which part is a month's name */
    bool dotted = false;

    for (int i = 0; i < 3; i++) {
        digits[i] = take_digits(scan, 8, &part[i]);
        if (i == 0 && digits[0] == 8)
            return days_since_1970(part[0] / 10000, part[0] / 100 % 100, part[0] % 100, days);
        if (digits[i] == 0) {
            part[i] = take_name(scan, "janfebmaraprmayjunjulaugsepoctnovdec");
            if (part[i] == 0)
                return false;
            named = i;
        }
        if (i == 0)
            dotted = take(scan, ".");
        if (i < 2)
            skip(scan, "/-., ");
    }
    if (digits[0] == 4)
        return days_since_1970(part[0], part[1], part[2], days);
    if (named == 2)
        return false;

    /* A name shows where the month is, and a date with dots has its day first. */
    bool month_first = named == 0;
    if (named < 0 && !dotted) {
        out->shown = order_shown_by(part[0], part[1]);
        if (out->shown == DATE_ORDER_UNKNOWN)
            out->ambiguous = part[0] != part[1];
        else
            order = out->shown;
        month_first = order == DATE_MONTH_FIRST;
    }

    int64_t year = part[2];
    if (digits[2] == 2)
        year += 2000;
    if (month_first)
        return days_since_1970(year, part[0], part[1], days);
    return days_since_1970(year, part[1], part[0], days);
}

/* Read a time of day and add it to out->clock_us.  Return false if it is no time. */
static bool take_time(struct date_scan *scan, struct datetime *out)
{
    int64_t part[3] = {0};
    int count = 0;

    do {
        if (take_digits(scan, 2, &part[count]) == 0)
            return false;
        count++;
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
    if (part[0] <= 12) {
        if (pm)
            part[0] = part[0] % 12 + 12;
        else if (take_word(scan, "am", 2))
            part[0] %= 12;
    }
    out->clock_us +=
        ((part[0] * 60 + part[1]) * 60 + part[2]) * SECOND_US + part_of(fraction, SECOND_US);
    return part[0] < 24 && part[1] < 60 && part[2] <= 60;
}

/* Read the time zone, if there is one.  Return false if it is malformed or anything follows it. */
static bool take_zone(struct date_scan *scan, struct datetime *out)
{
    int64_t hours = 0;
    int64_t minutes = 0;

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
    out->zone_us = hours * HOUR_US + minutes * MINUTE_US;
    if (behind)
        out->zone_us = -out->zone_us;
    return hours <= 14 && minutes < 60 && scan->at == scan->end;
}

/* Read all of the text as Unix seconds or milliseconds, or as a spreadsheet's days.  Return false
 * if it is none of these. */
static bool take_count(struct date_scan scan, struct datetime *out)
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

    int64_t unit_us;
    if (digits == 10)
        unit_us = SECOND_US;
    else if (digits == 13)
        unit_us = MS_US;
    else
        return false;
    if (whole * unit_us > (LAST_YEAR - FIRST_YEAR) * 365 * DAY_US)
        return false;
    out->clock_us = whole * unit_us + part_of(fraction, unit_us);
    out->has_zone = true;
    return true;
}

bool datetime_parse(const char *text, size_t size, enum date_order order, struct datetime *out)
{
    struct date_scan scan = {.at = text, .end = text + size};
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
    if (scan.at == scan.end)
        return true;
    return take_time(&scan, out) && take_zone(&scan, out);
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

    if (!localtime_r(&seconds, &local))
        return unix_us;
    return unix_us + local.tm_gmtoff * SECOND_US;
}

struct label datetime_label(int64_t clock_us)
{
    time_t seconds = clock_us / SECOND_US;
    struct label label = {""};
    struct tm shown;

    if (!gmtime_r(&seconds, &shown))
        return label;
    if (clock_us < DAY_US)
        strftime(label.text, sizeof(label.text), "%H:%M:%S", &shown);
    else
        strftime(label.text, sizeof(label.text), "%Y-%m-%d %H:%M:%S", &shown);
    return label;
}
