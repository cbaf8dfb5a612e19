/* Chrome's trace events: the run and each node are a "process", and a row of slices a "thread". */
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
static const struct counter {
    enum quantity quantity;
    const char *name, *unit;
    double scale;
} counters[] = {
    {Q_POWER, "power", "W", 1},
    {Q_BUSY, "use", "%", 100},
    {Q_GPU_MEMORY, "memory", "MiB", 1.0 / MIB},
    {Q_TEMPERATURE, "temperature", "C", 1},
    {Q_CLOCK, "clock", "MHz", 1e-6},
    {Q_CPU_CORES, "CPU", "cores", 1},
    {Q_RSS, "resident", "MiB", 1.0 / MIB},
    {Q_READ, "read", "MiB/s", 1.0 / MIB},
    {Q_WRITTEN, "written", "MiB/s", 1.0 / MIB},
    {Q_CGROUP_MEMORY, "memory", "MiB", 1.0 / MIB},
    {Q_IN, "in", "MiB/s", 1.0 / MIB},
    {Q_OUT, "out", "MiB/s", 1.0 / MIB},
};

/* What a series' counters show now. */
struct shown {
    bool begun;
    double values[COUNT_OF(counters)];
    int64_t until_us;
    size_t gap_tid; /* 0 until it has a gap */
};

struct trace {
    struct timeline_sink sink;
    struct output *output;
    size_t pid, last_tid; /* of the node being written; no thread has a process's number */
    struct shown *shown;  /* beside its series */
};

static void open_event(struct trace *trace, char type, const char *name)
{
    buf_printf(&trace->output->text, ",\n{\"ph\":\"%c\",\"pid\":%zu,\"name\":\"", type, trace->pid);
    escape_json(&trace->output->text, name);
}

static void put_name(struct trace *trace, const char *what, size_t tid, const char *name)
{
    struct buf *out = &trace->output->text;

    open_event(trace, 'M', what);
    buf_printf(out, "\",\"tid\":%zu,\"args\":{\"name\":\"", tid);
    escape_json(out, name);
    buf_puts(out, "\"}}");
}

static size_t add_thread(struct trace *trace, const char *name)
{
    put_name(trace, "thread_name", ++trace->last_tid, name);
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

static char *name_series(const struct timeline_series *series, char name[NAME_SIZE])
{
    const char *step = series->step == SIZE_MAX ? "" : series->node->steps[series->step].name;

    if (series->kind == SERIES_GPU)
        return text_format(name, NAME_SIZE, "GPU %" PRIu64, series->number);
    if (series->kind == SERIES_STEP)
        return text_format(name, NAME_SIZE, "Step %.64s", step);
    if (series->kind == SERIES_TASK && *step)
        return text_format(name, NAME_SIZE, "Step %.64s task %" PRIu64, step, series->number);
    if (series->kind == SERIES_TASK)
        return text_format(name, NAME_SIZE, "Task %" PRIu64, series->number);
    return text_format(name, NAME_SIZE, "%.128s", series->name);
}

static void put_counter(struct trace *trace, const struct timeline_series *series,
                        const struct counter *counter, int64_t time_us, double value)
{
    struct buf *out = &trace->output->text;
    char name[NAME_SIZE];

    open_event(trace, 'C',
               text_append(name_series(series, name), sizeof(name), " %s", counter->name));
    buf_printf(out, "\",\"ts\":%" PRId64 ",\"args\":{\"%s\":", time_us, counter->unit);
    buf_decimal(out, value, 3);
    buf_puts(out, "}}");
}

/* A counter holds its last value, so a time with no readings is marked on a row of its own. */
static void put_gap(struct trace *trace, const struct timeline_series *series, struct shown *shown,
                    int64_t to_us)
{
    char name[NAME_SIZE];

    if (!shown->gap_tid)
        shown->gap_tid =
            add_thread(trace, text_append(name_series(series, name), sizeof(name), " gaps"));
    put_slice(trace, shown->gap_tid, "gap",
              &(struct timeline_slice){"no readings", shown->until_us, to_us});
}

static void put_sample(struct timeline_sink *sink, const struct timeline_series *series,
                       const struct sample *sample)
{
    struct trace *trace = (struct trace *)sink;
    struct shown *shown = &trace->shown[series - series->node->series];
    double seconds = clock_seconds(sample->to_us - sample->from_us);

    if (sample->is_gap || seconds == 0 || !output_drain(trace->output))
        return;
    if (shown->begun && sample->from_us - shown->until_us > SECOND_US)
        put_gap(trace, series, shown, sample->from_us);
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        enum quantity quantity = counters[i].quantity;
        double value = sample->of[quantity] * counters[i].scale /
                       (quantities[quantity].is_amount ? seconds : 1);

        if (!shown->begun)
            shown->values[i] = NAN;
        if (isfinite(value) && value != shown->values[i])
            put_counter(trace, series, &counters[i], sample->from_us, shown->values[i] = value);
    }
    shown->begun = true;
    shown->until_us = sample->to_us;
}

