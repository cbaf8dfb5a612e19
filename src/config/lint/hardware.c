/* This file checks a node's declaration against what it really has. */
#include "config/lint/parts.h"

#include "config/sharing.h"
#include "slurm/conf/node_gres.h"

/* Return true if Slurm believes slurm.conf, and drains no node for having less. */
static bool is_overridden(const struct lint *lint)
{
    return conf_mentions(lint->conf, "SlurmdParameters", "config_overrides");
}

/* Return the percentage of RealMemory that a node must have, or else be drained. */
static double required_memory_percent(const struct lint *lint)
{
    static const char name[] = "node_reg_mem_percent=";
    const char *parameters = conf_text(conf_setting(lint->conf, "SlurmctldParameters"), "");
    const char *option = strcasestr(parameters, name);

    if (!option || lint->release < 2108)
        return 100;
    return strtod(option + strlen(name), NULL);
}

uint64_t lint_memory_to_declare(const struct lint *lint, const struct conf_group *group)
{
    struct sharing_range mib = {0};

    list_each (node, group->nodes) {
        const struct machine *machine = namemap_get(&lint->options->machines, node->name);

        if (!machine || !machine_knows_memory(machine))
            return 0;
        mib = sharing_widen(mib, machine_memory_to_declare(machine));
    }
    if (mib.least < mib.most - mib.most / 20)
        return 0;
    return mib.least;
}

/* Report a RealMemory that is more than the node has. */
static void check_memory(struct lint *lint, const struct node_view *view)
{
    const struct conf_group *group = view->node->group;
    const struct conf_pair *pair = conf_get(group->line, "RealMemory");
    double percent = required_memory_percent(lint);
    uint64_t real = view->machine->memory_mib;
    bool is_low = (double)real * 100 < (double)group->memory_mib * percent;

    if (!pair || !machine_knows_memory(view->machine) || !is_low)
        return;

    if (lint->measured != group) {
        lint->measured = group;
        lint->measured_mib = lint_memory_to_declare(lint, group);
    }

    uint64_t better = lint->measured_mib;
    if (better == 0)
        better = machine_memory_to_declare(view->machine);

    enum severity severity = SEVERITY_FAIL;
    const char *effect = "it is drained";
    if (is_overridden(lint)) {
        severity = SEVERITY_WARN;
        effect = "jobs can be promised memory that is not there";
    }
    lint_report(lint, severity, RULE_TOO_MUCH_MEMORY, .pair = conf_own(group->line, "RealMemory"),
                .line = group->line, .nodes = view->nodes, .kind = "low",
                .base.text = lint_text(lint, "%s has %" PRIu64 " MiB, less than RealMemory, so %s.",
                                       view->node->name, real, effect),
                .says = lint_text(lint,
                                  "Low RealMemory (reported:%" PRIu64
                                  " < %.2f%% of configured:%" PRIu64 ")",
                                  real, percent, group->memory_mib),
                .fix = conf_edit_number(lint->arena, group->line->text, "RealMemory", better));
}

/* Report sockets, cores or threads that are not declared as the node has them. */
static void check_shape(struct lint *lint, const struct node_view *view)
{
    const struct conf_group *group = view->node->group;
    const struct machine *machine = view->machine;
    uint64_t declared = (uint64_t)group->sockets * group->cores * group->threads;
    struct lint_finding finding = {
        .base.severity = SEVERITY_WARN,
        .line = group->line,
        .nodes = view->nodes,
    };
    const char *effect;

    if (group->sockets == machine->sockets && group->cores == machine->cores &&
        group->threads == machine->threads)
        return;
    if (machine->from_controller && declared >= machine_cpus(machine))
        return;
    if (declared > machine_cpus(machine)) {
        finding.rule = RULE_TOO_MANY_CPUS;
        finding.says = "Low socket*core*thread count, Low CPUs";
        if (is_overridden(lint)) {
            effect = "jobs share CPUs";
        } else if (group->cpus <= machine_cpus(machine)) {
            finding.says = "Node configuration differs from hardware";
            effect = "tasks are bound wrongly"; /* slurmd then reports what is declared */
        } else {
            finding.base.severity = SEVERITY_FAIL;
            effect = "it is drained";
        }
    } else {
        finding.rule = RULE_WRONG_SHAPE;
        finding.says = "Node configuration differs from hardware";
        effect = "CPUs lie idle or tasks are bound wrongly";
    }
    finding.base.text = lint_text(lint,
                                  "The node has %u sockets x %u cores x %u threads, but is "
                                  "declared with %u x %u x %u, so %s.",
                                  machine->sockets, machine->cores, machine->threads,
                                  group->sockets, group->cores, group->threads, effect);
    if (lint_cores_fit(view, machine->sockets, machine->cores))
        finding.fix = conf_edit_shape(lint->arena, group->line, group->line->text, machine->sockets,
                                      machine->cores, machine->threads);
    else
        finding.base.advice = "Copy its shape from 'slurmd -C', and number the Cores in gres.conf "
                              "to match; 'gpuward plan' does both.";
    lint_add(lint, finding);
}

