/* arrange.h - what a run needs of Slurm, given its command and where it is. */
#ifndef RUN_LOCAL_ARRANGE_H
#define RUN_LOCAL_ARRANGE_H

#include "run/local/run.h"

struct arrangement {
    struct srun_launcher_plan plan;
    bool has_agent;
    const char *words[24];
    char interval[32];
};

/* It must stay where it is. */
void arrange_agent(struct arrangement *arrangement, const struct run_options *options,
                   const struct identity *identity, const char *marks_path);

/* Say that this program's work is in no figure, and what to do about it. */
void arrange_note_launcher(struct sink *sink, const char *program,
                           const struct run_options *options, const struct identity *identity);

/* If this is srun with no allocation to put recorders in, append what to type instead. */
bool arrange_advise(char *const *argv, struct buf *text);

#endif
