#include "base/datetime.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

/* Where spreadsheets' day numbers put 1970. */
#define SPREADSHEET_EPOCH_DAYS 25569

enum { FIRST_YEAR = 1970, LAST_YEAR = 2200, LEAP_YEAR = 1972, TM_BASE_YEAR = 1900 };

/* The first that fits is taken, and a weekday may come before any.  A form whose order is in doubt
 * is followed by its twin. */
static const struct date_form {
    const char *format;
    enum date_order order;
    int size; /* if it must have just so many bytes */
} date_forms[] = {
    {.format = "%Y/%m/%d"},
    {.format = "%Y-%m-%d"},
    {.format = "%Y.%m.%d"},
    {.format = "%Y_%m_%d"},
    {.format = "%Y%m%d", .size = 8},
    {.format = "%d.%m.%Y"},
    {.format = "%d.%m.%y"},
    {.format = "%d/%m/%Y", .order = DATE_DAY_FIRST},
    {.format = "%m/%d/%Y", .order = DATE_MONTH_FIRST},
    {.format = "%d/%m/%y", .order = DATE_DAY_FIRST},
    {.format = "%m/%d/%y", .order = DATE_MONTH_FIRST},
    {.format = "%d-%m-%Y", .order = DATE_DAY_FIRST},
    {.format = "%m-%d-%Y", .order = DATE_MONTH_FIRST},
    {.format = "%d-%m-%y", .order = DATE_DAY_FIRST},
    {.format = "%m-%d-%y", .order = DATE_MONTH_FIRST},
    {.format = "%b %d, %Y"},
    {.format = "%b %d %Y"},
    {.format = "%b %d"}, /* `date` puts the year after the time, and syslog leaves it out */
    {.format = "%d %b %Y"},
    {.format = "%d %b"},
    {.format = "%d. %b"},
    {.format = "%d-%b-%Y"},
    {.format = "%d-%b-%y"},
    {.format = "%d/%b/%Y"},
    {.format = "%Y-%b-%d"},
};

static const struct time_form {
    const char *format;
    bool has_seconds;
    int size; /* if it must have just so many bytes; such a form also needs a date */
} time_forms[] = {
    {"%H:%M:%S", true, 0}, {"%H-%M-%S", true, 8}, {"%H_%M_%S", true, 8},
    {"%H.%M.%S", true, 8}, {"%H%M%S", true, 6},   {"%H:%M", false, 0},
};

/* A count since 1970 shows its unit by its digits. */
static const struct count_form {
    size_t digits;
    int64_t times_us, over;
} count_forms[] = {{10, SECOND_US, 1}, {13, MS_US, 1}, {16, 1, 1}, {19, 1, 1000}};

static size_t count_digits(const char *at)
{
    size_t count = 0;

    while (at[count] >= '0' && at[count] <= '9')
        count++;
    return count;
}

static uint64_t value_of(const char *digits, size_t count)
{
    uint64_t value = 0;

    for (size_t i = 0; i < count; i++)
        value = value * 10 + (uint64_t)(digits[i] - '0');
    return value;
}

/* Return how many digits the fraction has that starts at `at` with its point or comma, or 0.  A
 * comma may rather end a cell, so it needs what follows to bear it out. */
static size_t fraction_digits(const char *at)
{
    if (*at != '.' && *at != ',')
        return 0;

    size_t digits = count_digits(at + 1);
    char next = at[1 + digits];
    if (*at == '.' || next == '\0' || digits >= 6)
        return digits;
    if (digits >= 3 && strchr(" +-Z]", next))
        return digits;
    return 0;
}

/* Return that part of `whole_us` which these digits after a decimal point stand for. */
static int64_t fraction_us(const char *digits, size_t count, int64_t whole_us)
{
    double fraction = 0;

    for (size_t i = count; i > 0; i--)
        fraction = (fraction + (digits[i - 1] - '0')) / 10;
    return (int64_t)(fraction * (double)whole_us + 0.5);
}

/* Read a count of seconds or of their thousandths since 1970, or a spreadsheet's days.  Return its
 * end, or NULL. */
