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
    return phases->remembers_all ? PHASES_ALL_MARKS : PHASES_RECENT_MARKS;
}

/* Marks are numbered from the first that was ever made. */
static struct phase_mark *mark_at(const struct phases *phases, size_t number)
{
    return &phases->marks[number & (ring_size(phases) - 1)];
}

static size_t oldest_mark(const struct phases *phases)
{
    return rise(ring_size(phases), phases->mark_count);
}

/* PHASES_MAX if memory runs out. */
static size_t phase_named(struct phases *phases, const char *name, int64_t time_us)
{
    for (size_t i = 0; i < phases->count; i++) {
        const char *known = phases->all[i].name;

        if (name && known ? strcmp(known, name) == 0 : name == known)
            return i;
    }
    if (phases->count == PHASES_MAX)
        return PHASES_MAX - 1;
    if (phases->count == PHASES_MAX - 1) {
        phases->overflowed = true;
        name = "(other phases)";
    }

    char *copy = name ? memory_copy_text(name) : NULL;
    if (name && !copy)
        return PHASES_MAX;
    phases->all[phases->count] = (struct phase){.name = copy, .first_us = time_us};
    return phases->count++;
}

void phases_mark(struct phases *phases, const char *name, int64_t time_us)
{
    bool first = phases->mark_count == 0;
    const struct phase_mark last =
        first ? (struct phase_mark){time_us, PHASES_MAX} : *mark_at(phases, phases->mark_count - 1);

    time_us = MAX(time_us, last.time_us);

    size_t phase = phase_named(phases, name, time_us), count = phases->mark_count;
    if (phase == PHASES_MAX || phase == last.phase ||
        (count < ring_size(phases) && !array_push(&phases->marks, &count, sizeof(last))))
        return;
    if (!first)
        phases->all[last.phase].total_us += time_us - last.time_us;
    phases->all[phase].count++;
    *mark_at(phases, phases->mark_count++) = (struct phase_mark){time_us, phase};
}

/* The number of marks that were made before `time_us`, counting the oldest in any case. */
static size_t marks_before(const struct phases *phases, int64_t time_us)
{
    size_t low = oldest_mark(phases) + 1, high = phases->mark_count;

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
        walk->until_us = walk->to_us = MAX(walk->to_us, walk->from_us + 1);
        walk->mark = marks_before(phases, walk->to_us);
    }
    while (walk->mark > 0 && walk->until_us > walk->from_us) {
        const struct phase_mark *mark = mark_at(phases, --walk->mark);
        int64_t since_us =
            walk->mark == oldest_mark(phases) ? walk->from_us : MAX(mark->time_us, walk->from_us);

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

    return clock_seconds(phases->all[phase].total_us +
                         (last->phase == phase ? MAX(end_us - last->time_us, 0) : 0));
}

void phases_free(struct phases *phases)
{
    for (size_t i = 0; i < phases->count; i++)
        free(phases->all[i].name);
    free(phases->marks);
    phases->marks = NULL;
    phases->count = phases->mark_count = 0;
}
