/* This file writes Chrome's trace events.  The run and each node are a "process" there, and a row
 * of slices is a "thread". */
#include "convert/export/export.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/text.h"

enum { RUN_PID = 1000 }; /* viewers know the lowest numbers as the kernel's */
enum { NAME_SIZE = 256 };

/* An amount is shown as its rate. */
static const struct trace_counter {
    enum quantity quantity;
    const char *name, *unit;
    double scale;
} fixed_counters[] = {
    {Q_POWER, "power", "W", 1},
    {Q_CPU_CORES, "CPU", "cores", 1},
    {Q_RSS, "resident", "MiB", 1.0 / MIB},
    {Q_READ, "read", "MiB/s", 1.0 / MIB},
    {Q_WRITTEN, "written", "MiB/s", 1.0 / MIB},
    {Q_CGROUP_MEMORY, "memory", "MiB", 1.0 / MIB},
    {Q_IN, "in", "MiB/s", 1.0 / MIB},
    {Q_OUT, "out", "MiB/s", 1.0 / MIB},
};

enum { MAX_COUNTERS = COUNT_OF(fixed_counters) + GPU_METRIC_COUNT };

/* What a series' counters show now. */
struct shown_series {
    bool begun;
    double values[MAX_COUNTERS];
    int64_t until_us;
    size_t gap_tid; /* 0 until it has a gap */
};

struct trace {
    struct timeline_sink sink;
    struct output *output;
    size_t pid, last_tid;       /* of the node being written; no thread has a process's number */
    struct shown_series *shown; /* beside its series */
    struct trace_counter counters[MAX_COUNTERS];
    size_t counter_count;
};

/* List the fixed counters, and one for each of a GPU's metrics that has a name for it. */
static void list_counters(struct trace *trace)
{
    for (size_t i = 0; i < COUNT_OF(fixed_counters); i++)
        trace->counters[trace->counter_count++] = fixed_counters[i];
    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        const struct gpu_metric_spec *spec = &gpu_metrics[metric];

        if (!spec->trace_counter)
            continue;
        trace->counters[trace->counter_count++] = (struct trace_counter){
            .quantity = quantity_of(metric),
            .name = spec->trace_counter,
            .unit = spec->unit->shown,
            .scale = spec->unit->shown_per_base,
        };
    }
}

/* Start an event of this type, and leave the string of its name open. */
static void open_event(struct trace *trace, char type, const char *name)
{
    buf_printf(&trace->output->text, ",\n{\"ph\":\"%c\",\"pid\":%zu,\"name\":\"", type, trace->pid);
    escape_json(&trace->output->text, name);
}

/* Name a process or a thread.  `what` is "process_name" or "thread_name". */
static void put_name(struct trace *trace, const char *what, size_t tid, const char *name)
{
    struct buf *out = &trace->output->text;

    open_event(trace, 'M', what);
    buf_printf(out, "\",\"tid\":%zu,\"args\":{\"name\":\"", tid);
    escape_json(out, name);
    buf_puts(out, "\"}}");
}

/* Add a row for slices to the current process, and return its id. */
static size_t add_thread(struct trace *trace, const char *name)
{
    trace->last_tid++;
    put_name(trace, "thread_name", trace->last_tid, name);
    return trace->last_tid;
}

static void put_slice(struct trace *trace, size_t tid, const char *category,
                      const struct timeline_slice *slice)
{
    open_event(trace, 'X', slice->name);
    buf_printf(&trace->output->text,
               "\",\"cat\":\"%s\",\"tid\":%zu,\"ts\":%" PRId64 ",\"dur\":%" PRId64 "}", category,
               tid, slice->from_us, slice->to_us - slice->from_us);
    output_drain(trace->output);
}

/* Write what the viewer is to call a series, such as "GPU 0" or "Step 1 task 3". */
static void name_series(const struct timeline_series *series, char name[NAME_SIZE])
{
    const char *step = export_step_name(series);

    if (series->kind == SERIES_GPU)
        text_format(name, NAME_SIZE, "GPU %" PRIu64, series->number);
    else if (series->kind == SERIES_STEP)
        text_format(name, NAME_SIZE, "Step %.64s", step);
    else if (series->kind == SERIES_TASK && *step)
        text_format(name, NAME_SIZE, "Step %.64s task %" PRIu64, step, series->number);
    else if (series->kind == SERIES_TASK)
        text_format(name, NAME_SIZE, "Task %" PRIu64, series->number);
    else
        text_format(name, NAME_SIZE, "%.128s", series->name);
}

static void put_counter(struct trace *trace, const struct timeline_series *series,
                        const struct trace_counter *counter, int64_t time_us, double value)
{
    struct buf *out = &trace->output->text;
    char name[NAME_SIZE];

    name_series(series, name);
    text_append(name, sizeof(name), " %s", counter->name);
    open_event(trace, 'C', name);
    buf_printf(out, "\",\"ts\":%" PRId64 ",\"args\":{\"%s\":", time_us, counter->unit);
    buf_decimal(out, value, 3);
    buf_puts(out, "}}");
}

/* Mark the time from a series' last reading until `to_us` on a row of its own.  A counter holds its
 * last value, and so cannot show that there were no readings. */
static void put_gap(struct trace *trace, const struct timeline_series *series,
                    struct shown_series *shown, int64_t to_us)
{
    const struct timeline_slice gap = {
        .name = "no readings", .from_us = shown->until_us, .to_us = to_us};
    char name[NAME_SIZE];

    if (!shown->gap_tid) {
        name_series(series, name);
        text_append(name, sizeof(name), " gaps");
        shown->gap_tid = add_thread(trace, name);
    }
    put_slice(trace, shown->gap_tid, "gap", &gap);
}

