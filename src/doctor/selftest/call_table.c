#include "doctor/selftest/call_table.h"

#include <string.h>

#include "base/median.h"
#include "base/text.h"
#include "gpu/calls.h"

/* Return the entry for `name`, which is added if it is new, or NULL if there is no room for it. */
static struct call_times *find_or_add(struct call_table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->functions[i].name, name) == 0)
            return &table->functions[i];
    if (table->count == CALL_TABLE_SIZE)
        return NULL;

    struct call_times *times = &table->functions[table->count];
    text_copy(times->name, sizeof(times->name), name);
    table->count++;
    return times;
}

void call_table_add(struct call_table *table, const char *name, double seconds, bool failed)
{
    struct call_times *times = find_or_add(table, name);

    if (!times)
        return;
    if (times->count < CALL_SAMPLES)
        times->first_s[times->count] = seconds;
    times->count++;
    if (failed)
        times->failures++;
    times->worst_s = MAX(times->worst_s, seconds);
}

static void note_begin(const char *name, void *arg)
{
    struct call_table *table = arg;

    text_copy(table->under_way, sizeof(table->under_way), name);
}

static void note_end(unsigned code, double seconds, void *arg)
{
    struct call_table *table = arg;

    call_table_add(table, table->under_way, seconds, code != 0);
    table->under_way[0] = '\0';
}

void call_table_observe(struct call_table *table)
{
    const struct gpu_call_observer observer = {
        .begins = note_begin, .ends = note_end, .arg = table};

    gpu_calls_observe(&observer);
}

double call_times_median_s(const struct call_times *times)
{
    struct call_times copy = *times; /* median_of() sorts */

    return median_of(copy.first_s, MIN(copy.count, CALL_SAMPLES));
}
