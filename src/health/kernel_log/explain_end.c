/* This file judges the entries of a log that has been read.  Only then is it known which devices
 * are GPUs, since the line that shows it may come after the error. */
#include "health/kernel_log/explain.h"

#include <string.h>

#include "base/text.h"
#include "slurm/hostlist.h"

/* Give the entry of an event its meaning and its verdict. */
static void judge(struct explained *explained, const char *overrides, bool may_be_no_gpu)
{
    struct xid_entry *entry = &explained->entry;

    *entry = xid_lookup(&explained->event);
    verdict_override(overrides, entry->id, &entry->verdict);
    if (entry->verdict == SEVERITY_OFF)
        return;
    if (explained->has_ended) {
        entry->verdict = SEVERITY_OK;
        entry->advice = "A later line shows that it is over.";
        if (explained->event.kind == GPU_EVENT_AMD_RESET_BEGIN) {
            entry->advice = "A later line says how it ended.";
            text_copy(entry->text, sizeof(entry->text), "the driver began to reset the GPU");
        }
    } else if (may_be_no_gpu) {
        entry->verdict = MIN(entry->verdict, SEVERITY_UNKNOWN);
        entry->advice = "The log does not show whether this is a GPU or leads to one. Run "
                        "'gpuward check' on the node, or see 'lspci -tv'.";
    }
}

/* Add a copy of the entry for one host, unless the explanation has no room. */
static void add_copy(struct explanation *explanation, const struct explained *entry,
                     const char *host)
{
    if (explanation->entries.count == EXPLAIN_MAX_ENTRIES) {
        explanation->is_full = true;
        return;
    }

    struct explained *copy = ARENA_NEW(explanation->arena, struct explained);
    *copy = *entry;
    copy->host = host;
    list_add(explanation->arena, explanation->entries, copy);
}

/* Add a copy of the entry for each of its hosts. */
static void add_for_each_host(struct explanation *explanation, const struct explained *entry)
{
    AUTO_HOSTLIST struct hostlist hosts = {0};
    const struct log_host *origin = entry->origin;

    if (!origin->is_list || !strpbrk(origin->name, "[,") ||
        hostlist_parse(origin->name, &hosts, NULL) != 0 || hosts.count == 0) {
        add_copy(explanation, entry, origin->name);
        return;
    }
    if (hosts.count > EXPLAIN_MAX_ENTRIES - explanation->entries.count) {
        explanation->is_full = true;
        return;
    }
    for (uint64_t i = 0; i < hosts.count; i++) {
        char name[HOSTLIST_NAME_SIZE];

        hostlist_name(&hosts, i, name);
        add_copy(explanation, entry, arena_copy(explanation->arena, name, strlen(name)));
    }
}

/* Add a copy of the entry for each GPU and host that it concerns, which may be none. */
static void add_for_each_gpu(struct explanation *explanation, struct explained *entry)
{
    struct pcie_gpus gpus = {.pci = {entry->event.pci}, .count = 1};

    if (gpu_event_is_pcie(&entry->event))
        pcie_map_find(&entry->origin->map, entry->event.pci, &gpus);
    if (gpus.is_uncertain) {
        gpus.pci[0] = "";
        gpus.count = 1;
    }
    if (!entry->cause)
        judge(entry, explanation->overrides, gpus.is_uncertain);
    if (entry->entry.verdict == SEVERITY_OFF)
        return;
    if (gpu_event_is_unknown(&entry->event) && gpus.count > 0)
        explanation->unknown_lines += entry->count;
    for (size_t i = 0; i < gpus.count; i++) {
        entry->gpu = gpus.pci[i];
        add_for_each_host(explanation, entry);
    }
}

int explanation_end(struct explanation *explanation, struct err *err)
{
    struct explained unknown = {.event.kind = GPU_EVENT_UNKNOWN};

    unwrap_end(&explanation->unwrapper);
    judge(&unknown, explanation->overrides, false);
    if (unknown.entry.verdict == SEVERITY_OFF)
        explanation->unshown_lines = 0;
    explanation->unknown_lines = explanation->unshown_lines;

    struct explained **folded = explanation->entries.items;
    size_t count = explanation->entries.count;
    explanation->entries.items = NULL;
    explanation->entries.count = 0;
    for (size_t i = 0; i < count; i++)
        add_for_each_gpu(explanation, folded[i]);

    if (!explanation->is_full)
        return 0;
    if (explanation->place_count > EXPLAIN_MAX_PLACES)
        return err_set(err, 0, "it names more than the limit of %d hosts and devices; split it",
                       EXPLAIN_MAX_PLACES);
    return err_set(err, 0, "it has more than the limit of %d different events; split it",
                   EXPLAIN_MAX_ENTRIES);
}
