/* Many runs, for programs.  Every key and column is an interface: add, but never rename or remove.
 */
#include "report/render/runs.h"

#include <string.h>

#include "base/datetime.h"
#include "base/escape.h"
#include "base/text.h"
#include "report/render/render.h"
#include "report/summary/judge.h"

enum { RUNS_JSON_VERSION = 1, LIST_SIZE = 512 };

static json_t *known_text(const char *text)
{
    return json_from_text(text && *text ? text : NULL);
}

/* A millionth of a kWh or an hour is too coarse for a short run. */
static json_t *unrounded(double value)
{
    return json_real(value) ?: json_null();
}

static json_t *with_gpu_figures(json_t *object, const struct run_figures *figures)
{
    return json_extend(
        object,
        (struct json_member[]){
            {"gpu_count", json_from_count(figures->gpus)},
            {"gpu_seconds", json_from_real(figures->gpu_s)},
            {"gpu_hours", unrounded(figures->gpu_s / 3600)},
            {"gpu_utilization_ratio",
             json_from_real(ratio(figures->busy_s, figures->busy_known_s))},
            {"gpu_energy",
             json_extend(render_energy_json(&figures->energy),
                         (struct json_member[]){
                             {"kwh", unrounded(figures->energy.joules / JOULES_PER_KWH)},
                             {"low_kwh", unrounded(figures->energy.low_joules / JOULES_PER_KWH)},
                             {"high_kwh", unrounded(figures->energy.high_joules / JOULES_PER_KWH)},
                             {0},
                         })},
            {0},
        });
}

static json_t *with_figures(json_t *object, const struct run_row *row)
{
    json_t *list = json_array();

    for (size_t i = 0; i < row->hardware_count; i++) {
        const struct hardware *kind = &row->hardware[i];

        json_t *entry = json_object_of((struct json_member[]){
            {"model", known_text(kind->model)},
            {"driver", known_text(kind->driver)},
            {"power_limit_watts", json_from_real(kind->limit_w)},
            {0},
        });

        json_array_append_new(list, with_gpu_figures(entry, &kind->figures));
    }
    json_extend(object, (struct json_member[]){
                            {"complete", json_boolean(row->complete)},
                            {"start_unix_seconds", json_from_real(row->start_unix_s)},
                            {"wall_seconds", json_from_real(row->figures.wall_s)},
                            {"node_count", json_integer((json_int_t)row->node_count)},
                            {"cpu_seconds", json_from_real(row->figures.cpu_s)},
                            {"peak_memory_bytes", json_from_count(row->figures.peak_memory_bytes)},
                            {"shared", json_boolean(row->shared)},
                            {0},
                        });
    json_object_set_new(with_gpu_figures(object, &row->figures), "hardware", list);
    return object;
}

json_t *runs_render_json(const struct runs *runs)
{
    json_t *list = json_array();

    for (const struct run_row *row = runs->rows; row < runs->rows + runs->count; row++) {
        json_t *entry = json_object_of((struct json_member[]){
            {"name", json_from_text(row->name)},
            {"job_id", known_text(row->job)},
            {"command_line", known_text(row->command)},
            {"outcome", json_from_text(row->outcome)},
            {"exit_code", json_from_count(row->ending.code)},
            {"exit_signal", json_from_count(row->ending.signal)},
            {"warning_ids", json_incref(row->warnings)},
            {0},
        });

        json_array_append_new(list, with_figures(entry, row));
    }
    return json_object_of((struct json_member[]){
        {"version", json_integer(RUNS_JSON_VERSION)},
        {"runs", list},
        {"totals",
         with_figures(json_pack("{sI}", "run_count", (json_int_t)runs->count), &runs->total)},
        {"unread", json_incref(runs->unread)},
        {0},
    });
}

static void put_text(struct buf *out, const char *text)
{
    buf_puts(out, ",");
    escape_csv(out, text ?: "");
}

static void put_number(struct buf *out, double number)
{
    buf_puts(out, ",");
    if (isfinite(number))
        buf_printf(out, number == floor(number) && number < 1e18 ? "%.0f" : "%.9g", number);
}

/* Mixed hardware makes three lists that are read side by side. */
static void put_hardware(struct buf *out, const struct run_row *row)
{
    char models[LIST_SIZE] = "", drivers[LIST_SIZE] = "", limits[LIST_SIZE] = "";

    for (size_t i = 0; i < row->hardware_count; i++) {
        const struct hardware *kind = &row->hardware[i];
        const char *joint = i > 0 ? " | " : "";

        text_append(models, LIST_SIZE, "%s%s", joint, kind->model);
        text_append(drivers, LIST_SIZE, "%s%s", joint, kind->driver);
        text_append(limits, LIST_SIZE, isnan(kind->limit_w) ? "%s" : "%s%g", joint, kind->limit_w);
    }
    put_text(out, models);
    put_text(out, drivers);
    put_text(out, limits);
}

static void put_row(struct buf *out, const char *kind, const struct run_row *row)
{
    const struct run_figures *figures = &row->figures;
    bool dated = row->start_unix_s >= 0 && row->start_unix_s < 1e10;

    buf_puts(out, kind);
    put_text(out, row->name);
    put_text(out, row->job);
    put_text(out, row->outcome);
    put_text(out, dated ? datetime_label((int64_t)(row->start_unix_s * 1e6)).text : "");
    put_number(out, figures->wall_s);
    put_number(out, (double)row->node_count);
    put_number(out, figures->gpus);
    put_number(out, figures->gpu_s / 3600);
    put_number(out, ratio(figures->busy_s, figures->busy_known_s));
    put_number(out, figures->energy.joules / JOULES_PER_KWH);
    put_number(out, figures->energy.low_joules / JOULES_PER_KWH);
    put_number(out, figures->energy.high_joules / JOULES_PER_KWH);
    put_number(out, figures->energy.partial);
    put_number(out, row->shared);
    put_hardware(out, row);
    put_number(out, figures->cpu_s / 3600);
    put_number(out, figures->peak_memory_bytes);
    put_text(out, row->command);
    buf_puts(out, "\n");
}

void runs_render_csv(const struct runs *runs, struct buf *out)
{
    buf_puts(out, "row,name,job_id,outcome,start_utc,wall_seconds,node_count,gpu_count,gpu_hours,"
                  "gpu_utilization_ratio,gpu_energy_kwh,gpu_energy_low_kwh,gpu_energy_high_kwh,"
                  "gpu_energy_partial,gpu_shared,gpu_model,driver,power_limit_watts,cpu_hours,"
                  "peak_memory_bytes,command_line\n");
    for (size_t i = 0; i < runs->count; i++)
        put_row(out, "run", &runs->rows[i]);
    put_row(out, "total", &runs->total);
}
