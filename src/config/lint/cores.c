/* This file checks which cores a node's GPUs are tied to, and which are kept for them. */
#include "config/lint/parts.h"

static unsigned count_members(const bool *members, unsigned count)
{
    unsigned found = 0;

    for (unsigned i = 0; i < count; i++)
        if (members[i])
            found++;
    return found;
}

/* Report a Cores= that is no list of the node's cores, most likely because it numbers threads. */
static void report_out_of_range(struct lint *lint, const struct node_view *view,
                                const struct conf_device *device)
{
    const struct conf_group *group = view->node->group;
    const char *text = device->cores->value;
    uint64_t first = text_take_number(&text).value;
    unsigned total = group->sockets * group->cores;
    unsigned socket = (unsigned)(first / group->cores % group->sockets);
    const char *pair =
        lint_text(lint, "Cores=%s", conf_socket_cores(lint->arena, socket, group->cores));
    enum severity severity = SEVERITY_WARN;

    if (lint->release >= 2411)
        severity = view->severity;
    lint_report(lint, severity, RULE_CORES_OUT_OF_RANGE, .pair = device->cores,
                .nodes = view->nodes, .kind = lint_text(lint, "%u", total),
                .base.text =
                    lint_text(lint,
                              "The node's cores are 0 to %u, numbered socket by socket and without "
                              "threads. These are not among them, so Slurm ignores them, and from "
                              "24.11 on drains the node.",
                              total - 1),
                .says = lint_text(lint, "invalid GRES core specification (%.60s) on node %s",
                                  device->cores->value, view->node->name),
                .base.advice =
                    "Name the cores of the GPU's socket; 'gpuward plan' on the node finds them.",
                .fix = conf_edit_replace(lint->arena, device->cores, pair));
}

/* Report that the GPU is tied to `what`, which starts in `socket`, and which Slurm refuses from the
 * release `since`. */
static void report_boundary(struct lint *lint, const struct node_view *view,
                            const struct conf_device *device, unsigned socket, const char *what,
                            unsigned since)
{
    unsigned cores = view->node->group->cores;
    enum severity severity = SEVERITY_OK;

    if (lint->release >= since)
        severity = view->severity;
    lint_report(
        lint, severity, RULE_CORES_NOT_A_SOCKET, .pair = device->cores, .nodes = view->nodes,
        .base.text = lint_text(lint, "The GPU is tied to %s. From %s on, that drains the node.",
                               what, conf_release_name(since).text),
        .says = lint_text(lint,
                          "GRES core specification %.60s for node %s doesn't match socket "
                          "boundaries. (Socket %u is cores %u-%u)",
                          device->cores->value, view->node->name, socket, socket * cores,
                          (socket + 1) * cores - 1),
        .fix = lint_with(lint, device->cores, conf_socket_cores(lint->arena, socket, cores)));
}

/* Report a GPU whose cores, which `members` marks, are neither one whole socket nor all of them. */
static void check_boundaries(struct lint *lint, const struct node_view *view,
                             const struct conf_device *device, const bool *members)
{
    const struct conf_group *group = view->node->group;
    unsigned total = count_members(members, group->sockets * group->cores);

    if (total == group->sockets * group->cores)
        return;
    for (unsigned socket = 0; socket < group->sockets; socket++) {
        unsigned here = count_members(members + socket * group->cores, group->cores);

        if (here == 0)
            continue;
        if (here < group->cores)
            report_boundary(lint, view, device, socket, "part of a socket", 2411);
        else if (here < total)
            report_boundary(lint, view, device, socket, "several sockets but not all", 2511);
        return;
    }
}

/* Mark `wanted` more of a GPU's cores as taken: the lowest that are still free, as Slurm does.
 * Return false if they run out. */
static bool restrict_cores(const bool *members, bool *taken, unsigned total, uint64_t wanted)
{
    for (unsigned i = 0; i < total && wanted > 0; i++) {
        if (members[i] && !taken[i]) {
            taken[i] = true;
            wanted--;
        }
    }
    return wanted == 0;
}