static const char *take_count(const char *at, struct datetime *out)
{
    size_t digits = count_digits(at);
    size_t decimals = fraction_digits(at + digits);
    const char *fraction = at + digits + 1;
    const char *end = at + digits;
    uint64_t whole = value_of(at, MIN(digits, 19));

    if (decimals > 0)
        end = fraction + decimals;
    if (digits == 5 && decimals > 0 && *end == '\0' && whole > SPREADSHEET_EPOCH_DAYS) {
        out->clock_us = ((int64_t)whole - SPREADSHEET_EPOCH_DAYS) * DAY_US +
                        fraction_us(fraction, decimals, DAY_US / MS_US) * MS_US;
        out->has_seconds = true;
        return end;
    }
    for (const struct count_form *form = count_forms; form < count_forms + COUNT_OF(count_forms);
         form++) {
        if (digits != form->digits)
            continue;

        int64_t whole_us = (int64_t)(whole / (uint64_t)form->over) * form->times_us;
        if (whole_us > (LAST_YEAR - FIRST_YEAR) * 365 * DAY_US)
            return NULL;
        out->clock_us = whole_us + fraction_us(fraction, decimals, form->times_us);
        out->has_seconds = true;
        out->has_zone = true;
        return end;
    }
    return NULL;
}

static bool has_usual_year(const struct tm *date)
{
    int year = date->tm_year + TM_BASE_YEAR;

    return year >= FIRST_YEAR && year <= LAST_YEAR;
}

/* Read a date in one form, and return its end, or NULL.  A year that is not given is 0. */
static const char *take_date_as(const char *at, const struct date_form *form, struct tm *date)
{
    *date = (struct tm){0};

    const char *end = strptime(at, form->format, date);
    if (!end || (form->size > 0 && end - at != form->size))
        return NULL;
    if (form->size == 0 && isdigit((unsigned char)*end))
        return NULL;
    if (strcasestr(form->format, "%y") && !has_usual_year(date))
        return NULL;
    return end;
}

/* Read a date, and note in `out` what it shows of the order of day and month.  Return its end, or
 * NULL. */
static const char *take_date(const char *at, enum date_order order, struct tm *date,
                             struct datetime *out)
{
    for (const struct date_form *form = date_forms; form < date_forms + COUNT_OF(date_forms);
         form++) {
        const char *end = take_date_as(at, form, date);
        struct tm twin;

        if (!end)
            continue;
        if (form->order != DATE_DAY_FIRST || !take_date_as(at, form + 1, &twin)) {
            out->shown = form->order;
            return end;
        }
        out->ambiguous = twin.tm_mon != date->tm_mon;
        if (order == DATE_MONTH_FIRST)
            *date = twin;
        return end;
    }
    return NULL;
}

/* Read "AM" or "PM" if it is there, put the hour on the 24-hour clock, and return the end. */
static const char *take_half_of_day(const char *at, struct tm *time)
{
    const char *word = text_after(at, "\xe2\x80\xaf"); /* the narrow space of recent locales */

    if (!word)
        word = at + strspn(at, " ");

    bool is_pm = strncasecmp(word, "pm", 2) == 0;
    if (!is_pm && strncasecmp(word, "am", 2) != 0)
        return at;
    if (isalpha((unsigned char)word[2]))
        return at;
    if (is_pm && time->tm_hour < 12)
        time->tm_hour += 12;
    if (!is_pm && time->tm_hour == 12)
        time->tm_hour = 0;
    return word + 2;
}

/* Read a time of day into out->clock_us, and return its end, or NULL.  `text` is where the whole
 * timestamp starts. */
static const char *take_time(const char *text, const char *at, struct datetime *out)
{
    const struct time_form *form = time_forms;
    const char *end = NULL;
    struct tm time = {0};

    for (; form < time_forms + COUNT_OF(time_forms); form++) {
        if (form->size > 0 && at == text)
            continue;
        time.tm_sec = 0;
        end = strptime(at, form->format, &time);
        if (end && (form->size == 0 || end - at == form->size))
            break;
        end = NULL;
    }
    if (!end || isdigit((unsigned char)*end))
        return NULL;

    out->has_seconds = form->has_seconds;
    if (form->has_seconds && isdigit((unsigned char)end[-2]))
        out->seconds_at = (size_t)(end - 2 - text);
    if (form->has_seconds)
        out->decimals = fraction_digits(end);
    if (out->decimals > 0) {
        out->clock_us = fraction_us(end + 1, out->decimals, SECOND_US);
        end += 1 + out->decimals;
    }
    end = take_half_of_day(end, &time);
    out->clock_us += time.tm_hour * HOUR_US + time.tm_min * MINUTE_US + time.tm_sec * SECOND_US;
    return end;
}

/* Read all of the text as "10:26.9", which is how Excel shows milliseconds.  Return its end, or
 * NULL. */
