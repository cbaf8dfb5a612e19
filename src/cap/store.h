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
    uint64_t cgroup; /* the inode that was last given limits: Slurm makes a new one after a pause */
    /* By index; 0 until it is seen.  Under a hard limit, the driver gives that as the GPU's size.
     */
    uint64_t usable_bytes[NODE_GRES_MAX];
};

struct cap_store {
    struct state state;
    const char *state_dir;
};

#define AUTO_CAP_STORE __attribute__((cleanup(cap_store_close)))

int cap_store_open(struct cap_store *store, const char *state_dir, struct err *err);
void cap_store_close(struct cap_store *store);

/* Keeps others from the job's record until the descriptor is closed.  -1 if the deadline passes. */
int cap_store_lock(const struct cap_store *store, uint32_t job, int64_t deadline_us);

/* grant_ask(), under that lock.  For a while after a failure it fails at once, for the same reason,
 * so that a struggling controller is not asked by every step. */
int cap_store_ask(const struct cap_store *store, const struct slurm_site *site, uint32_t job,
                  const char *node, int64_t deadline_us, struct grant *grant, struct err *err);

bool cap_store_read(const struct cap_store *store, uint32_t job, struct job_cap *cap);
int cap_store_write(const struct cap_store *store, const struct job_cap *cap, struct err *err);

/* Make an empty ledger that belongs to the user, unless it is there.  `step` is "" for the job's.
 * Root never reads it. */
int cap_store_ledger(const struct cap_store *store, uint32_t job, const char *step, uid_t uid,
                     char path[PATH_MAX], struct err *err);

/* Whose ledger a file of the store is; 0 if it is none.  While `gpuward watch` runs, the ledger of
 * a job that has `ended` is left for it to count, and to remove. */
uint32_t cap_store_ledger_job(const char *name, bool *ended);

/* Say that this process is `gpuward watch`; and ask whether that is still running. */
int cap_store_note_watcher(const struct cap_store *store, struct err *err);
bool cap_store_has_watcher(const struct cap_store *store);

/* Remove all that is kept of a job; and of every job for which is_over() says so. */
void cap_store_forget(const struct cap_store *store, uint32_t job);
void cap_store_prune(const struct cap_store *store, bool (*is_over)(uint32_t job, void *arg),
                     void *arg);

#endif
