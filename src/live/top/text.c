/* A line for each GPU, and below it one for each job, in columns that both share. */
#include "live/top/top.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "live/top/screen_writer.h"
#include "report/summary/spark.h"

enum {
    GPU_COLUMNS = 5,
    JOB_COLUMNS = 9,
    USER_COLUMNS = 10, /* at least */
    MOST_USER_COLUMNS = 22,
    USE_COLUMNS = 4,
    MEMORY_COLUMNS = 12,
    POWER_COLUMNS = 10,
    HEAT_COLUMNS = 5,
    GAP_COLUMNS = 2,
    HEALTH_COLUMNS = 7,
    WIDE_METRIC_COLUMNS = 7,
    LEAST_TREND_COLUMNS = 16,
    FIXED_COLUMNS = GPU_COLUMNS + JOB_COLUMNS + USE_COLUMNS + MEMORY_COLUMNS + POWER_COLUMNS +
                    HEAT_COLUMNS + GAP_COLUMNS + HEALTH_COLUMNS,
    MOST_TREND_COLUMNS = 60,
};

struct sheet {
    const struct view *view;
    const struct top_choice *choice;
    struct screen_writer writer;
    size_t user_columns;
    enum gpu_metric wide_metrics[GPU_METRIC_COUNT]; /* those that there is room for */
    size_t wide_metric_count;
    size_t trend_columns, cells_per_column;
};

/* Until there is more history than fits, a column is one cell. */
static void fit_columns(struct sheet *sheet)
{
    size_t columns = sheet->writer.canvas->columns, length = 1;

    sheet->user_columns = MIN(USER_COLUMNS + rise(PAGE_COLUMNS, columns) / 2, MOST_USER_COLUMNS);

    size_t room = rise(FIXED_COLUMNS + sheet->user_columns, columns);
    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        if (!gpu_metrics[metric].wide_heading || room < WIDE_METRIC_COLUMNS + LEAST_TREND_COLUMNS)
            continue;
        sheet->wide_metrics[sheet->wide_metric_count++] = metric;
        room -= WIDE_METRIC_COLUMNS;
    }
    room = MIN(room, MOST_TREND_COLUMNS);
    for (size_t i = 0; i < sheet->view->gpu_count; i++)
        length = MAX(length, trend_length(&sheet->view->gpus[i].trend));
    sheet->cells_per_column = (length + MAX(room, 1) - 1) / MAX(room, 1);
    sheet->trend_columns = MIN(room, TREND_CELLS / sheet->cells_per_column);
}

static struct label whole_seconds(uint64_t us)
{
    uint64_t seconds = us / SECOND_US;
    struct label label;

    if (seconds >= 3600)
        return units_duration((double)seconds);
    if (seconds < 120)
        text_format(label.text, sizeof(label.text), "%" PRIu64 " s", seconds);
    else
        text_format(label.text, sizeof(label.text), "%" PRIu64 " min", seconds / 60);
    return label;
}

/* "61.2/79.6" */
static struct label out_of(double value, double limit, int decimals)
{
    struct label label = {"-"};

    if (!isnan(value))
        text_format(label.text, sizeof(label.text), "%.*f", decimals, value);
    if (!isnan(limit))
        text_append(label.text, sizeof(label.text), "/%.*f", decimals, limit);
    return label;
}

static void put_use_and_memory(struct screen_writer *writer, enum page_style style,
                               struct reading busy_percent, struct reading bytes,
                               struct reading limit_bytes)
{
    const double gib = 1.0 / (double)GIB;

    screen_right(writer, PAGE_PLAIN, units_percent(view_number(busy_percent, 0.01)).text,
                 USE_COLUMNS + 1);
    screen_right(writer, style,
                 out_of(view_number(bytes, gib), view_number(limit_bytes, gib), 1).text,
                 MEMORY_COLUMNS);
}

static size_t count_jobs(const struct view *view, bool (*fits)(const struct job_gpu_usage *usage))
{
    size_t count = 0;

    for (size_t i = 0; i < view->usage_count; i++) {
        bool counts = fits(&view->usages[i]);

        for (size_t k = 0; k < i && counts; k++)
            counts = view->usages[k].job != view->usages[i].job || !fits(&view->usages[k]);
        count += counts;
    }
    return count;
}

