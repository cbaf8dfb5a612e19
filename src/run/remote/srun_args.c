#include "run/remote/srun_args.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "slurm/hostlist.h"

enum { EXTERNAL_LAUNCHER_SINCE = 2311 };

static const char *const common_options[] = {
    "--job-name=gpuward",
    "--overlap",
    "--mem=0",
    "--ntasks-per-node=1",
    "--cpu-bind=none",
    "--mpi=none",
    "--export=ALL",
    "--chdir=/",
    /* One recorder's end, or its node's, must not end the others, whatever the site's defaults. */
    "--no-kill",
    "--kill-on-bad-exit=0",
    "--wait=0",
};

static void PRINTF(2, 3) add_option(struct recipe *recipe, const char *fmt, ...)
{
    AUTO_FREE char *option = NULL;
    va_list args;

    va_start(args, fmt);
    if (vasprintf(&option, fmt, args) >= 0)
        fs_names_add(&recipe->options, option, NULL);
    else
        option = NULL;
    va_end(args);
}

/* A plain step inherits the job's request for GPUs, and sees only its tasks' share of them.  So it
 * asks for each node's count, and nodes that differ need steps of their own. */
static bool fits(const struct recipe *recipe, const struct allocation_share *share, bool external)
{
    const struct allocation_share *like = recipe->like;

    return like->component == share->component &&
           (external ||
            (strcmp(like->gres, share->gres) == 0 && like->gres_count == share->gres_count));
}

static void add_options(struct recipe *recipe)
{
    const struct allocation_share *like = recipe->like;

    for (size_t i = 0; i < COUNT_OF(common_options); i++)
        add_option(recipe, "%s", common_options[i]);
    add_option(recipe, "--nodes=%" PRIu64, recipe->node_count);
    add_option(recipe, "--ntasks=%" PRIu64, recipe->node_count);
    if (recipe->heterogeneous)
        add_option(recipe, "--het-group=%" PRIu64, like->component);
    if (recipe->external) {
        add_option(recipe, "--external-launcher");
        return;
    }
    add_option(recipe, "--nodelist=%s", buf_text(&recipe->nodes));
    if (strcmp(like->gres, "gpu") == 0 &&
        recipe->node_count == 1) /* over several, it leaves some out */
        add_option(recipe, "--gpus=%" PRIu64, like->gres_count);
    else if (like->gres_count > 0)
        add_option(recipe, "--gres=%s:%" PRIu64, like->gres, like->gres_count);
    else
        add_option(recipe, "--gres=none");
}

size_t recipes_make(const struct allocation *allocation, unsigned release, struct recipe **recipes)
{
    bool external = release >= EXTERNAL_LAUNCHER_SINCE;
    size_t count = 0;

    *recipes = NULL;
    for (size_t i = 0; i < allocation->share_count; i++) {
        const struct allocation_share *share = &allocation->shares[i];
        struct recipe *recipe = NULL;

        for (size_t k = 0; k < count && !recipe; k++)
            recipe = fits(&(*recipes)[k], share, external) ? &(*recipes)[k] : NULL;
        if (!recipe && !(recipe = array_push(recipes, &count, sizeof(*recipe))))
            break;
        buf_printf(&recipe->nodes, "%s%s", recipe->like ? "," : "", share->nodes);
        recipe->like = share;
        recipe->heterogeneous = allocation->component_count > 1;
        recipe->external = external;
        recipe->node_count += share->node_count;
    }
    for (size_t i = 0; i < count; i++)
        add_options(&(*recipes)[i]);
    return count;
}

size_t recipes_split(const struct recipe *refused, struct recipe **recipes)
{
    AUTO_HOSTLIST struct hostlist nodes = {0};
    char name[HOSTLIST_NAME_SIZE];
    size_t count = 0;

    *recipes = NULL;
    if (refused->external || refused->node_count == 1 || strcmp(refused->like->gres, "gpu") != 0)
        return 0;
    hostlist_parse(buf_text(&refused->nodes), &nodes, NULL);
    for (struct recipe *recipe;
         count < nodes.count && (recipe = array_push(recipes, &count, sizeof(*recipe)));) {
        *recipe = (struct recipe){
            .node_count = 1, .like = refused->like, .heterogeneous = refused->heterogeneous};
        buf_puts(&recipe->nodes, hostlist_name(&nodes, count - 1, name));
        add_options(recipe);
    }
    return count;
}

void recipes_free(struct recipe *recipes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fs_names_free(&recipes[i].options);
        buf_free(&recipes[i].nodes);
    }
    free(recipes);
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_after(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

const char **recipe_environment(void)
{
    static const char *const dropped[] = {"SLURM", "_SLURM", "SRUN_", "PMI", "LD_PRELOAD=", NULL};
    static const char *const kept[] = {"SLURM_CONF",
                                       "SLURM_JWT=",
                                       "SLURM_JOB_ID=",
                                       "SLURM_CLUSTER_NAME=",
                                       "SLURM_WORKING_CLUSTER=",
                                       "SLURM_ARRAY_JOB_ID=",
                                       "SLURM_ARRAY_TASK_ID=",
                                       "SLURM_RESTART_COUNT=",
                                       "SLURM_HET_SIZE=",
                                       "SLURM_JOB_ID_HET_GROUP_",
                                       "SLURM_STEPMGR=",
                                       NULL};
    size_t count = 0;

    while (environ[count])
        count++;

    const char **list = calloc(count + 2, sizeof(*list)), **next = list;
    if (!list)
        return NULL;
    *next++ = JOB_RECORDER_VARIABLE "=1";
    for (char **variable = environ; *variable; variable++)
        if (!starts_with_any(*variable, dropped) || starts_with_any(*variable, kept))
            *next++ = *variable;
    return list;
}
