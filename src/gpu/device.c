#include "gpu/device.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "gpu/vendor.h"

static const struct gpu_vendor *vendor_of(const struct gpu_device *device)
{
    return gpu_vendor_of(&device->gpu);
}

void gpu_device_init(struct gpu_device *device, const struct gpu_inventory *inventory,
                     const struct gpu_selection *selection, size_t index)
{
    const struct gpu *gpu = &inventory->gpus[index];
    const struct gpu *twin = gpu_inventory_find(inventory, gpu->twin_pci);
    const struct gpu *with_sensor = gpu;

    *device = (struct gpu_device){.gpu = *gpu, .parts = gpu_selected_parts(selection, gpu)};
    if (twin) {
        /* Of two twins, the first on the bus has the sensor. */
        if (gpu_compare_pci(twin->pci, gpu->pci) < 0)
            with_sensor = twin;
        device->twin_selected = gpu_is_selected(selection, twin);
        device->twin_reports = device->twin_selected && with_sensor == twin;
    }
    text_copy(device->sensor_device, sizeof(device->sensor_device), with_sensor->other_device);
}

int gpu_device_open(struct gpu_device *device, const struct gpu_options *options, struct err *err)
{
    if (device->gpu.state == GPU_NO_DRIVER)
        return err_set(err, 0, "its driver has not taken it");
    device->state = array_new(1, vendor_of(device)->state_size);
    if (!device->state)
        return err_set(err, ENOMEM, "cannot open it");
    if (vendor_of(device)->open(device, options, err) != 0) {
        gpu_device_close(device);
        return -1;
    }

    /* A limit of 0 is one that is switched off. */
    if (device->power_limit_uw.value == 0)
        device->power_limit_uw.known = false;
    if (device->highest_limit_uw.value == 0)
        device->highest_limit_uw.known = false;
    reading_keep_max(&device->highest_limit_uw, device->power_limit_uw);
    return 0;
}

void gpu_device_close(struct gpu_device *device)
{
    if (device->state && vendor_of(device)->close)
        vendor_of(device)->close(device);
    free(device->state);
    device->state = NULL;
}

bool gpu_device_is_split(const struct gpu_device *device)
{
    uint32_t all_parts = (1U << device->gpu.part_count) - 1;

    if (device->parts != all_parts || device->gpu.parts_hidden)
        return true;
    return device->gpu.twin_pci[0] && !device->twin_selected;
}

struct reading gpu_device_usable_bytes(const struct gpu_device *device)
{
    if (!device->memory_total_bytes.known)
        return (struct reading){0};
    return reading_of(rise(device->memory_reserved_bytes, device->memory_total_bytes.value));
}

static int read_power(struct gpu_device *device, struct gpu_power *power, struct err *err)
{
    vendor_of(device)->read_power(device, power, err);
    if (!power->power_uw.known && !power->energy_uj.known)
        return -1;
    return 0;
}

int gpu_read_power(struct gpu_device *device, struct gpu_power *power, struct err *err)
{
    *power = (struct gpu_power){0};
    return read_power(device, power, err);
}

int gpu_read_power_alone(struct gpu_device *device, struct gpu_power *power, struct err *err)
{
    *power = (struct gpu_power){.counter_skipped = true};
    return read_power(device, power, err);
}

void gpu_read_metric(struct gpu_device *device, enum gpu_metric metric, struct gpu_status *status)
{
    struct reading value = vendor_of(device)->read_metric(device, metric);
    uint64_t highest = gpu_metrics[metric].unit->highest;

    if (highest > 0 && value.value > highest)
        value = (struct reading){0};
    status->of[metric] = value;

    /* Some boards name the power cap as the reason for their low clocks when they have no work. */
    if (status->of[GPU_METRIC_BUSY].known && status->of[GPU_METRIC_BUSY].value == 0)
        status->of[GPU_METRIC_THROTTLE].value &= ~(uint64_t)GPU_THROTTLED_BY_POWER;
}

void gpu_read_status(struct gpu_device *device, struct gpu_status *status)
{
    *status = (struct gpu_status){0};
    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++)
        gpu_read_metric(device, metric, status);
}

bool gpu_read_compute_processes(struct gpu_device *device, struct gpu_processes *list)
{
    list->count = 0;
    return vendor_of(device)->list_processes(device, list);
}

void gpu_add_other_processes(struct gpu_device *device, struct gpu_processes *list)
{
    if (vendor_of(device)->add_other_processes)
        vendor_of(device)->add_other_processes(device, list);
}

bool gpu_read_processes(struct gpu_device *device, struct gpu_processes *list)
{
    if (!gpu_read_compute_processes(device, list))
        return false;
    gpu_add_other_processes(device, list);
    return true;
}

void gpu_read_process_use(struct gpu_device *device, struct gpu_processes *list, int64_t window_us)
{
    if (vendor_of(device)->read_process_use)
        vendor_of(device)->read_process_use(device, list, window_us);
}

bool gpu_hides_foreign_processes(const struct gpu *gpu)
{
    return gpu_vendor_of(gpu)->hides_foreign_processes;
}
