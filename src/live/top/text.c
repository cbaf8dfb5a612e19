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
    FIXED_COLUMNS = GPU_COLUMNS + JOB_COLUMNS + USE_COLUMNS + MEMORY_COLUMNS + POWER_COLUMNS +
                    HEAT_COLUMNS + GAP_COLUMNS + HEALTH_COLUMNS,
    MOST_TREND_COLUMNS = 60,
};

struct sheet {
    const struct view *view;
    const struct top_choice *choice;
    struct pen pen;
    size_t user_columns;
    size_t trend_columns, cells_per_column;
};

/* Until there is more history than fits, a column is one cell. */
static void fit_columns(struct sheet *sheet)
{
    size_t columns = sheet->pen.canvas->columns, length = 1;

    sheet->user_columns = MIN(USER_COLUMNS + rise(PAGE_COLUMNS, columns) / 2, MOST_USER_COLUMNS);

    size_t room = MIN(rise(FIXED_COLUMNS + sheet->user_columns, columns), MOST_TREND_COLUMNS);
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

static void put_use_and_memory(struct pen *pen, enum page_style style, struct reading busy_percent,
                               struct reading bytes, struct reading limit_bytes)
{
    const double gib = 1.0 / (double)GIB;

    pen_right(pen, PAGE_PLAIN, units_percent(view_number(busy_percent, 0.01)).text,
              USE_COLUMNS + 1);
    pen_right(pen, style, out_of(view_number(bytes, gib), view_number(limit_bytes, gib), 1).text,
              MEMORY_COLUMNS);
}

static size_t count_jobs(const struct view *view, bool (*fits)(const struct view_holding *holding))
{
    size_t count = 0;

    for (size_t i = 0; i < view->holding_count; i++) {
        bool counts = fits(&view->holdings[i]);

        for (size_t k = 0; k < i && counts; k++)
            counts = view->holdings[k].job != view->holdings[i].job || !fits(&view->holdings[k]);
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
    pen_put(&sheet->pen, PAGE_BOLD, view->node);
    text_format(text, sizeof(text), ": %zu GPU%s", boards, units_plural(boards));
    if (power_uw.known)
        text_append(text, sizeof(text), " at %s", units_power(view_number(power_uw, 1e-6)).text);
    text_append(text, sizeof(text), ", %zu job%s", jobs, units_plural(jobs));
    if (idle > 0)
        text_append(text, sizeof(text), ", %zu idle", idle);
    pen_put(&sheet->pen, PAGE_PLAIN, text);
    if (localtime_r(&(time_t){view->unix_us / SECOND_US}, &local) &&
        strftime(time, sizeof(time), "%H:%M:%S", &local) > 0)
        pen_right(&sheet->pen, PAGE_DIM, time, pen_room(&sheet->pen));
    pen_newline(&sheet->pen);
}

static void put_headings(struct sheet *sheet)
{
    struct pen *pen = &sheet->pen;
    char trend[64];

    text_format(trend, sizeof(trend), "Use, last %s",
                whole_seconds(sheet->trend_columns * sheet->cells_per_column * TREND_CELL_US).text);
    pen_left(pen, PAGE_BOLD, "GPU", GPU_COLUMNS);
    pen_left(pen, PAGE_BOLD, "Job", JOB_COLUMNS);
    pen_left(pen, PAGE_BOLD, "User", sheet->user_columns - 1);
    pen_right(pen, PAGE_BOLD, "Use", USE_COLUMNS + 1);
    pen_right(pen, PAGE_BOLD, "Memory GiB", MEMORY_COLUMNS);
    pen_right(pen, PAGE_BOLD, "Power W", POWER_COLUMNS);
    pen_right(pen, PAGE_BOLD, "Temp", HEAT_COLUMNS);
    pen_left(pen, PAGE_PLAIN, "", GAP_COLUMNS);
    pen_left(pen, PAGE_BOLD, "Health", HEALTH_COLUMNS);
    if (strlen(trend) <= pen_room(pen))
        pen_put(pen, PAGE_BOLD, trend);
    pen_newline(pen);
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
    pen_put(&sheet->pen, PAGE_GREEN, buf_text(&text));
}

static const struct {
    const char *text;
    enum page_style style;
} verdicts[] = {
    [VERDICT_OFF] = {"-", PAGE_DIM},        [VERDICT_OK] = {"ok", PAGE_GREEN},
    [VERDICT_UNKNOWN] = {"?", PAGE_YELLOW}, [VERDICT_WARN] = {"warn", PAGE_YELLOW},
    [VERDICT_FAIL] = {"FAIL", PAGE_RED},
};

static void put_gpu(struct sheet *sheet, const struct view_gpu *gpu)
{
    const struct gpu_status *status = &gpu->status;
    struct label heat = out_of(view_number(status->temperature_c, 1), NAN, 0);
    size_t verdict = gpu->verdict.known ? gpu->verdict.value : VERDICT_OFF;
    struct pen *pen = &sheet->pen;

    pen_left(pen, PAGE_BOLD, gpu->name, GPU_COLUMNS);
    pen_left(pen, PAGE_BOLD, text_after(gpu->model, "NVIDIA ") ?: gpu->model,
             JOB_COLUMNS + sheet->user_columns - 1);
    put_use_and_memory(pen, PAGE_PLAIN, status->busy_percent, status->memory_used_bytes,
                       gpu->device.usable_bytes);
    if (!gpu->device.is_slice) {
        pen_right(
            pen, PAGE_PLAIN,
            out_of(view_number(gpu->power_uw, 1e-6), view_number(gpu->power_limit_uw, 1e-6), 0)
                .text,
            POWER_COLUMNS);
        pen_right(pen, PAGE_PLAIN,
                  text_append(heat.text, sizeof(heat.text), "%s", *heat.text == '-' ? "" : "C"),
                  HEAT_COLUMNS);
        pen_left(pen, PAGE_PLAIN, "", GAP_COLUMNS);
        pen_left(pen, verdicts[verdict].style, verdicts[verdict].text, HEALTH_COLUMNS);
        put_trend(sheet, gpu);
    }
    pen_newline(pen);
}

static void PRINTF(4, 5)
    put_note(struct pen *pen, bool *any, enum page_style style, const char *fmt, ...)
{
    char text[128];
    va_list args;

    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    pen_put(pen, PAGE_PLAIN, *any ? ", " : "  ");
    pen_put(pen, style, text);
    *any = true;
}

/* The gravest first, since the line may be cut. */
static void put_notes(struct sheet *sheet, const struct view_holding *holding)
{
    struct pen *pen = &sheet->pen;
    bool any = false;

    if (view_intrudes(holding))
        put_note(pen, &any, PAGE_RED, "NOT ITS GPU");
    if (view_overuses(holding))
        put_note(pen, &any, PAGE_RED, "OVER ITS CAP");
    if (holding->job == 0)
        put_note(pen, &any, holding->uid.known ? PAGE_YELLOW : PAGE_DIM, "%s",
                 holding->uid.known ? "in no job" : "hidden");
    if (view_is_idle(holding) && holding->idle_us.value >= SECOND_US)
        put_note(pen, &any, PAGE_YELLOW, "idle %s", whole_seconds(holding->idle_us.value).text);
    else if (view_is_idle(holding))
        put_note(pen, &any, PAGE_YELLOW, "idle");
    if (holding->refusals.value > 0)
        put_note(pen, &any, PAGE_YELLOW, "%" PRIu64 " refused", holding->refusals.value);
    if (holding->process_count == 0 && holding->counted)
        put_note(pen, &any, PAGE_DIM, "no process");
    if (holding->process_count == 0 || !holding->uid.known)
        return;

    const char *name = sheet->view->processes[holding->first_process].process.name;
    if (holding->process_count == 1)
        put_note(pen, &any, PAGE_DIM, "%s", name);
    else
        put_note(pen, &any, PAGE_DIM, "%s and %zu more", name, holding->process_count - 1);
}

static void put_process(struct sheet *sheet, const struct view_process *process)
{
    struct pen *pen = &sheet->pen;
    char pid[32];

    pen_left(pen, PAGE_PLAIN, "", GPU_COLUMNS + GAP_COLUMNS);
    pen_left(pen, PAGE_DIM, text_format(pid, sizeof(pid), "pid %d", process->process.pid),
             JOB_COLUMNS + sheet->user_columns - GAP_COLUMNS - 1);
    put_use_and_memory(pen, PAGE_PLAIN, process->busy_percent, process->bytes, (struct reading){0});
    pen_left(pen, PAGE_PLAIN, "", GAP_COLUMNS);
    pen_put(pen, PAGE_DIM, process->process.name);
    pen_newline(pen);
}

static void put_holding(struct sheet *sheet, const struct view_holding *holding)
{
    const struct allowance *allowance = &holding->allowance;
    bool offends = view_intrudes(holding) || view_overuses(holding);
    struct pen *pen = &sheet->pen;
    char job[16] = "-";

    if (holding->job != 0)
        text_format(job, sizeof(job), "%" PRIu32, holding->job);
    pen_left(pen, PAGE_PLAIN, "", GPU_COLUMNS);
    pen_left(pen, PAGE_PLAIN, job, JOB_COLUMNS);
    pen_left(pen, PAGE_PLAIN, *holding->user ? holding->user : "-", sheet->user_columns - 1);
    put_use_and_memory(pen, offends ? PAGE_RED : PAGE_PLAIN, holding->busy_percent, holding->bytes,
                       allowance->granted && allowance->cap_bytes.known ? allowance->cap_bytes
                                                                        : allowance->share_bytes);
    put_notes(sheet, holding);
    pen_newline(pen);
    for (size_t i = 0; i < holding->process_count && sheet->choice->processes; i++)
        put_process(sheet, &sheet->view->processes[holding->first_process + i]);
}

static void put_warnings(struct sheet *sheet, bool grave)
{
    struct top_warning warning;

    for (size_t next = 0; top_next_warning(sheet->view, &next, &warning);)
        if (warning.grave == grave)
            pen_wrap(&sheet->pen, grave ? PAGE_RED : PAGE_DIM, warning.text);
}

static void put_health(struct sheet *sheet)
{
    const struct view *view = sheet->view;
    struct reading oldest_us = view->checked_us;
    char text[512];

    for (size_t i = 0; i < view->finding_count; i++) {
        const struct view_finding *finding = &view->findings[i];

        pen_left(&sheet->pen, verdicts[finding->verdict].style, verdicts[finding->verdict].text,
                 GPU_COLUMNS);
        pen_wrap(&sheet->pen, PAGE_PLAIN,
                 text_format(text, sizeof(text), "%s [%s]", finding->text, finding->id));
    }
    for (size_t i = 0; i < view->gpu_count; i++) {
        uint64_t reasons = view->gpus[i].status.throttle.value;

        reading_keep_min(&oldest_us, view->gpus[i].checked_us);
        if (reasons & (GPU_THROTTLED_BY_HEAT | GPU_THROTTLED_BY_HARDWARE))
            pen_wrap(&sheet->pen, PAGE_YELLOW,
                     text_format(text, sizeof(text), "GPU %s is slowed by %s.", view->gpus[i].name,
                                 reasons & GPU_THROTTLED_BY_HEAT ? "heat" : "its hardware"));
    }
    if (oldest_us.known)
        pen_wrap(&sheet->pen, PAGE_DIM,
                 text_format(text, sizeof(text), "Health is from checks of up to %s ago.",
                             whole_seconds(rise(oldest_us.value, (uint64_t)view->taken_us)).text));
}

size_t top_draw(const struct view *view, const struct top_choice *choice,
                const struct top_canvas *canvas)
{
    struct sheet sheet = {.view = view, .choice = choice, .pen.canvas = canvas};
    bool any = false;

    fit_columns(&sheet);
    put_title(&sheet);
    put_headings(&sheet);
    put_warnings(&sheet, true);
    for (size_t gpu = 0; gpu < view->gpu_count; gpu++) {
        if (!top_shows_gpu(choice, view, gpu))
            continue;
        any = true;
        put_gpu(&sheet, &view->gpus[gpu]);
        for (size_t i = 0; i < view->holding_count; i++)
            if (view->holdings[i].gpu == gpu && top_shows_holding(choice, &view->holdings[i]))
                put_holding(&sheet, &view->holdings[i]);
    }
    if (!any && view->gpu_count > 0)
        pen_wrap(&sheet.pen, PAGE_PLAIN,
                 !choice->uid.known  ? "No job is idle."
                 : choice->only_idle ? "No job of that user's is idle."
                                     : "That user has nothing on these GPUs.");
    pen_newline(&sheet.pen);
    put_health(&sheet);
    put_warnings(&sheet, false);
    return sheet.pen.line;
}