static void put_title(struct sheet *sheet)
{
    const struct view *view = sheet->view;
    size_t boards = 0, jobs = count_jobs(view, view_holds), idle = count_jobs(view, view_is_idle);
    struct reading power_uw = {0};
    char text[128], time[16];
    struct tm local;

    for (size_t i = 0; i < view->gpu_count; i++) {
        boards += !view->gpus[i].device.is_slice;
        reading_add(&power_uw, view->gpus[i].power_uw);
    }
    screen_put(&sheet->writer, PAGE_BOLD, view->node);
    text_format(text, sizeof(text), ": %zu GPU%s", boards, units_plural(boards));
    if (power_uw.known)
        text_append(text, sizeof(text), " at %s", units_power(view_number(power_uw, 1e-6)).text);
    text_append(text, sizeof(text), ", %zu job%s", jobs, units_plural(jobs));
    if (idle > 0)
        text_append(text, sizeof(text), ", %zu idle", idle);
    screen_put(&sheet->writer, PAGE_PLAIN, text);
    if (localtime_r(&(time_t){view->unix_us / SECOND_US}, &local) &&
        strftime(time, sizeof(time), "%H:%M:%S", &local) > 0)
        screen_right(&sheet->writer, PAGE_DIM, time, screen_room(&sheet->writer));
    screen_newline(&sheet->writer);
}

static void put_headings(struct sheet *sheet)
{
    struct screen_writer *writer = &sheet->writer;
    char trend[64];

    text_format(trend, sizeof(trend), "Use, last %s",
                whole_seconds(sheet->trend_columns * sheet->cells_per_column * TREND_CELL_US).text);
    screen_left(writer, PAGE_BOLD, "GPU", GPU_COLUMNS);
    screen_left(writer, PAGE_BOLD, "Job", JOB_COLUMNS);
    screen_left(writer, PAGE_BOLD, "User", sheet->user_columns - 1);
    screen_right(writer, PAGE_BOLD, "Use", USE_COLUMNS + 1);
    screen_right(writer, PAGE_BOLD, "Memory GiB", MEMORY_COLUMNS);
    screen_right(writer, PAGE_BOLD, "Power W", POWER_COLUMNS);
    screen_right(writer, PAGE_BOLD, "Temp", HEAT_COLUMNS);
    for (size_t i = 0; i < sheet->wide_metric_count; i++)
        screen_right(writer, PAGE_BOLD, gpu_metrics[sheet->wide_metrics[i]].wide_heading,
                     WIDE_METRIC_COLUMNS);
    screen_left(writer, PAGE_PLAIN, "", GAP_COLUMNS);
    screen_left(writer, PAGE_BOLD, "Health", HEALTH_COLUMNS);
    if (strlen(trend) <= screen_room(writer))
        screen_put(writer, PAGE_BOLD, trend);
    screen_newline(writer);
}

/* Where the driver gives no use, as with MIG, power stands in for it. */
static void put_trend(struct sheet *sheet, const struct view_gpu *gpu)
{
    size_t cells = sheet->cells_per_column;
    AUTO_BUF struct buf text = {0};

    for (size_t first = TREND_CELLS - sheet->trend_columns * cells; first < TREND_CELLS;
         first += cells) {
        double use = trend_mean(&gpu->trend, TREND_BUSY_PERCENT, first, cells) / 100;
        double power = trend_mean(&gpu->trend, TREND_POWER_W, first, cells) /
                       view_number(gpu->power_limit_uw, 1e-6);

        spark_put_level(&text, isnan(use) ? power : use);
    }
    screen_put(&sheet->writer, PAGE_GREEN, buf_text(&text));
}

/* Write a verdict, in few enough letters for a column of `columns`. */
static void put_verdict(struct screen_writer *writer, enum severity verdict, size_t columns)
{
    static const char *const labels[SEVERITY_COUNT] = {
        [SEVERITY_OFF] = "-",     [SEVERITY_OK] = "ok",     [SEVERITY_UNKNOWN] = "?",
        [SEVERITY_WARN] = "warn", [SEVERITY_FAIL] = "FAIL",
    };

    screen_left(writer, severity_style(verdict), labels[verdict], columns);
}

/* Write a metric in its handy unit, such as "61C". */
static void put_metric(struct screen_writer *writer, const struct view_gpu *gpu,
                       enum gpu_metric metric, size_t columns)
{
    const struct metric_unit *unit = gpu_metrics[metric].unit;
    double value = gpu_metric_value(&gpu->status, metric) * unit->shown_per_base;
    struct label label = {.text = "-"};

    if (!isnan(value))
        text_format(label.text, sizeof(label.text), "%.0f%s", value, unit->shown);
    screen_right(writer, PAGE_PLAIN, label.text, columns);
}

