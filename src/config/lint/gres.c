/* R12 to R18, R22 and R25: whether a node's Gres= and its lines of gres.conf agree. */
#include "config/lint/parts.h"

#define UNLESS_FOREIGN " That is, if this gres.conf is not just another node's own."

/* One node's lines for one resource. */
struct listing {
    const struct node_view *view;
    const char *name;
    const struct conf_pair *gres; /* NULL if the node has none */
    const struct conf_device *first, *last;
    uint64_t promised, count;
};

static bool is_named(const struct conf_device *device, const char *name)
{
    return strcasecmp(device->name, name) == 0;
}

static const char *too_few(const struct lint *lint, const struct listing *listing, uint64_t found)
{
    return lint_text(lint,
                     "gres/%s count reported lower than configured (%" PRIu64 " < %" PRIu64 ")",
                     listing->name, found, listing->promised);
}

static const char *if_shared(const struct node_view *view)
{
    return view->severity == LINT_ERROR ? "" : UNLESS_FOREIGN;
}

static const char *device_files(const struct lint *lint, uint64_t count)
{
    return count == 1 ? "/dev/nvidia0" : lint_text(lint, "/dev/nvidia[0-%" PRIu64 "]", count - 1);
}

/* False after a fault that stops slurmd. */
static bool check_uniform(struct lint *lint, const struct listing *listing)
{
    const struct conf_device *first = listing->first;
    const struct node_view *view = listing->view;

    list_each (device, view->devices) {
        if (device == first || !is_named(device, listing->name))
            continue;

        const char *key = !device->file != !first->file   ? "File"
                          : !device->type != !first->type ? "Type="
                                                          : NULL;
        if (key)
            lint_error(
                lint, RULE_MIXED_ENTRIES, .line = device->line, .nodes = view->nodes,
                .text = lint_text(
                    lint, "Only some of the node's %s lines have a %.4s, so slurmd does not start.",
                    listing->name, key),
                .says = lint_text(
                    lint,
                    "gres.conf for %s, some records have \"%s\" specification while others do not",
                    listing->name, key));
        else if (!device->file && !device->type)
            lint_error(lint, RULE_MIXED_ENTRIES, .line = device->line, .nodes = view->nodes,
                       .advice = "Keep one line, with the sum as its Count.",
                       .text = lint_text(lint,
                                         "The node has two %s lines with neither File nor Type, so "
                                         "slurmd does not start.",
                                         listing->name),
                       .says =
                           lint_text(lint, "gres.conf duplicate records for %s", listing->name));
        if (key || (!device->file && !device->type))
            return false;
    }
    return true;
}

static void check_gpu_files(struct lint *lint, const struct node_view *view)
{
    struct namemap owners = {0};
    size_t lines = 0;

    list_each (device, view->devices)
        lines +=
            device->file && (device->files.count == 1 || !strchr(device->file->value, ',')) ? 1 : 2;
    if (lines < 2)
        return;
    list_each (device, view->devices)
        list_each (file, device->files)
            if (is_named(device, "gpu") && !conf_own(device->line, "MultipleFiles") &&
                namemap_claim(lint->arena, &owners, file, device))
                lint_warning(
                    lint, RULE_BAD_DEVICE_COUNT, .pair = device->file, .nodes = view->nodes,
                    .kind = "twice", .advice = "List each device once.",
                    .text = lint_text(
                        lint, "%.100s is listed twice, so two jobs can be given the same GPU.",
                        file),
                    .says = lint_text(lint, "gpu duplicate device file name (%.100s)", file));
    list_each (device, view->devices)
        list_each (file, device->files)
            if (conf_gres_is_share(device->name) && !view->autodetects && owners.count > 0 &&
                !namemap_get(&owners, file))
                lint_report(
                    lint, view->severity, RULE_BAD_SHARED_GRES, .pair = device->file,
                    .nodes = view->nodes, .kind = "stranger",
                    .advice = "Name the file of one of the node's GPUs.",
                    .text = lint_text(lint,
                                      "%.100s is none of the node's GPUs, so its shares are "
                                      "dropped and the node is drained.",
                                      file),
                    .says = lint_text(lint,
                                      "Discarding gres/'shared' configuration (File=%.100s) "
                                      "without matching gres/'sharing' record",
                                      file));
}

/* A file whose lines all name one node, where the nodes are not alike, may be that node's own. */
static bool may_be_one_nodes_own(const struct lint *lint)
{
    const struct conf_node *owner = NULL;

    list_each (device, lint->conf->devices) {
        if (device->nodes.count != 1 || (owner && device->nodes.items[0] != owner))
            return false;
        owner = device->nodes.items[0];
    }
    return owner && lint->gpu_nodes_differ &&
           !conf_mentions(lint->conf, "SlurmctldParameters", "enable_configless");
}

