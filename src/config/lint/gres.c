/* This file checks whether a node's Gres= and its lines of gres.conf agree. */
#include "config/lint/parts.h"

#define UNLESS_FOREIGN " That is, if this gres.conf is not just another node's own."

/* One node's lines of gres.conf for one resource. */
struct gres_listing {
    const struct node_view *view;
    const char *name;
    const struct conf_pair *gres;           /* the node's Gres=, or NULL */
    const struct conf_device *first, *last; /* NULL if there is no line */
    uint64_t promised;                      /* by Gres= */
    uint64_t count;                         /* by the lines */
};

static bool is_named(const struct conf_device *device, const char *name)
{
    return strcasecmp(device->name, name) == 0;
}

/* Return what Slurm logs when slurmd finds only `found` of the resource. */
static const char *too_few(const struct lint *lint, const struct gres_listing *listing,
                           uint64_t found)
{
    return lint_text(lint,
                     "gres/%s count reported lower than configured (%" PRIu64 " < %" PRIu64 ")",
                     listing->name, found, listing->promised);
}

/* Return a sentence to end a finding with if gres.conf may be another node's, and otherwise "". */
static const char *if_foreign(const struct node_view *view)
{
    if (view->severity == SEVERITY_FAIL)
        return "";
    return UNLESS_FOREIGN;
}

/* Return the value of File= for the first `count` NVIDIA GPUs. */
static const char *device_files(const struct lint *lint, uint64_t count)
{
    if (count == 1)
        return "/dev/nvidia0";
    return lint_text(lint, "/dev/nvidia[0-%" PRIu64 "]", count - 1);
}

/* Report that only one of `device` and the first line has `key`, which Slurm's message spells as
 * `logged`. */
static void report_mixed(struct lint *lint, const struct gres_listing *listing,
                         const struct conf_device *device, const char *key, const char *logged)
{
    lint_error(
        lint, RULE_MIXED_ENTRIES, .line = device->line, .nodes = listing->view->nodes,
        .base.text =
            lint_text(lint, "Only some of the node's %s lines have a %s, so slurmd does not start.",
                      listing->name, key),
        .says = lint_text(
            lint, "gres.conf for %s, some records have \"%s\" specification while others do not",
            listing->name, logged));
}

/* Report lines that differ in having a File or a Type, or that have neither.  Return false after
 * such a fault, which stops slurmd. */
static bool check_uniform(struct lint *lint, const struct gres_listing *listing)
{
    const struct conf_device *first = listing->first;
    const struct node_view *view = listing->view;

    list_each (device, view->devices) {
        if (device == first || !is_named(device, listing->name))
            continue;
        if ((device->file == NULL) != (first->file == NULL)) {
            report_mixed(lint, listing, device, "File", "File");
            return false;
        }
        if ((device->type == NULL) != (first->type == NULL)) {
            report_mixed(lint, listing, device, "Type", "Type=");
            return false;
        }
        if (!device->file && !device->type) {
            lint_error(
                lint, RULE_MIXED_ENTRIES, .line = device->line, .nodes = view->nodes,
                .base.advice = "Keep one line, with the sum as its Count.",
                .base.text = lint_text(lint,
                                       "The node has two %s lines with neither File nor Type, so "
                                       "slurmd does not start.",
                                       listing->name),
                .says = lint_text(lint, "gres.conf duplicate records for %s", listing->name));
            return false;
        }
    }
    return true;
}

/* Return true if gres.conf may be one node's own: all its lines name that node, the GPU nodes are
 * not alike, and the controller does not hand the file to all. */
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

/* Return true if the node's GPUs seem not to be whole NVIDIA ones, whose files can be guessed. */
static bool has_other_files(const struct node_view *view)
{
    static const char *const marks[] = {"amd",  "radeon", "instinct", "mi1", "mi2", "mi3",
                                        "mi50", "intel",  "pvc",      "mig", "g."};
    const char *gres = conf_text(conf_get(view->node->group->line, "Gres"), "");

    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strcasestr(gres, marks[i]))
            return true;
    return view->machine && view->machine->gpus.count > 0 &&
           !view->machine->gpus.items[0]->is_nvidia;
}

/* Return a line of gres.conf for the GPUs that Gres= promises, or NULL if their files cannot be
 * guessed. */
