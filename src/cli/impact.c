#include "config/impact/impact.h"

#include <unistd.h>

#include "cli/slurm_files.h"

enum { OLD, RELEASE, HARDWARE, NODE, JSON };

static int observe(struct arena *arena, const struct cli_call *call, struct impact *impact,
                   struct err *err)
{
    struct impact_cluster *cluster = ARENA_NEW(arena, struct impact_cluster);
    struct slurm_site site = settings_slurm(&call->settings);

    cli_progress("Asking the controller");
    int result = impact_observe(arena, &site, cluster, err);
    cli_progress(NULL);
    impact->cluster = cluster;
    return result == 0
               ? 0
               : err_wrap(err,
                          "cannot see the live cluster (--old compares two files without one)");
}

static int read_both(const struct cli_call *call, struct impact *impact, struct err *err)
{
    struct conf_source old = {.path = call->values[OLD]
                                          ?: conf_installed_path(call->settings.slurm_conf)},
                       new = {.path = call->operands[0]};
    bool installed;

    /* Before the cluster is troubled. */
    if (access(new.path, R_OK) != 0 && !conf_read(impact->arena, &new, err))
        return -1;
    if ((call->values[OLD] || call->values[RELEASE]) &&
        cli_choose_release(call, call->values[RELEASE], &new.release, &installed, err) != 0)
        return -1;
    if (!call->values[OLD] && observe(impact->arena, call, impact, err) != 0)
        return -1;
    old.release = impact->cluster ? impact->cluster->release : new.release;
    new.release = new.release ?: old.release;
    impact->files = old.path ? conf_read(impact->arena, &old, err) : NULL;
    if (!impact->files && call->values[OLD])
        return -1;
    if (impact->files)
        new.spare_folder = conf_beside(impact->arena, impact->files->files[SLURM_CONF]->path, "");
    impact->new = conf_read(impact->arena, &new, err);
    return impact->new ? cli_read_hardware(impact->new, call->values[HARDWARE], call->values[NODE],
                                           &impact->machines, err)
                       : -1;
}

static int assess(struct arena *arena, void *arg, struct err *err)
{
    const struct cli_call *call = arg;
    struct page page = {.colour = page_colour_allowed(STDOUT_FILENO)};
    struct impact impact = {.arena = arena};

    if (read_both(call, &impact, err) != 0)
        return -1;
    impact_assess(&impact);
    if (!call->values[JSON])
        impact_render_text(&impact, time(NULL), &page);
    if ((call->values[JSON] ? cli_print_json(impact_render_json(&impact, time(NULL)))
                            : cli_print_page(&page)) != EXIT_SUCCESS)
        return EXIT_USAGE;
    return impact.has_errors || impact.worst >= IMPACT_REQUEUES;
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
               "is not understood or the files have a new error, and 2 if it could not compare.",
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
