#include "live/sensors.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "live/poller.h"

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
    seen->power_limit_uw = gpu->power_limit_uw;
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

/* Its other name is MIG-UUID/INSTANCE/COMPUTE. */
static void read_slice(struct gpu *gpu, uint32_t slices, struct view_gpu *seen)
{
    unsigned part = (unsigned)__builtin_ctz(slices);
    const char *instance = strchr(gpu->parts[part].alias, '/');
    struct gpu_status status;

    instance = instance ? instance + 1 : "";
    text_format(seen->name, sizeof(seen->name), "%u.%u", gpu->index,
                *instance ? (unsigned)text_take_number(&instance).value : part);
    text_copy(seen->model, sizeof(seen->model), "MIG slice");
    gpu_read_status(gpu, &status);
    seen->status.memory_used_bytes = status.memory_used_bytes;
}

static void add_occupants(struct gpu *gpu, const struct view_gpu *seen, size_t place,
                          const struct gpu_users *users, int64_t interval_us, struct buf *occupants)
{
    AUTO_FREE unsigned *percents = array_new(users->count, sizeof(*percents));
    bool split = percents && users->count > 1 && seen->status.busy_percent.value > 0 &&
                 gpu_read_users_busy(gpu, users, MAX(interval_us, SHORTEST_WINDOW_US), percents);

    for (size_t i = 0; i < users->count; i++)
        buf_append(occupants,
                   &(struct occupant){place, users->users[i], {split, split ? percents[i] : 0}},
                   sizeof(struct occupant));
}

int sensors_read(struct devices *devices, int64_t interval_us, struct buf *gpus,
                 struct buf *occupants, struct err *err)
{
    static struct gpu_users users;
    bool any_listed = false;

    for (size_t i = 0; i < devices->count; i++) {
        struct gpu *gpu = devices->gpus[i];
        struct view_gpu seen = {.device = devices->of[i]};

        /* This also selects the slice that the figures below are of. */
        any_listed |= seen.listed = devices_read_users(devices, i, &users);
        if (seen.device.is_slice && (i == 0 || devices->gpus[i - 1] != gpu))
            add_sliced_board(gpu, gpus);
        if (seen.device.is_slice)
            read_slice(gpu, devices->slices[i], &seen);
        else
            read_board(gpu, &seen);
        if (seen.listed)
            add_occupants(gpu, &seen, gpus->size / sizeof(seen), &users, interval_us, occupants);
        buf_append(gpus, &seen, sizeof(seen));
    }
    if (devices->count == 0 && devices->list.problem_count > 0)
        return err_set(err, 0, "%s", devices->list.problems[0].text);
    if (devices->count > 0 && !any_listed)
        return err_set(err, 0, "the driver lists no GPU's processes");
    return 0;
}