static const char *line_for_promised(const struct lint *lint, const struct gres_listing *listing)
{
    const struct conf_group *group = listing->view->node->group;
    const char *nodes = conf_line_name(group->line);
    const char *files = device_files(lint, listing->promised);
    const char *type = NULL;

    list_each (gres, group->gres) {
        if (strcmp(gres->name, "gpu") != 0)
            continue;
        if (gres->count != listing->promised || has_other_files(listing->view))
            return NULL;
        type = gres->type;
    }
    if (type)
        return lint_text(lint, "NodeName=%s Name=gpu Type=%s File=%s", nodes, type, files);
    return lint_text(lint, "NodeName=%s Name=gpu File=%s", nodes, files);
}

/* Report GPUs that Gres= promises, but that gres.conf neither lists nor detects. */
static void report_unlisted(struct lint *lint, const struct gres_listing *listing)
{
    const struct conf_file *file = lint->conf->files[GRES_CONF];
    struct lint_finding finding = {
        .rule = RULE_GPUS_UNLISTED,
        .base.severity = SEVERITY_FAIL,
        .pair = conf_own(listing->view->node->group->line, "Gres"),
        .line = listing->view->node->group->line,
        .nodes = listing->view->nodes,
        .base.text = "gres.conf has neither a line nor AutoDetect for the node's GPUs, so "
                     "slurmd finds none and the node is drained.",
        .says = too_few(lint, listing, 0),
        .fix = line_for_promised(lint, listing),
        .add_to = file,
    };

    if (!file->text) {
        finding.base.severity = SEVERITY_WARN;
        finding.base.text =
            "There is no gres.conf here. A GPU node that has none of its own finds no "
            "GPU, and is drained.";
    } else if (may_be_one_nodes_own(lint)) {
        finding.base.severity = SEVERITY_WARN;
        finding.base.text = lint_text(lint, "%s" UNLESS_FOREIGN, finding.base.text);
    }
    lint_add(lint, finding);
}

/* Return how many of the resource the node's lines list with exactly this type. */
static uint64_t count_of_type(const struct gres_listing *listing, const char *type)
{
    uint64_t count = 0;

    list_each (device, listing->view->devices)
        if (is_named(device, listing->name) && strcmp(text_or(device->type, ""), type) == 0)
            count += device->count;
    return count;
}

/* Return true if Gres= has an entry of this name and type.  The controller minds the case of a
 * type. */
static bool is_promised(struct conf_gres_list list, const char *name, const char *type)
{
    list_each (gres, list)
        if (strcmp(gres->name, name) == 0 && strcmp(text_or(gres->type, ""), type) == 0)
            return true;
    return false;
}

/* Report each of the node's lines for the resource whose type Gres= does not name.  `gres` is the
 * entry of which there are only `found`.  Return true if there was such a line. */
static bool report_unpromised(struct lint *lint, const struct gres_listing *listing,
                              const struct conf_gres *gres, uint64_t found)
{
    const struct node_view *view = listing->view;
    bool reported = false;

    list_each (odd, view->devices) {
        const char *fix = NULL;

        if (!is_named(odd, gres->name) ||
            is_promised(view->node->group->gres, gres->name, text_or(odd->type, "")))
            continue;
        if (found + count_of_type(listing, text_or(odd->type, "")) == gres->count)
            fix = conf_edit_set(lint->arena, odd->line->text, "Type", gres->type);
        lint_report(
            lint, view->severity, RULE_TYPES_DISAGREE, .pair = conf_own(odd->line, "Type"),
            .line = odd->line, .nodes = view->nodes,
            .base.text = lint_text(lint,
                                   "slurm.conf calls the type %s, but here it is %s, so "
                                   "these are not counted and the node is drained.%s",
                                   gres->type, text_or(odd->type, "not given"), if_foreign(view)),
            .says = too_few(lint, listing, found), .fix = fix, .base.advice = "Use one spelling.");
        reported = true;
    }
    return reported;
}

/* Report that the lines have too few of the type in `gres`, an entry of Gres=.  Return false if it
 * reported that.  Where all lines have this type, it is left to check_count(). */
static bool check_type(struct lint *lint, const struct gres_listing *listing,
                       const struct conf_gres *gres)
{
    const struct node_view *view = listing->view;
    uint64_t found = count_of_type(listing, gres->type);
    uint64_t promised = conf_gres_count(view->node->group->gres, gres->name, gres->type);

    if (found >= promised)
        return true;
    if (report_unpromised(lint, listing, gres, found))
        return false;
    if (found == listing->count)
        return true;
    lint_report(
        lint, view->severity, RULE_TOO_FEW_DEVICES, .pair = listing->gres, .nodes = view->nodes,
        .says = too_few(lint, listing, rise(promised - found, listing->promised)),
        .base.text = lint_text(lint,
                               "Gres promises %" PRIu64 " of type %s but gres.conf lists %" PRIu64
                               ", so the node is drained.%s",
                               promised, gres->type, found, if_foreign(view)));
    return false;
}

