#include "report/summary/caps.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "ledger/terms.h"

enum { MAX_CAPS_OF_NODE = 1024 };

/* Set a figure of `kept` to the greater of its own and the fact's.  Figures only ever rise, and
 * several files may tell of one ledger. */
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

    if (!node->caps)
        node->caps = json_array();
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

/* Return the UUID by which a GPU's declaration names the board or slice `id`, or NULL if `id` is
 * not of this GPU.  A ledger cannot tell a board's UUID from a slice's, so the prefix is not
 * compared. */
static const char *declared_uuid(const json_t *about, const char *id)
{
    const char *bare = terms_bare_uuid(id);
    const char *uuid = json_text_at(about, "uuid");
    const json_t *slices = json_object_get(about, "slices");

    if (strcasecmp(terms_bare_uuid(uuid), bare) == 0 ||
        strcasecmp(json_text_at(about, "pci"), id) == 0)
        return uuid;
    for (size_t i = 0; i < json_array_size(slices); i++) {
        const char *slice = text_or(json_string_value(json_array_get(slices, i)), "");

        if (strcasecmp(terms_bare_uuid(slice), bare) == 0)
            return slice;
    }
    return NULL;
}

/* Point the cap at the measured GPU that it applies to, if there is one, and spell its id as that
 * GPU does. */
static void find_capped_gpu(struct cap_summary *cap)
{
    for (size_t i = 0; i < cap->node->gpu_count; i++) {
        const struct gpu_summary *gpu = &cap->node->gpus[i];
        const char *uuid = declared_uuid(gpu->about, cap->gpu_id);

        if (!uuid)
            continue;
        cap->gpu = gpu;
        if (*uuid)
            cap->gpu_id = uuid;
        return;
    }
}

static struct cap_summary summarise_cap(const struct node_summary *node, const json_t *fact)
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

    if (*cap.gpu_id)
        find_capped_gpu(&cap);
    if (cap.gpu && isnan(cap.peak_bytes))
        cap.peak_bytes = cap.gpu->job_peak_memory_bytes;
    return cap;
}

void caps_each(const struct node_summary *node,
               void (*callback)(const struct cap_summary *cap, void *arg), void *arg)
{
    for (size_t i = 0; i < json_array_size(node->tally->caps); i++) {
        const struct cap_summary cap = summarise_cap(node, json_array_get(node->tally->caps, i));

        callback(&cap, arg);
    }
}

/* Return true if `cap` refused more than `other`, or else was fuller, or else is lower. */
static bool is_tighter(const struct cap_summary *cap, const struct cap_summary *other)
{
    double more_refusals = fmax(cap->refusals, 0) - fmax(other->refusals, 0);
    double more_fullness =
        fmax(cap->peak_bytes / cap->bytes, 0) - fmax(other->peak_bytes / other->bytes, 0);

    if (more_refusals != 0)
        return more_refusals > 0;
    if (more_fullness != 0)
        return more_fullness > 0;
    return cap->bytes < other->bytes;
}

/* Copy the cap to the struct cap_summary at `arg`, unless that holds a tighter one already. */
static void keep_tighter(const struct cap_summary *cap, void *arg)
{
    struct cap_summary *kept = arg;

    if (!(cap->bytes > 0))
        return;
    if (!kept->node || is_tighter(cap, kept))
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
    else if (summary->node_count > 1)
        text_format(label.text, sizeof(label.text), "%s of %s", cap->gpu_id, cap->node->name);
    else
        text_copy(label.text, sizeof(label.text), cap->gpu_id);
    return label;
}
