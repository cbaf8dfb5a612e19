/* vram.h - a simulated GPU's memory, which all processes share through a file beside the scenario.
 *
 * It is written apart from src/ledger, so that a slip in one shows against the other.
 */
#ifndef SIM_VRAM_H
#define SIM_VRAM_H

#include "base/fs.h"
#include "board.h"

#define VRAM_WHOLE SIZE_MAX /* in place of a slice */

/* As the caller sees it: under a limit, `usable` is the limit and `used` is its cgroup's. */
struct vram_view {
    uint64_t usable, reserved, used, free;
};

struct vram_view vram_view(const struct sim_gpu *gpu, size_t slice);

/* False if it does not fit.  From then on the process is listed, even with 0 bytes. */
bool vram_take(const struct sim_gpu *gpu, size_t slice, uint64_t bytes);
void vram_give_back(const struct sim_gpu *gpu, uint64_t bytes, bool stays_listed);

size_t vram_processes(const struct sim_gpu *gpu, struct sim_load *found, size_t room);

struct vram_limit {
    char cgroup[FS_PATH_SIZE]; /* "" for a free place */
    size_t gpu;
    uint64_t soft, hard;
};

/* A hard limit of UINT64_MAX takes it away.  False if there is no room for it. */
bool vram_set_limit(const struct vram_limit *limit);

/* Complete `limit` from its cgroup and GPU.  False if there is none. */
bool vram_get_limit(struct vram_limit *limit, uint64_t *used);

#endif