/* Check each type that Gres= names for the resource, and return false once one is reported. Without
 * a type in slurm.conf, any in gres.conf will do. */
static bool check_types(struct lint *lint, const struct gres_listing *listing)
{
    struct conf_gres_list list = listing->view->node->group->gres;

    for (size_t i = 0; i < MIN(list.count, CONF_MAX_ENTRIES); i++) {
        const struct conf_gres *gres = list.items[i];

        if (!gres->type || !is_named(listing->first, gres->name))
            continue;
        if (!check_type(lint, listing, gres))
            return false;
    }
    return true;
}

/* Return true if one entry of Gres= can stand for the lines: they have one type, and no file twice.
 */
static bool is_one_entry(const struct lint *lint, const struct gres_listing *listing)
{
    struct namemap seen = {0};

    if (count_of_type(listing, text_or(listing->first->type, "")) != listing->count)
        return false;
    list_each (device, listing->view->devices) {
        if (!is_named(device, listing->name))
            continue;
        list_each (file, device->files)
            if (namemap_claim(lint->arena, &seen, file, device))
                return false;
    }
    return true;
}

/* Return the node's line with the count that gres.conf has.  Return NULL if the line is for several
 * nodes, if its Gres= has an entry for anything else, or if that count may not be the node's. */
static const char *with_count(const struct lint *lint, const struct gres_listing *listing)
{
    const struct conf_group *group = listing->view->node->group;
    const char *type = listing->first->type;
    const struct machine *machine = listing->view->machine;
    const char *value;

    if (listing->view->severity != SEVERITY_FAIL)
        return NULL;
    if (machine && machine->knows_gpus && machine->gpus.count != listing->count)
        return NULL;
    if (group->gres.count > 1 || group->nodes.count > 1 || conf_gres_is_share(listing->name))
        return NULL;
    if (!is_one_entry(lint, listing))
        return NULL;
    if (group->gres.count == 1) {
        if (listing->promised == 0)
            return NULL;
        type = group->gres.items[0]->type;
    }
    if (type)
        value = lint_text(lint, "%s:%s:%" PRIu64, listing->name, type, listing->count);
    else
        value = lint_text(lint, "%s:%" PRIu64, listing->name, listing->count);
    return conf_edit_set(lint->arena, group->line->text, "Gres", value);
}

/* Report that the lines have fewer or more of the resource than Gres= promises. */
static void check_count(struct lint *lint, const struct gres_listing *listing)
{
    const struct node_view *view = listing->view;
    const struct conf_line *line = view->node->group->line;
    const struct conf_pair *own = conf_own(line, "Gres");

    if (listing->count < listing->promised && !view->autodetects)
        lint_report(lint, view->severity, RULE_TOO_FEW_DEVICES, .pair = own, .line = line,
                    .nodes = view->nodes, .says = too_few(lint, listing, listing->count),
                    .fix = with_count(lint, listing),
                    .base.text = lint_text(
                        lint,
                        "Gres promises %" PRIu64 " of %s but gres.conf lists %" PRIu64
                        ", so the node is drained.%s",
                        listing->promised, listing->name, listing->count, if_foreign(view)),
                    .base.advice = lint_text(lint, "Add the others after %s, or promise fewer.",
                                             lint_place(lint, listing->last->line)));
    else if (listing->count > listing->promised)
        lint_warning(lint, RULE_UNUSED_DEVICES, .pair = own, .line = line, .nodes = view->nodes,
                     .fix = with_count(lint, listing),
                     .base.text = lint_text(
                         lint,
                         "gres.conf lists %" PRIu64 " of %s but Gres promises %" PRIu64
                         ", so no job gets the rest.%s",
                         listing->count, listing->name, listing->promised, if_foreign(view)),
                     .says = "more configured than expected in slurm.conf. Ignoring extra GRES.");
}

