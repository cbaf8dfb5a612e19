/* This learns a machine's hardware from hwloc and from the GPUs' driver.  Each is asked in a child
 * with a deadline. */
#include "config/hardware.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/child_call.h"
#include "base/clock.h"
#include "base/exec.h"
#include "base/fs.h"
#include "base/json.h"
#include "base/self.h"
#include "base/text.h"
#include "gpu/device.h"

#define PATIENCE_US (20 * SECOND_US)

struct driver_answer {
    const struct settings *settings;
    struct driver_gpu {
        char pci[GPU_PCI_SIZE], model[96], file[64];
        struct reading memory_bytes, near_cpu;
        bool runs_cuda;
    } gpus[GPU_MAX];
    size_t count;
    struct err problem;
};

static int by_pci(const void *left, const void *right)
{
    const struct machine_gpu *a = *(struct machine_gpu *const *)left;
    const struct machine_gpu *b = *(struct machine_gpu *const *)right;

    return strcmp(a->pci, b->pci);
}

static void sort_gpus(struct machine *machine)
{
    if (machine->gpus.count > 0)
        qsort(machine->gpus.items, machine->gpus.count, sizeof(void *), by_pci);
}

/* Return the machine that gpuward-topology has described, or NULL if its counts make no sense. */
static struct machine *machine_from(struct arena *arena, const json_t *answer, struct err *err)
{
    struct machine *machine = ARENA_NEW(arena, struct machine);
    const json_t *sockets = json_object_get(answer, "sockets");
    const json_t *gpus = json_object_get(answer, "gpus");
    const char *name = json_text_at(answer, "name");
    uint64_t threads = json_reading_at(answer, "threads").value;
    uint64_t cores = json_reading_at(answer, "cores").value;
    size_t socket_count = json_array_size(sockets);
    const json_t *item;
    size_t i;

    if (cores == 0)
        cores = threads;
    if (socket_count == 0 || cores < socket_count || threads < cores || threads > UINT16_MAX) {
        err_format(err, 0, "hwloc shows no sockets and cores that Slurm could use");
        return NULL;
    }
    *machine = (struct machine){
        .name = arena_copy(arena, name, strcspn(name, ".")),
        .sockets = (unsigned)socket_count,
        .cores = (unsigned)(cores / socket_count),
        .threads = (unsigned)(threads / cores),
        .memory_mib = json_reading_at(answer, "memory_bytes").value / MIB,
        .knows_gpus = json_is_array(gpus),
        .is_anonymous = true,
    };
    json_array_foreach (sockets, i, item)
        list_add(arena, machine->socket_cpus,
                 arena_format(arena, "%s", text_or(json_string_value(item), "")));
    json_array_foreach (gpus, i, item) {
        struct machine_gpu *gpu = ARENA_NEW(arena, struct machine_gpu);

        gpu->pci = arena_format(arena, "%s", json_text_at(item, "pci"));
        gpu->type = hardware_type_of(arena, json_text_at(item, "model"));
        gpu->is_nvidia = strcmp(json_text_at(item, "vendor"), "nvidia") == 0;
        gpu->socket = json_reading_at(item, "socket");
        gpu->memory_bytes = json_reading_at(item, "memory_bytes");
        if (i < MACHINE_MAX_GPUS)
            list_add(arena, machine->gpus, gpu);
    }
    sort_gpus(machine);
    return machine;
}

/* Return what slurmd counts as a socket, in the words of gpuward-topology.  `conf` may be NULL. */
static const char *socket_kind(const struct conf *conf)
{
    if (conf && conf_mentions(conf, "SlurmdParameters", "l3cache_as_socket"))
        return "l3";
    if (conf && conf_mentions(conf, "SlurmdParameters", "numa_node_as_socket"))
        return "numa";
    return "package";
}

/* Return the last line of what gpuward-topology wrote to stderr before it failed. */
static const char *last_complaint(struct buf *errors)
{
    if (errors->size == 0)
        return "hwloc crashed";
    return text_last_line(text_trim(errors->data));
}

struct machine *hardware_ask_hwloc(struct arena *arena, const char *path, const char *sys_root,
                                   const struct conf *conf, struct err *err)
{
    static const char *const passed[] = {"HWLOC_XMLFILE", "HWLOC_SYNTHETIC", "ASAN_OPTIONS"};
    /* hwloc's plugins would call the GPUs' drivers, and try to reach an X server. */
    const char *env[COUNT_OF(passed) + 4] = {"HWLOC_HIDE_ERRORS=2", "HWLOC_PLUGINS_PATH=/dev/null"};
    AUTO_EXEC_RESULT struct exec_result result = {0};
    char program[PATH_MAX];
    size_t count = 2;

    for (size_t i = 0; i < COUNT_OF(passed); i++)
        if (getenv(passed[i]))
            env[count++] = arena_format(arena, "%s=%s", passed[i], getenv(passed[i]));
    if (*sys_root && !getenv("HWLOC_XMLFILE") && !getenv("HWLOC_SYNTHETIC"))
        env[count] = arena_format(arena, "HWLOC_FSROOT=%s", sys_root);
    if (self_find_tool("gpuward-topology", program, err) != 0) {
        err_prefix(err, "this needs the part of gpuward that is built with hwloc; the output of "
                        "'slurmd -C' as --hardware does not");
        return NULL;
    }

    const char *arguments[] = {program, socket_kind(conf), path, NULL};
    const struct exec_request request = {.path = program, .argv = arguments, .env = env};
    if (exec_capture(&request, clock_now_us() + PATIENCE_US, MIB, &result, err) != 0)
        return NULL;
    if (result.status != 0) {
        err_format(err, 0, "%s", last_complaint(&result.errors));
        return NULL;
    }

    AUTO_JSON json_t *answer = json_parse(buf_text(&result.out), result.out.size, 0, NULL);
    return machine_from(arena, answer, err);
}

