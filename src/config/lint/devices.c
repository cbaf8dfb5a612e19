/* This file checks what a Gres= or a line of gres.conf says by itself. */
#include "config/lint/parts.h"

enum { MOST_LINKS = 1023 };

/* The values of AutoDetect. */
static const struct detector {
    const char *name;
    unsigned since;
    bool optional; /* in a build of Slurm */
} detectors[] = {
    {"nvml", 0, true},    {"rsmi", 0, true},       {"oneapi", 2205, true},
    {"nrt", 2311, false}, {"nvidia", 2411, false}, {"full", 2605, false},
};

/* Report a resource that `where` declares for these nodes, if GresTypes lacks it. */
static void check_in_gres_types(struct lint *lint, const char *name, const struct conf_pair *where,
                                struct conf_nodes nodes)
{
    if (lint_knows_gres(lint, name) || lint->conf->incomplete)
        return;

    const char *types = conf_text(conf_setting(lint->conf, "GresTypes"), NULL);
    struct lint_finding finding = {
        .rule = RULE_GRES_TYPE_MISSING,
        .base.severity = error_if(nodes.count > 0),
        .pair = where,
        .nodes = nodes,
        .base.text = lint_text(
            lint,
            "GresTypes lacks %.60s, so the nodes have none, and a job that asks for it is refused.",
            name),
        .says = lint_text(lint,
                          "Ignoring gres.conf record, invalid name: %.60s; and to users: "
                          "Invalid generic resource (gres) specification",
                          name),
    };
    lint_want(lint, "GresTypes", conf_list_with(lint->arena, types, name), finding);
}

/* Report shards or MPS, which the Gres= in `pair` calls `name`, that have no GPU to share. */
static void check_share(struct lint *lint, const struct conf_group *group,
                        const struct conf_pair *pair, const char *name)
{
    if (strcmp(name, "shard") == 0 && lint->release < 2205)
        lint_error(lint, RULE_BAD_SHARED_GRES, .pair = pair, .nodes = group->nodes,
                   .base.text =
                       "Shards only come with Slurm 22.05; before, they are a count that is "
                       "tied to no GPU.",
                   .base.advice = "Leave them out until you upgrade.");
    else if (group->gpus == 0)
        lint_error(
            lint, RULE_BAD_SHARED_GRES, .pair = pair, .nodes = group->nodes,
            .base.text = lint_text(
                lint, "The node has %s but no GPU for it to share, so it is drained.", name),
            .says =
                "Discarding gres/'shared' configuration without matching gres/'sharing' record");
}

/* Check each entry of a NodeName line's Gres=. */
static void check_group(struct lint *lint, const struct conf_group *group)
{
    const struct conf_pair *pair = conf_get(group->line, "Gres");

    for (size_t i = 0; i < MIN(group->gres.count, LINT_MAX_PAIRS); i++) {
        const struct conf_gres *gres = group->gres.items[i];

        if (*gres->name && gres->count > 0)
            check_in_gres_types(lint, gres->name, pair, group->nodes);
        if (gres->malformed)
            lint_error(lint, RULE_BAD_VALUE, .pair = pair, .nodes = group->nodes,
                       .base.text =
                           lint_text(lint, "The count of %.60s is not a number.", gres->name),
                       .base.advice = "Write NAME:COUNT or NAME:TYPE:COUNT.");
        if (conf_gres_is_share(gres->name) && gres->count > 0)
            check_share(lint, group, pair, gres->name);
        if (gres->type && conf_gres_count(group->gres, gres->name, "") > 0)
            lint_error(
                lint, RULE_MIXED_ENTRIES, .pair = pair, .nodes = group->nodes,
                .base.text = lint_text(
                    lint, "Only some of the node's %.60s have a type, so slurmd does not start.",
                    gres->name),
                .says =
                    lint_text(lint, "Some %.60s GRES in slurm.conf have a type while others do not",
                              gres->name));
    }
}