static void report_unlisted(struct lint *lint, const struct listing *listing)
{
    const struct conf_file *file = lint->conf->files[GRES_CONF];
    const struct node_view *view = listing->view;
    const char *type = NULL;

    list_each (gres, view->node->group->gres)
        type = strcmp(gres->name, "gpu") == 0 ? gres->type : type;

    const char *text = "There is no gres.conf here. A GPU node that has none of its own finds no "
                       "GPU, and is drained.";
    bool certain = file->text && !may_be_one_nodes_own(lint);
    if (file->text)
        text = lint_text(lint,
                         "gres.conf has neither a line nor AutoDetect for the node's GPUs, so "
                         "slurmd finds none and the node is drained.%s",
                         certain ? "" : UNLESS_FOREIGN);
    lint_report(lint, error_if(certain), RULE_GPUS_UNLISTED, .pair = listing->gres,
                .nodes = view->nodes, .says = too_few(lint, listing, 0), .add_to = file,
                .text = text,
                .fix = lint_text(lint, "NodeName=%s Name=gpu%s%s File=%s",
                                 conf_line_name(view->node->group->line), type ? " Type=" : "",
                                 type ?: "", device_files(lint, listing->promised)));
}

static uint64_t count_of_type(const struct listing *listing, const char *type)
{
    uint64_t count = 0;

    list_each (device, listing->view->devices)
        if (is_named(device, listing->name) && strcmp(device->type ?: "", type) == 0)
            count += device->count;
    return count;
}

/* The controller minds the case of a type. */
static bool is_promised(struct conf_gres_list list, const char *name, const char *type)
{
    list_each (gres, list)
        if (strcmp(gres->name, name) == 0 && strcmp(gres->type ?: "", type) == 0)
            return true;
    return false;
}

/* False if it reported one.  Without a type in slurm.conf, any in gres.conf will do. */
static bool check_types(struct lint *lint, const struct listing *listing)
{
    const struct node_view *view = listing->view;
    struct conf_gres_list list = view->node->group->gres;

    for (size_t i = 0; i < MIN(list.count, LINT_MAX_PAIRS); i++) {
        const struct conf_gres *gres = list.items[i];

        if (!gres->type || !is_named(listing->first, gres->name))
            continue;

        uint64_t found = count_of_type(listing, gres->type),
                 promised = conf_gres_count(list, gres->name, gres->type);
        const struct conf_device *odd = NULL;
        list_each (device, view->devices)
            if (!odd && is_named(device, gres->name) &&
                !is_promised(list, gres->name, device->type ?: ""))
                odd = device;
        if (found >= promised || (!odd && found == listing->count))
            continue;
        if (odd)
            lint_report(lint, view->severity, RULE_TYPES_DISAGREE,
                        .pair = conf_own(odd->line, "Type"), .line = odd->line,
                        .nodes = view->nodes,
                        .text = lint_text(lint,
                                          "slurm.conf calls the type %s, but here it is %s, so "
                                          "these are not counted and the node is drained.%s",
                                          gres->type, odd->type ?: "not given", if_shared(view)),
                        .says = too_few(lint, listing, found),
                        .fix = conf_edit_set(lint->arena, odd->line->text, "Type", gres->type),
                        .advice = "Use one spelling.");
        else
            lint_report(lint, view->severity, RULE_TOO_FEW_DEVICES, .pair = listing->gres,
                        .nodes = view->nodes,
                        .says = too_few(lint, listing, rise(promised - found, listing->promised)),
                        .text = lint_text(lint,
                                          "Gres promises %" PRIu64
                                          " of type %s but gres.conf lists %" PRIu64
                                          ", so the node is drained.%s",
                                          promised, gres->type, found, if_shared(view)));
        return false;
    }
    return true;
}

/* The node's line with the count that gres.conf has, where that is one plain entry. */
static const char *with_count(const struct lint *lint, const struct listing *listing)
{
    const struct conf_group *group = listing->view->node->group;
    const char *type = group->gres.count == 1 ? group->gres.items[0]->type : listing->first->type;

    if (group->gres.count > 1 || group->nodes.count > 1 ||
        (group->gres.count == 1 && listing->promised == 0))
        return NULL;
    return conf_edit_set(lint->arena, group->line->text, "Gres",
                         lint_text(lint, "%s:%s%s%" PRIu64, listing->name, type ?: "",
                                   type ? ":" : "", listing->count));
}