static const char *take_minutes(const char *at, struct datetime *out)
{
    struct tm time = {0};
    const char *end = strptime(at, "%M:%S", &time);

    if (!end)
        return NULL;

    size_t decimals = fraction_digits(end);
    if (decimals == 0 || end[1 + decimals] != '\0')
        return NULL;
    out->clock_us = time.tm_min * MINUTE_US + time.tm_sec * SECOND_US +
                    fraction_us(end + 1, decimals, SECOND_US);
    out->has_seconds = true;
    out->wraps_us = HOUR_US;
    return end + 1 + decimals;
}

/* Read the time zone if there is one, and return the end.  A name such as "CST" means several
 * zones, so it is passed over, and the time counts as local. */
static const char *take_zone(const char *at, struct datetime *out)
{
    const char *name = at + strspn(at, " ");
    size_t letters = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    struct tm zone = {0};

    if (letters == 3 && (text_after(name, "UTC") || text_after(name, "GMT"))) {
        out->has_zone = true;
        at = name + letters;
    } else if (letters >= 3 && letters <= 5) {
        /* These are the last letters of the names in the zone database. */
        if (strchr("TKBA", name[letters - 1]) && !isalnum((unsigned char)name[letters]))
            return name + letters;
    }

    const char *end = strptime(at, "%z", &zone);
    if (!end || isalnum((unsigned char)*end) || labs(zone.tm_gmtoff) > 14 * HOUR_US / SECOND_US)
        return at;
    out->has_zone = true;
    out->zone_us = zone.tm_gmtoff * SECOND_US;
    return end;
}

/* Add the date's midnight to out->clock_us.  Return false if the month has no such day. */
static bool add_date(struct tm *date, struct datetime *out)
{
    int day = date->tm_mday;

    if (date->tm_year == 0) {
        date->tm_year = LEAP_YEAR - TM_BASE_YEAR;
        out->wraps_us = 366 * DAY_US;
    }
    out->clock_us += timegm(date) * SECOND_US;
    return date->tm_mday == day;
}

/* Read a date with or without a time, and return the end, or NULL. */
static const char *take_date_and_time(const char *text, enum date_order order, struct datetime *out)
{
    struct tm date = {0};
    const char *after_weekday = strptime(text, "%a", &date);
    const char *at = text;

    if (after_weekday)
        at = after_weekday + strspn(after_weekday, ", ");
    at = take_date(at, order, &date, out);
    if (!at)
        return NULL;

    const char *end = take_time(text, at + strspn(at, "Tt_,:- "), out);
    if (end)
        at = take_zone(end, out);
    if (end && after_weekday && date.tm_year == 0) {
        at = strptime(at, " %Y", &date);
        if (!at || !has_usual_year(&date))
            return NULL;
    }
    if ((!end && date.tm_year == 0) || !add_date(&date, out))
        return NULL;
    return at;
}

/* Read a time that has no date, and return its end, or NULL. */
static const char *take_time_alone(const char *text, struct datetime *out)
{
    const char *end = take_minutes(text, out);

    if (end)
        return end;
    out->wraps_us = DAY_US;
    end = take_time(text, text, out);
    if (!end)
        return NULL;
    return take_zone(end, out);
}

size_t datetime_scan(const char *text, size_t size, enum date_order order, struct datetime *out)
{
    char copy[DATETIME_MAX_SIZE + 1];

    size = MIN(size, DATETIME_MAX_SIZE);
    memcpy(copy, text, size);
    copy[size] = '\0';
    *out = (struct datetime){0};

    const char *end = take_count(copy, out);
    if (!end && memchr(copy, ':', MIN(size, 3)))
        end = take_time_alone(copy, out);
    else if (!end)
        end = take_date_and_time(copy, order, out);
    if (!end)
        return 0;
    return (size_t)(end - copy);
}

bool datetime_parse(const char *text, size_t size, enum date_order order, struct datetime *out)
{
    return size > 0 && datetime_scan(text, size, order, out) == size;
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

int64_t datetime_unix_us_after(int64_t clock_us, int64_t least_us)
{
    /* These are by the zone's offset on the day before, and on the day after. */
    int64_t first_us = datetime_unix_us(clock_us - DAY_US) + DAY_US;
    int64_t second_us = datetime_unix_us(clock_us + DAY_US) - DAY_US;
    bool is_first = datetime_clock_us(first_us) == clock_us;
    bool is_second = datetime_clock_us(second_us) == clock_us;

    if (is_second && (!is_first || first_us < least_us))
        return second_us;
    return first_us;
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
