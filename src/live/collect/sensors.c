#include "live/collect/sensors.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "gpu/pace.h"
#include "live/collect/poller.h"

/* The driver samples each process about once a second. */
#define SHORTEST_WINDOW_US (2 * SECOND_US)

/* What only the whole board has.  Of two that share a power sensor, the first shows it. */
static void read_board(struct gpu *gpu, struct view_gpu *seen)
{
    struct gpu_power power = {0};

    text_format(seen->name, sizeof(seen->name), "%u", gpu->index);
    text_copy(seen->model, sizeof(seen->model), gpu->model);
    gpu_read_status(gpu, &seen->status);
    if (gpu->twin_reports)
        return;
    gpu_read_power(gpu, &power, NULL);
    seen->power_uw = power.power_uw;
    seen->energy_uj = power.energy_uj;
    seen->energy_wraps_at_uj = power.energy_wraps_at_uj;
    seen->power_limit_uw = gpu->power_limit_uw;
    seen->highest_limit_uw = gpu->highest_limit_uw;
}

static void add_sliced_board(struct gpu *gpu, struct buf *gpus)
{
    struct view_gpu seen = {.device.number = gpu->index, .has_slices = true};

    text_copy(seen.device.uuid, sizeof(seen.device.uuid), gpu->uuid);
    text_copy(seen.device.pci, sizeof(seen.device.pci), gpu->pci);
    read_board(gpu, &seen);
    seen.status.memory_used_bytes = (struct reading){0};
    buf_append(gpus, &seen, sizeof(seen));
}

static void read_slice(struct gpu *gpu, uint32_t slices, struct view_gpu *seen)
{
    unsigned part = (unsigned)__builtin_ctz(slices);
    const struct reading instance = gpu->parts[part].instance;

    text_format(seen->name, sizeof(seen->name), "%u.%u", gpu->index,
                instance.known ? (unsigned)instance.value : part);
    text_copy(seen->model, sizeof(seen->model), "MIG slice");
    gpu_read_status_part(gpu, GPU_STATUS_MEMORY, &seen->status);
}

static struct lock_budget budget;

/* Ask how the GPU's use is split among its processes, which locks the driver as a list does. */
static bool read_split(struct gpu *gpu, const struct gpu_users *users, int64_t interval_us,
                       unsigned *percents)
{
    int64_t began_us = clock_now_us();

    if (!lock_budget_has_spare(&budget))
        return false;

    bool known = gpu_read_users_busy(gpu, users, MAX(interval_us, SHORTEST_WINDOW_US), percents);
    lock_budget_charge(&budget, began_us);
    return known;
}

static void add_occupants(struct gpu *gpu, const struct view_gpu *seen, size_t place,
                          const struct gpu_users *users, int64_t interval_us, struct buf *occupants)
{
    AUTO_FREE unsigned *percents = array_new(users->count, sizeof(*percents));
    bool split = percents && users->count > 1 && seen->status.busy_percent.value > 0 &&
                 read_split(gpu, users, interval_us, percents);

    for (size_t i = 0; i < users->count; i++)
        buf_append(occupants,
                   &(struct occupant){place, users->users[i], {split, split ? percents[i] : 0}},
                   sizeof(struct occupant));
}

/* Read one device's figures, and its processes if the driver can afford it. */
static void read_device(struct devices *devices, size_t which, struct list_pace *pace,
                        struct view_gpu *seen)
{
    struct gpu *gpu = devices->gpus[which];

    *seen = (struct view_gpu){.device = devices->of[which]};
    devices_select(devices, which);
    if (seen->device.is_slice)
        read_slice(gpu, devices->slices[which], seen);
    else
        read_board(gpu, seen);
    pace_read_users(pace, gpu, seen->status.memory_used_bytes, list_rate_always, &budget);
    seen->listed = pace->listed;
}

int sensors_read(struct devices *devices, int64_t interval_us, struct buf *gpus,
                 struct buf *occupants, struct err *err)
{
    static struct list_pace paces[NODE_GRES_MAX];
    static struct view_gpu seen[NODE_GRES_MAX];
    static size_t rounds;
    bool any_listed = false;

    /* Each in turn is the first, so that all have the same chance of a list. */
    for (size_t turn = 0; turn < devices->count; turn++) {
        size_t i = (turn + rounds) % devices->count;

        read_device(devices, i, &paces[i], &seen[i]);
    }
    rounds++;
    for (size_t i = 0; i < devices->count; i++) {
        struct gpu *gpu = devices->gpus[i];

        if (seen[i].device.is_slice && (i == 0 || devices->gpus[i - 1] != gpu))
            add_sliced_board(gpu, gpus);
        if (seen[i].listed)
            add_occupants(gpu, &seen[i], gpus->size / sizeof(seen[i]), &paces[i].users, interval_us,
                          occupants);
        buf_append(gpus, &seen[i], sizeof(seen[i]));
        any_listed |= seen[i].listed;
    }
    if (devices->count == 0 && devices->list.problem_count > 0)
        return err_set(err, 0, "%s", devices->list.problems[0].text);
    if (devices->count > 0 && !any_listed)
        return err_set(err, 0, "the driver lists no GPU's processes");
    return 0;
}
