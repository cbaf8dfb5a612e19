/* gpuward-topology package|l3|numa [XML]: a machine as slurmd would count it, in JSON.  The first
 * word says what stands for a socket.  Without XML it is this machine. */
#include <errno.h>
#include <hwloc.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"

#if HWLOC_API_VERSION < 0x00020100
#define HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM
#endif

enum { NVIDIA = 0x10de, AMD = 0x1002, INTEL = 0x8086 };
enum { CLASS_VGA = 0x0300, CLASS_3D = 0x0302, CLASS_DISPLAY = 0x0380, CLASS_ACCELERATOR = 0x1200 };

/* A machine, and the level of its tree that stands for sockets. */
struct socket_layout {
    hwloc_topology_t topology;
    int socket_depth;
};

/* Say why hwloc could not read the XML file at `path`, or this machine if that is NULL. */
static void explain_failure(const char *path)
{
    char head[4096] = "";

    if (!path) {
        fputs("hwloc cannot read this machine; use --hardware\n", stderr);
        return;
    }

    FILE *file = fopen(path, "re");
    if (file) {
        size_t length = fread(head, 1, sizeof(head) - 1, file);

        head[length] = '\0';
        fclose(file);
    }

    const char *element = text_or(strstr(head, "<topology"), "");
    const char *version = text_after(element, "<topology version=\"");
    unsigned ours = hwloc_get_api_version() >> 16;
    if (version && strtoul(version, NULL, 10) > ours)
        fprintf(stderr,
                "its XML format %.*s is too new for the installed hwloc %u; export it with 'lstopo "
                "--export-xml-flags v2 node.xml', or give the output of 'slurmd -C'\n",
                (int)strcspn(version, "\""), version, ours);
    else
        fputs("hwloc cannot read it; make it anew with 'lstopo node.xml'\n", stderr);
}

/* Return the depth of the objects that `kind` names, or that of the whole machine if there are
 * none. */
static int choose_socket_depth(hwloc_topology_t topology, const char *kind)
{
    hwloc_obj_t numa = hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, 0);
    hwloc_obj_type_t type = HWLOC_OBJ_PACKAGE;

    if (strcmp(kind, "numa") == 0 && numa)
        return numa->parent->depth;
    if (strcmp(kind, "l3") == 0)
        type = HWLOC_OBJ_L3CACHE;

    int depth = hwloc_get_type_depth(topology, type);
    return MAX(depth, 0);
}

/* Return the socket after this one, or after NULL the first, or NULL at the end.  Like Slurm, this
 * skips sockets that have only memory. */
static hwloc_obj_t next_socket(const struct socket_layout *layout, hwloc_obj_t socket)
{
    do
        socket = hwloc_get_next_obj_by_depth(layout->topology, layout->socket_depth, socket);
    while (socket && hwloc_bitmap_iszero(socket->cpuset));
    return socket;
}

/* Return a set of CPUs as a string such as "0-3,8", or NULL if memory runs out. */
static json_t *describe_cpus(hwloc_const_cpuset_t cpus)
{
    size_t size = (size_t)hwloc_bitmap_list_snprintf(NULL, 0, cpus) + 1;
    AUTO_FREE char *text = memory_alloc(size);

    if (!text)
        return NULL;
    hwloc_bitmap_list_snprintf(text, size, cpus);
    return json_from_text(text);
}

/* Return an array of each socket's CPUs, as the kernel numbers them. */
static json_t *describe_sockets(const struct socket_layout *layout)
{
    json_t *sockets = json_array();
    hwloc_obj_t socket = NULL;

    while ((socket = next_socket(layout, socket)) != NULL)
        json_array_append_new(sockets, describe_cpus(socket->cpuset));
    return sockets;
}

/* Return the number of the first socket that is near a device.  It is unknown if there are several
 * sockets and all are equally near. */
static struct reading socket_of(const struct socket_layout *layout, hwloc_obj_t device)
{
    hwloc_const_cpuset_t near = hwloc_get_non_io_ancestor_obj(layout->topology, device)->cpuset;
    hwloc_obj_t socket = NULL;
    uint64_t count = 0;
    uint64_t near_count = 0;
    struct reading first = {0};

    while ((socket = next_socket(layout, socket)) != NULL) {
        if (hwloc_bitmap_intersects(socket->cpuset, near)) {
            reading_keep_min(&first, reading_of(count));
            near_count++;
        }
        count++;
    }
    if (near_count == count && count > 1)
        return (struct reading){0};
    return first;
}

