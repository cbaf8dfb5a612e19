/* apply.h - put a step under its job's cap on GPU memory, as root, before its tasks are let go.
 *
 * Of the user's environment, only --gpu-mem counts, and it can only lower the cap.
 */
#ifndef CAP_APPLY_H
#define CAP_APPLY_H

#include "base/fs.h"
#include "settings/settings.h"

struct cap_apply_request {
    uint32_t job;
    const char *step;
    uid_t uid;
    pid_t task; /* any of the step's */
    char *const *environment;
};

/* Zero-initialised lets the step run as it is. */
struct cap_apply_result {
    struct fs_names variables; /* "NAME=VALUE" for the tasks; an empty value unsets */
    struct err warning, refusal;
};

/* Give the job's cgroup what hard limits it can have, and fill in `result`, which starts zeroed.  A
 * cap that cannot be applied, or may be incomplete for want of memory, gives a warning.  One that
 * cannot be met gives a refusal.  Call this once in a process. */
void cap_apply(const struct cap_apply_request *request, const struct settings *settings,
               struct cap_apply_result *result);

/* Remove what is stored of the cap of a job that has left this node. */
void cap_forget(uint32_t job, const struct settings *settings);

#endif