/* Write a GPU's health.  What the driver says now counts for more than the last check's verdict. */
static void put_gpu_health(struct screen_writer *writer, const struct view_gpu *gpu)
{
    if (gpu->state == GPU_HUNG)
        screen_left(writer, PAGE_RED, "HUNG", HEALTH_COLUMNS);
    else if (gpu->state != GPU_WORKING)
        screen_left(writer, PAGE_RED, "LOST", HEALTH_COLUMNS);
    else if (gpu->verdict.known)
        put_verdict(writer, (enum severity)gpu->verdict.value, HEALTH_COLUMNS);
    else
        put_verdict(writer, SEVERITY_OFF, HEALTH_COLUMNS);
}

/* Write the columns that only a whole board has. */
static void put_board_columns(struct sheet *sheet, const struct view_gpu *gpu)
{
    struct label power =
        out_of(view_number(gpu->power_uw, 1e-6), view_number(gpu->power_limit_uw, 1e-6), 0);
    struct screen_writer *writer = &sheet->writer;

    screen_right(writer, PAGE_PLAIN, power.text, POWER_COLUMNS);
    put_metric(writer, gpu, GPU_METRIC_TEMPERATURE, HEAT_COLUMNS);
    for (size_t i = 0; i < sheet->wide_metric_count; i++)
        put_metric(writer, gpu, sheet->wide_metrics[i], WIDE_METRIC_COLUMNS);
    screen_left(writer, PAGE_PLAIN, "", GAP_COLUMNS);
    put_gpu_health(writer, gpu);
    put_trend(sheet, gpu);
}

static void put_gpu(struct sheet *sheet, const struct view_gpu *gpu)
{
    const struct gpu_status *status = &gpu->status;
    struct screen_writer *writer = &sheet->writer;

    screen_left(writer, PAGE_BOLD, gpu->name, GPU_COLUMNS);
    screen_left(writer, PAGE_BOLD, gpu_short_model(gpu->model),
                JOB_COLUMNS + sheet->user_columns - 1);
    put_use_and_memory(writer, PAGE_PLAIN, status->of[GPU_METRIC_BUSY],
                       status->of[GPU_METRIC_MEMORY], gpu->device.usable_bytes);
    if (!gpu->device.is_slice)
        put_board_columns(sheet, gpu);
    screen_newline(writer);
}

static void PRINTF(4, 5)
    put_note(struct screen_writer *writer, bool *any, enum page_style style, const char *fmt, ...)
{
    char text[128];
    va_list args;

    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    screen_put(writer, PAGE_PLAIN, *any ? ", " : "  ");
    screen_put(writer, style, text);
    *any = true;
}

/* The gravest first, since the line may be cut. */
static void put_notes(struct sheet *sheet, const struct job_gpu_usage *usage)
{
    struct screen_writer *writer = &sheet->writer;
    bool any = false;

    if (view_intrudes(usage))
        put_note(writer, &any, PAGE_RED, "NOT ITS GPU");
    if (view_overuses(usage))
        put_note(writer, &any, PAGE_RED, "OVER ITS CAP");
    if (usage->job == 0)
        put_note(writer, &any, usage->uid.known ? PAGE_YELLOW : PAGE_DIM, "%s",
                 usage->uid.known ? "in no job" : "hidden");
    if (view_is_idle(usage) && usage->idle_us.value >= SECOND_US)
        put_note(writer, &any, PAGE_YELLOW, "idle %s", whole_seconds(usage->idle_us.value).text);
    else if (view_is_idle(usage))
        put_note(writer, &any, PAGE_YELLOW, "idle");
    if (usage->refusals.value > 0)
        put_note(writer, &any, PAGE_YELLOW, "%" PRIu64 " refused", usage->refusals.value);
    if (usage->process_count == 0 && usage->counted)
        put_note(writer, &any, PAGE_DIM, "no process");
    if (usage->process_count == 0 || !usage->uid.known)
        return;

    const char *name = sheet->view->processes[usage->first_process].process.name;
    if (usage->process_count == 1)
        put_note(writer, &any, PAGE_DIM, "%s", name);
    else
        put_note(writer, &any, PAGE_DIM, "%s and %zu more", name, usage->process_count - 1);
}

static void put_process(struct sheet *sheet, const struct view_process *process)
{
    struct screen_writer *writer = &sheet->writer;
    char pid[32];

    screen_left(writer, PAGE_PLAIN, "", GPU_COLUMNS + GAP_COLUMNS);
    screen_left(writer, PAGE_DIM, text_format(pid, sizeof(pid), "pid %d", process->process.pid),
                JOB_COLUMNS + sheet->user_columns - GAP_COLUMNS - 1);
    put_use_and_memory(writer, PAGE_PLAIN, process->busy_percent, process->bytes,
                       (struct reading){0});
    screen_left(writer, PAGE_PLAIN, "", GAP_COLUMNS);
    screen_put(writer, PAGE_DIM, process->process.name);
    screen_newline(writer);
}

