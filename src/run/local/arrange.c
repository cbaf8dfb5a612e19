#include "run/local/arrange.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "run/local/launcher.h"

/* A script may measure thousands of short commands, and each question costs the controller. */
#define PLAIN_RUNS_ASK_AFTER_US SECOND_US

static void list_recorder_words(struct arrangement *arrangement, const struct run_options *options,
                                const struct identity *identity, const char *marks_path)
{
    const char *const pairs[][2] = {
        {"internal", "recorder"},
        {"--run", identity->id},
        {"--step", identity->place.step},
        {"--marks", marks_path},
        {"--interval", options->interval_us > 0 ? arrangement->interval : NULL},
        {"--devices", options->devices},
        {"--config", options->named_config},
        {"--sysroot", options->named_sys_root},
    };
    const char **next = arrangement->words;

    text_format(arrangement->interval, sizeof(arrangement->interval), "%" PRId64,
                options->interval_us);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (pairs[i][1] && *pairs[i][1]) {
            *next++ = pairs[i][0];
            *next++ = pairs[i][1];
        }
    }
}

void arrange_agent(struct arrangement *arrangement, const struct run_options *options,
                   const struct identity *identity, const char *marks_path)
{
    const struct job_place *place = &identity->place;
    bool is_task = job_step_is_numbered(place->step) && place->task_pid == getpid();

    *arrangement = (struct arrangement){
        .has_agent = *place->job && place->task == 0,
        .plan =
            {
                .identity = identity,
                .site = options->site,
                .recorders = identity->has_siblings ? RECORDERS_NEVER : options->recorders,
                .argv = options->argv,
                .recorder_words = arrangement->words,
                .ask_after_us = is_task         ? 0
                                : *place->nodes ? PLAIN_RUNS_ASK_AFTER_US
                                                : NEVER_US,
            },
    };
    list_recorder_words(arrangement, options, identity, marks_path);
}

bool arrange_advise(char *const *argv, struct buf *text)
{
    if (getenv("SLURM_JOB_ID") || !launcher_is_srun(argv))
        return false;
    buf_puts(
        text,
        "There is no allocation here, so only srun itself is measured. To measure the job, type: ");
    launcher_turn_inside_out(argv, text);
    return true;
}

void arrange_note_launcher(struct sink *sink, const char *program,
                           const struct run_options *options, const struct identity *identity)
{
    AUTO_BUF struct buf text = {0};

    if (!arrange_advise(options->argv, &text))
        buf_printf(&text,
                   "The command ran %s, whose work is not in these CPU, memory and I/O figures. "
                   "%s gpuward inside it: %s ... gpuward run PROGRAM",
                   program,
                   *identity->place.job || strcmp(program, "srun") != 0
                       ? "Put"
                       : "Run this under salloc or sbatch, or put",
                   program);
    sink_note(sink, NOTE_WARNING, "process.launcher", "%s", buf_text(&text));
}
