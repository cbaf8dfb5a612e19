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
    if (check_request(request, err) != 0 || plan_hosts(plan, err) != 0)
        return -1;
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
