#include "run/local/gpu_mem.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "cap/variables.h"
#include "run/scratch.h"

/* Set the warning if we are already under a lower cap. */
static void compare_with_outer(struct gpu_mem *cap)
{
    const char *cursor = getenv(TERMS_VARIABLE);
    uint64_t lowest = cap->terms.other_bytes;
    struct cap_terms outer;
    int found;

    while ((found = terms_next(&cursor, &outer)) != 0) {
        if (found < 0 || !terms_bind(&outer, cap->terms.job) || terms_largest(&outer) >= lowest)
            continue;
        lowest = terms_largest(&outer);
        text_format(cap->warning, sizeof(cap->warning),
                    "--gpu-mem cannot raise %s, so %s still holds", outer.name,
                    units_bytes((double)lowest).text);
    }
}

/* Put each "NAME=VALUE" in our environment. */
static int export_all(const struct fs_names *variables, struct err *err)
{
    for (size_t i = 0; i < variables->count; i++) {
        const char *variable = variables->names[i];
        char name[64];

        text_copy_until(name, sizeof(name), variable, '=');
        if (setenv(name, strchr(variable, '=') + 1, 1) != 0)
            return err_set(err, errno, "cannot set %s", name);
    }
    return 0;
}

/* Make the ledger, and export the variables that put a program under the cap. */
static int apply(struct gpu_mem *cap, struct err *err)
{
    AUTO_NAMES struct fs_names variables = {0};
    char library[PATH_MAX];

    cap->ledger_fd =
        scratch_create(SCRATCH_LEDGER, cap->terms.ledger, sizeof(cap->terms.ledger), err);
    if (cap->ledger_fd < 0 || cap_find_library(library, err) != 0)
        return -1;
    if (cap_variables(environ, &cap->terms, library, &variables, err) != 0)
        return -1;
    return export_all(&variables, err);
}

int gpu_mem_open(struct gpu_mem *cap, uint64_t bytes, struct err *err)
{
    /* Through srun or mpirun the command may reach other nodes, and each then has its own ledger.
     */
    *cap = (struct gpu_mem){.terms = {.roams = true,
                                      .other_bytes = bytes,
                                      .name = "this command's cap",
                                      .advice = "Raise gpuward run's --gpu-mem to allow more."}};
    text_copy(cap->terms.job, sizeof(cap->terms.job), text_or(getenv("SLURM_JOB_ID"), ""));
    compare_with_outer(cap);
    if (apply(cap, err) != 0) {
        gpu_mem_close(cap);
        return err_wrap(err, "--gpu-mem");
    }
    return 0;
}

void gpu_mem_close(struct gpu_mem *cap)
{
    if (cap->terms.ledger[0])
        unlink(cap->terms.ledger);
    fs_close(&cap->ledger_fd);
    cap->terms.ledger[0] = '\0';
}
