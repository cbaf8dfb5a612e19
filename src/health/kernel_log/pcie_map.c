#include "health/kernel_log/pcie_map.h"

#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

#define DEVICES "sys/bus/pci/devices"

bool pcie_map_add(struct arena *arena, struct pcie_map *map, const struct pci_clue *clue)
{
    struct pci_clue *known = namemap_get(&map->devices, clue->pci);
    bool is_new = known == NULL;

    if (is_new) {
        known = ARENA_NEW(arena, struct pci_clue);
        *known = *clue;
        namemap_claim(arena, &map->devices, known->pci, known);
    } else if (known->role == PCI_IS_GPU || clue->role == PCI_IS_OTHER) {
        return false;
    } else if (clue->role != PCI_LEADS_ALSO_TO || known->role == PCI_IS_OTHER) {
        *known = *clue;
    } else {
        known->first_bus = MIN(known->first_bus, clue->first_bus);
        known->last_bus = MAX(known->last_bus, clue->last_bus);
    }
    if (clue->role == PCI_IS_GPU && map->gpus.count < PCIE_MAP_MAX_GPUS)
        list_add(arena, map->gpus, known->pci);
    return is_new;
}

/* Return the number in a device's file, which sysfs gives in hexadecimal, or 0. */
static unsigned long read_hex(int root, const char *device, const char *name)
{
    char text[32];

    fs_read(root, device, name, text, sizeof(text), NULL);
    return strtoul(text, NULL, 16);
}

/* Add the ports above a GPU.  They are the folders in the path that its link leads to. */
static void add_ports(struct arena *arena, struct pcie_map *map, int root, const char *link,
                      const char *pci)
{
    char target[FS_PATH_SIZE] = "";
    struct pci_clue port = {
        .role = PCI_LEADS_ALSO_TO,
        .first_bus = gpu_event_bus_of(pci),
        .last_bus = gpu_event_bus_of(pci),
    };

    if (readlinkat(root, link, target, sizeof(target) - 1) < 0)
        return;

    char *rest = target;
    while (rest) {
        const char *folder = strsep(&rest, "/");

        if (rest && gpu_parse_pci(folder, port.pci))
            pcie_map_add(arena, map, &port);
    }
}

void pcie_map_read(struct arena *arena, struct pcie_map *map, int root)
{
    AUTO_NAMES struct fs_names devices = {0};

    if (fs_list(root, DEVICES, "", &devices, NULL) != 0)
        return;
    for (size_t i = 0; i < devices.count; i++) {
        struct pci_clue gpu = {.role = PCI_IS_GPU};
        char path[FS_PATH_SIZE];

        text_format(path, sizeof(path), DEVICES "/%s", devices.names[i]);
        if (!gpu_event_knows_device(read_hex(root, path, "vendor"), read_hex(root, path, "class")))
            continue;
        if (!gpu_parse_pci(devices.names[i], gpu.pci))
            continue;
        pcie_map_add(arena, map, &gpu);
        add_ports(arena, map, root, path, gpu.pci);
    }
    map->has_all_gpus = true;
}

/* Return the GPU that has this address, or whose sound or USB has it.  Return NULL if none does. */
static const struct pci_clue *find_gpu(const struct pcie_map *map, const char *pci)
{
    const struct pci_clue *device = namemap_get(&map->devices, pci);
    char first_function[GPU_PCI_SIZE];

    if (device && device->role == PCI_IS_GPU)
        return device;
    text_copy_until(first_function, sizeof(first_function), pci, '.');
    text_append(first_function, sizeof(first_function), ".0");
    device = namemap_get(&map->devices, first_function);
    if (device && device->role == PCI_IS_GPU)
        return device;
    return NULL;
}

/* Return true if the device at `pci` lies below the port. */
static bool is_below(const char *pci, const struct pci_clue *port)
{
    size_t domain_length = strcspn(pci, ":") + 1;
    unsigned bus = gpu_event_bus_of(pci);

    if (strncmp(pci, port->pci, domain_length) != 0)
        return false;
    return bus >= port->first_bus && bus <= port->last_bus;
}

void pcie_map_find(const struct pcie_map *map, const char *pci, struct pcie_gpus *gpus)
{
    const struct pci_clue *gpu = find_gpu(map, pci);
    const struct pci_clue *device = namemap_get(&map->devices, pci);

    gpus->count = 0;
    gpus->is_uncertain = false;
    if (gpu) {
        gpus->pci[gpus->count++] = gpu->pci;
        return;
    }
    if (device && device->role == PCI_IS_OTHER)
        return;
    if (device) {
        list_each (below, map->gpus)
            if (is_below(below, device))
                gpus->pci[gpus->count++] = below;
    }

    bool is_known_whole = map->has_all_gpus || (device && device->role == PCI_LEADS_TO);
    gpus->is_uncertain = gpus->count == 0 && !is_known_whole;
}
