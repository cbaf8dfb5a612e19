#include "live/metrics/metrics.h"

#include <math.h>
#include <string.h>

#include "base/escape.h"
#include "base/text.h"

/* A scope's samples.  Their labels are spelled once, for all its metrics. */
struct series {
    struct sample {
        struct metric_subject of;
        struct buf labels;
    } * samples;
    size_t count;
};

/* One bad byte would cost node_exporter the whole file. */
static void put_label(struct buf *labels, const char *name, const char *value)
{
    AUTO_BUF struct buf safe = {0};

    escape_terminal(&safe, value, SIZE_MAX);
    buf_puts(labels, labels->size > 0 ? "," : "");
    buf_puts(labels, name);
    buf_puts(labels, "=\"");
    for (const char *at = buf_text(&safe); *at; at++) {
        if (*at == '"' || *at == '\\')
            buf_puts(labels, "\\");
        buf_append(labels, at, 1);
    }
    buf_puts(labels, "\"");
}

/* It copies the labels.  A repeat is dropped, since that too would spoil the file. */
static void add_sample(struct series *series, struct metric_subject of, const struct buf *labels)
{
    for (size_t i = 0; i < series->count; i++)
        if (strcmp(buf_text(&series->samples[i].labels), buf_text(labels)) == 0)
            return;

    struct sample *sample = array_push(&series->samples, &series->count, sizeof(*sample));
    if (!sample)
        return;
    sample->of = of;
    buf_puts(&sample->labels, buf_text(labels));
}

static void list_jobs(const struct view *view, size_t gpu, const struct buf *gpu_labels,
                      struct series scopes[METRIC_SCOPE_COUNT])
{
    char number[24];

    for (size_t i = 0; i < view->usage_count; i++) {
        const struct job_gpu_usage *usage = &view->usages[i];
        const struct metric_subject of = {.view = view, .gpu = &view->gpus[gpu], .usage = usage};
        AUTO_BUF struct buf labels = {0};

        if (usage->gpu != gpu || usage->job == 0)
            continue;
        buf_puts(&labels, buf_text(gpu_labels));
        put_label(&labels, "jobid", text_format(number, sizeof(number), "%u", usage->job));
        add_sample(&scopes[METRIC_OF_JOB], of, &labels);
        if (usage->uid.known) {
            put_label(&labels, "uid",
                      text_format(number, sizeof(number), "%u", (unsigned)usage->uid.value));
            put_label(&labels, "user", usage->user);
        }
        add_sample(&scopes[METRIC_OF_JOB_USER], of, &labels);
    }
}

static void list_samples(const struct view *view, struct series scopes[METRIC_SCOPE_COUNT])
{
    const struct metric_subject node = {.view = view};
    AUTO_BUF struct buf labels = {0};

    add_sample(&scopes[METRIC_OF_NODE], node, &labels);
    put_label(&labels, "version", GPUWARD_VERSION);
    add_sample(&scopes[METRIC_OF_BUILD], node, &labels);
    for (size_t i = 0; i < view->finding_count; i++) {
        buf_consume(&labels, SIZE_MAX);
        put_label(&labels, "id", view->findings[i].id);
        put_label(&labels, "verdict", verdict_name(view->findings[i].verdict));
        put_label(&labels, "gpu_pci", view->findings[i].pci);
        add_sample(&scopes[METRIC_OF_FINDING], node, &labels);
    }
    for (size_t i = 0; i < view->gpu_count; i++) {
        const struct metric_subject of = {.view = view, .gpu = &view->gpus[i]};

        buf_consume(&labels, SIZE_MAX);
        put_label(&labels, "gpu", of.gpu->name);
        put_label(&labels, "gpu_uuid", of.gpu->device.uuid);
        add_sample(&scopes[METRIC_OF_GPU], of, &labels);
        list_jobs(view, i, &labels, scopes);
        put_label(&labels, "gpu_pci", of.gpu->device.pci);
        put_label(&labels, "model", of.gpu->model);
        add_sample(&scopes[METRIC_OF_GPU_MODEL], of, &labels);
    }
}

static void put_metric(const struct metric *metric, enum gpu_metric gpu_metric,
                       const struct series *series, struct buf *out)
{
    bool any = false;

    for (size_t i = 0; i < series->count; i++) {
        const struct buf *labels = &series->samples[i].labels;
        struct metric_subject of = series->samples[i].of;

        of.gpu_metric = gpu_metric;

        double value = metric->get(&of);
        if (isnan(value))
            continue;
        if (!any)
            buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help,
                       metric->name, metric->type);
        any = true;
        buf_puts(out, metric->name);
        buf_puts(out, labels->size > 0 ? "{" : "");
        buf_puts(out, buf_text(labels));
        buf_puts(out, labels->size > 0 ? "} " : " ");
        buf_decimal(out, value, value == floor(value) ? 0 : 3);
        buf_puts(out, "\n");
    }
}

static double get_gpu_metric(const struct metric_subject *of)
{
    return gpu_metric_value(&of->gpu->status, of->gpu_metric);
}

/* Write the gauges that come from the table of a GPU's metrics. */
static void put_gpu_metrics(const struct series *series, struct buf *out)
{
    for (enum gpu_metric which = 0; which < GPU_METRIC_COUNT; which++) {
        const struct metric metric = {
            .name = gpu_metrics[which].prometheus,
            .type = "gauge",
            .scope = METRIC_OF_GPU,
            .get = get_gpu_metric,
            .help = gpu_metrics[which].help,
        };

        if (metric.name)
            put_metric(&metric, which, series, out);
    }
}

void metrics_render(const struct view *view, struct buf *out)
{
    struct series scopes[METRIC_SCOPE_COUNT] = {0};
    const struct metric *metric;

    list_samples(view, scopes);
    for (size_t i = 0; (metric = metric_at(i)); i++)
        put_metric(metric, GPU_METRIC_COUNT, &scopes[metric->scope], out);
    put_gpu_metrics(&scopes[METRIC_OF_GPU], out);
    for (struct series *series = scopes; series < scopes + METRIC_SCOPE_COUNT; series++) {
        for (size_t i = 0; i < series->count; i++)
            buf_free(&series->samples[i].labels);
        free(series->samples);
    }
}
