#include "run/remote/srun_args.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "job/place.h"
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

static void add_option(struct srun_args *args, const char *option)
{
    fs_names_add(&args->options, option, NULL);
}

/* Add an option that ends with a number. */
static void add_count(struct srun_args *args, const char *prefix, uint64_t count)
{
    char option[128];

    text_format(option, sizeof(option), "%s%" PRIu64, prefix, count);
    add_option(args, option);
}

/* Return true if the share's nodes can go in this step.
 *
 * A plain step inherits the job's request for GPUs, and sees only its tasks' share of them.  So it
 * asks for each node's count, and nodes that differ need steps of their own. */
static bool fits(const struct srun_args *args, const struct allocation_share *share, bool external)
{
    const struct allocation_share *like = args->like;

    if (like->component != share->component)
        return false;
    if (external)
        return true;
    return strcmp(like->gres, share->gres) == 0 && like->gres_count == share->gres_count;
}

/* Add the options that give a plain step its nodes, and all the job's GPUs there. */
static void add_resources(struct srun_args *args)
{
    const struct allocation_share *like = args->like;
    AUTO_BUF struct buf nodes = {0};
    AUTO_BUF struct buf gres = {0};

    buf_printf(&nodes, "--nodelist=%s", buf_text(&args->nodes));
    add_option(args, buf_text(&nodes));

    /* Over several nodes, --gpus leaves some out. */
    if (strcmp(like->gres, "gpu") == 0 && args->node_count == 1)
        buf_printf(&gres, "--gpus=%" PRIu64, like->gres_count);
    else if (like->gres_count > 0)
        buf_printf(&gres, "--gres=%s:%" PRIu64, like->gres, like->gres_count);
    else
        buf_puts(&gres, "--gres=none");
    add_option(args, buf_text(&gres));
}

static void add_options(struct srun_args *args)
{
    for (size_t i = 0; i < COUNT_OF(common_options); i++)
        add_option(args, common_options[i]);
    add_count(args, "--nodes=", args->node_count);
    add_count(args, "--ntasks=", args->node_count);
    if (args->heterogeneous)
        add_count(args, "--het-group=", args->like->component);
    if (args->external)
        add_option(args, "--external-launcher");
    else
        add_resources(args);
}

/* Return the first step that the share fits, or NULL. */
static struct srun_args *find_step(struct srun_args *sruns, size_t count,
                                   const struct allocation_share *share, bool external)
{
    for (size_t i = 0; i < count; i++) {
        if (fits(&sruns[i], share, external))
            return &sruns[i];
    }
    return NULL;
}

size_t srun_args_make(const struct allocation *allocation, unsigned release,
                      struct srun_args **sruns)
{
    bool external = release >= EXTERNAL_LAUNCHER_SINCE;
    size_t count = 0;

    *sruns = NULL;
    for (size_t i = 0; i < allocation->share_count; i++) {
        const struct allocation_share *share = &allocation->shares[i];
        struct srun_args *args = find_step(*sruns, count, share, external);

        if (args)
            buf_puts(&args->nodes, ",");
        else
            args = array_push(sruns, &count, sizeof(*args));
        if (!args)
            break;
        buf_puts(&args->nodes, share->nodes);
        args->like = share;
        args->heterogeneous = allocation->component_count > 1;
        args->external = external;
        args->node_count += share->node_count;
    }
    for (size_t i = 0; i < count; i++)
        add_options(&(*sruns)[i]);
    return count;
}

size_t srun_args_split(const struct srun_args *refused, struct srun_args **sruns)
{
    AUTO_HOSTLIST struct hostlist nodes = {0};
    char name[HOSTLIST_NAME_SIZE];
    size_t count = 0;

    *sruns = NULL;
    if (refused->external || refused->node_count == 1 || strcmp(refused->like->gres, "gpu") != 0)
        return 0;
    hostlist_parse(buf_text(&refused->nodes), &nodes, NULL);
    for (size_t i = 0; i < nodes.count; i++) {
        struct srun_args *args = array_push(sruns, &count, sizeof(*args));

        if (!args)
            break;
        *args = (struct srun_args){
            .node_count = 1, .like = refused->like, .heterogeneous = refused->heterogeneous};
        buf_puts(&args->nodes, hostlist_name(&nodes, i, name));
        add_options(args);
    }
    return count;
}

void srun_args_free(struct srun_args *sruns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fs_names_free(&sruns[i].options);
        buf_free(&sruns[i].nodes);
    }
    free(sruns);
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (size_t i = 0; prefixes[i]; i++) {
        if (text_after(text, prefixes[i]))
            return true;
    }
    return false;
}

const char **srun_args_environment(void)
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

    const char **list = array_new(count + 2, sizeof(*list));
    size_t length = 0;
    if (!list)
        return NULL;
    list[length++] = JOB_RECORDER_VARIABLE "=1";
    for (char **variable = environ; *variable; variable++)
        if (!starts_with_any(*variable, dropped) || starts_with_any(*variable, kept))
            list[length++] = *variable;
    return list;
}
