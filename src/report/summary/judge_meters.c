#include "report/summary/judge.h"

#include <string.h>

#include "base/clock.h"

/* Less than this passes while one task takes over a meter from another. */
#define HANDOVER_S 0.15

static struct meter_summary judge_meter(const struct node_summary *node,
                                        const struct meter_tally *meter)
{
    bool traffic = meter->kind == SERIES_TRAFFIC;
    double due_s = clock_seconds(intervals_length_us(&meter->coverage.due));
    double unseen_s = due_s - clock_seconds(intervals_length_us(&meter->coverage.seen));
    double unknown_s = meter->totals[traffic ? TRAFFIC_UNKNOWN_MS : METER_UNKNOWN_MS] * 1e-3 +
                       (unseen_s > fmin(HANDOVER_S, due_s / 2) ? unseen_s : 0);
    bool measured = meter->seen != 0 && unknown_s < due_s * 0.99;
    double joules = NAN;

    /* As for a GPU, a gap is counted at the mean power; but a meter has no range to show doubt. */
    if (measured && !traffic && unknown_s <= due_s / 2)
        joules = meter->totals[METER_ENERGY_MJ] * 1e-3 * due_s / (due_s - unknown_s);

    return (struct meter_summary){
        .node = node,
        .name = json_text_at(meter->about, "name"),
        .covers = json_text_at(meter->about, "covers"),
        .source = json_text_at(meter->about, "source"),
        .is_traffic = traffic,
        .joules = joules,
        .in_bytes = measured && traffic ? meter->totals[TRAFFIC_IN_BYTES] : NAN,
        .out_bytes = measured && traffic ? meter->totals[TRAFFIC_OUT_BYTES] : NAN,
        .unknown_s = fmin(unknown_s, due_s),
    };
}

/* Two sources measure the same sockets, so only the first that does is added up. */
static double add_sockets(const struct node_summary *node, const char *covers)
{
    const char *source = NULL;
    double joules = 0;

    for (const struct meter_summary *meter = node->meters; meter < node->meters + node->meter_count;
         meter++) {
        if (strcmp(meter->covers, covers) != 0 || isnan(meter->joules))
            continue;
        source = source ?: meter->source;
        joules += strcmp(meter->source, source) == 0 ? meter->joules : 0;
    }
    return source ? joules : NAN;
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

    for (size_t i = 0; i < summary->meter_count; i++)
        if (strcmp(summary->meters[i].covers, covers) == 0)
            add_known(&sum, in ? summary->meters[i].in_bytes : summary->meters[i].out_bytes);
    return sum;
}
