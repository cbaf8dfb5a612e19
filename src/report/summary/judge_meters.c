/* This sums up the meters of a node, which measure its energy and its traffic. */
#include "report/summary/judge.h"

#include <string.h>

#include "base/clock.h"

/* Less than this passes while one task takes over a meter from another. */
#define HANDOVER_S 0.15

/* Root reads energy at fixed instants, and so misses a step's two ends: a tenth of a second each,
 * or for a step of over 30 s up to a second at its end. */
#define ENDS_OF_SHORT_S 0.25
#define ENDS_OF_LONG_S 1.25

/* Return for how long a meter's rows say that it gave no reading. */
static double unread_seconds(const struct meter_tally *meter)
{
    if (meter->kind == SERIES_TRAFFIC)
        return meter->totals[TRAFFIC_UNKNOWN_MS] * 1e-3;
    return meter->totals[METER_UNKNOWN_MS] * 1e-3;
}

/* Return for how much of `due_s` a meter may have no rows without that being worth a word. */
static double usual_gap_s(const struct meter_tally *meter, double due_s)
{
    if (meter->kind == SERIES_TRAFFIC)
        return fmin(HANDOVER_S, due_s / 2);
    if (due_s < 30)
        return fmin(ENDS_OF_SHORT_S, due_s / 2);
    return ENDS_OF_LONG_S;
}

static struct meter_summary judge_meter(const struct node_summary *node,
                                        const struct meter_tally *tally)
{
    double due_s = clock_seconds(intervals_length_us(&tally->coverage.due));
    double unseen_s = fmax(due_s - clock_seconds(intervals_length_us(&tally->coverage.seen)), 0);
    double unknown_s = unread_seconds(tally) + unseen_s;
    bool measured = tally->seen != 0 && unknown_s < due_s * 0.99;
    struct meter_summary meter = {
        .node = node,
        .name = json_text_at(tally->about, "name"),
        .covers = json_text_at(tally->about, "covers"),
        .source = json_text_at(tally->about, "source"),
        .is_traffic = tally->kind == SERIES_TRAFFIC,
        .joules = NAN,
        .in_bytes = NAN,
        .out_bytes = NAN,
        .unknown_s = fmin(unknown_s, due_s),
    };

    if (unseen_s <= usual_gap_s(tally, due_s))
        meter.unknown_s = fmin(unread_seconds(tally), due_s);
    if (!measured)
        return meter;
    if (meter.is_traffic) {
        meter.in_bytes = tally->totals[TRAFFIC_IN_BYTES];
        meter.out_bytes = tally->totals[TRAFFIC_OUT_BYTES];
    } else if (unknown_s <= due_s / 2) {
        /* As for a GPU, a gap counts at the mean power; but a meter has no range to show doubt. */
        meter.joules = tally->totals[METER_ENERGY_MJ] * 1e-3 * due_s / (due_s - unknown_s);
    }
    return meter;
}

/* Return the joules of a node's meters that cover this, or NaN if it has none.  Two sources measure
 * the same sockets, so only the first that does is added up. */
static double add_sockets(const struct node_summary *node, const char *covers)
{
    const char *source = NULL;
    double joules = NAN;

    for (size_t i = 0; i < node->meter_count; i++) {
        const struct meter_summary *meter = &node->meters[i];

        if (strcmp(meter->covers, covers) != 0 || isnan(meter->joules))
            continue;
        if (!source)
            source = meter->source;
        if (strcmp(meter->source, source) == 0)
            add_known(&joules, meter->joules);
    }
    return joules;
}

void judge_node_meters(struct summary *summary, struct node_summary *node)
{
    node->meters = summary->meters + summary->meter_count;
    node->meter_count = node->tally->meter_count;
    node->node_joules = NAN;
    for (size_t i = 0; i < node->meter_count; i++) {
        node->meters[i] = judge_meter(node, node->tally->meters[i]);
        if (strcmp(node->meters[i].covers, "node") == 0 && isnan(node->node_joules))
            node->node_joules = node->meters[i].joules;
    }
    node->cpu_dram_joules = add_sockets(node, "cpu") + fmax(add_sockets(node, "dram"), 0);
    summary->meter_count += node->meter_count;
    summary->cpu_dram_joules += node->cpu_dram_joules;
    summary->node_joules += node->node_joules;
}

double summary_traffic(const struct summary *summary, const char *covers, bool in)
{
    double sum = NAN;

    for (size_t i = 0; i < summary->meter_count; i++) {
        const struct meter_summary *meter = &summary->meters[i];

        if (strcmp(meter->covers, covers) == 0)
            add_known(&sum, in ? meter->in_bytes : meter->out_bytes);
    }
    return sum;
}
