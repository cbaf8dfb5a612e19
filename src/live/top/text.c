/* This file draws a line for each GPU, and below it one for each job, in columns that both share.
 */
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

/* What is being drawn, and the widths that were chosen for it. */
struct sheet {
    const struct view *view;
    const struct top_choice *choice;
    struct screen_writer writer;
    size_t user_columns;
    enum gpu_metric wide_metrics[GPU_METRIC_COUNT]; /* those that there is room for */
    size_t wide_metric_count;
    size_t trend_columns, cells_per_column;
};

/* Share out the width of the canvas.  Until there is more history than fits, each of its columns is
 * one cell. */
static void fit_columns(struct sheet *sheet)
{
    size_t columns = sheet->writer.canvas->columns;
    size_t length = 1;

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

/* Return a duration in whole seconds or minutes, so that it does not flicker. */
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

/* Return a value against its limit, as "61.2/79.6".  Either may be NaN. */
static struct label out_of(double value, double limit, int decimals)
{
    struct label label = {.text = "-"};

    if (!isnan(value))
        text_format(label.text, sizeof(label.text), "%.*f", decimals, value);
    if (!isnan(limit))
        text_append(label.text, sizeof(label.text), "/%.*f", decimals, limit);
    return label;
}

/* Write the two columns that GPUs, jobs and processes all have.  `style` is that of the memory. */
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

/* Return true if the view's usage with this index fits, and no earlier one of its job does. */
static bool is_first_to_fit(const struct view *view, size_t index,
                            bool (*fits)(const struct job_gpu_usage *usage))
{
    if (!fits(&view->usages[index]))
        return false;
    for (size_t i = 0; i < index; i++)
        if (view->usages[i].job == view->usages[index].job && fits(&view->usages[i]))
            return false;
    return true;
}

/* Return the number of jobs that fit on at least one GPU. */
static size_t count_jobs(const struct view *view, bool (*fits)(const struct job_gpu_usage *usage))
{
    size_t count = 0;

    for (size_t i = 0; i < view->usage_count; i++)
        if (is_first_to_fit(view, i, fits))
            count++;
    return count;
}

/* Write the view's time of day at the end of the line. */
static void put_time(struct sheet *sheet)
{
    time_t seconds = sheet->view->unix_us / SECOND_US;
    struct tm local;
    char text[16];

    if (!localtime_r(&seconds, &local))
        return;
    if (strftime(text, sizeof(text), "%H:%M:%S", &local) > 0)
        screen_right(&sheet->writer, PAGE_DIM, text, screen_room(&sheet->writer));
}

static void put_title(struct sheet *sheet)
{
    const struct view *view = sheet->view;
    size_t jobs = count_jobs(view, view_holds);
    size_t idle = count_jobs(view, view_is_idle);
    size_t boards = 0;
    struct reading power_uw = {0};
    char text[128];

    for (size_t i = 0; i < view->gpu_count; i++) {
        if (!view->gpus[i].device.is_slice)
            boards++;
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
    put_time(sheet);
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

/* Write the history of the GPU's use.  Where the driver gives no use, as with MIG, power stands in
 * for it. */
static void put_trend(struct sheet *sheet, const struct view_gpu *gpu)
{
    size_t cells = sheet->cells_per_column;
    AUTO_BUF struct buf text = {0};

    for (size_t first = TREND_CELLS - sheet->trend_columns * cells; first < TREND_CELLS;
         first += cells) {
        double use = trend_mean(&gpu->trend, TREND_BUSY_PERCENT, first, cells) / 100;

        if (isnan(use))
            use = trend_mean(&gpu->trend, TREND_POWER_W, first, cells) /
                  view_number(gpu->power_limit_uw, 1e-6);
        spark_put_level(&text, use);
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

/* Add a note to a job's line.  *any says whether the line has one already, and is then set. */
PRINTF(4, 5)
static void put_note(struct screen_writer *writer, bool *any, enum page_style style,
                     const char *fmt, ...)
{
    char text[128];
    va_list args;

    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    if (*any)
        screen_put(writer, PAGE_PLAIN, ", ");
    else
        screen_put(writer, PAGE_PLAIN, "  ");
    screen_put(writer, style, text);
    *any = true;
}

/* Write what there is to say of a job.  The gravest comes first, since the line may be cut. */
static void put_notes(struct sheet *sheet, const struct job_gpu_usage *usage)
{
    struct screen_writer *writer = &sheet->writer;
    bool any = false;

    if (view_intrudes(usage))
        put_note(writer, &any, PAGE_RED, "NOT ITS GPU");
    if (view_overuses(usage))
        put_note(writer, &any, PAGE_RED, "OVER ITS CAP");
    if (usage->job == 0 && usage->uid.known)
        put_note(writer, &any, PAGE_YELLOW, "in no job");
    else if (usage->job == 0)
        put_note(writer, &any, PAGE_DIM, "hidden");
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

    text_format(pid, sizeof(pid), "pid %d", process->process.pid);
    screen_left(writer, PAGE_PLAIN, "", GPU_COLUMNS + GAP_COLUMNS);
    screen_left(writer, PAGE_DIM, pid, JOB_COLUMNS + sheet->user_columns - GAP_COLUMNS - 1);
    put_use_and_memory(writer, PAGE_PLAIN, process->busy_percent, process->bytes,
                       (struct reading){0});
    screen_left(writer, PAGE_PLAIN, "", GAP_COLUMNS);
    screen_put(writer, PAGE_DIM, process->process.name);
    screen_newline(writer);
}

/* Return what a job's memory stands against: its cap, or else its share of the GPU. */
static struct reading memory_limit_of(const struct allowance *allowance)
{
    if (allowance->granted && allowance->cap_bytes.known)
        return allowance->cap_bytes;
    return allowance->share_bytes;
}

/* Write the line of one job on one GPU, and if they are chosen those of its processes. */
static void put_usage(struct sheet *sheet, const struct job_gpu_usage *usage)
{
    struct screen_writer *writer = &sheet->writer;
    enum page_style memory_style = PAGE_PLAIN;
    const char *user = "-";
    char job[16] = "-";

    if (usage->job != 0)
        text_format(job, sizeof(job), "%" PRIu32, usage->job);
    if (*usage->user)
        user = usage->user;
    if (view_intrudes(usage) || view_overuses(usage))
        memory_style = PAGE_RED;
    screen_left(writer, PAGE_PLAIN, "", GPU_COLUMNS);
    screen_left(writer, PAGE_PLAIN, job, JOB_COLUMNS);
    screen_left(writer, PAGE_PLAIN, user, sheet->user_columns - 1);
    put_use_and_memory(writer, memory_style, usage->busy_percent, usage->bytes,
                       memory_limit_of(&usage->allowance));
    put_notes(sheet, usage);
    screen_newline(writer);
    if (!sheet->choice->processes)
        return;
    for (size_t i = 0; i < usage->process_count; i++)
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

/* Write a finding of the last check.  finding_print() cannot, since a canvas has any width. */
static void put_finding(struct screen_writer *writer, const struct health_finding *finding)
{
    char text[512];

    text_format(text, sizeof(text), "%s [%s]", finding->text, finding->id);
    put_verdict(writer, finding->verdict, GPU_COLUMNS);
    screen_wrap(writer, PAGE_PLAIN, text);
}

/* Write a line if heat or its hardware slows the GPU down now. */
static void put_slowdown(struct screen_writer *writer, const struct view_gpu *gpu)
{
    uint64_t reasons = gpu->status.of[GPU_METRIC_THROTTLE].value;
    char text[128];

    if (reasons & GPU_THROTTLED_BY_HEAT)
        text_format(text, sizeof(text), "GPU %s is slowed by heat.", gpu->name);
    else if (reasons & GPU_THROTTLED_BY_HARDWARE)
        text_format(text, sizeof(text), "GPU %s is slowed by its hardware.", gpu->name);
    else
        return;
    screen_wrap(writer, PAGE_YELLOW, text);
}

/* Write the findings, the GPUs that are slowed, and the age of the oldest check. */
static void put_health(struct sheet *sheet)
{
    const struct view *view = sheet->view;
    struct reading oldest_us = view->checked_us;
    char text[128];

    for (size_t i = 0; i < view->finding_count; i++)
        put_finding(&sheet->writer, &view->findings[i]);
    for (size_t i = 0; i < view->gpu_count; i++) {
        put_slowdown(&sheet->writer, &view->gpus[i]);
        reading_keep_min(&oldest_us, view->gpus[i].checked_us);
    }
    if (!oldest_us.known)
        return;
    text_format(text, sizeof(text), "Health is from checks of up to %s ago.",
                whole_seconds(rise(oldest_us.value, (uint64_t)view->taken_us)).text);
    screen_wrap(&sheet->writer, PAGE_DIM, text);
}

/* Return what to say if the choice leaves none of the GPUs to show. */
static const char *why_none_shown(const struct top_choice *choice)
{
    if (!choice->uid.known)
        return "No job is idle.";
    if (choice->only_idle)
        return "No job of that user's is idle.";
    return "That user has nothing on these GPUs.";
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
        screen_wrap(&sheet.writer, PAGE_PLAIN, why_none_shown(choice));
    screen_newline(&sheet.writer);
    put_health(&sheet);
    top_each_warning(view, put_unless_failure, &sheet.writer);
    return sheet.writer.line;
}