static bool has_one_type(const struct machine *machine, const char *type)
{
    list_each (gpu, machine->gpus)
        if (strcmp(text_or(gpu->type, type), type) != 0)
            return false;
    return true;
}

/* Report an entry of Gres= whose type fits too few of the node's GPUs.  With AutoDetect, a type
 * must be part of the driver's name for the GPU. */
static void check_detected_type(struct lint *lint, const struct node_view *view,
                                const struct conf_gres *gres)
{
    const struct conf_group *group = view->node->group;
    const char *other = NULL;
    uint64_t matches = 0;

    list_each (gpu, view->machine->gpus) {
        if (!gpu->type || strcasestr(gpu->type, gres->type))
            matches++;
        else
            other = gpu->type;
    }
    if (!other || matches >= gres->count)
        return;

    const struct conf_pair *pair = conf_own(group->line, "Gres");
    const char *fix = NULL;
    if (group->gres.count == 1 && has_one_type(view->machine, other)) {
        const char *value = lint_text(lint, "gpu:%s:%" PRIu64, other, gres->count);

        fix = conf_edit_set(lint->arena, group->line->text, "Gres", value);
    }
    lint_error(lint, RULE_TYPES_DISAGREE, .pair = pair, .line = group->line, .nodes = view->nodes,
               .fix = fix,
               .base.text =
                   lint_text(lint,
                             "AutoDetect calls the GPU %s, and %s is no part of that, so it "
                             "is not counted and the node is drained.",
                             other, gres->type),
               .says = "Setting system GRES type to NULL");
}

/* Report each /dev/nvidiaN in the node's lines that it cannot have.  The driver numbers its files
 * from 0. */
static void check_files(struct lint *lint, const struct node_view *view)
{
    size_t count = view->machine->gpus.count;

    list_each (device, view->devices) {
        if (device->for_all && view->node->group->gpus == 0)
            continue;
        list_each (file, device->files) {
            const char *digits = text_after(file, "/dev/nvidia");
            struct reading minor = text_number(text_or(digits, ""));

            if (minor.known && minor.value >= count)
                lint_report(
                    lint, view->severity, RULE_DEVICE_ABSENT, .pair = device->file,
                    .nodes = view->nodes, .kind = "absent",
                    .base.advice = "List only the devices that the node has.",
                    .base.text = lint_text(
                        lint, "The node has %zu GPU%s, so no %s. slurmd waits for it, then exits.",
                        count, units_plural(count), file),
                    .says = lint_text(lint, "can't stat gres.conf file %s", file));
        }
    }
}

/* Return true if the node's files or its Gres= speak of MIG.  hwloc counts whole cards, and MIG
 * makes several GPUs of one. */
static bool is_sliced(const struct node_view *view, const struct conf_pair *gres)
{
    list_each (device, view->devices)
        list_each (file, device->files)
            if (text_after(file, NODE_GRES_MIG_FILE))
                return true;
    return gres && (strstr(gres->value, "g.") || strcasestr(gres->value, "mig"));
}

/* Report a number of GPUs, device files or types that do not fit the GPUs that the node has. */
static void check_gpus(struct lint *lint, const struct node_view *view)
{
    const struct conf_group *group = view->node->group;
    const struct conf_pair *gres = conf_get(group->line, "Gres");
    size_t count = view->machine->gpus.count;
    bool sliced = is_sliced(view, gres);

    if (group->gpus > count && !sliced && !view->machine->from_controller)
        lint_error(lint, RULE_TOO_FEW_DEVICES, .pair = gres, .nodes = view->nodes,
                   .base.text = lint_text(lint,
                                          "Gres promises %" PRIu64
                                          " GPUs but the node has %zu, so it is drained.",
                                          group->gpus, count),
                   .says = lint_text(
                       lint, "gres/gpu count reported lower than configured (%zu < %" PRIu64 ")",
                       count, group->gpus),
                   .base.advice = "Promise fewer, or look for the lost GPU with 'gpuward check'.");
    else if (group->gpus < count && !view->node->twin)
        lint_warning(lint, RULE_UNUSED_DEVICES, .pair = gres, .line = group->line,
                     .nodes = view->nodes,
                     .base.text = lint_text(lint,
                                            "The node has %zu GPU%s but Gres promises %" PRIu64
                                            ", so no job gets the rest.",
                                            count, units_plural(count), group->gpus),
                     .says = "The following autodetected GPUs are being ignored");
    if (view->machine->from_controller)
        return;
    check_files(lint, view);
    if (view->autodetects && view->devices.count == 0 && !sliced)
        list_each (entry, group->gres)
            if (strcmp(entry->name, "gpu") == 0 && entry->type)
                check_detected_type(lint, view, entry);
}

void lint_hardware(struct lint *lint, const struct node_view *view)
{
    check_memory(lint, view);
    check_shape(lint, view);
    if (view->machine->knows_gpus)
        check_gpus(lint, view);
}
