/* rules.h - the rules of advice.  Each returns true, with its advice filled in, if it applies. */
#ifndef REPORT_DIAGNOSE_RULES_H
#define REPORT_DIAGNOSE_RULES_H

#include "report/diagnose/remarks.h"

struct advice {
    char text[512];
    char paste[512]; /* lines for the job script or the shell; "" if none is known to be safe */
};

/* resize.c has those that change what a job asks for. */
bool advise_idle_gpu(const struct summary *summary, struct advice *advice);
bool advise_unused_memory(const struct summary *summary, struct advice *advice);
bool advise_starved_gpu(const struct summary *summary, struct advice *advice);

#endif
