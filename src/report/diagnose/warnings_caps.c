/* This warns about the allocations that a cap on GPU memory refused. */
#include "report/diagnose/remarks.h"

#include "base/units.h"
#include "report/summary/caps.h"

enum { MAX_WARNINGS = 4 };

struct cap_warnings {
    const struct summary *summary;
    json_t *list;
    size_t count;
};

/* Add a warning to the struct cap_warnings at `arg` if the cap refused an allocation. */
static void warn_of_refusals(const struct cap_summary *cap, void *arg)
{
    struct cap_warnings *warnings = arg;
    const char *allocations = "allocations of up to";
    struct label size = {"nothing"};

    if (!(cap->refusals > 0) || warnings->count >= MAX_WARNINGS)
        return;
    warnings->count++;
    if (cap->refusals == 1)
        allocations = "allocation of";
    if (cap->bytes > 0)
        size = units_bytes(cap->bytes);
    notes_add(warnings->list, SEVERITY_WARN, "cap.refused",
              "%.0f %s %s on %s would have passed %s (%s there), and failed as out of memory. %s",
              cap->refusals, allocations, units_bytes(cap->largest_refused_bytes).text,
              caps_gpu_label(warnings->summary, cap).text, cap->name, size.text, cap->advice);
}

void warnings_about_caps(const struct summary *summary, json_t *list)
{
    struct cap_warnings warnings = {.summary = summary, .list = list};

    for (size_t i = 0; i < summary->node_count; i++)
        caps_each(&summary->nodes[i], warn_of_refusals, &warnings);
}
