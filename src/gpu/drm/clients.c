#include "gpu/drm/clients.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

/* Finding new clients means a look at every descriptor of every process, so each GPU's search may
 * take at most this share of a core. */
enum { SEARCH_BUDGET_DIVISOR = 500 };
#define SEARCH_SPACING_US (500 * MS_US)

enum engine_figure { ENGINE_BUSY, ENGINE_ELAPSED, ENGINE_CAPACITY };

/* Return the engine with this name, which is added if it is new, or NULL if there is no room. */
static struct drm_engine *engine_named(struct drm_fdinfo *info, const char *name)
{
    for (size_t i = 0; i < info->engine_count; i++)
        if (strncmp(info->engines[i].name, name, sizeof(info->engines[i].name) - 1) == 0)
            return &info->engines[i];
    if (info->engine_count == DRM_MAX_ENGINES)
        return NULL;

    struct drm_engine *engine = &info->engines[info->engine_count];
    info->engine_count++;
    text_copy(engine->name, sizeof(engine->name), name);
    engine->capacity = 1;
    return engine;
}

/* Store the value of a key that is about an engine, and ignore any other. */
static void take_engine(struct drm_fdinfo *info, const char *key, uint64_t value)
{
    /* The first prefix that matches counts. */
    static const struct {
        const char *prefix;
        enum engine_figure figure;
    } keys[] = {
        {"engine-capacity-", ENGINE_CAPACITY},
        {"total-cycles-", ENGINE_ELAPSED},
        {"engine-", ENGINE_BUSY},
        {"cycles-", ENGINE_BUSY},
    };

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *name = text_after(key, keys[i].prefix);

        if (!name)
            continue;

        struct drm_engine *engine = engine_named(info, name);
        if (!engine)
            return;
        if (keys[i].figure == ENGINE_CAPACITY)
            engine->capacity = MAX(value, 1);
        else if (keys[i].figure == ENGINE_ELAPSED)
            engine->elapsed = reading_of(value);
        else
            engine->busy = value;
        return;
    }
}

static uint64_t bytes_in_unit(const char *unit)
{
    if (strstr(unit, "KiB"))
        return KIB;
    if (strstr(unit, "MiB"))
        return MIB;
    return 1;
}

static bool is_device_memory(const char *key, const char *prefix)
{
    const char *region = text_after(key, prefix);

    return region && (text_after(region, "vram") || text_after(region, "local"));
}

bool drm_parse_fdinfo(const char *text, struct drm_fdinfo *info)
{
    struct reading id = text_field_number(text, "drm-client-id:");
    struct reading old_memory = {0};

    *info = (struct drm_fdinfo){.client_id = id.value};
    for (const char *line = text; line; line = text_next_line(line)) {
        char copy[128];
        char *rest = text_copy_until(copy, sizeof(copy), line, '\n');
        const char *key = text_after(strsep(&rest, ":"), "drm-");
        const char *unit = rest;

        if (!key || !rest)
            continue;
        if (strcmp(key, "pdev") == 0) {
            gpu_parse_pci(text_trim(rest), info->pci);
            continue;
        }

        struct reading number = text_take_number(&unit);
        struct reading bytes = reading_scale(number, bytes_in_unit(unit), 1);
        if (is_device_memory(key, "resident-"))
            reading_add(&info->memory_bytes, bytes);
        else if (is_device_memory(key, "memory-")) /* amdgpu's older name for the same */
            reading_add(&old_memory, bytes);
        else if (number.known)
            take_engine(info, key, number.value);
    }
    if (!info->memory_bytes.known)
        info->memory_bytes = old_memory;
    return id.known && info->pci[0];
}

/* Read a descriptor's fdinfo.  Return false unless it is a client of our device. */
static bool read_client(const struct drm_clients *clients, pid_t pid, int fd,
                        struct drm_fdinfo *info)
{
    char path[64], text[4096];

    text_format(path, sizeof(path), "%d/fdinfo/%d", pid, fd);
    if (fs_read(clients->proc, path, NULL, text, sizeof(text), NULL) != 0)
        return false;
    return drm_parse_fdinfo(text, info) && strcmp(info->pci, clients->pci) == 0;
}

/* Return true if the client is listed.  A descriptor that was duplicated or inherited is the same
 * client, and counts once. */
static bool is_known(const struct drm_clients *clients, uint64_t id)
{
    for (size_t i = 0; i < clients->count; i++)
        if (clients->clients[i].info.client_id == id)
            return true;
    return false;
}

/* Return true if descriptor `fd` in the folder `fd_dir` of /proc is open on a DRM device. */
static bool is_drm_device(int proc, const char *fd_dir, int fd)
{
    char path[64];
    char target[32] = "";

    text_format(path, sizeof(path), "%s/%d", fd_dir, fd);
    if (readlinkat(proc, path, target, sizeof(target) - 1) <= 0)
        return false;
    return text_after(target, "/dev/dri/") != NULL;
}

