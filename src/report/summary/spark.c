#include "report/summary/spark.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"

#define FIRST_CELL_US MS_US

/* Merge each pair of cells into one of twice the length, which empties the second half. */
static void merge_pairs(struct spark *spark)
{
    for (size_t i = 0; i < SPARK_CELLS / 2; i++) {
        spark->sum[i] = spark->sum[2 * i] + spark->sum[2 * i + 1];
        spark->seconds[i] = spark->seconds[2 * i] + spark->seconds[2 * i + 1];
    }
    for (size_t i = SPARK_CELLS / 2; i < SPARK_CELLS; i++) {
        spark->sum[i] = 0;
        spark->seconds[i] = 0;
    }
    spark->cell_us *= 2;
}

static int64_t cell_start_us(const struct spark *spark, size_t cell)
{
    return spark->origin_us + (int64_t)cell * spark->cell_us;
}

/* Return how much of an interval lies in a cell.  It is negative if the two are apart. */
static int64_t overlap_us(const struct spark *spark, size_t cell, int64_t from_us, int64_t to_us)
{
    return MIN(to_us, cell_start_us(spark, cell + 1)) - MAX(from_us, cell_start_us(spark, cell));
}

void spark_add(struct spark *spark, const struct row *row, int64_t from_us, int64_t to_us,
               const struct gpu_span *span)
{
    double covered_s = span->counter_s + span->integrated_s;
    struct reading busy = row_get(row, GPU_BUSY_PERCENT);
    bool has_power = covered_s > 0;
    double value;

    /* The first row with power starts it again, and what it had of utilisation is dropped. */
    if (spark->cell_us == 0 || (has_power && !spark->of_power))
        *spark =
            (struct spark){.origin_us = from_us, .cell_us = FIRST_CELL_US, .of_power = has_power};

    if (has_power)
        value = fmin(span->joules / covered_s, 1e9);
    else if (!spark->of_power && busy.known)
        value = (double)MIN(busy.value, 100);
    else
        return;

    while (to_us > cell_start_us(spark, SPARK_CELLS))
        merge_pairs(spark);
    if (from_us < cell_start_us(spark, spark->latest))
        spark->latest = 0;
    for (size_t cell = spark->latest; cell_start_us(spark, cell) < to_us; cell++) {
        double seconds = clock_seconds(MAX(overlap_us(spark, cell, from_us, to_us), 0));

        spark->sum[cell] += (float)(value * seconds);
        spark->seconds[cell] += (float)seconds;
        spark->latest = cell;
    }
}

double spark_mean(const struct spark *spark, int64_t from_us, int64_t to_us)
{
    double sum = 0;
    double seconds = 0;

    if (spark->cell_us == 0)
        return NAN;
    for (size_t cell = 0; cell < SPARK_CELLS; cell++) {
        double share =
            (double)MAX(overlap_us(spark, cell, from_us, to_us), 0) / (double)spark->cell_us;

        sum += share * spark->sum[cell];
        seconds += share * spark->seconds[cell];
    }
    if (seconds > 0)
        return sum / seconds;
    return NAN;
}

static bool locale_is_utf8(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *locale = getenv(variables[i]);

        if (locale && *locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

void spark_put_level(struct buf *out, double fraction)
{
    static const char ascii[] = "_.-=+*%#";
    int level = (int)fmin(fmax(fraction * 8, 0), 7);

    if (isnan(fraction))
        buf_puts(out, " ");
    else if (locale_is_utf8())
        buf_printf(out, "\xe2\x96%c", 0x81 + level); /* U+2581 to U+2588 */
    else
        buf_append(out, &ascii[level], 1);
}
