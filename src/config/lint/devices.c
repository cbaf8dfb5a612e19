/* R11, R17, R18 and R23 to R25: what a Gres= or a line of gres.conf says by itself. */
#include "config/lint/parts.h"

enum { MOST_LINKS = 1023 };

static const struct {
    const char *name;
    unsigned since;
    bool optional; /* in a build of Slurm */
} detectors[] = {
    {"nvml", 0, true},    {"rsmi", 0, true},       {"oneapi", 2205, true},
    {"nrt", 2311, false}, {"nvidia", 2411, false}, {"full", 2605, false},
};

static void want_type(struct lint *lint, const char *name, const struct conf_pair *where,
                      struct conf_nodes nodes)
{
    if (lint_knows_gres(lint, name) || lint->conf->incomplete)
        return;
    lint_want(
        lint, "GresTypes",
        conf_list_with(lint->arena, conf_text(conf_setting(lint->conf, "GresTypes"), NULL), name),
        (struct lint_finding){
            RULE_GRES_TYPE_MISSING, error_if(nodes.count > 0), .pair = where, .nodes = nodes,
            .text = lint_text(lint,
                              "GresTypes lacks %.60s, so the nodes have none, and a job that asks "
                              "for it is refused.",
                              name),
            .says = lint_text(lint,
                              "Ignoring gres.conf record, invalid name: %.60s; and to users: "
                              "Invalid generic resource (gres) specification",
                              name)});
}

static void check_share(struct lint *lint, const struct conf_group *group,
                        const struct conf_pair *pair, const char *name)
{
    if (strcmp(name, "shard") == 0 && lint->release < 2205)
        lint_error(lint, RULE_BAD_SHARED_GRES, .pair = pair, .nodes = group->nodes,
                   .text = "Shards only come with Slurm 22.05; before, they are a count that is "
                           "tied to no GPU.",
                   .advice = "Leave them out until you upgrade.");
    else if (group->gpus == 0)
        lint_error(
            lint, RULE_BAD_SHARED_GRES, .pair = pair, .nodes = group->nodes,
            .text = lint_text(lint, "The node has %s but no GPU for it to share, so it is drained.",
                              name),
            .says =
                "Discarding gres/'shared' configuration without matching gres/'sharing' record");
}

static void check_group(struct lint *lint, const struct conf_group *group)
{
    const struct conf_pair *pair = conf_get(group->line, "Gres");

    for (size_t i = 0; i < MIN(group->gres.count, LINT_MAX_PAIRS); i++) {
        const struct conf_gres *gres = group->gres.items[i];

        if (*gres->name && gres->count > 0)
            want_type(lint, gres->name, pair, group->nodes);
        if (gres->malformed)
            lint_error(lint, RULE_BAD_VALUE, .pair = pair, .nodes = group->nodes,
                       .text = lint_text(lint, "The count of %.60s is not a number.", gres->name),
                       .advice = "Write NAME:COUNT or NAME:TYPE:COUNT.");
        if (conf_gres_is_share(gres->name) && gres->count > 0)
            check_share(lint, group, pair, gres->name);
        if (gres->type && conf_gres_count(group->gres, gres->name, "") > 0)
            lint_error(
                lint, RULE_MIXED_ENTRIES, .pair = pair, .nodes = group->nodes,
                .text = lint_text(
                    lint, "Only some of the node's %.60s have a type, so slurmd does not start.",
                    gres->name),
                .says =
                    lint_text(lint, "Some %.60s GRES in slurm.conf have a type while others do not",
                              gres->name));
    }
}