/* Add to the finding the edits that start each line without NodeName with one for all GPU nodes. */
static void scope_to_gpu_nodes(const struct lint *lint, struct lint_finding *finding)
{
    struct conf_nodes nodes = {0};

    list_each (node, lint->conf->nodes)
        if (node->group->gpus > 0)
            list_add(lint->arena, nodes, node);

    const char *names = conf_fold_nodes(lint->arena, nodes);
    list_each (device, lint->conf->devices_for_all)
        if (is_named(device, "gpu") || conf_gres_is_share(device->name))
            lint_edit(lint, finding, device->line,
                      lint_text(lint, "NodeName=%s %s", names, device->line->text));
}

/* Report a GPU line without NodeName that reaches a node without GPUs. */
static void report_unscoped(struct lint *lint, const struct gres_listing *listing)
{
    struct lint_finding finding = {
        .rule = RULE_DEVICE_ABSENT,
        .base.severity = SEVERITY_WARN,
        .line = listing->first->line,
        .nodes = listing->view->nodes,
        .base.text =
            "A line without NodeName is for every node that reads this file. If nodes without "
            "GPUs do, their slurmd does not start.",
        .says = lint_text(lint, "can't stat gres.conf file %s", listing->first->files.items[0]),
        .base.advice = "Start each line with NodeName= and the nodes that have its devices.",
    };

    if (!lint->has_scoped_lines && !lint->gpu_nodes_differ)
        scope_to_gpu_nodes(lint, &finding);
    lint->has_scoped_lines = true;
    lint_add(lint, finding);
}

static void report_gpu_without_file(struct lint *lint, const struct gres_listing *listing)
{
    const struct conf_device *first = listing->first;
    bool is_only_line = first == listing->last && (!first->for_all || lint->conf->nodes.count == 1);
    const char *fix = NULL;

    if (is_only_line && !has_other_files(listing->view)) {
        fix = conf_edit_drop(lint->arena, first->line->text, "Count");
        fix = conf_edit_set(lint->arena, fix, "File", device_files(lint, listing->promised));
    }
    lint_report(
        lint, listing->view->severity, RULE_GPU_WITHOUT_FILE, .line = first->line,
        .nodes = listing->view->nodes, .fix = fix,
        .base.text = "A GPU without File is dropped, so slurmd finds none and the node is drained.",
        .says = lint_text(lint, "Ignoring file-less GPU gpu:%s from final GRES list; then: %s",
                          text_or(first->type, "(null)"), too_few(lint, listing, 0)));
}

/* Report the first way, if any, in which a node's lines for a resource fail its Gres=. */
static void check_listing(struct lint *lint, const struct gres_listing *listing)
{
    const struct node_view *view = listing->view;
    const struct conf_device *first = listing->first;
    bool is_gpu = strcasecmp(listing->name, "gpu") == 0;

    if (!first) {
        if (is_gpu && listing->promised > 0 && !view->autodetects)
            report_unlisted(lint, listing);
        return;
    }
    if (!check_uniform(lint, listing))
        return;
    if (conf_gres_is_share(listing->name) && listing->count <= listing->promised)
        return; /* shares.c has what is too few */
    if (!first->file && (!is_gpu || view->autodetects))
        return; /* Slurm makes up a bare count from slurm.conf */
    if (!first->file && listing->promised > 0) {
        report_gpu_without_file(lint, listing);
        return;
    }

    bool lists_gpus_for_all = is_gpu && first->for_all && first->files.count > 0;
    if (lists_gpus_for_all && listing->promised == 0 && lint->first_gpus) {
        report_unscoped(lint, listing);
        return;
    }

    bool types_matter =
        listing->promised > 0 && !view->autodetects && !conf_gres_is_share(listing->name);
    if (types_matter && !check_types(lint, listing))
        return;
    check_count(lint, listing);
}

/* Return what the node's Gres= and its lines of gres.conf say of the resource `name`. */
static struct gres_listing listing_of(const struct node_view *view, const char *name)
{
    const struct conf_group *group = view->node->group;
    struct gres_listing listing = {
        .view = view,
        .name = name,
        .gres = conf_get(group->line, "Gres"),
        .promised = conf_gres_count(group->gres, name, NULL),
    };

    list_each (device, view->devices) {
        if (!is_named(device, name))
            continue;
        if (!listing.first)
            listing.first = device;
        listing.last = device;
        listing.count += device->count;
    }
    return listing;
}

void lint_gres(struct lint *lint, const struct node_view *view)
{
    if (lint->conf->incomplete)
        return;
    list_each (name, lint->gres_types) {
        struct gres_listing listing = listing_of(view, name);

        check_listing(lint, &listing);
    }
}
