/* What to tell a user whose command starts work that we cannot measure. */
#include <string.h>

#include "run/local/launcher.h"
#include "run/local/supervisor.h"

bool run_advise_on_srun(char *const *argv, struct buf *text)
{
    if (getenv("SLURM_JOB_ID") || !launcher_is_srun(argv))
        return false;
    buf_puts(
        text,
        "There is no allocation here, so only srun itself is measured. To measure the job, type: ");
    launcher_turn_inside_out(argv, text);
    return true;
}

void note_launcher(struct sink *sink, const char *program, char *const *argv, bool in_job)
{
    AUTO_BUF struct buf text = {0};
    const char *remedy = "Put";

    if (!in_job && strcmp(program, "srun") == 0)
        remedy = "Run this under salloc or sbatch, or put";
    if (!run_advise_on_srun(argv, &text))
        buf_printf(&text,
                   "The command ran %s, whose work is not in these CPU, memory and I/O figures. "
                   "%s gpuward inside it: %s ... gpuward run PROGRAM",
                   program, remedy, program);
    sink_note(sink, SEVERITY_WARN, "process.launcher", "%s", buf_text(&text));
}
