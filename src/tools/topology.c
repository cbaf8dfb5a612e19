/* gpuward-topology package|l3|numa [XML]: a machine as slurmd would count it, in JSON.  The first
 * word says what stands for a socket.  Without XML it is this machine. */
#include <hwloc.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

#if HWLOC_API_VERSION < 0x00020100
#define HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM
#endif

enum { NVIDIA = 0x10de, AMD = 0x1002, INTEL = 0x8086 };
enum { CLASS_VGA = 0x0300, CLASS_3D = 0x0302, CLASS_DISPLAY = 0x0380, CLASS_ACCELERATOR = 0x1200 };

struct view {
    hwloc_topology_t topology;
    int socket_depth;
};

static void explain_failure(const char *path)
{
    char head[4096] = "";
    FILE *file = path ? fopen(path, "re") : NULL;

    if (file) {
        head[fread(head, 1, sizeof(head) - 1, file)] = '\0';
        fclose(file);
    }

    const char *version = text_after(strstr(head, "<topology") ?: "", "<topology version=\"");
    unsigned ours = hwloc_get_api_version() >> 16;
    if (version && strtoul(version, NULL, 10) > ours)
        fprintf(stderr,
                "its XML format %.*s is too new for the installed hwloc %u; export it with 'lstopo "
                "--export-xml-flags v2 node.xml', or give the output of 'slurmd -C'\n",
                (int)strcspn(version, "\""), version, ours);
    else
        fputs(path ? "hwloc cannot read it; make it anew with 'lstopo node.xml'\n"
                   : "hwloc cannot read this machine; use --hardware\n",
              stderr);
}

static int choose_socket_depth(hwloc_topology_t topology, const char *kind)
{
    hwloc_obj_t numa = hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, 0);
    int depth = hwloc_get_type_depth(topology, strcmp(kind, "l3") == 0 ? HWLOC_OBJ_L3CACHE
                                                                       : HWLOC_OBJ_PACKAGE);

    return strcmp(kind, "numa") == 0 && numa ? numa->parent->depth : MAX(depth, 0);
}

/* Like Slurm, this skips sockets that have only memory. */
static hwloc_obj_t next_socket(const struct view *view, hwloc_obj_t socket)
{
    do
        socket = hwloc_get_next_obj_by_depth(view->topology, view->socket_depth, socket);
    while (socket && hwloc_bitmap_iszero(socket->cpuset));
    return socket;
}

/* Each socket's CPUs, as the kernel numbers them. */
static json_t *describe_sockets(const struct view *view)
{
    json_t *sockets = json_array();

    for (hwloc_obj_t socket = NULL; (socket = next_socket(view, socket));) {
        AUTO_FREE char *cpus = NULL;

        hwloc_bitmap_list_asprintf(&cpus, socket->cpuset);
        json_array_append_new(sockets, json_from_text(cpus));
    }
    return sockets;
}

/* The first socket that is near it, unless several are all equally near. */
static struct reading socket_of(const struct view *view, hwloc_obj_t device)
{
    hwloc_const_cpuset_t near = hwloc_get_non_io_ancestor_obj(view->topology, device)->cpuset;
    uint64_t count = 0, near_count = 0;
    struct reading first = {0};

    for (hwloc_obj_t socket = NULL; (socket = next_socket(view, socket)); count++) {
        if (hwloc_bitmap_intersects(socket->cpuset, near)) {
            reading_keep_min(&first, reading_of(count));
            near_count++;
        }
    }
    return near_count == count && count > 1 ? (struct reading){0} : first;
}

/* What one of the device's drivers told hwloc. */
static const char *driver_says(hwloc_obj_t device, const char *key)
{
    const char *value = NULL;

    for (hwloc_obj_t child = device->io_first_child; child; child = child->next_sibling)
        value = hwloc_obj_get_info_by_name(child, key) ?: value;
    return value;
}

static const char *gpu_vendor_of(hwloc_obj_t device)
{
    unsigned vendor = device->attr->pcidev.vendor_id, class = device->attr->pcidev.class_id;

    if (vendor == NVIDIA && (class == CLASS_VGA || class == CLASS_3D))
        return "nvidia";
    if (vendor == AMD &&
        (class == CLASS_VGA || class == CLASS_DISPLAY || class == CLASS_ACCELERATOR))
        return "amd";
    return vendor == INTEL && class == CLASS_DISPLAY ? "intel" : NULL;
}

static json_t *describe_gpu(const struct view *view, hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *at = &device->attr->pcidev;
    const char *kib = driver_says(device, "CUDAGlobalMemorySize") ?: driver_says(device, "RSMIVRAMSize") ?: driver_says(device, "OpenCLGlobalMemorySize");
    char pci[32];

    text_format(pci, sizeof(pci), "%04x:%02x:%02x.%x", at->domain, at->bus, at->dev, at->func);
    return json_object_of((struct json_member[]){
        {"pci", json_string(pci)},
        {"vendor", json_string(gpu_vendor_of(device))},
        {"model", json_from_text(driver_says(device, "GPUModel"))},
        {"memory_bytes", json_from_reading(reading_scale(text_number(kib ?: ""), KIB, 1))},
        {"socket", json_from_reading(socket_of(view, device))},
        {0},
    });
}

static json_t *describe(const struct view *view)
{
    hwloc_obj_t root = hwloc_get_root_obj(view->topology);
    json_t *gpus = hwloc_get_next_pcidev(view->topology, NULL) ? json_array() : json_null();

    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(view->topology, device));)
        if (gpu_vendor_of(device))
            json_array_append_new(gpus, describe_gpu(view, device));
    return json_object_of((struct json_member[]){
        {"name", json_from_text(hwloc_obj_get_info_by_name(root, "HostName"))},
        {"sockets", describe_sockets(view)},
        {"cores", json_integer(hwloc_get_nbobjs_by_type(view->topology, HWLOC_OBJ_CORE))},
        {"threads", json_integer(hwloc_get_nbobjs_by_type(view->topology, HWLOC_OBJ_PU))},
        {"memory_bytes", json_from_count((double)root->total_memory)},
        {"gpus", gpus},
        {0},
    });
}

int main(int argc, char **argv)
{
    const char *path = argc > 2 ? argv[2] : NULL;
    struct view view;
    int status = EXIT_FAILURE;

    if (argc < 2 || argc > 3 || hwloc_topology_init(&view.topology) != 0) {
        fputs("usage: gpuward-topology package|l3|numa [XML]\n", stderr);
        return 2;
    }
    hwloc_topology_set_flags(view.topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_io_types_filter(view.topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if ((path && hwloc_topology_set_xml(view.topology, path) != 0) ||
        hwloc_topology_load(view.topology) != 0) {
        explain_failure(path);
    } else {
        view.socket_depth = choose_socket_depth(view.topology, argv[1]);

        AUTO_JSON json_t *machine = describe(&view);
        status = json_dumpf(machine, stdout, 0) == 0 && fflush(stdout) == 0 ? EXIT_SUCCESS
                                                                            : EXIT_FAILURE;
    }
    hwloc_topology_destroy(view.topology);
    return status;
}
