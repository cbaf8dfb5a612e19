#include "gpu/drm/clients.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "gpu/backend.h"

/* Finding new clients means a look at every descriptor of every process, so each GPU's search may
 * take at most this share of a core. */
enum { SEARCH_BUDGET_DIVISOR = 500 };
#define SEARCH_SPACING_US (500 * MS_US)

static struct drm_engine *engine_named(struct drm_fdinfo *info, const char *name)
{
    for (size_t i = 0; i < info->engine_count; i++)
        if (strncmp(info->engines[i].name, name, sizeof(info->engines[i].name) - 1) == 0)
            return &info->engines[i];
    if (info->engine_count == DRM_MAX_ENGINES)
        return NULL;

    struct drm_engine *engine = &info->engines[info->engine_count++];
    text_copy(engine->name, sizeof(engine->name), name);
    engine->capacity = 1;
    return engine;
}

static void take_engine(struct drm_fdinfo *info, const char *key, uint64_t value)
{
    const char *name;
    struct drm_engine *engine;

    if ((name = text_after(key, "engine-capacity-"))) {
        if ((engine = engine_named(info, name)))
            engine->capacity = MAX(value, 1);
    } else if ((name = text_after(key, "total-cycles-"))) {
        if ((engine = engine_named(info, name)))
            engine->elapsed = reading_of(value);
    } else if ((name = text_after(key, "engine-")) || (name = text_after(key, "cycles-"))) {
        if ((engine = engine_named(info, name)))
            engine->busy = value;
    }
}

static bool is_device_memory(const char *key, const char *prefix)
{
    const char *region = text_after(key, prefix);

    return region && (text_after(region, "vram") || text_after(region, "local"));
}

bool drm_parse_fdinfo(const char *text, struct drm_fdinfo *info)
{
    struct reading id = text_field_number(text, "drm-client-id:"), old_memory = {0};

    *info = (struct drm_fdinfo){.client_id = id.value};
    for (const char *line = text; line; line = text_next_line(line)) {
        char copy[128];
        char *rest = text_copy_until(copy, sizeof(copy), line, '\n');
        const char *key = text_after(strsep(&rest, ":"), "drm-"), *unit = rest;

        if (!key || !rest)
            continue;
        if (strcmp(key, "pdev") == 0) {
            gpu_parse_pci(text_trim(rest), info->pci);
            continue;
        }

        struct reading number = text_take_number(&unit);
        struct reading bytes = reading_scale(number,
                                             strstr(unit, "KiB")   ? KIB
                                             : strstr(unit, "MiB") ? MIB
                                                                   : 1,
                                             1);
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

static bool read_client(const struct drm_clients *clients, pid_t pid, int fd,
                        struct drm_fdinfo *info)
{
    char path[64], text[4096];

    text_format(path, sizeof(path), "%d/fdinfo/%d", pid, fd);
    return fs_read(clients->proc, path, NULL, text, sizeof(text), NULL) == 0 &&
           drm_parse_fdinfo(text, info) && strcmp(info->pci, clients->pci) == 0;
}

/* A descriptor that was duplicated or inherited is the same client, and counts once. */
static bool is_known(const struct drm_clients *clients, uint64_t id)
{
    for (size_t i = 0; i < clients->count; i++)
        if (clients->clients[i].info.client_id == id)
            return true;
    return false;
}

static void search_process(struct drm_clients *clients, pid_t pid)
{
    AUTO_NAMES struct fs_names fds = {0};
    char dir[32];

    fs_list(clients->proc, text_format(dir, sizeof(dir), "%d/fd", pid), "", &fds, NULL);
    for (size_t i = 0; i < fds.count; i++) {
        struct drm_client found = {.pid = pid, .fd = (int)text_number(fds.names[i]).value}, *slot;
        char path[64], target[32] = "";

        text_format(path, sizeof(path), "%s/%d", dir, found.fd);
        if (readlinkat(clients->proc, path, target, sizeof(target) - 1) > 0 &&
            text_after(target, "/dev/dri/") && read_client(clients, pid, found.fd, &found.info) &&
            !is_known(clients, found.info.client_id) &&
            (slot = array_push(&clients->clients, &clients->count, sizeof(*slot))))
            *slot = found;
    }
}

static void search(struct drm_clients *clients, int64_t now_us)
{
    AUTO_NAMES struct fs_names pids = {0};
    int64_t cpu_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID);

    fs_list(clients->proc, ".", "", &pids, NULL);
    for (size_t i = 0; i < pids.count; i++)
        if (text_number(pids.names[i]).known)
            search_process(clients, (pid_t)text_number(pids.names[i]).value);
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
        double span = engine->elapsed.known
                          ? (double)rise(old->elapsed.value, engine->elapsed.value)
                          : (double)elapsed_us * 1000;
        if (span > 0)
            shares[slot - names->engines] +=
                (double)(engine->busy - old->busy) / span / (double)engine->capacity;
    }
}

void drm_clients_update(struct drm_clients *clients, int64_t now_us)
{
    double shares[DRM_MAX_ENGINES] = {0}, busiest = 0;
    struct drm_fdinfo names = {0}, info;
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
        (struct reading){names.engine_count > 0, (uint64_t)lround(100 * busiest)};
    clients->memory_bytes = (struct reading){0};
    for (size_t i = 0; i < clients->count; i++)
        reading_add(&clients->memory_bytes, clients->clients[i].info.memory_bytes);
    clients->updated_us = now_us;
}

/* ROCm opens every GPU that it can, and each open costs some page tables. */
static bool is_at_work(const struct drm_fdinfo *info)
{
    for (size_t i = 0; i < info->engine_count; i++)
        if (info->engines[i].busy > 0)
            return true;
    return info->memory_bytes.value > 16 * MIB;
}

void drm_clients_list(const struct drm_clients *clients, struct gpu_users *users)
{
    for (size_t i = 0; i < clients->count; i++)
        if (is_at_work(&clients->clients[i].info))
            gpu_users_put(users,
                          (struct gpu_user){.pid = clients->clients[i].pid,
                                            .memory_bytes = clients->clients[i].info.memory_bytes},
                          true);
}

void drm_clients_free(struct drm_clients *clients)
{
    free(clients->clients);
    clients->clients = NULL;
    clients->count = 0;
}
