/* pcie_map.h - which GPUs an error on the PCIe bus concerns.
 *
 * That is the GPU itself if any of its functions had the error, and each GPU below a port that had
 * it.  A map is filled from a log's clues or from sysfs.
 */
#ifndef HEALTH_KERNEL_LOG_PCIE_MAP_H
#define HEALTH_KERNEL_LOG_PCIE_MAP_H

#include "base/namemap.h"
#include "gpu/event.h"

enum { PCIE_MAP_MAX_GPUS = 256 }; /* further ones are not found below a port */

/* Zero-initialised is empty. */
struct pcie_map {
    struct namemap devices; /* struct pci_clue, by address */
    struct LIST_OF(const char) gpus;
    bool has_all_gpus; /* so whatever it lacks is no GPU, and leads to none */
};

/* Add what the clue shows.  Return true if the device is new to the map. */
bool pcie_map_add(struct arena *arena, struct pcie_map *map, const struct pci_clue *clue);

/* Add the GPUs in the sysfs below `root`, and the ports above them. */
void pcie_map_read(struct arena *arena, struct pcie_map *map, int root);

struct pcie_gpus {
    const char *pci[PCIE_MAP_MAX_GPUS];
    size_t count;
    bool is_uncertain; /* there are none, but the map does not show that there cannot be any */
};

/* Fill `gpus` with those that an error at the address `pci` concerns. */
void pcie_map_find(const struct pcie_map *map, const char *pci, struct pcie_gpus *gpus);

#endif
