/* turns.h - notice when the rows of what should be one GPU are those of several, which take turns.
 * No I/O happens here. */
#ifndef CONVERT_LOGS_TURNS_H
#define CONVERT_LOGS_TURNS_H

#include "convert/logs/layout.h"

enum { TURNS_ROWS = 256, TURNS_BLOCK_ROWS = 64 };

/* More loggers than this are hardly ever spread so evenly that their times do not show them. */
enum { TURNS_MOST_SPREAD = 3 };

enum turn_value { TURN_POWER, TURN_TEMPERATURE, TURN_MEMORY, TURN_STEP, TURN_VALUE_COUNT };

/* Some rows in a row.  Zero-initialised is empty. */
struct turns {
    size_t count;
    uint16_t unknown_columns[LAYOUT_MAX_UNKNOWN]; /* as in the first row's layout */
    size_t unknown_count;
    struct turn {
        int64_t time_us;
        float of[TURN_VALUE_COUNT]; /* NaN if missing; turns_count_gpus() fills in TURN_STEP */
        uint32_t unknown[LAYOUT_MAX_UNKNOWN]; /* a hash of each cell that is not understood */
    } rows[TURNS_ROWS];
};

/* Return how many GPUs seem to take turns in the rows: 1 if nothing suggests several, and 0 if
 * times repeat with no pattern, so that nobody could say.  `loggers` is how many headers the log
 * began with.  Readings alone may suggest `most_alike` at most, since a load has a rhythm too. */
size_t turns_count_gpus(struct turns *turns, size_t loggers, size_t most_alike);

/* Return how many values take turns in one of the cells that are not understood, or 1. */
size_t turns_count_values(const struct turns *turns, size_t cell);

/* A GPU's first rows are gathered and judged.  So are those that follow a rise of their rate, which
 * may be that a second logger has begun. */
struct turns_watch {
    bool is_on;             /* false if the log or the user has said whose the rows are */
    struct turns *gathered; /* or NULL */
    uint64_t rows;
    int64_t block_start_us, block_us; /* when this block began, and how long the last one took */
};

/* Count a row, and return true if the rows have begun to come faster. */
static inline bool turns_sped_up(struct turns_watch *watch, int64_t time_us)
{
    watch->rows++;
    if (watch->rows % TURNS_BLOCK_ROWS != 1)
        return false;

    int64_t before_us = watch->block_us;
    if (watch->rows > 1)
        watch->block_us = time_us - watch->block_start_us;
    watch->block_start_us = time_us;
    return watch->block_us < before_us - before_us / 8;
}

#endif