static void put_usage(struct sheet *sheet, const struct job_gpu_usage *usage)
{
    const struct allowance *allowance = &usage->allowance;
    bool offends = view_intrudes(usage) || view_overuses(usage);
    struct screen_writer *writer = &sheet->writer;
    char job[16] = "-";

    if (usage->job != 0)
        text_format(job, sizeof(job), "%" PRIu32, usage->job);
    screen_left(writer, PAGE_PLAIN, "", GPU_COLUMNS);
    screen_left(writer, PAGE_PLAIN, job, JOB_COLUMNS);
    screen_left(writer, PAGE_PLAIN, *usage->user ? usage->user : "-", sheet->user_columns - 1);
    put_use_and_memory(writer, offends ? PAGE_RED : PAGE_PLAIN, usage->busy_percent, usage->bytes,
                       allowance->granted && allowance->cap_bytes.known ? allowance->cap_bytes
                                                                        : allowance->share_bytes);
    put_notes(sheet, usage);
    screen_newline(writer);
    for (size_t i = 0; i < usage->process_count && sheet->choice->processes; i++)
        put_process(sheet, &sheet->view->processes[usage->first_process + i]);
}

/* Write a warning if it says why there are no figures at all. */
static void put_if_failure(const struct finding *warning, void *writer)
{
    if (warning->severity == SEVERITY_FAIL)
        screen_wrap(writer, PAGE_RED, warning->text);
}

static void put_unless_failure(const struct finding *warning, void *writer)
{
    if (warning->severity != SEVERITY_FAIL)
        screen_wrap(writer, PAGE_DIM, warning->text);
}

static void put_health(struct sheet *sheet)
{
    const struct view *view = sheet->view;
    struct reading oldest_us = view->checked_us;
    char text[512];

    for (size_t i = 0; i < view->finding_count; i++) {
        const struct health_finding *finding = &view->findings[i];

        put_verdict(&sheet->writer, finding->verdict, GPU_COLUMNS);
        screen_wrap(&sheet->writer, PAGE_PLAIN,
                    text_format(text, sizeof(text), "%s [%s]", finding->text, finding->id));
    }
    for (size_t i = 0; i < view->gpu_count; i++) {
        uint64_t reasons = view->gpus[i].status.of[GPU_METRIC_THROTTLE].value;

        reading_keep_min(&oldest_us, view->gpus[i].checked_us);
        if (reasons & (GPU_THROTTLED_BY_HEAT | GPU_THROTTLED_BY_HARDWARE))
            screen_wrap(&sheet->writer, PAGE_YELLOW,
                        text_format(text, sizeof(text), "GPU %s is slowed by %s.",
                                    view->gpus[i].name,
                                    reasons & GPU_THROTTLED_BY_HEAT ? "heat" : "its hardware"));
    }
    if (oldest_us.known)
        screen_wrap(
            &sheet->writer, PAGE_DIM,
            text_format(text, sizeof(text), "Health is from checks of up to %s ago.",
                        whole_seconds(rise(oldest_us.value, (uint64_t)view->taken_us)).text));
}

size_t top_draw(const struct view *view, const struct top_choice *choice,
                const struct top_canvas *canvas)
{
    struct sheet sheet = {.view = view, .choice = choice, .writer.canvas = canvas};
    bool any = false;

    fit_columns(&sheet);
    put_title(&sheet);
    put_headings(&sheet);
    top_each_warning(view, put_if_failure, &sheet.writer);
    for (size_t gpu = 0; gpu < view->gpu_count; gpu++) {
        if (!top_shows_gpu(choice, view, gpu))
            continue;
        any = true;
        put_gpu(&sheet, &view->gpus[gpu]);
        for (size_t i = 0; i < view->usage_count; i++)
            if (view->usages[i].gpu == gpu && top_shows_usage(choice, &view->usages[i]))
                put_usage(&sheet, &view->usages[i]);
    }
    if (!any && view->gpu_count > 0)
        screen_wrap(&sheet.writer, PAGE_PLAIN,
                    !choice->uid.known  ? "No job is idle."
                    : choice->only_idle ? "No job of that user's is idle."
                                        : "That user has nothing on these GPUs.");
    screen_newline(&sheet.writer);
    put_health(&sheet);
    top_each_warning(view, put_unless_failure, &sheet.writer);
    return sheet.writer.line;
}
