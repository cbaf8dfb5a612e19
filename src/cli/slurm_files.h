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

/* The release that `text` names.  With NULL it is the installed one, if *installed, or the newest.
 */
int cli_choose_release(const struct cli_call *call, const char *text, unsigned *release,
                       bool *installed, struct err *err);

/* Read `file`, which may be NULL, and match it to the nodes as hardware_assign() does.  It is an
 * error if it describes none of them. */
int cli_read_hardware(const struct conf *conf, const char *file, const char *nodes,
                      struct namemap *by_node, struct err *err);

/* Call work(arena, call, err), and return what it does, or report its failure. */
int cli_run_in_arena(struct cli_call *call,
                     int (*work)(struct arena *arena, void *call, struct err *err));

#endif
