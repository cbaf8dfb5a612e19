/* `gpuward impact` says which jobs a change of Slurm's configuration would cost. */
#include "config/impact/impact.h"

#include <unistd.h>

#include "cli/slurm_files.h"

enum { OLD, RELEASE, HARDWARE, NODE, JSON };

/* Set impact->cluster to what the controller shows. */
static int observe(const struct cli_call *call, struct impact *impact, struct err *err)
{
    struct impact_cluster *cluster = ARENA_NEW(impact->arena, struct impact_cluster);
    struct slurm_site site = settings_slurm(&call->settings);

    cli_progress("Asking the controller");
    int result = impact_observe(impact->arena, &site, cluster, err);
    cli_progress(NULL);
    if (result != 0)
        return err_wrap(err, "cannot see the live cluster (--old compares two files without one)");
    impact->cluster = cluster;
    return 0;
}

/* Fill in the two sides of the comparison: the new files, and those from --old or else the live
 * cluster.  Beside a live cluster, the installed files are used if they can be read. */
static int read_both(const struct cli_call *call, struct impact *impact, struct err *err)
{
    struct conf_source old = {.path = call->values[OLD]};
    struct conf_source new = {.path = call->operands[0]};
    struct lint_options here = {0};
    bool installed = false;

    /* A wrong path is reported before the cluster is troubled. */
    if (access(new.path, R_OK) != 0 && !conf_read(impact->arena, &new, err))
        return -1;
    if ((call->values[OLD] || call->values[RELEASE]) &&
        cli_choose_release(call, call->values[RELEASE], &new.release, &installed, err) != 0)
        return -1;
    if (call->values[OLD]) {
        old.release = new.release;
    } else {
        if (observe(call, impact, err) != 0)
            return -1;
        old.path = conf_installed_path(call->settings.slurm_conf);
        old.release = impact->cluster->release;
    }
    if (new.release == 0) {
        new.release = old.release;
        installed = true;
    }

    if (old.path)
        impact->files = conf_read(impact->arena, &old, err);
    if (!impact->files && call->values[OLD])
        return -1;
    if (impact->files)
        new.spare_folder = conf_beside(impact->arena, impact->files->files[SLURM_CONF]->path, "");
    impact->new = conf_read(impact->arena, &new, err);
    if (!impact->new)
        return -1;
    lint_collect(impact->new, installed, &here);
    impact->plugins = here.plugins;
    impact_look_at_paths(impact);
    return cli_read_hardware(impact->new, call->values[HARDWARE], call->values[NODE],
                             &impact->machines, err);
}

/* Print the result as text or as JSON, and return an exit status. */
static int print_impact(const struct cli_call *call, const struct impact *impact)
{
    struct page page = {.colour = page_colour_allowed(STDOUT_FILENO)};

    if (call->values[JSON])
        return cli_print_json(impact_render_json(impact, time(NULL)));
    impact_render_text(impact, time(NULL), &page);
    return cli_print_page(&page);
}

static int assess(struct arena *arena, void *arg, struct err *err)
{
    const struct cli_call *call = arg;
    struct impact impact = {.arena = arena};

    if (read_both(call, &impact, err) != 0)
        return -1;
    impact_assess(&impact);
    if (print_impact(call, &impact) != EXIT_SUCCESS)
        return EXIT_USAGE;
    if (impact.has_errors || impact.worst >= IMPACT_REQUEUES)
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

static int impact_main(struct cli_call *call)
{
    if (call->operand_count != 1)
        return cli_usage_error(call, "give the new slurm.conf; the files beside it are read too");
    return cli_run_in_arena(call, assess);
}

const struct cli_command cli_impact = {
    .name = "impact",
    .operands = "NEW.CONF",
    .summary = "say which jobs a change of Slurm's configuration would cost",
    .details = "Compare NEW.CONF and the files beside it with the live cluster. Say of each change "
               "whether it is safe, drains a node, or requeues or kills jobs, and how to apply it "
               "safely. It changes nothing. The exit status is 1 if a job would be lost, a change "
               "is not understood or the files have an error, and 2 if it could not compare.",
    .options =
        {
            [OLD] = {"old", 0, "OLD.CONF", "compare with these files, and ask no cluster"},
            [RELEASE] = CLI_RELEASE_OPTION,
            [HARDWARE] = CLI_HARDWARE_OPTION,
            [NODE] = {"node", 0, "LIST", "the nodes that --hardware stands for"},
            [JSON] = {"json", 0, NULL, "print the changes as JSON"},
        },
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_USAGE,
    .main = impact_main,
};
