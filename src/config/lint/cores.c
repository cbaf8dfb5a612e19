/* This file checks which cores a node's GPUs are tied to, and which are kept for them. */
#include "config/lint/parts.h"

#include <ctype.h>

#include "config/sharing.h"

static unsigned count_members(const bool *members, unsigned count)
{
    unsigned found = 0;

    for (unsigned i = 0; i < count; i++)
        if (members[i])
            found++;
    return found;
}

/* Set *socket to the one whose threads the Cores= names, and return true if there is just one.
 * Linux numbers threads in one of two ways: all cores' first threads and then their second, or core
 * by core. */
static bool find_meant_socket(const struct conf_group *group, const char *list, unsigned *socket)
{
    static bool listed[UINT16_MAX];
    unsigned total = group->sockets * group->cores;
    unsigned threads = total * group->threads;
    struct sharing_range by_turn = {0};
    struct sharing_range by_core = {0};

    *socket = 0;
    if (group->sockets == 1)
        return true;
    if (threads > UINT16_MAX || !conf_parse_ranges(list, listed, threads))
        return false;

    /* Sockets are counted from 1 here, since a range of zeros is empty. */
    for (unsigned i = 0; i < threads; i++) {
        if (!listed[i])
            continue;
        by_turn = sharing_widen(by_turn, i % total / group->cores + 1);
        by_core = sharing_widen(by_core, i / group->threads / group->cores + 1);
    }
    if (by_turn.least != by_turn.most)
        by_turn = by_core;
    *socket = (unsigned)by_turn.least - 1;
    return by_turn.least == by_turn.most;
}

/* Report a Cores= that is no list of the node's cores, most likely because it numbers threads. */
static void report_out_of_range(struct lint *lint, const struct node_view *view,
                                const struct conf_device *device)
{
    const struct conf_group *group = view->node->group;
    unsigned total = group->sockets * group->cores;
    enum severity severity = SEVERITY_WARN;
    const char *fix = NULL;
    unsigned socket;

    if (find_meant_socket(group, device->cores->value, &socket)) {
        const char *cores = conf_socket_cores(lint->arena, socket, group->cores);

        fix = conf_edit_replace(lint->arena, device->cores, lint_text(lint, "Cores=%s", cores));
    }
    if (lint->release >= 2411)
        severity = view->severity;
    lint_report_topology(
        lint, view, severity, RULE_CORES_OUT_OF_RANGE, .pair = device->cores, .nodes = view->nodes,
        .kind = lint_text(lint, "%u", total),
        .base.text =
            lint_text(lint,
                      "The node's cores are 0 to %u, numbered socket by socket and without "
                      "threads. These are not among them, so Slurm ignores them, and from "
                      "24.11 on drains the node.",
                      total - 1),
        .says = lint_text(lint, "invalid GRES core specification (%.60s) on node %s",
                          device->cores->value, view->node->name),
        .base.advice = "Name the cores of the GPU's socket; 'gpuward plan' on the node finds them.",
        .fix = fix);
}

/* Report that the GPU is tied to `what`, which starts in `socket`, and which Slurm refuses from the
 * release `since`.  `is_meant` says that the GPU is surely near that socket. */