static void check_count(struct lint *lint, const struct listing *listing)
{
    const struct node_view *view = listing->view;
    const struct conf_line *line = view->node->group->line;
    const struct conf_pair *own = conf_own(line, "Gres");

    if (listing->count < listing->promised && !view->autodetects)
        lint_report(lint, view->severity, RULE_TOO_FEW_DEVICES, .pair = own, .line = line,
                    .nodes = view->nodes, .says = too_few(lint, listing, listing->count),
                    .fix = with_count(lint, listing),
                    .text = lint_text(lint,
                                      "Gres promises %" PRIu64 " of %s but gres.conf lists %" PRIu64
                                      ", so the node is drained.%s",
                                      listing->promised, listing->name, listing->count,
                                      if_shared(view)),
                    .advice = lint_text(lint, "Add the others after %s, or promise fewer.",
                                        lint_place(lint, listing->last->line)));
    else if (listing->count > listing->promised)
        lint_warning(
            lint, RULE_UNUSED_DEVICES, .pair = own, .line = line, .nodes = view->nodes,
            .fix = with_count(lint, listing),
            .text = lint_text(lint,
                              "gres.conf lists %" PRIu64 " of %s but Gres promises %" PRIu64
                              ", so no job gets the rest.%s",
                              listing->count, listing->name, listing->promised, if_shared(view)),
            .says = "more configured than expected in slurm.conf. Ignoring extra GRES.");
}

static const char *scoped_to_gpu_nodes(const struct lint *lint, const struct conf_line *line)
{
    struct conf_nodes nodes = {0};

    list_each (node, lint->conf->nodes)
        if (node->group->gpus > 0)
            list_add(lint->arena, nodes, node);
    return lint_text(lint, "NodeName=%s %s", conf_fold_nodes(lint->arena, nodes), line->text);
}

static void report_unscoped(struct lint *lint, const struct listing *listing)
{
    lint->scoped_line = lint->scoped_line ?: scoped_to_gpu_nodes(lint, listing->first->line);
    lint_warning(
        lint, RULE_DEVICE_ABSENT, .line = listing->first->line, .nodes = listing->view->nodes,
        .fix = lint->scoped_line,
        .text = "A line without NodeName is for every node that reads this file. If nodes without "
                "GPUs do, their slurmd does not start.",
        .says = lint_text(lint, "can't stat gres.conf file %s", listing->first->files.items[0]),
        .advice = "Start each line with NodeName=.");
}

static void check_listing(struct lint *lint, const struct listing *listing)
{
    const struct node_view *view = listing->view;
    const struct conf_device *first = listing->first;
    bool is_gpu = strcasecmp(listing->name, "gpu") == 0;

    if (!first) {
        if (is_gpu && listing->promised > 0 && !view->autodetects)
            report_unlisted(lint, listing);
    } else if (!check_uniform(lint, listing) || !(first->file || is_gpu) ||
               (!first->file && view->autodetects)) {
        return; /* Slurm makes up a bare count from slurm.conf */
    } else if (!first->file && listing->promised > 0) {
        lint_report(
            lint, view->severity, RULE_GPU_WITHOUT_FILE, .line = first->line, .nodes = view->nodes,
            .text = "A GPU without File is dropped, so slurmd finds none and the node is drained.",
            .says = lint_text(lint, "Ignoring file-less GPU gpu:%s from final GRES list; then: %s",
                              first->type ?: "(null)", too_few(lint, listing, 0)),
            .fix =
                conf_edit_set(lint->arena, conf_edit_drop(lint->arena, first->line->text, "Count"),
                              "File", device_files(lint, MAX(first->count, 1))));
    } else if (is_gpu && first->for_all && first->files.count > 0 && listing->promised == 0 &&
               lint->first_gpus) {
        report_unscoped(lint, listing);
    } else if (view->autodetects || conf_gres_is_share(listing->name) ||
               check_types(lint, listing)) {
        check_count(lint, listing);
    }
}

void lint_gres(struct lint *lint, const struct node_view *view)
{
    const struct conf_group *group = view->node->group;

    if (lint->conf->incomplete)
        return;
    list_each (name, lint->gres_types) {
        struct listing listing = {view, name, .promised = conf_gres_count(group->gres, name, NULL)};

        list_each (device, view->devices) {
            if (is_named(device, name)) {
                listing.first = listing.first ?: device;
                listing.last = device;
                listing.count += device->count;
            }
        }
        listing.gres = conf_get(group->line, "Gres");
        check_listing(lint, &listing);
    }
    check_gpu_files(lint, view);
}