static void check_types(struct lint *lint)
{
    const struct conf_pair *types = conf_setting(lint->conf, "GresTypes");

    if (!types || !(lint_knows_gres(lint, "mps") ||
                    (lint_knows_gres(lint, "shard") && lint->release >= 2205)))
        return;
    if (!lint_knows_gres(lint, "gpu"))
        lint_error(lint, RULE_BAD_SHARED_GRES, .pair = types,
                   .fix = lint_with(lint, types, lint_text(lint, "gpu,%s", types->value)),
                   .text = "Shards and MPS are parts of a GPU, so without gpu in GresTypes the "
                           "daemons do not start.",
                   .says = "GresTypes: gres/'shared' requires that gres/gpu also be configured",
                   .advice = "Add it.");
    if (strcmp(conf_select_type(lint->conf), "cons_tres") != 0)
        lint_want(lint, "SelectType", "select/cons_tres",
                  (struct lint_finding){
                      RULE_BAD_SHARED_GRES, LINT_ERROR, .pair = types,
                      .text = "Shards and MPS need select/cons_tres, so slurmctld does not start.",
                      .says = "Use of shared gres requires the use of select/cons_tres",
                      .advice = "Change it once no job is left."});
}

static bool has_plugin(const struct lint *lint, const char *name)
{
    const char *file = lint_text(lint, "gpu_%s.so", name);

    list_each (plugin, *lint->options->plugins)
        if (strcmp(plugin, file) == 0)
            return true;
    return false;
}

static void check_detector(struct lint *lint, const struct conf_pair *pair)
{
    size_t i = 0;

    if (!pair || strcasecmp(pair->value, "off") == 0)
        return;
    while (i < COUNT_OF(detectors) && !strcasestr(pair->value, detectors[i].name))
        i++;
    if (i == COUNT_OF(detectors) || lint->release < detectors[i].since)
        lint_report(lint, error_if(lint->release <= CONF_NEWEST && lint->conf->devices.count == 0),
                    RULE_BAD_AUTODETECT, .pair = pair,
                    .text =
                        lint_text(lint, "Slurm %s has no AutoDetect=%.60s, so it detects nothing.",
                                  conf_release_name(lint->release).text, pair->value),
                    .says = lint_text(lint, "unknown autodetect flag '%.60s'", pair->value),
                    .advice = "Use nvml or rsmi, or list the devices with File=.");
    else if (detectors[i].optional && lint->options->plugins &&
             !has_plugin(lint, detectors[i].name))
        lint_warning(lint, RULE_BAD_AUTODETECT, .pair = pair,
                     .text = lint_text(lint,
                                       "The Slurm on this machine has no gpu_%s.so. If the nodes "
                                       "have the same build, they detect no GPU.",
                                       detectors[i].name),
                     .says = lint_text(lint,
                                       "We were configured to autodetect %s functionality, but we "
                                       "weren't able to find that lib when Slurm was configured.",
                                       detectors[i].name),
                     .fix =
                         i == 0 && lint->release >= 2411 ? lint_with(lint, pair, "nvidia") : NULL);
}

static bool links_are_valid(const struct lint *lint, const char *text)
{
    struct texts links = arena_split(lint->arena, text);
    size_t selves = 0;

    list_each (link, links) {
        struct reading number = text_number(link);

        selves += strcmp(link, "-1") == 0;
        if (strcmp(link, "-1") != 0 && strcmp(link, "-2") != 0 &&
            (!number.known || number.value > MOST_LINKS))
            return false;
    }
    return selves == 1;
}

static void check_files(struct lint *lint, const struct conf_device *device,
                        enum lint_severity severity)
{
    const struct conf_line *line = device->line;
    const struct conf_pair *count = conf_own(line, "Count"),
                           *multiple = conf_own(line, "MultipleFiles");
    struct reading number = conf_parse_count(conf_text(count, ""));