/* Report shards or MPS in GresTypes without gpu beside them, or without select/cons_tres. */
static void check_shared_types(struct lint *lint)
{
    const struct conf_pair *types = conf_setting(lint->conf, "GresTypes");
    bool has_shards = lint_knows_gres(lint, "shard") && lint->release >= 2205;

    if (!types || (!has_shards && !lint_knows_gres(lint, "mps")))
        return;
    if (!lint_knows_gres(lint, "gpu"))
        lint_error(lint, RULE_BAD_SHARED_GRES, .pair = types,
                   .fix = lint_with(lint, types, lint_text(lint, "gpu,%s", types->value)),
                   .base.text =
                       "Shards and MPS are parts of a GPU, so without gpu in GresTypes the "
                       "daemons do not start.",
                   .says = "GresTypes: gres/'shared' requires that gres/gpu also be configured",
                   .base.advice = "Add it.");
    if (strcmp(conf_select_type(lint->conf), "cons_tres") != 0) {
        struct lint_finding finding = {
            .rule = RULE_BAD_SHARED_GRES,
            .base.severity = SEVERITY_FAIL,
            .pair = types,
            .base.text = "Shards and MPS need select/cons_tres, so slurmctld does not start.",
            .says = "Use of shared gres requires the use of select/cons_tres",
            .base.advice = "Change it once no job is left.",
        };

        lint_want(lint, "SelectType", "select/cons_tres", finding);
    }
}

/* Return true if the installed Slurm has the plugin for this detector. */
static bool has_plugin(const struct lint *lint, const char *name)
{
    const char *file = lint_text(lint, "gpu_%s.so", name);

    list_each (plugin, *lint->options->plugins)
        if (strcmp(plugin, file) == 0)
            return true;
    return false;
}

/* Return the first detector whose name is somewhere in `value`, or NULL. */
static const struct detector *find_detector(const char *value)
{
    for (size_t i = 0; i < COUNT_OF(detectors); i++)
        if (strcasestr(value, detectors[i].name))
            return &detectors[i];
    return NULL;
}

/* Report an AutoDetect that the release or the installed build lacks.  `pair` may be NULL. */
static void check_detector(struct lint *lint, const struct conf_pair *pair)
{
    if (!pair || strcasecmp(pair->value, "off") == 0)
        return;

    const struct detector *detector = find_detector(pair->value);
    if (!detector || lint->release < detector->since) {
        bool certain = lint->release <= CONF_NEWEST && lint->conf->devices.count == 0;

        lint_report(lint, error_if(certain), RULE_BAD_AUTODETECT, .pair = pair,
                    .base.text =
                        lint_text(lint, "Slurm %s has no AutoDetect=%.60s, so it detects nothing.",
                                  conf_release_name(lint->release).text, pair->value),
                    .says = lint_text(lint, "unknown autodetect flag '%.60s'", pair->value),
                    .base.advice = "Use nvml or rsmi, or list the devices with File=.");
    } else if (detector->optional && lint->options->plugins && !has_plugin(lint, detector->name)) {
        const char *fix = NULL;

        if (strcmp(detector->name, "nvml") == 0 && lint->release >= 2411)
            fix = lint_with(lint, pair, "nvidia");
        lint_warning(lint, RULE_BAD_AUTODETECT, .pair = pair, .fix = fix,
                     .base.text =
                         lint_text(lint,
                                   "The Slurm on this machine has no gpu_%s.so. If the nodes "
                                   "have the same build, they detect no GPU.",
                                   detector->name),
                     .says = lint_text(lint,
                                       "We were configured to autodetect %s functionality, but we "
                                       "weren't able to find that lib when Slurm was configured.",
                                       detector->name));
    }
}

/* Return true if Links= holds only numbers from -2 to MOST_LINKS, with -1 for the GPU itself
 * exactly once. */
static bool links_are_valid(const struct lint *lint, const char *text)
{
    struct texts links = arena_split(lint->arena, text);
    size_t selves = 0;

    list_each (link, links) {
        struct reading number = text_number(link);

        if (strcmp(link, "-1") == 0)
            selves++;
        else if (strcmp(link, "-2") != 0 && (!number.known || number.value > MOST_LINKS))
            return false;
    }
    return selves == 1;
}

/* Report a Count that is no number, or not the number of the line's files. */
static void check_count(struct lint *lint, const struct conf_device *device, enum severity severity)
{
    const struct conf_pair *count = conf_own(device->line, "Count");

    if (!count)
        return;

    struct reading number = conf_parse_count(count->value);
    if (!number.known)
        lint_report(lint, severity, RULE_BAD_DEVICE_COUNT, .pair = count, .nodes = device->nodes,
                    .base.text = "Count is not a number, so slurmd does not start.",
                    .says = lint_text(lint, "Invalid GRES record for %s, invalid count %.60s",
                                      device->name, count->value),
                    .base.advice = "Write a whole number, which may end in K, M or G.");
    else if (device->files.count > 0 && number.value != device->count)
        lint_report(lint, severity, RULE_BAD_DEVICE_COUNT, .pair = count, .nodes = device->nodes,
                    .fix = lint_without(lint, count), .base.advice = "Leave Count out.",
                    .base.text = lint_text(lint,
                                           "Count is %" PRIu64 " but the files make %" PRIu64
                                           ", so slurmd does not start.",
                                           number.value, device->count),
                    .says = lint_text(lint,
                                      "Invalid GRES record for %s, count does not match File value",
                                      device->name));
}

