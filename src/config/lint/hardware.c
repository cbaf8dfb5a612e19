/* R05, R07, R08, R14 to R16 and R22: a node's declaration against what it really has. */
#include "config/lint/parts.h"

#include "slurm/conf/node_gres.h"

static bool is_overridden(const struct lint *lint)
{
    return conf_mentions(lint->conf, "SlurmdParameters", "config_overrides");
}

static void check_memory(struct lint *lint, const struct node_view *view)
{
    const struct conf_group *group = view->node->group;
    const struct conf_pair *pair = conf_get(group->line, "RealMemory");
    const char *option = strcasestr(conf_text(conf_setting(lint->conf, "SlurmctldParameters"), ""),
                                    "node_reg_mem_percent=");
    double percent = option && lint->release >= 2108 ? strtod(strchr(option, '=') + 1, NULL) : 100;
    uint64_t real = view->machine->memory_mib;

    if (pair && machine_knows_memory(view->machine) &&
        (double)real * 100 < (double)group->memory_mib * percent)
        lint_report(
            lint, error_if(!is_overridden(lint)), RULE_TOO_MUCH_MEMORY, .pair = pair,
            .nodes = view->nodes, .kind = "low",
            .text = lint_text(lint, "%s has %" PRIu64 " MiB, less than RealMemory, so %s.",
                              view->node->name, real,
                              is_overridden(lint) ? "jobs can be promised memory that is not there"
                                                  : "it is drained"),
            .says = lint_text(
                lint, "Low RealMemory (reported:%" PRIu64 " < %.2f%% of configured:%" PRIu64 ")",
                real, percent, group->memory_mib),
            .fix = lint_with(
                lint, pair, lint_text(lint, "%" PRIu64, machine_memory_to_declare(view->machine))));
}

static void check_shape(struct lint *lint, const struct node_view *view)
{
    const struct conf_group *group = view->node->group;
    const struct machine *machine = view->machine;
    uint64_t declared = (uint64_t)group->sockets * group->cores * group->threads;
    bool too_many = declared > machine_cpus(machine);

    if (group->sockets == machine->sockets && group->cores == machine->cores &&
        group->threads == machine->threads)
        return;
    if (machine->from_controller && declared >= machine_cpus(machine))
        return;
    lint_report(lint, error_if(too_many && !is_overridden(lint)),
                too_many ? RULE_TOO_MANY_CPUS : RULE_WRONG_SHAPE, .line = group->line,
                .nodes = view->nodes,
                .text = lint_text(lint,
                                  "The node has %u sockets x %u cores x %u threads, but is "
                                  "declared with %u x %u x %u, so %s.",
                                  machine->sockets, machine->cores, machine->threads,
                                  group->sockets, group->cores, group->threads,
                                  !too_many             ? "CPUs lie idle or tasks are bound wrongly"
                                  : is_overridden(lint) ? "jobs share CPUs"
                                                        : "it is drained"),
                .says = too_many ? "Low socket*core*thread count, Low CPUs"
                                 : "Node configuration differs from hardware",
                .fix = conf_edit_shape(lint->arena, group->line, group->line->text,
                                       machine->sockets, machine->cores, machine->threads));
}

/* With AutoDetect, a type must be part of the driver's name for the GPU. */
static void check_detected_types(struct lint *lint, const struct node_view *view)
{
    const struct conf_group *group = view->node->group;

    list_each (gres, group->gres) {
        const char *other = NULL;
        uint64_t matches = 0;

        if (strcmp(gres->name, "gpu") != 0 || !gres->type)
            continue;
        list_each (gpu, view->machine->gpus) {
            if (!gpu->type || strcasestr(gpu->type, gres->type))
                matches++;
            else
                other = gpu->type;
        }
        if (other && matches < gres->count)
            lint_error(
                lint, RULE_TYPES_DISAGREE, .pair = conf_get(group->line, "Gres"),
                .nodes = view->nodes,
                .text = lint_text(lint,
                                  "AutoDetect calls the GPU %s, and %s is no part of that, so it "
                                  "is not counted and the node is drained.",
                                  other, gres->type),
                .says = "Setting system GRES type to NULL",
                .fix = group->gres.count > 1
                           ? NULL
                           : conf_edit_set(lint->arena, conf_get(group->line, "Gres")->line->text,
                                           "Gres",
                                           lint_text(lint, "gpu:%s:%" PRIu64, other, gres->count)));
    }
}

/* The driver numbers its files from 0. */
static void check_files(struct lint *lint, const struct node_view *view)
{
    size_t count = view->machine->gpus.count;

    list_each (device, view->devices) {
        list_each (file, device->files) {
            struct reading minor = text_number(text_after(file, "/dev/nvidia") ?: "");

            if (minor.known && minor.value >= count &&
                !(device->for_all && view->node->group->gpus == 0))
                lint_report(
                    lint, view->severity, RULE_DEVICE_ABSENT, .pair = device->file,
                    .nodes = view->nodes, .kind = "absent",
                    .advice = "List only the devices that the node has.",
                    .text = lint_text(
                        lint, "The node has %zu GPU%s, so no %s. slurmd waits for it, then exits.",
                        count, units_plural(count), file),
                    .says = lint_text(lint, "can't stat gres.conf file %s", file));
        }
    }
}

/* hwloc counts whole cards, and MIG makes several GPUs of one. */
static bool is_sliced(const struct node_view *view, const struct conf_pair *gres)
{
    list_each (device, view->devices)
        list_each (file, device->files)
            if (text_after(file, NODE_GRES_MIG_FILE))
                return true;
    return gres && (strstr(gres->value, "g.") || strcasestr(gres->value, "mig"));
}

static void check_gpus(struct lint *lint, const struct node_view *view)
{
    const struct conf_group *group = view->node->group;
    const struct conf_pair *gres = conf_get(group->line, "Gres");
    size_t count = view->machine->gpus.count;
    bool sliced = is_sliced(view, gres);

    if (group->gpus > count && !sliced && !view->machine->from_controller)
        lint_error(lint, RULE_TOO_FEW_DEVICES, .pair = gres, .nodes = view->nodes,
                   .text = lint_text(lint,
                                     "Gres promises %" PRIu64
                                     " GPUs but the node has %zu, so it is drained.",
                                     group->gpus, count),
                   .says = lint_text(
                       lint, "gres/gpu count reported lower than configured (%zu < %" PRIu64 ")",
                       count, group->gpus),
                   .advice = "Promise fewer, or look for the lost GPU with 'gpuward check'.");
    else if (group->gpus < count && !view->node->twin)
        lint_warning(lint, RULE_UNUSED_DEVICES, .pair = gres, .line = group->line,
                     .nodes = view->nodes,
                     .text = lint_text(lint,
                                       "The node has %zu GPU%s but Gres promises %" PRIu64
                                       ", so no job gets the rest.",
                                       count, units_plural(count), group->gpus),
                     .says = "The following autodetected GPUs are being ignored");
    if (view->machine->from_controller)
        return;
    check_files(lint, view);
    if (view->autodetects && view->devices.count == 0 && !sliced)
        check_detected_types(lint, view);
}

void lint_hardware(struct lint *lint, const struct node_view *view)
{
    check_memory(lint, view);
    check_shape(lint, view);
    if (view->machine->knows_gpus)
        check_gpus(lint, view);
}
