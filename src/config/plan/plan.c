/* This file takes a plan through its steps, and checks the result as `gpuward lint` would. */
#include "config/plan/parts.h"

const struct conf *plan_blank(struct arena *arena, unsigned release)
{
    const char *head = arena_format(arena, LINT_PART_MARK ", by 'gpuward plan' for Slurm %s.\n",
                                    conf_release_name(release).text);
    struct conf_source source = {
        .path = "slurm.conf",
        .texts = {[SLURM_CONF] = head},
        .release = release,
    };

    return conf_read(arena, &source, NULL);
}

static int check_request(const struct plan_request *request, struct err *err)
{
    if (request->conf->incomplete)
        return err_set(err, 0, "part of %s cannot be read; 'gpuward lint' says which",
                       request->conf->files[SLURM_CONF]->path);
    if (request->shard_mib && request->conf->release < 2205)
        return err_set(err, 0, "--shard-size: shards only come with Slurm 22.05");
    return 0;
}

/* A line that Slurm cannot read hides its nodes and GPUs.  If there is one, make that the error.
 * Return -1. */
static int blame_syntax(const struct conf *conf, struct err *err)
{
    struct lint_options options = {0};
    struct lint_result result = lint_check(conf, &options);

    list_each (finding, result.findings)
        if (finding->rule == RULE_BAD_SYNTAX && finding->base.severity == SEVERITY_FAIL)
            return err_set(err, 0, "%s has an error, which 'gpuward lint' shows: %s",
                           finding->file->path, finding->base.text);
    return -1;
}

/* Make the new files from the patch, read them back, and lint them. */
static void check_result(struct plan *plan)
{
    struct conf_source source = {.path = "slurm.conf", .release = plan->release};
    struct lint_options options = {0};

    if (plan->request->is_blank)
        options.ignore = "R42";
    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++) {
        plan->files[kind] = conf_patch_file(&plan->patch, kind);
        source.texts[kind] = plan->files[kind];
    }
    plan->result = conf_read(plan->arena, &source, NULL);
    plan->findings = lint_check(plan->result, &options);
}

int plan_make(struct plan *plan, const struct plan_request *request, struct err *err)
{
    const struct conf *conf = request->conf;

    *plan = (struct plan){
        .arena = conf->arena,
        .request = request,
        .release = conf->release,
        .patch = conf_patch_new(conf),
    };
    if (check_request(request, err) != 0)
        return -1;
    if (plan_hosts(plan, err) != 0)
        return blame_syntax(conf, err);
    list_each (split, plan->splits)
        if (plan_split(plan, split, err) != 0)
            return err_wrap(err, "%s", split->names);
    plan_share_limits(plan);
    plan_settings(plan);
    plan_nodes(plan);
    if (plan_partitions(plan, err) != 0)
        return -1;
    plan_gres(plan);
    check_result(plan);
    plan_caveats(plan);
    plan_obstacles(plan);
    return 0;
}