/* Write an event for each of the series' counters that a sample changes. */
static void put_sample(struct timeline_sink *sink, const struct timeline_series *series,
                       const struct sample *sample)
{
    struct trace *trace = (struct trace *)sink;
    struct shown_series *shown = &trace->shown[series - series->node->series];
    double seconds = clock_seconds(sample->to_us - sample->from_us);

    if (sample->is_gap || seconds == 0 || !output_drain(trace->output))
        return;
    if (shown->begun && sample->from_us - shown->until_us > SECOND_US)
        put_gap(trace, series, shown, sample->from_us);
    for (size_t i = 0; i < trace->counter_count; i++) {
        enum quantity quantity = trace->counters[i].quantity;
        double value = sample->of[quantity] * trace->counters[i].scale;

        if (quantity_is_amount(quantity))
            value /= seconds;
        if (!shown->begun)
            shown->values[i] = NAN;
        if (isfinite(value) && value != shown->values[i]) {
            put_counter(trace, series, &trace->counters[i], sample->from_us, value);
            shown->values[i] = value;
        }
    }
    shown->begun = true;
    shown->until_us = sample->to_us;
}

/* Give a task a row, with one slice for its life. */
static void put_task(struct trace *trace, const struct timeline_series *series)
{
    char name[NAME_SIZE];
    const struct timeline_slice life = {
        .name = name, .from_us = series->from_us, .to_us = series->to_us};

    name_series(series, name);

    size_t tid = add_thread(trace, name);
    put_slice(trace, tid, "task", &life);
}

/* Write the last event of each of a series' counters.  A task or step that has ended uses nothing,
 * so its counters drop to zero.  The others repeat their last reading, to mark how far they go. */
static void end_counters(struct trace *trace, const struct timeline_series *series,
                         const struct shown_series *shown)
{
    for (size_t i = 0; i < trace->counter_count; i++) {
        double value = shown->values[i];

        if (!isfinite(value))
            continue;
        if (series->step != SIZE_MAX)
            value = 0;
        put_counter(trace, series, &trace->counters[i], shown->until_us, value);
    }
}

/* Write what is known of a series only once all its samples have been seen. */
static void end_series(struct trace *trace, const struct timeline_series *series,
                       struct shown_series *shown, int64_t length_us)
{
    if (series->kind == SERIES_TASK && (trace->sink.kinds & (1U << SERIES_TASK)))
        put_task(trace, series);
    if (!shown->begun)
        return;
    end_counters(trace, series, shown);
    if (series->step == SIZE_MAX && length_us - shown->until_us > SECOND_US)
        put_gap(trace, series, shown, length_us);
}

static int put_node(struct trace *trace, const struct timeline *timeline, size_t number,
                    struct err *err)
{
    const struct timeline_node *node = &timeline->nodes[number];
    AUTO_FREE struct shown_series *shown = array_new(node->series_count, sizeof(*shown));

    if (!shown)
        return err_set(err, ENOMEM, "cannot write the trace");
    trace->shown = shown;
    trace->pid = RUN_PID + 1 + number;
    put_name(trace, "process_name", trace->pid, node->name);
    if (timeline->play(timeline, number, &trace->sink, err) != 0)
        return -1;
    for (size_t i = 0; i < node->series_count; i++)
        end_series(trace, &node->series[i], &shown[i], timeline->length_us);
    return 0;
}

/* Write the first events, which make the process of the run, with its phases and steps. */
static void put_run(struct trace *trace, const struct timeline *timeline)
{
    const struct timeline_slice whole = {.name = timeline->title, .to_us = timeline->length_us};
    char name[NAME_SIZE] = "Run";

    if (*timeline->job)
        text_format(name, sizeof(name), "Job %s", timeline->job);
    buf_printf(
        &trace->output->text,
        "{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_sort_index\",\"args\":{\"sort_index\":-1}}",
        RUN_PID);
    put_name(trace, "process_name", RUN_PID, name);

    /* Phases lie within the run's slice, so they nest below it. */
    size_t tid = add_thread(trace, "Phases");
    put_slice(trace, tid, "run", &whole);
    for (size_t i = 0; i < timeline->phase_count; i++)
        put_slice(trace, tid, "phase", &timeline->phases[i]);
    if (timeline->pause_count > 0)
        tid = add_thread(trace, "Pauses");
    for (size_t i = 0; i < timeline->pause_count; i++)
        put_slice(trace, tid, "pause", &timeline->pauses[i]);
    for (size_t i = 0; i < timeline->step_count; i++) {
        struct timeline_slice step = timeline->steps[i];

        text_format(name, sizeof(name), "Step %s", step.name);
        step.name = name;
        tid = add_thread(trace, name);
        put_slice(trace, tid, "step", &step);
    }
}

int export_trace(const struct timeline *timeline, unsigned kinds, struct output *output,
                 struct err *err)
{
    struct trace trace = {
        .sink = {.sample = put_sample, .kinds = kinds & ~(1U << SERIES_PROCESS)},
        .output = output,
        .pid = RUN_PID,
        .last_tid = RUN_PID + timeline->node_count,
    };

    list_counters(&trace);
    buf_puts(&output->text, "{\"traceEvents\":[\n");
    put_run(&trace, timeline);
    for (size_t node = 0; node < timeline->node_count; node++) {
        if (!output_drain(output))
            break;
        if (put_node(&trace, timeline, node, err) != 0)
            return -1;
    }
    buf_puts(&output->text,
             "\n],\"displayTimeUnit\":\"ms\",\"otherData\":{\"writer\":\"gpuward " GPUWARD_VERSION
             "\"");
    if (timeline->start_unix_us >= 0)
        buf_printf(&output->text, ",\"start_unix_us\":%" PRId64, timeline->start_unix_us);
    buf_puts(&output->text, "}}\n");
    return 0;
}