/* Add the new clients among a process's descriptors. */
static void search_process(struct drm_clients *clients, pid_t pid)
{
    AUTO_NAMES struct fs_names fds = {0};
    char dir[32];

    text_format(dir, sizeof(dir), "%d/fd", pid);
    fs_list(clients->proc, dir, "", &fds, NULL);
    for (size_t i = 0; i < fds.count; i++) {
        struct drm_client found = {.pid = pid, .fd = (int)text_number(fds.names[i]).value};

        if (!is_drm_device(clients->proc, dir, found.fd))
            continue;
        if (!read_client(clients, pid, found.fd, &found.info) ||
            is_known(clients, found.info.client_id))
            continue;

        struct drm_client *slot = array_push(&clients->clients, &clients->count, sizeof(*slot));
        if (slot)
            *slot = found;
    }
}

/* Add the new clients of every process, and put off the next search by what this one cost. */
static void search(struct drm_clients *clients, int64_t now_us)
{
    AUTO_NAMES struct fs_names pids = {0};
    int64_t cpu_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID);

    fs_list(clients->proc, ".", "", &pids, NULL);
    for (size_t i = 0; i < pids.count; i++) {
        struct reading pid = text_number(pids.names[i]);

        if (pid.known)
            search_process(clients, (pid_t)pid.value);
    }
    cpu_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID) - cpu_us;
    clients->next_search_us = now_us + MAX(SEARCH_SPACING_US, cpu_us * SEARCH_BUDGET_DIVISOR);
}

/* Add to `shares` the part of each engine's time that this client took.  One device's clients all
 * list the same engines, but may leave out those they have not used. */
static void add_shares(struct drm_fdinfo *before, struct drm_fdinfo *now, int64_t elapsed_us,
                       struct drm_fdinfo *names, double shares[DRM_MAX_ENGINES])
{
    for (size_t i = 0; i < now->engine_count; i++) {
        struct drm_engine *engine = &now->engines[i];
        const struct drm_engine *old = engine_named(before, engine->name);
        const struct drm_engine *slot = engine_named(names, engine->name);

        if (!old || !slot)
            continue;

        /* A value may fall for a moment, and the kernel asks that the higher one be kept. */
        engine->busy = MAX(engine->busy, old->busy);

        double span = (double)elapsed_us * 1000;
        if (engine->elapsed.known)
            span = (double)rise(old->elapsed.value, engine->elapsed.value);
        if (span > 0)
            shares[slot - names->engines] +=
                (double)(engine->busy - old->busy) / span / (double)engine->capacity;
    }
}

void drm_clients_update(struct drm_clients *clients, int64_t now_us)
{
    double shares[DRM_MAX_ENGINES] = {0};
    double busiest = 0;
    struct drm_fdinfo names = {0};
    struct drm_fdinfo info;
    size_t kept = 0;

    for (size_t i = 0; i < clients->count; i++) {
        struct drm_client client = clients->clients[i];

        if (!read_client(clients, client.pid, client.fd, &info) ||
            info.client_id != client.info.client_id)
            continue;
        add_shares(&client.info, &info, now_us - clients->updated_us, &names, shares);
        client.info = info;
        clients->clients[kept++] = client;
    }
    clients->count = kept;
    if (now_us >= clients->next_search_us)
        search(clients, now_us);

    for (size_t i = 0; i < DRM_MAX_ENGINES; i++)
        busiest = fmax(busiest, fmin(shares[i], 1));

    /* With no client in sight, the GPU may be idle, or busy for another user, or too old to say. */
    clients->busy_percent =
        (struct reading){.known = names.engine_count > 0, .value = (uint64_t)lround(100 * busiest)};
    clients->memory_bytes = (struct reading){0};
    for (size_t i = 0; i < clients->count; i++)
        reading_add(&clients->memory_bytes, clients->clients[i].info.memory_bytes);
    clients->updated_us = now_us;
}

/* Return true if the client has done more than open the device.  ROCm opens every GPU that it can,
 * and each open costs some page tables. */
static bool is_at_work(const struct drm_fdinfo *info)
{
    for (size_t i = 0; i < info->engine_count; i++)
        if (info->engines[i].busy > 0)
            return true;
    return info->memory_bytes.value > 16 * MIB;
}

void drm_clients_list(const struct drm_clients *clients, struct gpu_processes *processes)
{
    for (size_t i = 0; i < clients->count; i++) {
        const struct drm_client *client = &clients->clients[i];
        const struct gpu_process process = {.pid = client->pid,
                                            .memory_bytes = client->info.memory_bytes};

        if (is_at_work(&client->info))
            gpu_processes_add_up(processes, process);
    }
}

void drm_clients_free(struct drm_clients *clients)
{
    free(clients->clients);
    clients->clients = NULL;
    clients->count = 0;
}