static void report_boundary(struct lint *lint, const struct node_view *view,
                            const struct conf_device *device, unsigned socket, const char *what,
                            unsigned since, bool is_meant)
{
    unsigned cores = view->node->group->cores;
    enum severity severity = SEVERITY_OK;
    const char *fix = NULL;

    if (is_meant)
        fix = lint_with(lint, device->cores, conf_socket_cores(lint->arena, socket, cores));
    if (lint->release >= since)
        severity = view->severity;
    lint_report_topology(
        lint, view, severity, RULE_CORES_NOT_A_SOCKET, .pair = device->cores, .nodes = view->nodes,
        .base.text = lint_text(lint, "The GPU is tied to %s. From %s on, that drains the node.",
                               what, conf_release_name(since).text),
        .says = lint_text(lint,
                          "GRES core specification %.60s for node %s doesn't match socket "
                          "boundaries. (Socket %u is cores %u-%u)",
                          device->cores->value, view->node->name, socket, socket * cores,
                          (socket + 1) * cores - 1),
        .fix = fix);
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
        if (here < group->cores || total % group->cores != 0)
            report_boundary(lint, view, device, socket, "part of a socket", 2411, here == total);
        else if (here < total)
            report_boundary(lint, view, device, socket, "several sockets but not all", 2511, true);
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

/* Return true if `members` marks one whole socket of a node of this shape, or all of them. */
static bool is_whole(const bool *members, unsigned sockets, unsigned cores)
{
    unsigned total = count_members(members, sockets * cores);

    for (unsigned socket = 0; socket < sockets; socket++)
        if (total == cores && count_members(members + socket * cores, cores) == cores)
            return true;
    return total == sockets * cores;
}

bool lint_cores_fit(const struct node_view *view, unsigned sockets, unsigned cores)
{
    static bool members[UINT16_MAX];
    const struct conf_group *group = view->node->group;

    if (sockets == group->sockets && cores == group->cores)
        return true;
    if ((uint64_t)sockets * cores > UINT16_MAX)
        return false;
    list_each (device, view->devices) {
        if (!device->cores || group->gpus == 0)
            continue;
        if (!conf_parse_ranges(device->cores->value, members, sockets * cores) ||
            !is_whole(members, sockets, cores))
            return false;
    }
    return true;
}

bool lint_can_restrict(const struct lint *lint, const struct conf_node *node, unsigned kept)
{
    static bool members[UINT16_MAX], taken[UINT16_MAX];
    const struct conf_group *group = node->group;
    struct conf_devices devices = conf_devices_of(lint->conf, node);
    uint64_t total = (uint64_t)group->sockets * group->cores;
    uint64_t tied = 0;

    /* Slurm passes over the system's cores, and the rest may then be too few. */
    if (lint->release < 2405 || total > UINT16_MAX ||
        conf_get_either(group->line, "CoreSpecCount", "CPUSpecList"))
        return false;
    memset(taken, 0, total);
    list_each (device, devices) {
        if (strcasecmp(device->name, "gpu") != 0 || !device->cores)
            continue;
        if (!conf_parse_ranges(device->cores->value, members, total) ||
            !restrict_cores(members, taken, (unsigned)total, kept * device->count))
            return false;
        tied += device->count;
    }

    /* The driver may place all GPUs on one socket. */
    if (tied == 0 && conf_autodetect_of(lint->conf, node))
        return group->gpus * kept <= group->cores;
    return tied == group->gpus;
}

/* Return the node's line without RestrictedCoresPerGPU, also if it inherits that. */
static const char *unrestricted(const struct lint *lint, const struct conf_line *line)
{
    if (conf_inherited(line, "RestrictedCoresPerGPU"))
        return conf_edit_set(lint->arena, line->text, "RestrictedCoresPerGPU", "0");
    return conf_edit_drop(lint->arena, line->text, "RestrictedCoresPerGPU");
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
        lint_error(lint, RULE_BAD_RESTRICTED_CORES, .pair = conf_own(group->line, pair->key->name),
                   .line = group->line, .nodes = view->nodes,
                   .base.text = "The node has no GPU to keep cores for, so it is drained.",
                   .base.advice = "Set it only for GPU nodes.",
                   .fix = unrestricted(lint, group->line),
                   .says = lint_text(lint, "RestrictedCoresPerGPU=%s but no gpus on node %s",
                                     pair->value, view->node->name));
    else if (!enough || (view->autodetects && wanted > (uint64_t)group->sockets * group->cores))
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

/* Return the list of cores that Slurm makes of a Cores= with a slip in it.  It skips letters, takes
 * a missing number for 0, and gets nothing from a range that runs backwards. */
static const char *as_slurm_reads(const struct lint *lint, const char *text)
{
    struct texts ranges = arena_split(lint->arena, text);
    struct buf list = {0};

    list_each (range, ranges) {
        struct reading low = {0};
        uint64_t high = 0;

        for (const char *at = range; *at; at++) {
            if (*at == '-') {
                low = reading_of(high);
                high = 0;
            } else if (isdigit((unsigned char)*at)) {
                high = MIN(high * 10 + (uint64_t)(*at - '0'), UINT32_MAX);
            }
        }
        if (list.size > 0 && low.value <= high)
            buf_puts(&list, ",");
        if (low.known && low.value <= high)
            buf_printf(&list, "%" PRIu64 "-", low.value);
        if (low.value <= high)
            buf_printf(&list, "%" PRIu64, high);
    }
    return arena_take(lint->arena, &list);
}

/* Mark the device's cores, and report a slip in how they are written.  Return false if they are not
 * among the node's `total`. */
static bool read_cores(struct lint *lint, const struct conf_device *device, bool *members,
                       size_t total)
{
    const char *text = device->cores->value;

    if (!text_ends_with(text, "-") && conf_parse_ranges(text, members, total))
        return true;

    const char *taken = as_slurm_reads(lint, text);
    if (strchr(text, ':') || !conf_parse_ranges(taken, members, total))
        return false;
    lint_warning(lint, RULE_BAD_VALUE, .pair = device->cores,
                 .base.text =
                     lint_text(lint, "Slurm reads '%.60s' as the cores '%.60s'.", text, taken),
                 .base.advice = "Write numbers and ranges, such as 0-7,16-23.");
    return true;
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
        if (strcasecmp(device->name, "gpu") != 0 || group->gpus == 0 ||
            !lint_knows_gres(lint, "gpu"))
            continue;
        if (!device->cores) {
            untied = device;
            continue;
        }
        any_tied = true;
        if (!read_cores(lint, device, members, total)) {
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
