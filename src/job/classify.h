/* classify.h - whose a process on a GPU is.  `run`, `check`, the hooks, `watch` and `top` all ask
 * here.  It goes by what the kernel says of the process, and never by the process's own word. */
#ifndef JOB_CLASSIFY_H
#define JOB_CLASSIFY_H

#include "base/idmap.h"
#include "gpu/processes.h"
#include "job/owner.h"

enum process_class {
    CLASS_GONE,     /* it has ended, or its pid is of another namespace */
    CLASS_HIDDEN,   /* it exists, but /proc does not show it to us */
    CLASS_OURS,     /* the command's; or with no command, this user's own, or another check's */
    CLASS_JOB,      /* it is in a Slurm job */
    CLASS_BACKFILL, /* it is work that fills the node while Slurm has none */
    CLASS_STRANGER, /* it is none of those, or was left behind by a job that has ended */
};

struct classified {
    enum process_class class;
    bool
        is_tolerated; /* it is a daemon of the system's, one that the site allows, or a desktop's */
    bool is_mps_server; /* it works for its clients, which the driver lists as well */

    /* If it is gone or hidden, or is the command's, only its pid is set. */
    struct process process;
    struct reading uid;
    struct owner owner;
};

/* What only a site's settings can tell apart.  Following them takes a look at every process. */
struct site_rules {
    const char *allowed_processes; /* the setting AllowedProcesses */
    const char *backfill_users;    /* the setting BackfillUsers */
    uint32_t ended_job;            /* whose epilog we are; 0 if none */
};

/* Set either of the first two members, or neither, and zero the rest. */
struct classifier {
    pid_t command;                 /* this process and its descendants are ours */
    const struct site_rules *site; /* without them, nothing is backfill or left behind */
    struct owners owners;
    struct idmap known; /* the results so far, by pid */
};

/* Classify a process that a driver has listed.  The result is remembered for as long as the process
 * lives, or until classifier_forget(). */
struct classified classify(struct classifier *classifier, const struct gpu_process *listed);

/* Forget every result, and release the memory.  The classifier can still be used. */
void classifier_forget(struct classifier *classifier);

#endif