/* Report a MultipleFiles that stands beside File, or that has only one file. */
static void check_multiple_files(struct lint *lint, const struct conf_device *device,
                                 enum severity severity)
{
    const struct conf_pair *multiple = conf_own(device->line, "MultipleFiles");

    if (!multiple)
        return;
    if (multiple != device->file) {
        lint_report(lint, severity, RULE_BAD_LINKS_OR_FILES, .pair = multiple,
                    .nodes = device->nodes, .fix = lint_without(lint, multiple),
                    .base.advice = "Keep one.",
                    .base.text = "With both File and MultipleFiles, slurmd does not start.",
                    .says = "File and MultipleFiles options are mutually exclusive");
    } else if (device->files.count == 1 && lint->release >= 2108) {
        const char *single = lint_text(lint, "File=%s", multiple->value);

        lint_report(lint, severity, RULE_BAD_LINKS_OR_FILES, .pair = multiple,
                    .nodes = device->nodes, .base.advice = "Use File.",
                    .fix = conf_edit_replace(lint->arena, multiple, single),
                    .base.text = "MultipleFiles has one file, so slurmd does not start.",
                    .says = "MultipleFiles does not contain multiple files. Use File instead");
    }
}

/* Check one line of gres.conf. */
static void check_device(struct lint *lint, const struct conf_device *device)
{
    const struct conf_line *line = device->line;
    const struct conf_pair *links = conf_own_either(line, "Links", "Link");
    const struct conf_pair *detect = conf_own(line, "AutoDetect");

    if (detect && device->for_all)
        lint_warning(lint, RULE_BAD_AUTODETECT, .pair = detect, .fix = lint_without(lint, detect),
                     .base.text = "On a line without NodeName, AutoDetect does nothing.",
                     .says = "gres.conf: In-line AutoDetect requires NodeName to take effect",
                     .base.advice =
                         "Leave it out here; on a line of its own it holds for all nodes.");
    else
        check_detector(lint, detect);
    if (!*device->name && !detect)
        lint_warning(lint, RULE_BAD_VALUE, .line = line,
                     .base.text = "The line has no Name, so Slurm ignores it.",
                     .says = "Invalid GRES data, no type name",
                     .base.advice = "Say what it declares.",
                     .fix = conf_edit_set(lint->arena, line->text, "Name", "gpu"));
    if (strcasecmp(device->name, "gpu") == 0 && strcmp(device->name, "gpu") != 0)
        lint_error(
            lint, RULE_BAD_VALUE, .pair = conf_own(line, "Name"), .nodes = device->nodes,
            .fix = conf_edit_set(lint->arena, line->text, "Name", "gpu"),
            .base.advice = "Write it in lower case.",
            .base.text =
                "The controller minds the case of a resource's name, so the node is drained.",
            .says = lint_text(lint, "gres/%s duplicate plugin ID with gpu", device->name));
    if (links && !links_are_valid(lint, links->value))
        lint_warning(lint, RULE_BAD_LINKS_OR_FILES, .pair = links, .nodes = device->nodes,
                     .base.text =
                         "Links is not a list of numbers with exactly one -1, so Slurm ignores it.",
                     .says = lint_text(lint, "Ignoring invalid Links=%.60s for Name=%s",
                                       links->value, device->name),
                     .base.advice = "Give it one entry for each GPU, with -1 for this one.");

    /* slurmd skips the lines of other nodes. */
    enum severity severity = error_if(device->for_all || device->nodes.count > 0);
    check_count(lint, device, severity);
    check_multiple_files(lint, device, severity);
}

void lint_devices(struct lint *lint)
{
    struct namemap declared = {0};

    check_shared_types(lint);
    check_detector(lint, conf_setting(lint->conf, "AutoDetect"));
    list_each (group, lint->conf->groups) {
        check_group(lint, group);
        list_each (gres, group->gres)
            namemap_claim(lint->arena, &declared, gres->name, gres);
    }
    list_each (device, lint->conf->devices) {
        check_device(lint, device);
        if (*device->name && !namemap_get(&declared, device->name))
            check_in_gres_types(lint, device->name, conf_own(device->line, "Name"),
                                (struct conf_nodes){0});
    }
}
