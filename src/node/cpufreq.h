/* cpufreq.h - how fast the CPUs that a tree ran on were clocked. */
#ifndef NODE_CPUFREQ_H
#define NODE_CPUFREQ_H

#include "node/tree.h"

struct cpufreq {
    int root;
    struct reading nominal_mhz; /* set only where the clock cannot be read, as in most VMs */
};

/* Prepare to read clocks below `root`.  Fail if neither cpufreq nor /proc/cpuinfo gives one. */
int cpufreq_open(struct cpufreq *cpufreq, int root, struct err *err);

/* Return the clock of one CPU, which is unknown if it cannot be read. */
struct reading cpufreq_read_mhz(const struct cpufreq *cpufreq, unsigned cpu);

/* Return the mean clock of the processes that ran since the last refresh, weighted by their CPU
 * time.  It is unknown if none ran. */
struct reading cpufreq_of_tree(const struct cpufreq *cpufreq, const struct tree *tree);

#endif
