/* `gpuward plan` writes the configuration that shares a GPU node with CPU jobs. */
#include "config/plan/plan.h"

#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "cli/slurm_files.h"

enum {
    HARDWARE,
    NODE,
    GPUS,
    GPU_SOCKETS,
    CPUS_PER_GPU,
    MEM_PER_GPU,
    SHARD_SIZE,
    GPU_MEMORY,
    RELEASE,
    OUTPUT
};

/* Set *count to the option's value, if it was given.  Fail unless that is from 1 to `most`. */
static int take_count(const struct cli_call *call, size_t option, uint64_t most, uint64_t *count,
                      struct err *err)
{
    const char *text = call->values[option];

    if (!text)
        return 0;

    struct reading number = text_number(text);
    if (!number.known || number.value == 0 || number.value > most)
        return err_set(err, 0, "--%s: '%.40s' is not a number from 1 to %u",
                       call->command->options[option].name, text, (unsigned)most);
    *count = number.value;
    return 0;
}

/* Set *mib to the option's size, if it was given.  Fail if that is no size, or out of range. */
static int take_size(const struct cli_call *call, size_t option, uint64_t *mib, struct err *err)
{
    const char *text = call->values[option];
    const char *name = call->command->options[option].name;
    uint64_t bytes = 0;

    if (!text)
        return 0;
    if (units_parse_size(text, &bytes, err) != 0)
        return err_wrap(err, "--%s", name);
    if (bytes < MIB || bytes / MIB > UINT32_MAX)
        return err_set(err, 0, "--%s: %.40s is not between 1M and 4096T", name, text);
    *mib = howmany(bytes, MIB);
    return 0;
}

static int take_options(const struct cli_call *call, struct plan_request *request, struct err *err)
{
    request->nodes = call->values[NODE];
    request->gpu_sockets = call->values[GPU_SOCKETS];
    request->is_blank = call->operand_count == 0;
    if (call->operand_count > 1)
        return err_set(err, 0, "give one slurm.conf, or none");
    if (take_count(call, GPUS, MACHINE_MAX_GPUS, &request->gpus, err) != 0 ||
        take_count(call, CPUS_PER_GPU, UINT16_MAX, &request->cpus_per_gpu, err) != 0 ||
        take_size(call, MEM_PER_GPU, &request->mem_per_gpu_mib, err) != 0 ||
        take_size(call, SHARD_SIZE, &request->shard_mib, err) != 0)
        return -1;
    return take_size(call, GPU_MEMORY, &request->gpu_memory_mib, err);
}

/* Return true if the machine to plan is the one that we run on.  On a login host, a configuration's
 * GPU nodes are other machines. */
static bool is_about_this_machine(const struct plan_request *request)
{
    const char *host = hardware_hostname(request->conf->arena);
    bool has_gpus = false;

    list_each (node, request->conf->nodes) {
        bool is_here = strcmp(node->name, host) == 0 || strcmp(node->hostname, host) == 0;

        if (is_here && (node->group->gpus > 0 || node->twin))
            return !request->nodes || strcmp(request->nodes, node->name) == 0;
        if (node->group->gpus > 0)
            has_gpus = true;
    }
    return !has_gpus;
}

/* Fill request->machines from --hardware, or with this machine if the plan is about it. */
static int find_hardware(const struct cli_call *call, struct plan_request *request, struct err *err)
{
    const struct conf *conf = request->conf;

    if (call->values[HARDWARE])
        return hardware_read(conf->arena, call->values[HARDWARE], conf, &request->machines, err);
    if (!is_about_this_machine(request))
        return 0;
    cli_progress("Looking at this machine");

    struct machine *machine = hardware_probe(conf->arena, &call->settings, conf, err);
    cli_progress(NULL);
    if (!machine)
        return -1;
    list_add(conf->arena, request->machines, machine);
    return 0;
}

/* Print the errors that the planned files would have, and fail. */
static int refuse(const struct plan *plan, struct err *err)
{
    struct page page = {.colour = page_colour_allowed(STDERR_FILENO)};

    list_each (finding, plan->findings.findings)
        if (finding->base.severity == SEVERITY_FAIL)
            lint_render_finding(plan->result, finding, &page);
    fs_write_all(STDERR_FILENO, page.text.data, page.text.size);
    buf_free(&page.text);
    return err_set(err, 0,
                   "the planned files would still have these errors; mend them first, where "
                   "'gpuward lint' shows them");
}

static int make_plan(struct arena *arena, void *arg, struct err *err)
{
    const struct cli_call *call = arg;
    struct conf_source source = {.path = call->operands[0]};
    struct page page = {.colour = page_colour_allowed(STDOUT_FILENO)};
    struct plan_request request = {0};
    struct plan plan;
    bool installed;

    if (take_options(call, &request, err) != 0 ||
        cli_choose_release(call, call->values[RELEASE], &source.release, &installed, err) != 0)
        return cli_usage_error(call, "%s", err->text);
    if (source.path)
        request.conf = conf_read(arena, &source, err);
    else
        request.conf = plan_blank(arena, source.release);
    if (!request.conf || find_hardware(call, &request, err) != 0 ||
        plan_make(&plan, &request, err) != 0)
        return -1;
    if (plan.findings.counts[SEVERITY_FAIL] > 0)
        return refuse(&plan, err);

    /* The page comes first, so that running out of memory leaves no file. */
    plan_render(&plan, call->values[OUTPUT], &page);
    if (call->values[OUTPUT] && plan_save(&plan, call->values[OUTPUT], err) != 0) {
        buf_free(&page.text);
        return -1;
    }
    return cli_print_page(&page);
}

static int plan_main(struct cli_call *call)
{
    return cli_run_in_arena(call, make_plan);
}

const struct cli_command cli_plan = {
    .name = "plan",
    .operands = "[SLURM.CONF]",
    .summary = "write the configuration that shares a GPU node with CPU jobs",
    .details = "Write the lines for slurm.conf, gres.conf and cgroup.conf that put a GPU node in a "
               "GPU and a CPU partition, with cores kept for each GPU. The node is this machine, "
               "or --hardware. Given SLURM.CONF, show the change to it as a diff, with a safe "
               "order of steps; that also repairs a machine which is declared under two names. No "
               "existing file is changed.",
    .options =
        {
            [HARDWARE] = CLI_HARDWARE_OPTION,
            [NODE] = {"node", 0, "LIST", "the nodes to plan, or the name for a new one"},
            [GPUS] = {"gpus", 0, "N", "the number of GPUs, if the hardware does not show it"},
            [GPU_SOCKETS] = {"gpu-sockets", 0, "LIST", "each GPU's socket, as in 0,0,1,1"},
            [CPUS_PER_GPU] = {"cpus-per-gpu", 0, "N",
                              "CPUs to keep for each GPU, in whole cores (default: 2)"},
            [MEM_PER_GPU] = {"mem-per-gpu", 0, "SIZE",
                             "host memory for each GPU that CPU jobs cannot take (default: none)"},
            [SHARD_SIZE] = {"shard-size", 0, "SIZE",
                            "also offer each GPU in shards of this much memory"},
            [GPU_MEMORY] = {"gpu-memory", 0, "SIZE",
                            "each GPU's memory, if the hardware does not show it"},
            [RELEASE] = CLI_RELEASE_OPTION,
            [OUTPUT] = {"output", 'o', "DIR",
                        "also write the files there, never over existing ones"},
        },
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = plan_main,
};
