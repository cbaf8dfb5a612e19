#include "live/view.h"

#include <math.h>

#include "base/clock.h"
#include "base/fs.h"

/* The driver counts a process's code and its rounding too, which the library sees only in part. */
#define SLACK_BYTES (64 * MIB)
enum { SLACK_PERCENT = 2 };

/* Shorter pauses are those of any program that loads its next batch or saves its state. */
#define IDLE_AFTER_US (30 * SECOND_US)

/* Catches most upgrades that come between the start of `top` and that of its screen. */
#define LAYOUT                                                                                     \
    (sizeof(struct view) << 48 ^ sizeof(struct view_gpu) << 32 ^                                   \
     sizeof(struct job_gpu_usage) << 16 ^ sizeof(struct view_process))

void view_free(struct view *view)
{
    free(view->gpus);
    free(view->usages);
    free(view->processes);
    free(view->findings);
    *view = (struct view){0};
}

const struct job_gpu_usage *view_find(const struct view *view, uint32_t job, size_t gpu)
{
    for (size_t i = 0; i < view->usage_count; i++)
        if (view->usages[i].job == job && view->usages[i].gpu == gpu)
            return &view->usages[i];
    return NULL;
}

bool view_exceeds(const struct allowance *allowance, uint64_t bytes)
{
    uint64_t cap_bytes = allowance->cap_bytes.value;

    return allowance->cap_bytes.known &&
           bytes > cap_bytes + MAX(SLACK_BYTES, cap_bytes / 100 * SLACK_PERCENT);
}

bool view_intrudes(const struct job_gpu_usage *usage)
{
    return usage->judged && !usage->allowance.granted && usage->process_count > 0;
}

bool view_overuses(const struct job_gpu_usage *usage)
{
    return usage->judged && usage->allowance.granted &&
           view_exceeds(&usage->allowance, usage->bytes.value);
}

bool view_holds(const struct job_gpu_usage *usage)
{
    return usage->job != 0 && (!usage->judged || usage->allowance.granted);
}

bool view_is_idle(const struct job_gpu_usage *usage)
{
    return view_holds(usage) && usage->idle_us.known &&
           (usage->process_count == 0 || usage->idle_us.value >= IDLE_AFTER_US);
}

double view_share(const struct job_gpu_usage *usage)
{
    const struct allowance *allowance = &usage->allowance;

    if (usage->judged && !allowance->granted)
        return 0;
    return allowance->of > 0 ? (double)allowance->parts / (double)allowance->of : NAN;
}

double view_number(struct reading reading, double times)
{
    return reading.known ? (double)reading.value * times : NAN;
}

double view_unix_seconds(const struct view *view, struct reading us)
{
    return us.known ? clock_seconds(view->unix_us - view->taken_us + (int64_t)us.value) : NAN;
}

int view_send(const struct view *view, int fd)
{
    AUTO_BUF struct buf data = {0};

    buf_append(&data, &(uint64_t){LAYOUT}, sizeof(uint64_t));
    buf_append(&data, view, sizeof(*view));
    if (view->gpu_count > 0)
        buf_append(&data, view->gpus, view->gpu_count * sizeof(*view->gpus));
    if (view->usage_count > 0)
        buf_append(&data, view->usages, view->usage_count * sizeof(*view->usages));
    if (view->process_count > 0)
        buf_append(&data, view->processes, view->process_count * sizeof(*view->processes));
    if (view->finding_count > 0)
        buf_append(&data, view->findings, view->finding_count * sizeof(*view->findings));
    return data.failed ? -1 : fs_write_all(fd, data.data, data.size);
}

/* Unless all has been well so far, it gives NULL. */
static void *receive_array(const struct child *from, size_t count, size_t size, int64_t deadline_us,
                           bool *well)
{
    void *array = *well ? array_new(count, size) : NULL;

    *well = array && child_read(from, array, count * size, deadline_us);
    return array;
}

bool view_receive(struct view *view, const struct child *from, int64_t deadline_us)
{
    uint64_t layout;

    view_free(view);

    bool well = child_read(from, &layout, sizeof(layout), deadline_us) && layout == LAYOUT &&
                child_read(from, view, sizeof(*view), deadline_us);
    view->gpus = receive_array(from, view->gpu_count, sizeof(*view->gpus), deadline_us, &well);
    view->usages =
        receive_array(from, view->usage_count, sizeof(*view->usages), deadline_us, &well);
    view->processes =
        receive_array(from, view->process_count, sizeof(*view->processes), deadline_us, &well);
    view->findings =
        receive_array(from, view->finding_count, sizeof(*view->findings), deadline_us, &well);
    if (!well)
        view_free(view);
    return well;
}
