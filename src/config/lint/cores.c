/* R19 to R21 and R33: which cores a node's GPUs are tied to. */
#include "config/lint/parts.h"

static const char *cores_of_socket(const struct lint *lint, const struct conf_group *group,
                                   unsigned socket)
{
    return conf_socket_cores(lint->arena, socket, group->cores);
}

static unsigned count_members(const bool *members, unsigned count)
{
    unsigned found = 0;

    for (unsigned i = 0; i < count; i++)
        found += members[i];
    return found;
}

static void report_threads(struct lint *lint, const struct node_view *view,
                           const struct conf_device *device)
{
    const struct conf_group *group = view->node->group;
    const char *text = device->cores->value;
    unsigned total = group->sockets * group->cores;
    unsigned socket = (unsigned)(text_take_number(&text).value / group->cores % group->sockets);

    lint_report(
        lint, lint->release >= 2411 ? view->severity : LINT_WARNING, RULE_CORES_OUT_OF_RANGE,
        .pair = device->cores, .nodes = view->nodes, .kind = lint_text(lint, "%u", total),
        .text = lint_text(lint,
                          "The node's cores are 0 to %u, numbered socket by socket and without "
                          "threads. These are not among them, so Slurm ignores them, and from "
                          "24.11 on drains the node.",
                          total - 1),
        .says = lint_text(lint, "invalid GRES core specification (%.60s) on node %s",
                          device->cores->value, view->node->name),
        .advice = "Name the cores of the GPU's socket; 'gpuward plan' on the node finds them.",
        .fix =
            conf_edit_replace(lint->arena, device->cores,
                              lint_text(lint, "Cores=%s", cores_of_socket(lint, group, socket))));
}

static void check_boundaries(struct lint *lint, const struct node_view *view,
                             const struct conf_device *device, const bool *members)
{
    const struct conf_group *group = view->node->group;
    unsigned total = count_members(members, group->sockets * group->cores);

    for (unsigned socket = 0; socket < group->sockets && total < group->sockets * group->cores;
         socket++) {
        unsigned here = count_members(members + socket * group->cores, group->cores),
                 since = here < group->cores ? 2411 : 2511;

        if (here == 0 || (here == group->cores && here == total))
            continue;
        lint_report(
            lint, lint->release >= since ? view->severity : LINT_NOTE, RULE_CORES_NOT_A_SOCKET,
            .pair = device->cores, .nodes = view->nodes,
            .text = lint_text(lint, "The GPU is tied to %s. From %s on, that drains the node.",
                              since == 2411 ? "part of a socket" : "several sockets but not all",
                              conf_release_name(since).text),
            .says = lint_text(lint,
                              "GRES core specification %.60s for node %s doesn't match socket "
                              "boundaries. (Socket %u is cores %u-%u)",
                              device->cores->value, view->node->name, socket, socket * group->cores,
                              (socket + 1) * group->cores - 1),
            .fix = lint_with(lint, device->cores, cores_of_socket(lint, group, socket)));
        return;
    }
}

/* Slurm hands each GPU the lowest of its cores that are still free.  False if they run out. */
static bool restrict_cores(const bool *members, bool *taken, unsigned total, uint64_t wanted)
{
    for (unsigned i = 0; i < total && wanted > 0; i++) {
        wanted -= members[i] && !taken[i];
        taken[i] |= members[i];
    }
    return wanted == 0;
}

static void check_restricted(struct lint *lint, const struct node_view *view, bool any_tied,
                             bool enough)
{
    const struct conf_pair *pair = conf_get(view->node->group->line, "RestrictedCoresPerGPU");
    const struct conf_group *group = view->node->group;
    const char *name = view->node->name;
    /* With a type or shares, Slurm has a record for each GPU, and takes that for a topology. */
    bool tolerated = conf_gres_count(group->gres, "gpu", "") == 0 ||
                     lint_knows_gres(lint, "shard") || lint_knows_gres(lint, "mps");

    if (conf_number(pair, 0) == 0 || lint->release < 2405)
        return;
    if (group->gpus == 0)
        lint_error(lint, RULE_BAD_RESTRICTED_CORES, .pair = pair, .nodes = view->nodes,
                   .text = "The node has no GPU to keep cores for, so it is drained.",
                   .advice = "Set it only for GPU nodes.", .fix = lint_without(lint, pair),
                   .says = lint_text(lint, "RestrictedCoresPerGPU=%s but no gpus on node %s",
                                     pair->value, name));
    else if (!enough ||
             pair->number * MIN(group->gpus, UINT16_MAX) > (uint64_t)group->sockets * group->cores)
        lint_error(
            lint, RULE_BAD_RESTRICTED_CORES, .pair = pair, .nodes = view->nodes,
            .advice = "Lower it.",
            .text = lint_text(
                lint, "The GPUs' sockets do not have %s cores for each, so the node is drained.",
                pair->value),
            .says = lint_text(lint, "RestrictedCoresPerGPU: We can't restrict %s core(s) per gpu.",
                              pair->value));
    else if (!any_tied && !view->autodetects && view->devices.count > 0)
        lint_report(
            lint, tolerated ? LINT_WARNING : view->severity, RULE_BAD_RESTRICTED_CORES,
            .pair = pair, .nodes = view->nodes,
            .text = tolerated ? "No GPU has Cores in gres.conf, so Slurm keeps no core."
                              : "No GPU has Cores in gres.conf, so Slurm cannot choose cores to "
                                "keep, and the node is drained.",
            .advice = "Add Cores= to each GPU's line.",
            .says = lint_text(
                lint,
                "RestrictedCoresPerGPU=%s but the gpus given don't have any topology on node %s.",
                pair->value, name));
}

void lint_cores(struct lint *lint, const struct node_view *view)
{
    static bool members[UINT16_MAX], taken[UINT16_MAX];
    const struct conf_group *group = view->node->group;
    const struct conf_device *tied = NULL, *loose = NULL;
    uint64_t total = (uint64_t)group->sockets * group->cores,
             kept = conf_number(conf_get(group->line, "RestrictedCoresPerGPU"), 0);
    bool enough = true;

    if (group->sockets == 0 || group->cores == 0 || total > UINT16_MAX)
        return;
    memset(taken, 0, total);
    list_each (device, view->devices) {
        if (strcasecmp(device->name, "gpu") != 0 || group->gpus == 0)
            continue;
        *(device->cores ? &tied : &loose) = device;
        if (device->cores && !conf_parse_ranges(device->cores->value, members, total)) {
            report_threads(lint, view, device);
        } else if (device->cores) {
            check_boundaries(lint, view, device, members);
            enough &= restrict_cores(members, taken, (unsigned)total,
                                     MIN(kept, UINT16_MAX) * device->count);
        }
    }
    if (tied && loose && !view->autodetects)
        lint_warning(lint, RULE_CORES_ON_SOME_GPUS, .line = loose->line, .nodes = view->nodes,
                     .text = "This GPU line has no Cores but another has, so Slurm takes these "
                             "GPUs to be near every core.",
                     .says = lint_text(
                         lint,
                         "gres/gpu: has CPUs configured for only some of the records on node %s",
                         view->node->name));
    check_restricted(lint, view, tied != NULL, enough);
}
