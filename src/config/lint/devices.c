/* This file checks what a Gres= or a line of gres.conf says by itself. */
#include "config/lint/parts.h"

enum { MOST_LINKS = 1023 };

/* Return true if gres.conf lists GPUs for the node that its Gres= lacks, and nothing called `name`.
 */
static bool stands_for_gpus(const struct lint *lint, const struct conf_node *node, const char *name)
{
    struct conf_devices devices = conf_devices_of(lint->conf, node);
    bool has_gpus = false;

    list_each (device, devices) {
        if (strcasecmp(device->name, name) == 0)
            return false;
        if (strcasecmp(device->name, "gpu") == 0)
            has_gpus = true;
    }
    return has_gpus && node->group->gpus == 0;
}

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
    if (strchr(name, ',')) {
        finding.base.advice = "Give each resource a line of its own.";
        lint_add(lint, finding);
        return;
    }
    if (nodes.count > 0 && (strchr(name, '=') || stands_for_gpus(lint, nodes.items[0], name))) {
        finding.base.advice = "For GPUs, write Gres=gpu:COUNT or Gres=gpu:TYPE:COUNT.";
        lint_add(lint, finding);
        return;
    }
    lint_want(lint, "GresTypes", conf_list_with(lint->arena, types, name), finding);
}

/* If GresTypes has this name only with other capitals, return that spelling; otherwise NULL. */
static const char *respelled(const struct lint *lint, const char *name)
{
    const char *found = NULL;

    list_each (type, lint->gres_types) {
        if (strcmp(name, type) == 0)
            return NULL;
        if (strcasecmp(name, type) == 0)
            found = type;
    }
    return found;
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

    if (!lint_within_limit(lint, pair, group->gres.count))
        return;
    list_each (gres, group->gres) {
        const char *type = respelled(lint, gres->name);

        if (type) {
            lint_error(lint, RULE_GRES_TYPE_MISSING, .pair = pair, .nodes = group->nodes,
                       .base.text = lint_text(lint,
                                              "GresTypes spells it %.60s, so the nodes have none, "
                                              "and a job that asks for it is refused.",
                                              type),
                       .base.advice = "Use the same capitals in both.");
            continue;
        }
        if (*gres->name && gres->count > 0)
            check_in_gres_types(lint, gres->name, pair, group->nodes);
        if (gres->malformed)
            lint_error(lint, RULE_BAD_VALUE, .pair = pair, .nodes = group->nodes,
                       .base.text =
                           lint_text(lint, "The count of %.60s is not a number.", gres->name),
                       .base.advice = "Write NAME:COUNT or NAME:TYPE:COUNT.");
        if (conf_gres_is_share(gres->name) && gres->count > 0 && lint_knows_gres(lint, gres->name))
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
    const char *names = conf_text(types, ""); /* here Slurm minds their case */
    bool has_shards = text_list_has(names, "shard") && lint->release >= 2205;

    if (!types || (!has_shards && !text_list_has(names, "mps")))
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

bool lint_links_are_valid(const struct lint *lint, const char *text)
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

/* Report Flags that ask for variables such as CUDA_VISIBLE_DEVICES, and for none. */
static void check_flags(struct lint *lint, const struct conf_device *device, enum severity severity)
{
    const struct conf_pair *flags = conf_own(device->line, "Flags");
    unsigned set = conf_parse_gres_flags(conf_text(flags, ""));

    if ((set & CONF_FLAG_NO_ENV) && (set & CONF_FLAGS_ENV) && lint->release >= 2108)
        lint_report(lint, severity, RULE_BAD_LINKS_OR_FILES, .pair = flags, .nodes = device->nodes,
                    .base.text = "no_gpu_env excludes the other flags that end in _env, so slurmd "
                                 "does not start.",
                    .says = "contains \"no_gpu_env\", which must be mutually exclusive",
                    .base.advice = "Keep one.");
}

/* Return true if the Gres= of one of the line's nodes spells a resource like this. */
static bool is_promised(const struct lint *lint, const struct conf_device *device, const char *name)
{
    struct conf_nodes nodes = device->for_all ? lint->conf->nodes : device->nodes;

    list_each (node, nodes)
        if (conf_gres_count(node->group->gres, name, NULL) > 0)
            return true;
    return false;
}

/* Report a Name that GresTypes and the nodes write with other capitals. */
static void check_case(struct lint *lint, const struct conf_device *device)
{
    const char *type = respelled(lint, device->name);

    if (type && is_promised(lint, device, type))
        lint_error(
            lint, RULE_BAD_VALUE, .pair = conf_own(device->line, "Name"), .nodes = device->nodes,
            .fix = conf_edit_set(lint->arena, device->line->text, "Name", type),
            .base.advice = "Write it as in GresTypes.",
            .base.text =
                "The controller minds the case of a resource's name, so the node is drained.",
            .says = lint_text(lint, "gres/%s duplicate plugin ID with %s", device->name, type));
}

/* Return a nameless line with Name=gpu, or NULL if it has no File and so is for something else. */
static const char *named_gpu(const struct lint *lint, const struct conf_device *device)
{
    if (!device->file)
        return NULL;
    return conf_edit_set(lint->arena, device->line->text, "Name", "gpu");
}

/* Check one line of gres.conf. */
static void check_device(struct lint *lint, const struct conf_device *device)
{
    const struct conf_line *line = device->line;
    const struct conf_pair *links = conf_own_either(line, "Links", "Link");
    const struct conf_pair *detect = conf_own(line, "AutoDetect");

    if (!*device->name && !detect)
        lint_warning(lint, RULE_BAD_VALUE, .line = line,
                     .base.text = "The line has no Name, so Slurm ignores it.",
                     .says = "Invalid GRES data, no type name",
                     .base.advice = "Say what it declares.", .fix = named_gpu(lint, device));
    check_case(lint, device);
    if (links && !lint_links_are_valid(lint, links->value))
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
    check_flags(lint, device, severity);
}

void lint_devices(struct lint *lint)
{
    struct namemap declared = {0};

    check_shared_types(lint);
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
