/* slurm_files.h - what lint, plan and impact share: the release, the files and the hardware. */
#ifndef CLI_SLURM_FILES_H
#define CLI_SLURM_FILES_H

#include "cli/cli.h"
#include "slurm/conf/conf.h"

#define CLI_RELEASE_OPTION                                                                         \
    {                                                                                              \
        "slurm-version", 0, "RELEASE",                                                             \
            "the Slurm that will read the files, such as 24.11 (default: the installed one, else " \
            "the newest)"                                                                          \
    }
#define CLI_HARDWARE_OPTION                                                                        \
    {                                                                                              \
        "hardware", 0, "FILE",                                                                     \
            "what the nodes have: the output of 'slurmd -C' or 'scontrol show node', or hwloc's "  \
            "XML"                                                                                  \
    }

/* Set *release to the one that `text` names.  With NULL it is the installed Slurm's, or the newest
 * if none is installed; *installed says which.  Return -1 if `text` names no release. */
int cli_choose_release(const struct cli_call *call, const char *text, unsigned *release,
                       bool *installed, struct err *err);

/* Read `file`, which may be NULL, and match it to the nodes as hardware_assign() does.  Return -1
 * if it cannot be used, or describes none of them. */
int cli_read_hardware(const struct conf *conf, const char *file, const char *nodes,
                      struct namemap *by_node, struct err *err);

/* Call work(arena, call, err) with a new arena, and return the exit status that it gives.  If it
 * returns -1 or memory runs out, print why and return the command's status for a failure. */
int cli_run_in_arena(struct cli_call *call,
                     int (*work)(struct arena *arena, void *call, struct err *err));

#endif
