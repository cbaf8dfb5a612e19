#include "gpu/backend.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/memory.h"
#include "base/text.h"

const struct gpu_backend *const gpu_backends[] = {&gpu_nvidia, &gpu_amd, &gpu_intel};
const size_t gpu_backend_count = COUNT_OF(gpu_backends);

void gpu_list_open(struct gpu_list *list, const struct gpu_options *options)
{
    *list = (struct gpu_list){.options = *options};
    for (size_t i = 0; i < gpu_backend_count; i++)
        gpu_backends[i]->find(list);
}

void gpu_list_close(struct gpu_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->gpus[i]->backend->close)
            list->gpus[i]->backend->close(list->gpus[i]);
        free(list->gpus[i]->state);
        free(list->gpus[i]);
    }
    list->count = 0;
}

struct gpu *gpu_add(struct gpu_list *list, const struct gpu_backend *backend, size_t state_size)
{
    struct gpu *gpu = list->count < GPU_MAX ? array_new(1, sizeof(*gpu)) : NULL;

    if (!gpu || !(gpu->state = array_new(1, state_size))) {
        free(gpu);
        gpu_problem(list, "no room for more than %zu GPUs", list->count);
        return NULL;
    }
    gpu->backend = backend;
    gpu->index = (unsigned)list->count;
    list->gpus[list->count++] = gpu;
    return gpu;
}

void gpu_problem(struct gpu_list *list, const char *fmt, ...)
{
    va_list args;

    if (list->problem_count == COUNT_OF(list->problems))
        return;

    struct err *problem = &list->problems[list->problem_count++];
    va_start(args, fmt);
    vsnprintf(problem->text, sizeof(problem->text), fmt, args);
    va_end(args);
}

bool gpu_device_allowed(int root, const char *path)
{
    /* Unlike open(), this asks the device cgroup without waking the GPU. */
    return faccessat(root, path, R_OK | W_OK, 0) == 0 || (errno != EPERM && errno != EACCES);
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
    size_t count = 0;

    for (bool more = true; more; count++) {
        size_t digits = strspn(text, "0123456789abcdefABCDEF");

        if (count == COUNT_OF(numbers) || digits == 0 || digits > 8)
            return false;
        numbers[count] = (unsigned)strtoul(text, NULL, 16);
        separators[count] = text[digits];
        more = text[digits] != '\0';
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

void gpu_users_put(struct gpu_users *users, struct gpu_user found, bool add)
{
    struct gpu_user *user = NULL;

    for (size_t i = 0; i < users->count && !user; i++)
        if (users->users[i].pid == found.pid)
            user = &users->users[i];
    if (!user && !(user = array_push(&users->users, &users->count, sizeof(*user))))
        return;
    user->pid = found.pid;
    user->draws |= found.draws;
    if (add)
        reading_add(&user->memory_bytes, found.memory_bytes);
    else
        reading_keep_max(&user->memory_bytes, found.memory_bytes);
}

struct reading gpu_users_unlisted_bytes(const struct gpu_users *users, struct reading used_bytes)
{
    for (size_t i = 0; i < users->count; i++) {
        used_bytes.known &= users->users[i].memory_bytes.known;
        used_bytes.value = rise(users->users[i].memory_bytes.value, used_bytes.value);
    }
    return used_bytes;
}

void gpu_prepare(struct gpu_list *list, struct gpu *gpu)
{
    gpu->backend->prepare(list, gpu);

    /* A limit of 0 is one that is switched off. */
    gpu->power_limit_uw.known &= gpu->power_limit_uw.value > 0;
    gpu->highest_limit_uw.known &= gpu->highest_limit_uw.value > 0;
    reading_keep_max(&gpu->highest_limit_uw, gpu->power_limit_uw);
}

static int read_power(struct gpu *gpu, struct gpu_power *power, struct err *err)
{
    gpu->backend->read_power(gpu, power, err);
    return power->power_uw.known || power->energy_uj.known ? 0 : -1;
}

int gpu_read_power(struct gpu *gpu, struct gpu_power *power, struct err *err)
{
    *power = (struct gpu_power){0};
    return read_power(gpu, power, err);
}

int gpu_read_power_alone(struct gpu *gpu, struct gpu_power *power, struct err *err)
{
    *power = (struct gpu_power){.counter_skipped = true};
    return read_power(gpu, power, err);
}

void gpu_read_status_part(struct gpu *gpu, enum gpu_status_part part, struct gpu_status *status)
{
    struct reading *const members[GPU_STATUS_PART_COUNT] = {
        [GPU_STATUS_BUSY] = &status->busy_percent,
        [GPU_STATUS_MEMORY] = &status->memory_used_bytes,
        [GPU_STATUS_THROTTLE] = &status->throttle,
        [GPU_STATUS_CLOCK] = &status->clock_mhz,
        [GPU_STATUS_TEMPERATURE] = &status->temperature_c,
        [GPU_STATUS_MEMORY_CLOCK] = &status->memory_clock_mhz,
    };

    *members[part] = gpu->backend->read_status(gpu, part);
    if (status->busy_percent.value > 100)
        status->busy_percent = (struct reading){0};

    /* Some boards name the power cap as the reason for their low clocks when they have no work. */
    if (status->busy_percent.known && status->busy_percent.value == 0)
        status->throttle.value &= ~(uint64_t)GPU_THROTTLED_BY_POWER;
}

void gpu_read_status(struct gpu *gpu, struct gpu_status *status)
{
    *status = (struct gpu_status){0};
    for (enum gpu_status_part part = 0; part < GPU_STATUS_PART_COUNT; part++)
        gpu_read_status_part(gpu, part, status);
}

bool gpu_read_compute_users(struct gpu *gpu, struct gpu_users *users)
{
    users->count = 0;
    return gpu->backend->read_users(gpu, users);
}

void gpu_add_other_users(struct gpu *gpu, struct gpu_users *users)
{
    if (gpu->backend->add_other_users)
        gpu->backend->add_other_users(gpu, users);
}

bool gpu_read_users(struct gpu *gpu, struct gpu_users *users)
{
    if (!gpu_read_compute_users(gpu, users))
        return false;
    gpu_add_other_users(gpu, users);
    return true;
}

const char *gpu_vendor(const struct gpu *gpu)
{
    return gpu->backend->vendor;
}

bool gpu_is_split(const struct gpu *gpu)
{
    for (size_t i = 0; i < gpu->part_count; i++)
        if (!gpu->parts[i].selected)
            return true;
    return gpu->parts_hidden || (gpu->twin && !gpu->twin->selected);
}
