#include "gpu/gpu.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "gpu/vendor.h"

const struct gpu_vendor *const gpu_vendors[GPU_VENDOR_COUNT] = {
    [GPU_VENDOR_NVIDIA] = &gpu_nvidia,
    [GPU_VENDOR_AMD] = &gpu_amd,
    [GPU_VENDOR_INTEL] = &gpu_intel,
};

struct gpu_options gpu_options_open(const char *sys_root, const char *driver_dir)
{
    return (struct gpu_options){
        .root = fs_open_root(sys_root, NULL),
        .proc = fs_open_root("/proc", NULL),
        .driver_dir = driver_dir,
    };
}

const char *gpu_vendor_name(const struct gpu *gpu)
{
    return gpu_vendor_of(gpu)->name;
}

const char *gpu_state_name(enum gpu_state state)
{
    static const char *const names[] = {
        [GPU_WORKING] = "working", [GPU_DENIED] = "denied",       [GPU_LOST] = "lost",
        [GPU_HUNG] = "hung",       [GPU_NO_DRIVER] = "no_driver",
    };

    return names[state];
}

bool gpu_is_measurable(const struct gpu *gpu)
{
    /* One that has not answered yet may only be slow to start. */
    return (gpu->state == GPU_WORKING || gpu->state == GPU_HUNG) && !gpu->lacks_sensor;
}

bool gpu_runs_cuda(const struct gpu *gpu)
{
    return gpu_vendor_of(gpu)->runs_cuda;
}

bool gpu_has_slices(const struct gpu *gpu)
{
    return gpu->part_count > 0 && gpu->parts[0].uuid[0];
}

uint32_t gpu_allowed_parts(const struct gpu *gpu)
{
    uint32_t parts = 0;

    for (size_t i = 0; i < gpu->part_count; i++)
        if (gpu->parts[i].allowed)
            parts |= 1U << i;
    return parts;
}

bool gpu_file_allowed(int root, const char *file)
{
    /* Unlike open(), this asks the device cgroup without waking the GPU. */
    if (faccessat(root, file + 1, R_OK | W_OK, 0) == 0)
        return true;
    return errno != EPERM && errno != EACCES;
}

bool gpu_may_open(int root, const struct gpu *gpu)
{
    if (!gpu->device[0] || gpu_file_allowed(root, gpu->device))
        return true;
    for (size_t i = 0; i < gpu->part_count; i++)
        if (gpu->parts[i].device[0] && gpu_file_allowed(root, gpu->parts[i].device))
            return true;
    return false;
}

bool gpu_is_detected_by(const struct gpu *gpu, const char *plugin)
{
    for (unsigned vendor = 0; vendor < GPU_VENDOR_COUNT; vendor++) {
        const char *plugins = gpu_vendors[vendor]->slurm_plugins;
        char name[16];

        /* Slurm looks for a plugin's name anywhere in the value, and in either case. */
        while (text_take_entry(&plugins, name, sizeof(name)))
            if (strcasestr(plugin, name))
                return gpu->vendor == vendor;
    }
    return true;
}

const char *gpu_short_model(const char *model)
{
    return text_or(text_after(model, "NVIDIA "), model);
}

void gpu_format_inspection(const char *vendor, const char *pci, bool of_power, char *command,
                           size_t size)
{
    const char *topics = of_power ? "POWER" : "PERFORMANCE,TEMPERATURE";

    if (strcmp(vendor, gpu_nvidia.name) == 0)
        text_format(command, size, "nvidia-smi -q -d %s -i %s", topics, pci);
    else
        text_format(command, size, "grep . /sys/bus/pci/devices/%s/hwmon/*/{temp,power}*", pci);
}

void gpu_unset_visibility_variables(void)
{
    for (size_t i = 0; i < GPU_VENDOR_COUNT; i++)
        for (const char *const *name = gpu_vendors[i]->variables; *name; name++)
            unsetenv(*name);
}

void gpu_format_pci(char pci[GPU_PCI_SIZE], unsigned domain, unsigned bus, unsigned device,
                    unsigned function)
{
    text_format(pci, GPU_PCI_SIZE, "%04x:%02x:%02x.%x", domain, bus, device, function);
}

bool gpu_parse_pci(const char *text, char pci[GPU_PCI_SIZE])
{
    unsigned numbers[4] = {0};
    char separators[5] = "";

    for (size_t count = 0;; count++) {
        size_t digits = strspn(text, "0123456789abcdefABCDEF");

        if (count == COUNT_OF(numbers) || digits == 0 || digits > 8)
            return false;
        numbers[count] = (unsigned)strtoul(text, NULL, 16);
        separators[count] = text[digits];
        if (text[digits] == '\0')
            break;
        text += digits + 1;
    }
    if (strcmp(separators, "::.") == 0 || strcmp(separators, "::") == 0)
        gpu_format_pci(pci, numbers[0], numbers[1], numbers[2], numbers[3]);
    else if (strcmp(separators, ":.") == 0 || strcmp(separators, ":") == 0)
        gpu_format_pci(pci, 0, numbers[0], numbers[1], numbers[2]);
    else
        return false;
    return true;
}

int gpu_compare_pci(const char *left, const char *right)
{
    /* A domain above ffff has more digits. */
    if (strlen(left) != strlen(right))
        return (int)strlen(left) - (int)strlen(right);
    return strcmp(left, right);
}