/* Return what the last of the device's drivers to know `key` told hwloc, or NULL if none did. */
static const char *driver_says(hwloc_obj_t device, const char *key)
{
    const char *value = NULL;

    for (hwloc_obj_t child = device->io_first_child; child; child = child->next_sibling)
        value = text_or(hwloc_obj_get_info_by_name(child, key), value);
    return value;
}

/* Return the name of a GPU's vendor, or NULL if the device is no GPU that we know. */
static const char *gpu_vendor_of(hwloc_obj_t device)
{
    unsigned vendor = device->attr->pcidev.vendor_id;
    unsigned class = device->attr->pcidev.class_id;

    if (vendor == NVIDIA && (class == CLASS_VGA || class == CLASS_3D))
        return "nvidia";
    if (vendor == AMD &&
        (class == CLASS_VGA || class == CLASS_DISPLAY || class == CLASS_ACCELERATOR))
        return "amd";
    if (vendor == INTEL && class == CLASS_DISPLAY)
        return "intel";
    return NULL;
}

/* Return the size of a GPU's memory, which is unknown unless one of its drivers told hwloc. */
static struct reading memory_bytes_of(hwloc_obj_t device)
{
    static const char *const keys[] = {"CUDAGlobalMemorySize", "RSMIVRAMSize",
                                       "OpenCLGlobalMemorySize"};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *kib = driver_says(device, keys[i]);

        if (kib)
            return reading_scale(text_number(kib), KIB, 1);
    }
    return (struct reading){0};
}

static json_t *describe_gpu(const struct socket_layout *layout, hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *at = &device->attr->pcidev;
    char pci[32];

    text_format(pci, sizeof(pci), "%04x:%02x:%02x.%x", at->domain, at->bus, at->dev, at->func);
    return json_object_of((struct json_member[]){
        {"pci", json_string(pci)},
        {"vendor", json_string(gpu_vendor_of(device))},
        {"model", json_from_text(driver_says(device, "GPUModel"))},
        {"memory_bytes", json_from_reading(memory_bytes_of(device))},
        {"socket", json_from_reading(socket_of(layout, device))},
        {0},
    });
}

/* Return an array of the machine's GPUs, or null if hwloc knows of no PCI device at all. */
static json_t *describe_gpus(const struct socket_layout *layout)
{
    hwloc_obj_t device = NULL;

    if (!hwloc_get_next_pcidev(layout->topology, NULL))
        return json_null();

    json_t *gpus = json_array();
    while ((device = hwloc_get_next_pcidev(layout->topology, device)) != NULL)
        if (gpu_vendor_of(device))
            json_array_append_new(gpus, describe_gpu(layout, device));
    return gpus;
}

static json_t *describe(const struct socket_layout *layout)
{
    hwloc_obj_t root = hwloc_get_root_obj(layout->topology);

    return json_object_of((struct json_member[]){
        {"name", json_from_text(hwloc_obj_get_info_by_name(root, "HostName"))},
        {"sockets", describe_sockets(layout)},
        {"cores", json_integer(hwloc_get_nbobjs_by_type(layout->topology, HWLOC_OBJ_CORE))},
        {"threads", json_integer(hwloc_get_nbobjs_by_type(layout->topology, HWLOC_OBJ_PU))},
        {"memory_bytes", json_from_count((double)root->total_memory)},
        {"gpus", describe_gpus(layout)},
        {0},
    });
}

/* Load the XML file at `path`, or this machine if that is NULL.  Return 0 or -1. */
static int load(hwloc_topology_t topology, const char *path)
{
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (path && hwloc_topology_set_xml(topology, path) != 0)
        return -1;
    return hwloc_topology_load(topology);
}

/* Print the machine, whole or not at all, and return the exit status. */
static int print_machine(const struct socket_layout *layout)
{
    AUTO_JSON json_t *machine = describe(layout);
    AUTO_FREE char *text = json_dumps(machine, 0);

    if (!text || memory_ran_out()) {
        fprintf(stderr, "cannot describe the machine: %s\n", strerror(ENOMEM));
        return EXIT_FAILURE;
    }
    if (fputs(text, stdout) == EOF || fflush(stdout) != 0)
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct socket_layout layout;
    int status = EXIT_FAILURE;

    json_use_our_memory();
    if (argc < 2 || argc > 3 || hwloc_topology_init(&layout.topology) != 0) {
        fputs("usage: gpuward-topology package|l3|numa [XML]\n", stderr);
        return 2;
    }

    const char *path = argv[2]; /* NULL if it was not given */
    if (load(layout.topology, path) == 0) {
        layout.socket_depth = choose_socket_depth(layout.topology, argv[1]);
        status = print_machine(&layout);
    } else {
        explain_failure(path);
    }
    hwloc_topology_destroy(layout.topology);
    return status;
}