/* Return the first CPU of those that are near a PCI device.  It is unknown if the device is near
 * all alike. */
static struct reading read_near_cpu(int root, const char *pci)
{
    char dir[FS_PATH_SIZE], cpus[64];
    const char *first = cpus;

    text_format(dir, sizeof(dir), "sys/bus/pci/devices/%s", pci);
    fs_read(root, dir, "local_cpulist", cpus, sizeof(cpus), NULL);
    if (!fs_read_number(root, dir, "numa_node").known)
        return (struct reading){0};
    return text_take_number(&first);
}

/* Fill in a struct driver_answer.  This runs in a child. */
static void list_gpus(void *record)
{
    static struct gpu_inventory inventory;
    struct driver_answer *answer = record;
    const struct gpu_options options =
        gpu_options_open(answer->settings->sys_root, answer->settings->driver_dir);

    gpu_inventory_take(&inventory, &options,
                       &(struct inventory_request){.depth = INVENTORY_FROM_DRIVER});
    answer->problem = inventory.problems[0];
    for (size_t i = 0; i < gpu_inventory_listed(&inventory); i++) {
        const struct gpu *gpu = &inventory.gpus[i];
        struct gpu_selection nothing = {0};
        struct gpu_device device;

        if (gpu_is_incidental(&inventory, gpu))
            continue;

        struct driver_gpu *seen = &answer->gpus[answer->count];
        answer->count++;
        text_copy(seen->pci, sizeof(seen->pci), gpu->pci);
        text_copy(seen->model, sizeof(seen->model), gpu->model);
        text_copy(seen->file, sizeof(seen->file), gpu->device);
        seen->runs_cuda = gpu_runs_cuda(gpu);
        seen->near_cpu = read_near_cpu(options.root, gpu->pci);

        /* With no part selected, the size is that of the whole board. */
        gpu_device_init(&device, &inventory, &nothing, i);
        if (gpu_device_open(&device, &options, NULL) == 0)
            seen->memory_bytes = device.memory_total_bytes;
        gpu_device_close(&device);
    }
}

/* Have a child fill in `answer`.  Fail if it gives none, or if the answer may lack a GPU. */
static int ask_driver(const struct settings *settings, struct driver_answer *answer,
                      struct err *err)
{
    answer->settings = settings;

    enum child_outcome outcome = child_call_record("gw-gpu", list_gpus, answer, sizeof(*answer),
                                                   clock_now_us() + PATIENCE_US, err);
    if (outcome == CHILD_NOT_STARTED)
        return -1;
    if (outcome != CHILD_OK)
        return err_set(err, 0,
                       "the GPUs' driver gave no answer; see 'gpuward check', or use --hardware");
    if (*answer->problem.text)
        return err_set(err, 0, "%s; a plan would leave GPUs out, so mend that or use --hardware",
                       answer->problem.text);
    return 0;
}

/* Return the socket that has this CPU.  It is unknown if the CPU is, or if no socket has it. */
static struct reading socket_of_cpu(struct arena *arena, const struct machine *machine,
                                    struct reading cpu)
{
    enum { MAX_CPU = UINT16_MAX };

    if (!cpu.known || cpu.value >= MAX_CPU)
        return (struct reading){0};

    bool *members = arena_alloc(arena, MAX_CPU);
    for (size_t i = 0; i < machine->socket_cpus.count; i++)
        if (conf_parse_ranges(machine->socket_cpus.items[i], members, MAX_CPU) &&
            members[cpu.value])
            return reading_of(i);
    return (struct reading){0};
}

/* Return the socket that a GPU is near, by the kernel's word or failing that by hwloc's. */
static struct reading socket_near(struct arena *arena, const struct machine *machine,
                                  const struct driver_gpu *seen)
{
    struct reading socket = socket_of_cpu(arena, machine, seen->near_cpu);

    if (socket.known)
        return socket;
    list_each (gpu, machine->gpus)
        if (strcmp(gpu->pci, seen->pci) == 0)
            return gpu->socket;
    return (struct reading){0};
}

const char *hardware_hostname(struct arena *arena)
{
    char name[HOST_NAME_MAX + 1] = "";

    gethostname(name, HOST_NAME_MAX);
    return arena_copy(arena, name, strcspn(name, "."));
}

struct machine *hardware_probe(struct arena *arena, const struct settings *settings,
                               const struct conf *conf, struct err *err)
{
    struct machine *machine = hardware_ask_hwloc(arena, NULL, settings->sys_root, conf, err);
    struct driver_answer *answer = ARENA_NEW(arena, struct driver_answer);
    struct machine_gpus gpus = {0};

    if (!machine || ask_driver(settings, answer, err) != 0)
        return NULL;
    machine->source = "this machine";
    machine->name = hardware_hostname(arena);
    for (size_t i = 0; i < answer->count; i++) {
        const struct driver_gpu *seen = &answer->gpus[i];
        struct machine_gpu *gpu = ARENA_NEW(arena, struct machine_gpu);

        gpu->pci = seen->pci;
        gpu->type = hardware_type_of(arena, seen->model);
        if (*seen->file)
            gpu->file = seen->file;
        gpu->is_nvidia = seen->runs_cuda;
        gpu->socket = socket_near(arena, machine, seen);
        gpu->memory_bytes = seen->memory_bytes;
        list_add(arena, gpus, gpu);
    }
    if (gpus.count > 0) {
        machine->gpus = gpus;
        machine->knows_gpus = true;
        sort_gpus(machine);
    }
    return machine;
}
