#include "report/phases.h"

#include <string.h>

#include "base/clock.h"

void gpu_span_add(struct gpu_span *sum, const struct gpu_span *part, double share)
{
    sum->joules += share * part->joules;
    sum->counter_s += share * part->counter_s;
    sum->integrated_s += share * part->integrated_s;
    sum->busy_s += share * part->busy_s;
    sum->busy_known_s += share * part->busy_known_s;
}

/* 0 is the latest. */
static const struct phase_mark *mark_ago(const struct phases *phases, size_t ago)
{
    return &phases->recent[(phases->mark_count - 1 - ago) % PHASES_RECENT_MARKS];
}

static struct phase *phase_named(struct phases *phases, const char *name, int64_t time_us)
{
    for (size_t i = 0; name && i < phases->count; i++)
        if (phases->all[i]->name && strcmp(phases->all[i]->name, name) == 0)
            return phases->all[i];
    if (phases->count == PHASES_MAX)
        return phases->all[PHASES_MAX - 1];
    if (phases->count == PHASES_MAX - 1) {
        phases->overflowed = true;
        name = "(other phases)";
    }

    struct phase *phase = calloc(1, sizeof(*phase));
    if (!phase || (name && !(phase->name = strdup(name)))) {
        free(phase);
        return NULL;
    }
    phase->first_us = time_us;
    phases->all[phases->count++] = phase;
    return phase;
}

void phases_mark(struct phases *phases, const char *name, int64_t time_us)
{
    const struct phase_mark *last = phases->mark_count > 0 ? mark_ago(phases, 0) : NULL;

    if (last && !name)
        return;
    time_us = last ? MAX(time_us, last->time_us) : time_us;

    struct phase *phase = phase_named(phases, name, time_us);
    if (!phase || (last && last->phase == phase))
        return;
    if (last)
        last->phase->total_us += time_us - last->time_us;
    phase->count++;
    phases->recent[phases->mark_count++ % PHASES_RECENT_MARKS] =
        (struct phase_mark){time_us, phase};
}

void phases_spread(struct phases *phases, int64_t from_us, int64_t to_us,
                   void (*add)(struct phase *phase, double share, const void *arg), const void *arg)
{
    size_t remembered = MIN(phases->mark_count, PHASES_RECENT_MARKS);
    int64_t until_us = MAX(to_us, from_us + 1);
    double length_us = (double)(until_us - from_us);

    for (size_t ago = 0; ago < remembered && until_us > from_us; ago++) {
        const struct phase_mark *mark = mark_ago(phases, ago);
        int64_t since_us = ago + 1 == remembered ? from_us : MAX(mark->time_us, from_us);

        if (since_us < until_us) {
            add(mark->phase, (double)(until_us - since_us) / length_us, arg);
            until_us = since_us;
        }
    }
}

double phase_seconds(const struct phases *phases, const struct phase *phase, int64_t end_us)
{
    const struct phase_mark *last = mark_ago(phases, 0);

    return clock_seconds(phase->total_us +
                         (last->phase == phase ? MAX(end_us - last->time_us, 0) : 0));
}

void phases_free(struct phases *phases)
{
    for (size_t i = 0; i < phases->count; i++) {
        free(phases->all[i]->name);
        free(phases->all[i]);
    }
    phases->count = phases->mark_count = 0;
}