/* A task that has ended uses nothing.  Of the rest, the last reading marks how far they go. */
static void end_series(struct trace *trace, const struct timeline_series *series,
                       struct shown *shown, int64_t length_us)
{
    bool ends = series->step != SIZE_MAX;
    char name[NAME_SIZE];

    if (series->kind == SERIES_TASK && trace->sink.kinds >> SERIES_TASK & 1)
        put_slice(trace, add_thread(trace, name_series(series, name)), "task",
                  &(struct timeline_slice){name, series->from_us, series->to_us});
    for (size_t i = 0; i < COUNT_OF(counters) && shown->begun; i++)
        if (isfinite(shown->values[i]))
            put_counter(trace, series, &counters[i], shown->until_us, ends ? 0 : shown->values[i]);
    if (shown->begun && !ends && length_us - shown->until_us > SECOND_US)
        put_gap(trace, series, shown, length_us);
}

static int put_node(struct trace *trace, const struct timeline *timeline, size_t number,
                    struct err *err)
{
    const struct timeline_node *node = &timeline->nodes[number];
    AUTO_FREE struct shown *shown = trace->shown = array_new(node->series_count, sizeof(*shown));

    if (!shown)
        return err_set(err, ENOMEM, "cannot write the trace");
    trace->pid = RUN_PID + 1 + number;
    put_name(trace, "process_name", trace->pid, node->name);
    if (timeline->play(timeline, number, &trace->sink, err) != 0)
        return -1;
    for (size_t i = 0; i < node->series_count; i++)
        end_series(trace, &node->series[i], &shown[i], timeline->length_us);
    return 0;
}

static void put_run(struct trace *trace, const struct timeline *timeline)
{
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
    put_slice(trace, tid, "run", &(struct timeline_slice){timeline->title, 0, timeline->length_us});
    for (size_t i = 0; i < timeline->phase_count; i++)
        put_slice(trace, tid, "phase", &timeline->phases[i]);
    for (size_t i = 0; i < timeline->step_count; i++) {
        const struct timeline_slice *step = &timeline->steps[i];

        put_slice(trace, add_thread(trace, text_format(name, sizeof(name), "Step %s", step->name)),
                  "step", &(struct timeline_slice){name, step->from_us, step->to_us});
    }
}

int export_trace(const struct timeline *timeline, unsigned kinds, struct output *output,
                 struct err *err)
{
    struct trace trace = {{put_sample, kinds & ~(1U << SERIES_PROCESS)},
                          output,
                          RUN_PID,
                          RUN_PID + timeline->node_count,
                          NULL};

    buf_puts(&output->text, "{\"traceEvents\":[\n");
    put_run(&trace, timeline);
    for (size_t node = 0; node < timeline->node_count && output_drain(output); node++)
        if (put_node(&trace, timeline, node, err) != 0)
            return -1;
    buf_puts(&output->text,
             "\n],\"displayTimeUnit\":\"ms\",\"otherData\":{\"writer\":\"gpuward " GPUWARD_VERSION
             "\"");
    if (timeline->start_unix_us >= 0)
        buf_printf(&output->text, ",\"start_unix_us\":%" PRId64, timeline->start_unix_us);
    buf_puts(&output->text, "}}\n");
    return 0;
}
