#include "live/collect/recent.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static const char *const trend_keys[TREND_KIND_COUNT] = {
    [TREND_BUSY_PERCENT] = "busy_percent", [TREND_POWER_W] = "power_w"};

/* A GPU's place in a view depends on who looks. */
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

static void add_idler(struct recent_gpu *gpu, uint32_t job, uint64_t idle_us)
{
    struct recent_idler *idler = array_push(&gpu->idlers, &gpu->idler_count, sizeof(*idler));

    if (idler)
        *idler = (struct recent_idler){job, idle_us};
}

static void add_usage(struct recent_gpu *gpu, const struct recent_gpu *before, uint64_t passed_us,
                      struct job_gpu_usage *usage)
{
    struct reading busy = usage->busy_percent, idle_us = {0};

    for (size_t i = 0; i < before->idler_count; i++)
        if (before->idlers[i].job == usage->job)
            idle_us = reading_of(before->idlers[i].idle_us + (busy.known ? passed_us : 0));
    if (busy.known)
        usage->idle_us = reading_of(busy.value == 0 ? idle_us.value : 0);
    if (busy.known ? busy.value == 0 : idle_us.known)
        add_idler(gpu, usage->job, idle_us.value);
}

void recent_add(struct recent *recent, struct view *view)
{
    uint64_t passed_us = rise((uint64_t)recent->taken_us, (uint64_t)view->taken_us);

    recent->taken_us = view->taken_us;
    for (size_t i = 0; i < view->gpu_count; i++) {
        struct view_gpu *shown = &view->gpus[i];
        struct recent_gpu *gpu =
            find_or_add(recent, *shown->device.uuid ? shown->device.uuid : shown->device.pci);

        if (!gpu)
            continue;
        trend_add(&gpu->trend, TREND_BUSY_PERCENT, view->taken_us,
                  shown->status.of[GPU_METRIC_BUSY]);
        trend_add(&gpu->trend, TREND_POWER_W, view->taken_us,
                  reading_scale(shown->power_uw, 1, 1000000));
        shown->trend = gpu->trend;

        const struct recent_gpu before = {.idlers = gpu->idlers, .idler_count = gpu->idler_count};
        gpu->idlers = NULL;
        gpu->idler_count = 0;
        for (size_t k = 0; k < view->usage_count; k++)
            if (view->usages[k].gpu == i && view->usages[k].job != 0)
                add_usage(gpu, &before, passed_us, &view->usages[k]);
        free(before.idlers);
    }
}

void recent_free(struct recent *recent)
{
    for (size_t i = 0; i < recent->count; i++)
        free(recent->gpus[i].idlers);
    free(recent->gpus);
    memset(recent, 0, sizeof(*recent));
}

/* "97,,98,": a list of numbers would take ten times as long to save.  Means are rounded up, so that
 * a little work is not taken for none. */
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

json_t *recent_to_json(const struct recent *recent)
{
    json_t *gpus = json_array();

    for (size_t i = 0; i < recent->count; i++) {
        const struct recent_gpu *gpu = &recent->gpus[i];
        json_t *idlers = json_array();
        json_t *saved = json_pack("{sosIso}", "key", json_from_text(gpu->key), "latest",
                                  (json_int_t)gpu->trend.latest, "idlers", idlers);

        for (size_t k = 0; saved && k < gpu->idler_count; k++)
            json_array_append_new(idlers, json_pack("{sIsI}", "job", (json_int_t)gpu->idlers[k].job,
                                                    "idle_us", (json_int_t)gpu->idlers[k].idle_us));
        for (enum trend_kind kind = 0; kind < TREND_KIND_COUNT; kind++)
            json_object_set_new(saved, trend_keys[kind], cells_json(&gpu->trend, kind));
        json_array_append_new(gpus, saved);
    }
    return json_pack("{sIso}", "taken_us", (json_int_t)recent->taken_us, "gpus", gpus);
}

static void load_gpu(struct recent_gpu *gpu, const json_t *saved)
{
    const json_t *idler;
    size_t i;

    gpu->trend.latest = (int64_t)json_reading_at(saved, "latest").value;
    for (enum trend_kind kind = 0; kind < TREND_KIND_COUNT; kind++) {
        const char *at = json_text_at(saved, trend_keys[kind]);

        for (i = 0; i < TREND_CELLS; i++, at += *at == ',') {
            struct reading mean = text_take_number(&at);

            gpu->trend.cells[kind][i] = (struct trend_cell){(uint32_t)mean.value, mean.known};
        }
    }
    json_array_foreach (json_object_get(saved, "idlers"), i, idler)
        add_idler(gpu, (uint32_t)json_reading_at(idler, "job").value,
                  json_reading_at(idler, "idle_us").value);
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
