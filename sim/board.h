/* board.h - what a simulated GPU really draws, and what its sensors show of that.
 *
 * Work comes from gpusim-load and from kernels, which append to a file beside the scenario.  Power
 * is a function of that file and the monotonic clock, so every process sees the same GPU.
 */
#ifndef SIM_BOARD_H
#define SIM_BOARD_H

#include <sys/types.h>

#include "scenario.h"

struct sim_load {
    size_t gpu, slice; /* by their order in the scenario */
    pid_t pid;
    double memory_mib;
    double level; /* from 0 to 1 */
    double from_s, until_s;
    bool draws;
};

int board_add_load(const struct scenario *scenario, const struct sim_load *load);

/* This process works flat out from now on, for so long. */
void board_work(const struct sim_gpu *gpu, size_t slice, double seconds);

/* Those on this GPU now, the scenario's own processes included.  Returns how many. */
size_t board_processes(const struct sim_gpu *gpu, struct sim_load *found, size_t room);

/* As of the sensor's last update, and a mean over `window_s` before that. */
double board_load(const struct sim_gpu *gpu, double window_s);
double board_watts(const struct sim_gpu *gpu, double window_s);

double board_counter_joules(const struct sim_gpu *gpu);

#endif
