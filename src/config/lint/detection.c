/* This file checks AutoDetect, with which slurmd asks a library for the node's GPUs. */
#include "config/lint/parts.h"

/* The values of AutoDetect. */
static const struct detector {
    const char *name;
    unsigned since;
    bool optional; /* in a build of Slurm */
} detectors[] = {
    {"nvml", 0, true},    {"rsmi", 0, true},       {"oneapi", 2205, true},
    {"nrt", 2311, false}, {"nvidia", 2411, false}, {"full", 2605, false},
};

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
        bool certain =
            lint->release <= CONF_NEWEST && lint->conf->devices.count == 0 && lint->first_gpus;

        lint_report(lint, error_if(certain), RULE_BAD_AUTODETECT, .pair = pair,
                    .base.text =
                        lint_text(lint, "Slurm %s has no AutoDetect=%.60s, so it detects nothing.",
                                  conf_release_name(lint->release).text, pair->value),
                    .says = lint_text(lint, "unknown autodetect flag '%.60s'", pair->value),
                    .base.advice = "Use nvml or rsmi, or list the devices with File=.");
    } else if (detector->optional && lint->options->plugins.are_of_release &&
               !lint_has_plugin_file(lint, lint_text(lint, "gpu_%s.so", detector->name))) {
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

/* Check the AutoDetect on a line of gres.conf, if it has one. */
static void check_line(struct lint *lint, const struct conf_device *device)
{
    const struct conf_pair *detect = conf_own(device->line, "AutoDetect");

    if (detect && device->for_all)
        lint_warning(lint, RULE_BAD_AUTODETECT, .pair = detect, .fix = lint_without(lint, detect),
                     .base.text = "On a line without NodeName, AutoDetect does nothing.",
                     .says = "gres.conf: In-line AutoDetect requires NodeName to take effect",
                     .base.advice =
                         "Leave it out here; on a line of its own it holds for all nodes.");
    else
        check_detector(lint, detect);
}

/* Return true if the release detects GPUs for this value, which may be NULL. */
static bool is_on(const struct lint *lint, const struct conf_pair *pair)
{
    const struct detector *detector = find_detector(conf_text(pair, ""));

    return detector && lint->release >= detector->since;
}

bool lint_detects(const struct lint *lint, const struct conf_node *node)
{
    const struct conf_pair *pair = conf_autodetect_of(lint->conf, node);

    /* An unknown value with no lines beside it is check_detector()'s error, and needs no second. */
    return pair &&
           (is_on(lint, pair) || lint->conf->devices.count == 0 || lint->release > CONF_NEWEST);
}

/* Report an AutoDetect for all nodes where 'scontrol create' may add cloud nodes. */
static void check_dynamic_nodes(struct lint *lint, const struct conf_pair *pair)
{
    const struct conf *conf = lint->conf;

    if (!is_on(lint, pair) || lint->release < 2205 || !conf_setting(conf, "ResumeProgram") ||
        conf_number(conf_setting(conf, "MaxNodeCount"), 0) <= conf->nodes.count)
        return;

    const char *effect = "refuses it";
    if (lint->release <= 2302)
        effect = "exits";
    lint_warning(lint, RULE_BAD_AUTODETECT, .pair = pair,
                 .base.text = lint_text(lint,
                                        "This holds for dynamic nodes too. When 'scontrol create' "
                                        "makes one with State=CLOUD, slurmctld %s.",
                                        effect),
                 .says = "Cannot use AutoDetect on cloud/dynamic node",
                 .base.advice = "Give such nodes lines with AutoDetect=off and File=.");
}

/* Report a cloud node with AutoDetect.  slurmctld reads gres.conf for it, far from its GPUs. */
static void check_cloud_node(struct lint *lint, const struct node_view *view)
{
    const struct conf_pair *pair = conf_autodetect_of(lint->conf, view->node);

    if (!is_on(lint, pair) || lint->release < 2205 || lint->gres_types.count == 0 ||
        !conf_is_cloud(view->node->group))
        return;

    struct lint_finding finding = {
        .rule = RULE_BAD_AUTODETECT,
        .base.severity = SEVERITY_FAIL,
        .pair = pair,
        .nodes = view->nodes,
        .base.text = "slurmctld cannot detect the GPUs of a cloud node, and does not start.",
        .says = lint_text(lint, "Cannot use AutoDetect on cloud node \"%s\"", view->node->name),
        .base.advice = "Give cloud nodes lines with AutoDetect=off and File=.",
    };
    if (lint->release > 2302) {
        if (view->node->group->gpus == 0)
            return;
        finding.base.severity = SEVERITY_WARN;
        finding.base.text = "slurmctld cannot detect the GPUs of a cloud node, so it knows nothing "
                            "of their files and cores until the node is up.";
        finding.says =
            lint_text(lint, "Cannot use AutoDetect on cloud/dynamic node \"%s\"", view->node->name);
    }
    lint_add(lint, finding);
}

/* Report lines that give one node different values of AutoDetect. */
static void check_agreement(struct lint *lint, const struct node_view *view)
{
    const struct conf_pair *first = NULL;

    list_each (device, view->node->devices) {
        const struct conf_pair *pair = conf_own(device->line, "AutoDetect");

        if (first && pair && strcasecmp(pair->value, first->value) != 0)
            lint_error(lint, RULE_BAD_AUTODETECT, .pair = pair, .nodes = view->nodes,
                       .base.text = lint_text(
                           lint, "The node has another AutoDetect at %s, so slurmd does not start.",
                           lint_place(lint, first->line)),
                       .says =
                           "duplicate node-local AutoDetect specification does not match the first",
                       .base.advice = "Keep one.");
        if (!first && pair && (is_on(lint, pair) || strcasecmp(pair->value, "off") == 0))
            first = pair;
    }
}

void lint_node_detection(struct lint *lint, const struct node_view *view)
{
    check_agreement(lint, view);
    if (view->autodetects)
        check_cloud_node(lint, view);
}

void lint_detection(struct lint *lint)
{
    const struct conf_pair *for_all = conf_setting(lint->conf, "AutoDetect");

    check_detector(lint, for_all);
    check_dynamic_nodes(lint, for_all);
    list_each (device, lint->conf->devices)
        check_line(lint, device);
}
