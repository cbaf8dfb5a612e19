#include "gpu/backend.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/buf.h"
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
    struct gpu *gpu = list->count < GPU_MAX ? calloc(1, sizeof(*gpu)) : NULL;

    if (!gpu || !(gpu->state = calloc(1, state_size))) {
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

void gpu_users_put(struct gpu_users *users, pid_t pid, struct reading memory_bytes, bool add)
{
    struct gpu_user *user = NULL;

    for (size_t i = 0; i < users->count && !user; i++)
        if (users->users[i].pid == pid)
            user = &users->users[i];
    if (!user && !(user = array_push(&users->users, &users->count, sizeof(*user))))
        return;
    user->pid = pid;
    if (add)
        reading_add(&user->memory_bytes, memory_bytes);
    else
        reading_keep_max(&user->memory_bytes, memory_bytes);
}

void gpu_prepare(struct gpu_list *list, struct gpu *gpu)
{
    gpu->backend->prepare(list, gpu);
}

int gpu_read_power(struct gpu *gpu, struct gpu_power *power, struct err *err)
{
    *power = (struct gpu_power){0};
    gpu->backend->read_power(gpu, power, err);
    return power->power_uw.known || power->energy_uj.known ? 0 : -1;
}

void gpu_read_status(struct gpu *gpu, struct gpu_status *status)
{
    *status = (struct gpu_status){0};
    gpu->backend->read_status(gpu, status);
}

bool gpu_read_users(struct gpu *gpu, struct gpu_users *users)
{
    users->count = 0;
    return gpu->backend->read_users(gpu, users);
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