/* Report RestrictedCoresPerGPU, which is `pair`, on a node none of whose GPUs has Cores=. */
static void report_no_topology(struct lint *lint, const struct node_view *view,
                               const struct conf_pair *pair)
{
    bool has_types = conf_gres_count(view->node->group->gres, "gpu", "") == 0;
    bool has_shares = lint_knows_gres(lint, "shard") || lint_knows_gres(lint, "mps");
    struct lint_finding finding = {
        .rule = RULE_BAD_RESTRICTED_CORES,
        .base.severity = view->severity,
        .pair = pair,
        .nodes = view->nodes,
        .base.text =
            "No GPU has Cores in gres.conf, so Slurm cannot choose cores to keep, and the node "
            "is drained.",
        .says = lint_text(
            lint, "RestrictedCoresPerGPU=%s but the gpus given don't have any topology on node %s.",
            pair->value, view->node->name),
        .base.advice = "Add Cores= to each GPU's line.",
    };

    /* With a type or shares, Slurm has a record for each GPU, and takes that for a topology. */
    if (has_types || has_shares) {
        finding.base.severity = SEVERITY_WARN;
        finding.base.text = "No GPU has Cores in gres.conf, so Slurm keeps no core.";
    }
    lint_add(lint, finding);
}

/* Report a RestrictedCoresPerGPU that cannot be met.  `any_tied` says whether some GPU has Cores=,
 * and `enough` whether each such GPU has enough of them. */
static void check_restricted(struct lint *lint, const struct node_view *view, bool any_tied,
                             bool enough)
{
    const struct conf_group *group = view->node->group;
    const struct conf_pair *pair = conf_get(group->line, "RestrictedCoresPerGPU");

    if (conf_number(pair, 0) == 0 || lint->release < 2405)
        return;

    uint64_t wanted = pair->number * MIN(group->gpus, UINT16_MAX);
    if (group->gpus == 0)
        lint_error(lint, RULE_BAD_RESTRICTED_CORES, .pair = pair, .nodes = view->nodes,
                   .base.text = "The node has no GPU to keep cores for, so it is drained.",
                   .base.advice = "Set it only for GPU nodes.", .fix = lint_without(lint, pair),
                   .says = lint_text(lint, "RestrictedCoresPerGPU=%s but no gpus on node %s",
                                     pair->value, view->node->name));
    else if (!enough || wanted > (uint64_t)group->sockets * group->cores)
        lint_error(
            lint, RULE_BAD_RESTRICTED_CORES, .pair = pair, .nodes = view->nodes,
            .base.advice = "Lower it.",
            .base.text = lint_text(
                lint, "The GPUs' sockets do not have %s cores for each, so the node is drained.",
                pair->value),
            .says = lint_text(lint, "RestrictedCoresPerGPU: We can't restrict %s core(s) per gpu.",
                              pair->value));
    else if (!any_tied && !view->autodetects && view->devices.count > 0)
        report_no_topology(lint, view, pair);
}

void lint_cores(struct lint *lint, const struct node_view *view)
{
    static bool members[UINT16_MAX], taken[UINT16_MAX];
    const struct conf_group *group = view->node->group;
    const struct conf_device *untied = NULL; /* the last GPU line without Cores= */
    uint64_t total = (uint64_t)group->sockets * group->cores;
    uint64_t kept = conf_number(conf_get(group->line, "RestrictedCoresPerGPU"), 0);
    bool any_tied = false;
    bool enough = true;

    if (group->sockets == 0 || group->cores == 0 || total > UINT16_MAX)
        return;
    memset(taken, 0, total);
    list_each (device, view->devices) {
        if (strcasecmp(device->name, "gpu") != 0 || group->gpus == 0)
            continue;
        if (!device->cores) {
            untied = device;
            continue;
        }
        any_tied = true;
        if (!conf_parse_ranges(device->cores->value, members, total)) {
            report_out_of_range(lint, view, device);
            continue;
        }
        check_boundaries(lint, view, device, members);
        if (!restrict_cores(members, taken, (unsigned)total, MIN(kept, UINT16_MAX) * device->count))
            enough = false;
    }
    if (any_tied && untied && !view->autodetects)
        lint_warning(
            lint, RULE_CORES_ON_SOME_GPUS, .line = untied->line, .nodes = view->nodes,
            .base.text = "This GPU line has no Cores but another has, so Slurm takes these "
                         "GPUs to be near every core.",
            .says = lint_text(
                lint, "gres/gpu: has CPUs configured for only some of the records on node %s",
                view->node->name));
    check_restricted(lint, view, any_tied, enough);
}