    if (count && !number.known)
        lint_report(lint, severity, RULE_BAD_DEVICE_COUNT, .pair = count, .nodes = device->nodes,
                    .text = "Count is not a number, so slurmd does not start.",
                    .says = lint_text(lint, "Invalid GRES record for %s, invalid count %.60s",
                                      device->name, count->value),
                    .advice = "Write a whole number, which may end in K, M or G.");
    else if (count && device->files.count > 0 && number.value != device->count)
        lint_report(lint, severity, RULE_BAD_DEVICE_COUNT, .pair = count, .nodes = device->nodes,
                    .fix = lint_without(lint, count), .advice = "Leave Count out.",
                    .text = lint_text(lint,
                                      "Count is %" PRIu64 " but the files make %" PRIu64
                                      ", so slurmd does not start.",
                                      number.value, device->count),
                    .says = lint_text(lint,
                                      "Invalid GRES record for %s, count does not match File value",
                                      device->name));
    if (multiple && multiple != device->file)
        lint_report(lint, severity, RULE_BAD_LINKS_OR_FILES, .pair = multiple,
                    .nodes = device->nodes, .fix = lint_without(lint, multiple),
                    .advice = "Keep one.",
                    .text = "With both File and MultipleFiles, slurmd does not start.",
                    .says = "File and MultipleFiles options are mutually exclusive");
    else if (multiple && device->files.count == 1 && lint->release >= 2108)
        lint_report(lint, severity, RULE_BAD_LINKS_OR_FILES, .pair = multiple,
                    .nodes = device->nodes, .advice = "Use File.",
                    .fix = conf_edit_replace(lint->arena, multiple,
                                             lint_text(lint, "File=%s", multiple->value)),
                    .text = "MultipleFiles has one file, so slurmd does not start.",
                    .says = "MultipleFiles does not contain multiple files. Use File instead");
}

static void check_device(struct lint *lint, const struct conf_device *device)
{
    const struct conf_line *line = device->line;
    const struct conf_pair *links = conf_own(line, "Links") ?: conf_own(line, "Link"),
                           *detect = conf_own(line, "AutoDetect");

    if (detect && device->for_all)
        lint_warning(lint, RULE_BAD_AUTODETECT, .pair = detect, .fix = lint_without(lint, detect),
                     .text = "On a line without NodeName, AutoDetect does nothing.",
                     .says = "gres.conf: In-line AutoDetect requires NodeName to take effect",
                     .advice = "Give it a line of its own.");
    else
        check_detector(lint, detect);
    if (!*device->name && !detect)
        lint_warning(lint, RULE_BAD_VALUE, .line = line,
                     .text = "The line has no Name, so Slurm ignores it.",
                     .says = "Invalid GRES data, no type name", .advice = "Say what it declares.",
                     .fix = conf_edit_set(lint->arena, line->text, "Name", "gpu"));
    if (strcasecmp(device->name, "gpu") == 0 && strcmp(device->name, "gpu") != 0)
        lint_error(
            lint, RULE_BAD_VALUE, .pair = conf_own(line, "Name"), .nodes = device->nodes,
            .fix = conf_edit_set(lint->arena, line->text, "Name", "gpu"),
            .advice = "Write it in lower case.",
            .text = "The controller minds the case of a resource's name, so the node is drained.",
            .says = lint_text(lint, "gres/%s duplicate plugin ID with gpu", device->name));
    if (links && !links_are_valid(lint, links->value))
        lint_warning(lint, RULE_BAD_LINKS_OR_FILES, .pair = links, .nodes = device->nodes,
                     .text =
                         "Links is not a list of numbers with exactly one -1, so Slurm ignores it.",
                     .says = lint_text(lint, "Ignoring invalid Links=%.60s for Name=%s",
                                       links->value, device->name),
                     .advice = "Give it one entry for each GPU, with -1 for this one.");
    /* slurmd skips the lines of other nodes. */
    check_files(lint, device, error_if(device->for_all || device->nodes.count > 0));
}

void lint_devices(struct lint *lint)
{
    struct namemap declared = {0};

    check_types(lint);
    check_detector(lint, conf_setting(lint->conf, "AutoDetect"));
    list_each (group, lint->conf->groups) {
        check_group(lint, group);
        list_each (gres, group->gres)
            namemap_claim(lint->arena, &declared, gres->name, gres);
    }
    list_each (device, lint->conf->devices) {
        check_device(lint, device);
        if (*device->name && !namemap_get(&declared, device->name))
            want_type(lint, device->name, conf_own(device->line, "Name"), (struct conf_nodes){0});
    }
}
