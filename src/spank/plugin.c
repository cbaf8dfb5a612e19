/* These are the functions that Slurm calls.  docs/architecture.md gives their order. */
#include "spank/spank.h"

#include "base/text.h"
#include "job/plugin_protocol.h"

SPANK_PLUGIN(gpuward, 1)

#define DIGIT(number) (char)('0' + (number) % 10)
#define YEAR SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER)
#define MONTH SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER)

/* This spells out the release of Slurm that we were built for, where `doctor` can find it. */
const struct {
    char mark[sizeof(PLUGIN_RELEASE_MARK) - 1], release[6];
} plugin_release = {
    .mark = PLUGIN_RELEASE_MARK,
    .release = {DIGIT(YEAR / 10), DIGIT(YEAR), '.', DIGIT(MONTH / 10), DIGIT(MONTH)}};

static int on_gpuward(int value, const char *folder, int remote)
{
    (void)value;
    if (remote)
        return 0;
    return submit_take_folder(folder);
}

static int on_gpu_mem(int value, const char *size, int remote)
{
    (void)value;
    if (remote)
        return 0;
    return submit_take_memory(text_or(size, ""));
}

enum { VALUE_REQUIRED = 1, VALUE_OPTIONAL = 2 };

static struct spank_option options[] = {
    {
        .name = "gpu-mem",
        .arginfo = "SIZE",
        .usage = "Cap the job's memory on each of its GPUs, below its share",
        .has_arg = VALUE_REQUIRED,
        .cb = on_gpu_mem,
    },
    {
        .name = "gpuward",
        .arginfo = "DIR",
        .usage = "Profile the job with gpuward, into DIR (default: gpuward-JOBID)",
        .has_arg = VALUE_OPTIONAL,
        .cb = on_gpuward,
    },
};

int slurm_spank_init(spank_t spank, int count, char **words)
{
    (void)count;
    (void)words;
    if (submit_is_our_context())
        submit_begin();
    else if (spank_remote(spank))
        remote_begin(spank);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        spank_option_register(spank, &options[i]);
    return 0;
}

int slurm_spank_local_user_init(spank_t spank, int count, char **words)
{
    (void)count;
    (void)words;
    submit_note_step(spank);
    return 0;
}

int slurm_spank_task_post_fork(spank_t spank, int count, char **words)
{
    remote_task_forked(spank, &(struct plugin_settings){.count = count, .words = words});
    return 0;
}

int slurm_spank_task_init(spank_t spank, int count, char **words)
{
    (void)count;
    (void)words;
    remote_task_starts(spank);
    return 0;
}

int slurm_spank_task_exit(spank_t spank, int count, char **words)
{
    remote_task_ended(spank, &(struct plugin_settings){.count = count, .words = words});
    return 0;
}

int slurm_spank_exit(spank_t spank, int count, char **words)
{
    if (submit_is_our_context())
        submit_end(&(struct plugin_settings){.count = count, .words = words});
    else if (spank_remote(spank))
        remote_end(spank, &(struct plugin_settings){.count = count, .words = words});
    return 0;
}

int slurm_spank_job_epilog(spank_t spank, int count, char **words)
{
    remote_job_left(spank, &(struct plugin_settings){.count = count, .words = words});
    return 0;
}
