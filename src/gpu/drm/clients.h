/* clients.h - who uses a DRM device, from /proc/PID/fdinfo.
 *
 * See Documentation/gpu/drm-usage-stats.rst in Linux.  Without root, only the user's own processes
 * can be seen.
 */
#ifndef GPU_DRM_CLIENTS_H
#define GPU_DRM_CLIENTS_H

#include "gpu/gpu.h"
#include "gpu/processes.h"

enum { DRM_MAX_ENGINES = 12 };

struct drm_fdinfo {
    char pci[GPU_PCI_SIZE];
    uint64_t client_id;
    struct reading memory_bytes; /* on the device, not in the host */
    struct drm_engine {
        char name[16];
        uint64_t busy;          /* nanoseconds, or cycles if `elapsed` is known */
        struct reading elapsed; /* cycles */
        uint64_t capacity;
    } engines[DRM_MAX_ENGINES];
    size_t engine_count;
};

/* Fill `info` from the text of an fdinfo file.  Return false if it is not a DRM client's. */
bool drm_parse_fdinfo(const char *text, struct drm_fdinfo *info);

/* Set `proc` and `pci`, and zero the rest. */
struct drm_clients {
    int proc;
    const char *pci;
    struct reading busy_percent; /* of the busiest kind of engine, since the update before */
    struct reading memory_bytes;

    struct drm_client {
        pid_t pid;
        int fd;
        struct drm_fdinfo info;
    } * clients;
    size_t count;
    int64_t updated_us, next_search_us;
};

/* Read the known clients again, search for new ones if that is due, and set `busy_percent` and
 * `memory_bytes`. */
void drm_clients_update(struct drm_clients *clients, int64_t now_us);

/* Add to `users` the processes that were at work on the device at the last update. */
void drm_clients_list(const struct drm_clients *clients, struct gpu_processes *processes);

/* Release the list of clients. */
void drm_clients_free(struct drm_clients *clients);

#endif
