#include "report/summary/phases.h"

#include <string.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/memory.h"

void gpu_span_add(struct gpu_span *sum, const struct gpu_span *part, double share)
{
    sum->joules += share * part->joules;
    sum->counter_s += share * part->counter_s;
    sum->integrated_s += share * part->integrated_s;
    sum->busy_s += share * part->busy_s;
    sum->busy_known_s += share * part->busy_known_s;
}

void task_span_add(struct task_span *sum, const struct task_span *part, double share)
{
    sum->cpu_s += share * part->cpu_s;
    sum->read_bytes += share * part->read_bytes;
    sum->written_bytes += share * part->written_bytes;
}

static size_t ring_size(const struct phases *phases)
{
    if (phases->remembers_all)
        return PHASES_ALL_MARKS;
    return PHASES_RECENT_MARKS;
}

/* Return a mark's place in the ring.  Marks are numbered from the first that was ever made. */
static struct phase_mark *mark_at(const struct phases *phases, size_t number)
{
    return &phases->marks[number & (ring_size(phases) - 1)];
}

/* Return the number of the oldest mark that the ring still holds. */
static size_t oldest_mark(const struct phases *phases)
{
    return rise(ring_size(phases), phases->mark_count);
}

int64_t phases_forgotten_before_us(const struct phases *phases)
{
    if (oldest_mark(phases) == 0)
        return -NEVER_US;
    return mark_at(phases, oldest_mark(phases))->time_us;
}

/* Return true if two names are equal, or both NULL. */
static bool is_same_name(const char *a, const char *b)
{
    if (!a || !b)
        return a == b;
    return strcmp(a, b) == 0;
}

/* Return the index of the phase of this name, which is added if it is new.  Return PHASES_MAX if
 * memory runs out. */
static size_t phase_named(struct phases *phases, const char *name, int64_t time_us)
{
    size_t index = phases->count;
    char *copy = NULL;

    for (size_t i = 0; i < phases->count; i++)
        if (is_same_name(phases->all[i].name, name))
            return i;
    if (index == PHASES_MAX)
        return PHASES_MAX - 1;
    if (index == PHASES_MAX - 1) {
        phases->overflowed = true;
        name = "(other phases)";
    }
    if (name) {
        copy = memory_copy_text(name);
        if (!copy)
            return PHASES_MAX;
    }
    phases->all[index] = (struct phase){.name = copy, .first_us = time_us};
    phases->count++;
    return index;
}

/* Grow the ring for one more mark, unless it has its full size.  Return false if memory runs
 * out. */
static bool grow_ring(struct phases *phases)
{
    size_t count = phases->mark_count;

    if (count >= ring_size(phases))
        return true;
    return array_push(&phases->marks, &count, sizeof(*phases->marks)) != NULL;
}

void phases_mark(struct phases *phases, const char *name, int64_t time_us)
{
    struct phase_mark last = {.time_us = time_us, .phase = PHASES_MAX};

    if (phases->mark_count > 0)
        last = *mark_at(phases, phases->mark_count - 1);
    time_us = MAX(time_us, last.time_us);

    size_t phase = phase_named(phases, name, time_us);
    if (phase == PHASES_MAX || (!name && phase == last.phase))
        return;
    if (!grow_ring(phases))
        return;
    if (phases->mark_count > 0)
        phases->all[last.phase].total_us += time_us - last.time_us;
    phases->all[phase].count++;
    if (phase != last.phase)
        phases->all[phase].stretches++;
    *mark_at(phases, phases->mark_count) = (struct phase_mark){.time_us = time_us, .phase = phase};
    phases->mark_count++;
}

/* Return the number of marks that were made before `time_us`, counting the oldest in any case. */
static size_t marks_before(const struct phases *phases, int64_t time_us)
{
    size_t low = oldest_mark(phases) + 1;
    size_t high = phases->mark_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (mark_at(phases, middle)->time_us < time_us)
            low = middle + 1;
        else
            high = middle;
    }
    return high;
}

bool phases_walk(const struct phases *phases, struct phase_walk *walk)
{
    if (!walk->begun) {
        walk->begun = true;
        walk->to_us = MAX(walk->to_us, walk->from_us + 1);
        walk->until_us = walk->to_us;
        walk->mark = marks_before(phases, walk->to_us);
    }
    while (walk->mark > 0 && walk->until_us > walk->from_us) {
        walk->mark--;

        const struct phase_mark *mark = mark_at(phases, walk->mark);
        int64_t since_us = MAX(mark->time_us, walk->from_us);

        /* The oldest mark also stands for all the time before it. */
        if (walk->mark == oldest_mark(phases))
            since_us = walk->from_us;
        if (since_us < walk->until_us) {
            walk->phase = mark->phase;
            walk->share =
                (double)(walk->until_us - since_us) / (double)(walk->to_us - walk->from_us);
            walk->until_us = since_us;
            return true;
        }
    }
    return false;
}

void *phases_slot(void *array, size_t *count, size_t element_size, size_t phase)
{
    while (*count <= phase)
        if (!array_push(array, count, element_size))
            return NULL;
    return *(char **)array + phase * element_size;
}

double phase_seconds(const struct phases *phases, size_t phase, int64_t end_us)
{
    const struct phase_mark *last = mark_at(phases, phases->mark_count - 1);
    int64_t total_us = phases->all[phase].total_us;

    if (last->phase == phase)
        total_us += MAX(end_us - last->time_us, 0);
    return clock_seconds(total_us);
}

void phases_free(struct phases *phases)
{
    for (size_t i = 0; i < phases->count; i++)
        free(phases->all[i].name);
    free(phases->marks);
    phases->marks = NULL;
    phases->count = 0;
    phases->mark_count = 0;
}
