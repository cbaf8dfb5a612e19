/* tenant.h - who is on a GPU, and by what right. */
#ifndef HEALTH_TENANT_H
#define HEALTH_TENANT_H

#include "gpu/health.h"
#include "job/active_jobs.h"
#include "job/owner.h"
#include "settings/settings.h"

enum tenancy {
    TENANT_DAEMON,   /* the system's, or one that the site allows */
    TENANT_JOB,      /* of a running job that may use the GPU */
    TENANT_INTRUDER, /* of a running job that was given others */
    TENANT_BACKFILL,
    TENANT_OURS,   /* the user's own, or another probe */
    TENANT_UNSEEN, /* it has ended, or is hidden from us */
    TENANT_STRANGER,
};

struct tenant {
    enum tenancy tenancy;
    size_t unit;
    struct reading memory_bytes;
    struct process process;
    char name[160]; /* "process 81 (python) of user alice, from job 12" */
};

/* What tells them apart.  Set the first three, and zero the rest. */
struct neighbours {
    const struct settings *settings;
    uint32_t job;       /* that we act for; 0 if none */
    uint32_t ended_job; /* whose epilog we are; 0 if none */
    struct active_jobs active_jobs;
    struct owners owners;
};

#define AUTO_NEIGHBOURS __attribute__((cleanup(neighbours_free)))

void neighbours_read(struct neighbours *neighbours);
void neighbours_free(struct neighbours *neighbours);

/* Another job that was let in to this board, or to this slice of it; 0 if none. */
uint32_t neighbours_holder(const struct neighbours *neighbours, const char *pci, const char *slice);

/* Does another job run here whose GPUs we were not told? */
bool neighbours_any_unknown(struct neighbours *neighbours);

/* `described` also fills in the name, which may ask a directory server. */
struct tenant tenant_identify(struct neighbours *neighbours, const char *pci,
                              const struct gpu_health *health, size_t index, bool described);

#endif
