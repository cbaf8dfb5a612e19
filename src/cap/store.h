/* store.h - what root remembers of a job's cap, from its first step on this node to its epilog. */
#ifndef CAP_STORE_H
#define CAP_STORE_H

#include <limits.h>

#include "node/state.h"
#include "slurm/query/grant.h"

struct job_cap {
    uint32_t job, restarts;
    struct grant grant;
    struct reading asked_bytes; /* --gpu-mem, for the whole job */

    /* This is the inode that was last given limits.  Slurm makes a new cgroup after a pause. */
    uint64_t cgroup;

    /* Each GPU's size is kept by Slurm's index, and is 0 until it is seen.  It cannot be asked for
     * again, since under a hard limit the driver gives the limit as the size. */
    uint64_t usable_bytes[NODE_GRES_MAX];
};

struct cap_store {
    struct state state;
    const char *state_dir;
};

#define AUTO_CAP_STORE __attribute__((cleanup(cap_store_close)))

/* Open the store in StateDir, whose path must outlive it.  Return 0, or -1 as state_open() does;
 * the store must be closed either way. */
int cap_store_open(struct cap_store *store, const char *state_dir, struct err *err);

/* Close the store's folder. */
void cap_store_close(struct cap_store *store);

/* Return a descriptor that keeps others from the job's record until it is closed, or -1 if the
 * deadline passes first. */
int cap_store_lock(const struct cap_store *store, uint32_t job, int64_t deadline_us);

/* Do as grant_ask() does; the caller holds the job's lock.  For a while after a failure it fails at
 * once, for the same reason, so that a struggling controller is not asked by every step. */
int cap_store_ask(const struct cap_store *store, const struct slurm_site *site, uint32_t job,
                  const char *node, int64_t deadline_us, struct grant *grant, struct err *err);

/* Read the job's record.  Return false, with a cap that grants nothing, if there is none. */
bool cap_store_read(const struct cap_store *store, uint32_t job, struct job_cap *cap);

/* Replace the job's record, and return 0 or -1. */
int cap_store_write(const struct cap_store *store, const struct job_cap *cap, struct err *err);

/* Make an empty ledger that belongs to the user, unless it is there, and put its path in `path`.
 * `step` is "" for the job's ledger.  Root never reads it.  Return 0 or -1. */
int cap_store_ledger(const struct cap_store *store, uint32_t job, const char *step, uid_t uid,
                     char path[PATH_MAX], struct err *err);

/* Return the job whose ledger this file of the store is, or 0 if it is no ledger.  While `gpuward
 * watch` runs, the ledger of a job that has `ended` is left for it to count, and to remove. */
uint32_t cap_store_ledger_job(const char *name, bool *ended);

/* Note that this process is `gpuward watch`, and return 0 or -1. */
int cap_store_note_watcher(const struct cap_store *store, struct err *err);

/* Return true if the `gpuward watch` that was last noted still runs. */
bool cap_store_has_watcher(const struct cap_store *store);

/* Now and then, remove the ledgers of the job's steps that have ended.  Call it before making that
 * of `own_step`. */
void cap_store_prune_steps(const struct cap_store *store, uint32_t job, const char *own_step);

/* Remove all that is kept of a job. */
void cap_store_forget(const struct cap_store *store, uint32_t job);

/* Do the same for every job of which is_over() returns true. */
void cap_store_prune(const struct cap_store *store, bool (*is_over)(uint32_t job, void *arg),
                     void *arg);

#endif
