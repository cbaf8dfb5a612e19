#include "live/collect/recent.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static const char *const trend_keys[TREND_KIND_COUNT] = {
    [TREND_BUSY_PERCENT] = "busy_percent", [TREND_POWER_W] = "power_w"};

/* Return the history of the GPU with this key, which is added if it is new, or NULL if memory runs
 * out.  A GPU's place in a view would be no key, since it depends on who looks. */
static struct recent_gpu *find_or_add(struct recent *recent, const char *key)
{
    for (size_t i = 0; i < recent->count; i++)
        if (strcmp(recent->gpus[i].key, key) == 0)
            return &recent->gpus[i];

    struct recent_gpu *gpu = array_push(&recent->gpus, &recent->count, sizeof(*gpu));
    if (gpu)
        text_copy(gpu->key, sizeof(gpu->key), key);
    return gpu;
}

static void add_idle_job(struct recent_gpu *gpu, uint32_t job, uint64_t idle_us)
{
    struct idle_job *added = array_push(&gpu->idle_jobs, &gpu->idle_job_count, sizeof(*added));

    if (added)
        *added = (struct idle_job){.job = job, .idle_us = idle_us};
}

/* Return how long the job had been idle on the GPU.  It is unknown if it was not idle. */
static struct reading idle_time_of(const struct recent_gpu *gpu, uint32_t job)
{
    for (size_t i = 0; i < gpu->idle_job_count; i++)
        if (gpu->idle_jobs[i].job == job)
            return reading_of(gpu->idle_jobs[i].idle_us);
    return (struct reading){0};
}

/* Set a usage's idle time from what it was at the look before, and remember it if the job is still
 * idle. */
static void update_idle_time(struct recent_gpu *gpu, struct reading before_us, uint64_t passed_us,
                             struct job_gpu_usage *usage)
{
    if (!usage->busy_percent.known) {
        if (before_us.known)
            add_idle_job(gpu, usage->job, before_us.value);
        return;
    }
    usage->idle_us = reading_of(0);
    if (usage->busy_percent.value > 0)
        return;
    if (before_us.known)
        usage->idle_us.value = before_us.value + passed_us;
    add_idle_job(gpu, usage->job, usage->idle_us.value);
}

/* Replace the idle jobs of a GPU, which is at `place` in the view. */
static void update_idle_jobs(struct recent_gpu *gpu, struct view *view, size_t place,
                             uint64_t passed_us)
{
    const struct recent_gpu before = {.idle_jobs = gpu->idle_jobs,
                                      .idle_job_count = gpu->idle_job_count};

    gpu->idle_jobs = NULL;
    gpu->idle_job_count = 0;
    for (size_t i = 0; i < view->usage_count; i++) {
        struct job_gpu_usage *usage = &view->usages[i];

        if (usage->gpu == place && usage->job != 0)
            update_idle_time(gpu, idle_time_of(&before, usage->job), passed_us, usage);
    }
    free(before.idle_jobs);
}

void recent_add(struct recent *recent, struct view *view)
{
    uint64_t passed_us = rise((uint64_t)recent->taken_us, (uint64_t)view->taken_us);

    recent->taken_us = view->taken_us;
    for (size_t i = 0; i < view->gpu_count; i++) {
        struct view_gpu *shown = &view->gpus[i];
        const char *key = shown->device.uuid;

        if (!*key)
            key = shown->device.pci;

        struct recent_gpu *gpu = find_or_add(recent, key);
        if (!gpu)
            continue;
        trend_add(&gpu->trend, TREND_BUSY_PERCENT, view->taken_us,
                  shown->status.of[GPU_METRIC_BUSY]);
        trend_add(&gpu->trend, TREND_POWER_W, view->taken_us,
                  reading_scale(shown->power_uw, 1, 1000000));
        shown->trend = gpu->trend;
        update_idle_jobs(gpu, view, i, passed_us);
    }
}

void recent_free(struct recent *recent)
{
    for (size_t i = 0; i < recent->count; i++)
        free(recent->gpus[i].idle_jobs);
    free(recent->gpus);
    memset(recent, 0, sizeof(*recent));
}

/* Return one kind of cells as a string such as "97,,98,".  A list of numbers would take ten times
 * as long to save.  Means are rounded up, so that a little work is not taken for none. */
static json_t *cells_json(const struct trend *trend, enum trend_kind kind)
{
    AUTO_BUF struct buf text = {0};

    for (size_t i = 0; i < TREND_CELLS; i++) {
        double mean = trend_mean(trend, kind, i, 1);

        if (!isnan(mean))
            buf_decimal(&text, ceil(mean), 0);
        buf_puts(&text, ",");
    }
    return json_string(buf_text(&text));
}

static json_t *gpu_json(const struct recent_gpu *gpu)
{
    json_t *idle_jobs = json_array();

    for (size_t i = 0; i < gpu->idle_job_count; i++) {
        json_t *job = json_object_of((struct json_member[]){
            {"job", json_integer(gpu->idle_jobs[i].job)},
            {"idle_us", json_integer((json_int_t)gpu->idle_jobs[i].idle_us)},
            {0},
        });

        json_array_append_new(idle_jobs, job);
    }

    json_t *saved = json_object_of((struct json_member[]){
        {"key", json_from_text(gpu->key)},
        {"latest", json_integer(gpu->trend.latest)},
        {"idlers", idle_jobs},
        {0},
    });
    for (enum trend_kind kind = 0; kind < TREND_KIND_COUNT; kind++)
        json_object_set_new(saved, trend_keys[kind], cells_json(&gpu->trend, kind));
    return saved;
}

json_t *recent_to_json(const struct recent *recent)
{
    json_t *gpus = json_array();

    for (size_t i = 0; i < recent->count; i++)
        json_array_append_new(gpus, gpu_json(&recent->gpus[i]));
    return json_pack("{sIso}", "taken_us", (json_int_t)recent->taken_us, "gpus", gpus);
}

/* Fill in the cells from a string that cells_json() wrote. */
static void load_cells(struct trend_cell cells[TREND_CELLS], const char *text)
{
    for (size_t i = 0; i < TREND_CELLS; i++) {
        struct reading mean = text_take_number(&text);

        cells[i] = (struct trend_cell){0};
        if (mean.known)
            cells[i] = (struct trend_cell){.sum = (uint32_t)mean.value, .count = 1};
        if (*text == ',')
            text++;
    }
}

static void load_gpu(struct recent_gpu *gpu, const json_t *saved)
{
    const json_t *job;
    size_t i;

    gpu->trend.latest = (int64_t)json_reading_at(saved, "latest").value;
    for (enum trend_kind kind = 0; kind < TREND_KIND_COUNT; kind++)
        load_cells(gpu->trend.cells[kind], json_text_at(saved, trend_keys[kind]));
    json_array_foreach (json_object_get(saved, "idlers"), i, job)
        add_idle_job(gpu, (uint32_t)json_reading_at(job, "job").value,
                     json_reading_at(job, "idle_us").value);
}

void recent_from_json(struct recent *recent, const json_t *saved)
{
    const json_t *entry;
    size_t i;

    recent_free(recent);
    recent->taken_us = (int64_t)json_reading_at(saved, "taken_us").value;
    json_array_foreach (json_object_get(saved, "gpus"), i, entry) {
        struct recent_gpu *gpu = find_or_add(recent, json_text_at(entry, "key"));

        if (gpu)
            load_gpu(gpu, entry);
    }
}
