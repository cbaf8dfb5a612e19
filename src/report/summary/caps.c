#include "report/summary/caps.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/units.h"
#include "ledger/terms.h"
#include "report/diagnose/remarks.h"

enum { MAX_CAPS_OF_NODE = 1024, MAX_WARNINGS = 4 };

/* Figures only ever rise, and several files may tell of one ledger. */
static void keep_greater(json_t *kept, const json_t *fact, const char *key)
{
    struct reading figure = json_reading_at(kept, key);

    reading_keep_max(&figure, json_reading_at(fact, key));
    json_object_set_new(kept, key, json_from_reading(figure));
}

void caps_take(struct node_tally *node, json_t *fact)
{
    size_t index;
    json_t *kept;

    node->caps = node->caps ?: json_array();
    json_array_foreach (node->caps, index, kept) {
        if (!facts_agree(kept, fact, "id"))
            continue;
        if (!*json_text_at(kept, "gpu")) { /* it stood for any GPU, until one was used */
            json_array_set_new(node->caps, index, json_deep_copy(fact));
            return;
        }
        if (!*json_text_at(fact, "gpu"))
            return;
        if (facts_agree(kept, fact, "gpu")) {
            keep_greater(kept, fact, "peak_bytes");
            keep_greater(kept, fact, "refusals");
            keep_greater(kept, fact, "largest_refused_bytes");
            return;
        }
    }
    if (json_array_size(node->caps) < MAX_CAPS_OF_NODE)
        json_array_append_new(node->caps, json_deep_copy(fact));
}

/* A ledger cannot tell a board's UUID from a slice's, so the prefix is not compared. */
static const char *spelling_in(const json_t *about, const char *id)
{
    const char *bare = terms_bare_uuid(id), *uuid = json_text_at(about, "uuid");
    const json_t *slices = json_object_get(about, "slices");

    if (strcasecmp(terms_bare_uuid(uuid), bare) == 0 ||
        strcasecmp(json_text_at(about, "pci"), id) == 0)
        return uuid;
    for (size_t i = 0; i < json_array_size(slices); i++) {
        const char *slice = json_string_value(json_array_get(slices, i)) ?: "";

        if (strcasecmp(terms_bare_uuid(slice), bare) == 0)
            return slice;
    }
    return NULL;
}

static struct cap_summary summarise(const struct node_summary *node, const json_t *fact)
{
    struct cap_summary cap = {
        .node = node,
        .gpu_id = json_text_at(fact, "gpu"),
        .name = json_text_at(fact, "name"),
        .advice = json_text_at(fact, "advice"),
        .layer = json_text_at(fact, "layer"),
        .bytes = json_real_at(fact, "bytes"),
        .peak_bytes = json_real_at(fact, "peak_bytes"),
        .refusals = json_real_at(fact, "refusals"),
        .largest_refused_bytes = json_real_at(fact, "largest_refused_bytes"),
    };

    for (size_t i = 0; *cap.gpu_id && !cap.gpu && i < node->gpu_count; i++) {
        const char *uuid = spelling_in(node->gpus[i].about, cap.gpu_id);

        cap.gpu = uuid ? &node->gpus[i] : NULL;
        cap.gpu_id = uuid && *uuid ? uuid : cap.gpu_id;
    }
    if (cap.gpu && isnan(cap.peak_bytes))
        cap.peak_bytes = cap.gpu->job_peak_memory_bytes;
    return cap;
}

void caps_each(const struct node_summary *node,
               void (*visit)(const struct cap_summary *cap, void *arg), void *arg)
{
    for (size_t i = 0; i < json_array_size(node->tally->caps); i++) {
        const struct cap_summary cap = summarise(node, json_array_get(node->tally->caps, i));

        visit(&cap, arg);
    }
}

static void keep_tighter(const struct cap_summary *cap, void *arg)
{
    struct cap_summary *kept = arg;
    double refusals = fmax(cap->refusals, 0) - fmax(kept->refusals, 0);
    double fullness =
        fmax(cap->peak_bytes / cap->bytes, 0) - fmax(kept->peak_bytes / kept->bytes, 0);

    if (cap->bytes > 0 && (!kept->node || (refusals != 0   ? refusals > 0
                                           : fullness != 0 ? fullness > 0
                                                           : cap->bytes < kept->bytes)))
        *kept = *cap;
}

bool caps_tightest(const struct summary *summary, struct cap_summary *tightest)
{
    *tightest = (struct cap_summary){0};
    for (size_t i = 0; i < summary->node_count; i++)
        caps_each(&summary->nodes[i], keep_tighter, tightest);
    return tightest->node != NULL;
}

struct gpu_label caps_gpu_label(const struct summary *summary, const struct cap_summary *cap)
{
    struct gpu_label label;

    if (cap->gpu)
        text_format(label.text, sizeof(label.text), "GPU %s",
                    summary_gpu_label(summary, cap->gpu).text);
    else
        text_format(label.text, sizeof(label.text), "%s%s%s", cap->gpu_id,
                    summary->node_count > 1 ? " of " : "",
                    summary->node_count > 1 ? cap->node->name : "");
    return label;
}

struct warner {
    const struct summary *summary;
    json_t *list;
    size_t count;
};

static void warn_of_refusals(const struct cap_summary *cap, void *arg)
{
    struct warner *warner = arg;

    if (!(cap->refusals > 0) || warner->count++ >= MAX_WARNINGS)
        return;
    notes_add(
        warner->list, NOTE_WARNING, "cap.refused",
        "%.0f allocation%s of %s%s on %s would have passed %s (%s there), and failed as out of "
        "memory. %s",
        cap->refusals, cap->refusals == 1 ? "" : "s", cap->refusals == 1 ? "" : "up to ",
        units_bytes(cap->largest_refused_bytes).text, caps_gpu_label(warner->summary, cap).text,
        cap->name, cap->bytes > 0 ? units_bytes(cap->bytes).text : "nothing", cap->advice);
}

void warnings_about_caps(const struct summary *summary, json_t *list)
{
    struct warner warner = {summary, list, 0};

    for (size_t i = 0; i < summary->node_count; i++)
        caps_each(&summary->nodes[i], warn_of_refusals, &warner);
}
