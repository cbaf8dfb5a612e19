/* This sums up the meters of a node, which measure its energy and its traffic. */
#include "report/summary/judge.h"

#include <string.h>

#include "base/clock.h"

/* Less than this passes while one task takes over a meter from another. */
#define HANDOVER_S 0.15

/* Return for how much of `due_s` a meter gave no reading, or had no rows. */
static double unknown_seconds(const struct meter_tally *meter, double due_s)
{
    double unseen_s = due_s - clock_seconds(intervals_length_us(&meter->coverage.seen));
    double unknown_s;

    if (meter->kind == SERIES_TRAFFIC)
        unknown_s = meter->totals[TRAFFIC_UNKNOWN_MS] * 1e-3;
    else
        unknown_s = meter->totals[METER_UNKNOWN_MS] * 1e-3;
    if (unseen_s > fmin(HANDOVER_S, due_s / 2))
        unknown_s += unseen_s;
    return unknown_s;
}

static struct meter_summary judge_meter(const struct node_summary *node,
                                        const struct meter_tally *tally)
{
    double due_s = clock_seconds(intervals_length_us(&tally->coverage.due));
    double unknown_s = unknown_seconds(tally, due_s);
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
