#include "report/summary/intervals.h"

#include <string.h>

#include "base/memory.h"

/* Return the index of the first interval that ends at `time_us` or later, or else the count. */
static size_t first_reaching(const struct intervals *set, int64_t time_us)
{
    size_t low = 0;
    size_t high = set->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (set->list[middle].to_us < time_us)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Make room for one more interval.  Return false if memory runs out. */
static bool make_room(struct intervals *set)
{
    if (set->count < set->capacity)
        return true;

    size_t capacity = 2 * set->capacity + 1;
    struct interval *list = memory_resize(set->list, capacity, sizeof(*list));
    if (!list)
        return false;
    set->list = list;
    set->capacity = capacity;
    return true;
}

void intervals_add(struct intervals *set, int64_t from_us, int64_t to_us)
{
    if (to_us <= from_us)
        return;

    /* The intervals from `first` up to `end` touch the new one, and merge with it. */
    size_t first = first_reaching(set, from_us);
    size_t end = first;
    while (end < set->count && set->list[end].from_us <= to_us) {
        from_us = MIN(from_us, set->list[end].from_us);
        to_us = MAX(to_us, set->list[end].to_us);
        end++;
    }
    if (end == first && !make_room(set))
        return;
    if (end != first + 1)
        memmove(set->list + first + 1, set->list + end, (set->count - end) * sizeof(*set->list));
    set->count = set->count + 1 + first - end;
    set->list[first] = (struct interval){.from_us = from_us, .to_us = to_us};
}

void intervals_absorb(struct intervals *set, struct intervals *other)
{
    for (size_t i = 0; i < other->count; i++)
        intervals_add(set, other->list[i].from_us, other->list[i].to_us);
    intervals_free(other);
}

double intervals_outside(const struct intervals *set, int64_t from_us, int64_t to_us)
{
    int64_t inside_us = 0;

    if (set->count == 0)
        return 1;
    to_us = MAX(to_us, from_us + 1);
    for (size_t i = first_reaching(set, from_us); i < set->count; i++) {
        const struct interval *interval = &set->list[i];

        if (interval->from_us >= to_us)
            break;
        inside_us += MIN(interval->to_us, to_us) - MAX(interval->from_us, from_us);
    }
    return 1 - (double)inside_us / (double)(to_us - from_us);
}

int64_t intervals_length_us(const struct intervals *set)
{
    int64_t length_us = 0;

    for (size_t i = 0; i < set->count; i++)
        length_us += set->list[i].to_us - set->list[i].from_us;
    return length_us;
}

void intervals_free(struct intervals *set)
{
    free(set->list);
    *set = (struct intervals){0};
}
