#include "run/remote/srun_args.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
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

static void PRINTF(2, 3) add_option(struct srun_args *args, const char *fmt, ...)
{
    AUTO_FREE char *option = NULL;
    va_list values;

    va_start(values, fmt);
    if (vasprintf(&option, fmt, values) >= 0)
        fs_names_add(&args->options, option, NULL);
    else
        option = NULL;
    va_end(values);
}

/* A plain step inherits the job's request for GPUs, and sees only its tasks' share of them.  So it
 * asks for each node's count, and nodes that differ need steps of their own. */
static bool fits(const struct srun_args *args, const struct allocation_share *share, bool external)
{
    const struct allocation_share *like = args->like;

    return like->component == share->component &&
           (external ||
            (strcmp(like->gres, share->gres) == 0 && like->gres_count == share->gres_count));
}

static void add_options(struct srun_args *args)
{
    const struct allocation_share *like = args->like;

    for (size_t i = 0; i < COUNT_OF(common_options); i++)
        add_option(args, "%s", common_options[i]);
    add_option(args, "--nodes=%" PRIu64, args->node_count);
    add_option(args, "--ntasks=%" PRIu64, args->node_count);
    if (args->heterogeneous)
        add_option(args, "--het-group=%" PRIu64, like->component);
    if (args->external) {
        add_option(args, "--external-launcher");
        return;
    }
    add_option(args, "--nodelist=%s", buf_text(&args->nodes));
    if (strcmp(like->gres, "gpu") == 0 &&
        args->node_count == 1) /* over several, it leaves some out */
        add_option(args, "--gpus=%" PRIu64, like->gres_count);
    else if (like->gres_count > 0)
        add_option(args, "--gres=%s:%" PRIu64, like->gres, like->gres_count);
    else
        add_option(args, "--gres=none");
}

size_t srun_args_make(const struct allocation *allocation, unsigned release,
                      struct srun_args **sruns)
{
    bool external = release >= EXTERNAL_LAUNCHER_SINCE;
    size_t count = 0;

    *sruns = NULL;
    for (size_t i = 0; i < allocation->share_count; i++) {
        const struct allocation_share *share = &allocation->shares[i];
        struct srun_args *args = NULL;

        for (size_t k = 0; k < count && !args; k++)
            args = fits(&(*sruns)[k], share, external) ? &(*sruns)[k] : NULL;
        if (!args && !(args = array_push(sruns, &count, sizeof(*args))))
            break;
        buf_printf(&args->nodes, "%s%s", args->like ? "," : "", share->nodes);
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
    for (struct srun_args *args;
         count < nodes.count && (args = array_push(sruns, &count, sizeof(*args)));) {
        *args = (struct srun_args){
            .node_count = 1, .like = refused->like, .heterogeneous = refused->heterogeneous};
        buf_puts(&args->nodes, hostlist_name(&nodes, count - 1, name));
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
    while (*prefixes && !text_after(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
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

    const char **list = array_new(count + 2, sizeof(*list)), **next = list;
    if (!list)
        return NULL;
    *next++ = JOB_RECORDER_VARIABLE "=1";
    for (char **variable = environ; *variable; variable++)
        if (!starts_with_any(*variable, dropped) || starts_with_any(*variable, kept))
            *next++ = *variable;
    return list;
}
