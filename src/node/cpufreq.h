/* cpufreq.h - how fast the CPUs that a tree ran on were clocked. */
#ifndef NODE_CPUFREQ_H
#define NODE_CPUFREQ_H

#include "node/tree.h"

struct cpufreq {
    int root;
    struct reading nominal_mhz; /* set only where the clock cannot be read, as in most VMs */
};

int cpufreq_open(struct cpufreq *cpufreq, int root, struct err *err);

struct reading cpufreq_read_mhz(const struct cpufreq *cpufreq, unsigned cpu);

/* The mean for the processes that ran since the last refresh, weighted by their CPU time. */
struct reading cpufreq_of_tree(const struct cpufreq *cpufreq, const struct tree *tree);

#endif
