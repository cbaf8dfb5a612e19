/* finding.h - what a check can find.  The ids are an interface, and docs/check.md lists them. */
#ifndef HEALTH_FINDING_H
#define HEALTH_FINDING_H

#include "health/kernel_log/xid_table.h"

enum finding_trait {
    FINDING_MAY_PASS = 1 << 0, /* worth a short wait and another look */
    FINDING_DRAINS = 1 << 1,   /* a warning for the job at hand, but the last that should run */
    FINDING_SERVICE = 1 << 2,  /* a person must resume the node */
    FINDING_BY_CUDA = 1 << 3,  /* only a GPU that ran our kernel shows that it is gone */
    FINDING_IN_DOUBT = 1 << 4, /* no reason to drain, but none to resume either */
};

struct finding_kind {
    const char *id;
    enum verdict verdict;
    unsigned traits;
    const char *advice;
};

struct finding {
    char id[HEALTH_ID_SIZE];
    enum verdict verdict;
    unsigned traits;
    char pci[GPU_PCI_SIZE]; /* "" if it is about the node */
    char text[400];
    const char *advice;
};

/* Set `overrides`, and zero the rest. */
struct findings {
    const char *overrides; /* the Verdict setting */
    struct finding *items;
    size_t count;
};

/* What a finding is about.  NULL stands for the node. */
struct subject {
    char pci[GPU_PCI_SIZE];
    char name[80]; /* "GPU 0000:3b:00.0 (/dev/nvidia0)" */
};

struct subject subject_of(const char *pci, const char *device);

/* Add one of the catalogue, as the site judges it.  A repeat is dropped. */
void findings_add(struct findings *findings, const char *id, const struct subject *subject,
                  const char *fmt, ...) PRINTF(4, 5);

/* The same for one that is not in the catalogue, or whose case calls for another verdict. */
void findings_add_as(struct findings *findings, const struct finding_kind *kind,
                     const struct subject *subject, const char *text);

void findings_clear(struct findings *findings);

/* The worst for one GPU, or with NULL for all; VERDICT_OK if there are none. */
enum verdict findings_verdict(const struct findings *findings, const char *pci);

/* The one that best says why the node should take no more jobs, or NULL. */
const struct finding *findings_cause(const struct findings *findings);

/* An id that is not in the catalogue gets a row that says so. */
const struct finding_kind *finding_kind(const char *id);

/* Does this pattern of the Verdict setting cover any id? */
bool finding_pattern_is_known(const char *pattern);

#endif
