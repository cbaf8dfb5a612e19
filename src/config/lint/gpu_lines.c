/* This file checks a node's GPU lines against each other: their files, links and flags. */
#include "config/lint/parts.h"

/* Return true if the node has several lines, or one with a list of files.  One file or one range
 * can name nothing twice, which spares most nodes the search. */
static bool may_repeat_files(const struct conf_taken *gpus)
{
    if (gpus->portions.count != 1)
        return gpus->portions.count > 1;

    const struct conf_portion *only = gpus->portions.items[0];
    return only->files.count > 1 && strchr(only->device->file->value, ',');
}

/* Report a file that comes twice among the GPUs that slurmd takes. */
static void check_files(struct lint *lint, const struct node_view *view)
{
    struct namemap seen = {0};

    if (!may_repeat_files(&view->gpus))
        return;
    list_each (portion, view->gpus.portions) {
        if (conf_own(portion->device->line, "MultipleFiles"))
            continue;
        list_each (file, portion->files)
            if (namemap_claim(lint->arena, &seen, file, portion))
                lint_error(
                    lint, RULE_BAD_DEVICE_COUNT, .pair = portion->device->file,
                    .nodes = view->nodes, .kind = "twice", .base.advice = "List each device once.",
                    .base.text =
                        lint_text(lint, "%.100s is listed twice, so slurmd does not start.", file),
                    .says = lint_text(lint, "gpu duplicate device file name (%.100s)", file));
    }
}

void lint_add_topology(struct lint *lint, const struct node_view *view, struct lint_finding finding)
{
    static bool members[UINT16_MAX];
    const struct conf_group *group = view->node->group;
    bool is_cloud = conf_is_cloud(group) && lint->release >= 2205;

    if (is_cloud && finding.rule == RULE_CORES_OUT_OF_RANGE &&
        !conf_parse_ranges(finding.pair->value, members, group->cpus)) {
        finding.base.severity = view->severity;
        finding.base.text = "A cloud node has no such cores, so slurmctld does not start.";
        finding.says =
            lint_text(lint, "Invalid GRES data for gpu, Cores=%.60s", finding.pair->value);
        finding.kind = NULL;
    } else if (is_cloud && finding.base.severity == SEVERITY_FAIL) {
        finding.base.severity = SEVERITY_WARN;
        finding.base.text = lint_text(lint, "%s For a cloud node, slurmctld only logs the fault.",
                                      finding.base.text);
    }
    lint_add(lint, finding);
}

/* Return true if slurmctld keeps a record of each GPU line, and so reads its Links. */
static bool has_topology(const struct lint *lint, const struct node_view *view)
{
    struct conf_gres_list promised = view->node->group->gres;

    list_each (portion, view->gpus.portions)
        if (portion->device->cores)
            return true;
    if (conf_gres_count(promised, "gpu", "") == 0)
        return true; /* they have types */
    return lint->release >= 2311 && (conf_gres_count(promised, "shard", NULL) > 0 ||
                                     conf_gres_count(promised, "mps", NULL) > 0);
}

/* Report Links with more entries than the node has GPUs. */
static void check_links(struct lint *lint, const struct node_view *view)
{
    list_each (portion, view->gpus.portions) {
        const struct conf_pair *links = conf_own_either(portion->device->line, "Link", "Links");
        uint64_t entries = 1;

        if (!links || !lint_links_are_valid(lint, links->value))
            continue;
        for (const char *at = links->value; *at; at++)
            if (*at == ',')
                entries++;
        if (entries > view->gpus.count && lint->release >= 2205 && has_topology(lint, view))
            lint_report_topology(
                lint, view, view->severity, RULE_BAD_LINKS_OR_FILES, .pair = links,
                .nodes = view->nodes,
                .base.text = lint_text(lint,
                                       "Links has %" PRIu64 " entries for %" PRIu64
                                       " GPUs, so the node is drained.",
                                       entries, view->gpus.count),
                .says = lint_text(lint, "Invalid GRES Links value (%.60s)", links->value),
                .base.advice = "Give it one entry for each GPU that Gres= promises.");
    }
}

/* Report a line whose Flags differ from those of the line before it for the same resource.  A GPU
 * line that asks for no variables gets all, unless it can inherit the Flags of that line. */
static void check_flags(struct lint *lint, const struct node_view *view)
{
    enum { ALL_BY_DEFAULT = 1 << 30 };
    const char *name = "";
    unsigned before = 0;

    list_each (device, view->devices) {
        const struct conf_pair *pair = conf_own(device->line, "Flags");
        bool follows = strcmp(device->name, name) == 0;

        if (!pair && follows && before != 0)
            continue;

        unsigned flags = conf_parse_gres_flags(conf_text(pair, ""));
        unsigned asked = flags & (CONF_FLAGS_ENV | CONF_FLAG_NO_ENV);
        if (lint->release < 2302)
            flags = asked;
        if (asked == 0 && (!pair || lint->release != 2411)) { /* 24.11 compares any Flags */
            if (strcasecmp(device->name, "gpu") != 0)
                continue;
            flags = ALL_BY_DEFAULT;
        } else if (follows && flags != before) {
            lint_error(lint, RULE_BAD_LINKS_OR_FILES, .pair = pair, .nodes = view->nodes,
                       .base.text = "The node's line before this one has other Flags, so "
                                    "slurmd does not start.",
                       .says = "does not match env flags for previous GRES of same node and name",
                       .base.advice =
                           "Give the same Flags to all of a node's lines for a resource.");
        }
        name = device->name;
        before = flags;
    }
}

void lint_gpu_lines(struct lint *lint, const struct node_view *view)
{
    if (!lint_knows_gres(lint, "gpu"))
        return;
    check_files(lint, view);
    if (!view->autodetects)
        check_links(lint, view);
    if (lint->release >= 2108)
        check_flags(lint, view);
}
