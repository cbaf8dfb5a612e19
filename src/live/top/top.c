/* This file decides, for the text and the JSON alike, what is shown and why the rest is not. */
#include "live/top/top.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

#define RUN_CHECK "Run 'gpuward check'."

bool top_shows_usage(const struct top_choice *choice, const struct job_gpu_usage *usage)
{
    bool is_users = usage->uid.known && usage->uid.value == choice->uid.value;

    if (choice->uid.known && !is_users)
        return false;
    return !choice->only_idle || view_is_idle(usage);
}

bool top_shows_gpu(const struct top_choice *choice, const struct view *view, size_t gpu)
{
    for (size_t i = 0; i < view->usage_count; i++)
        if (view->usages[i].gpu == gpu && top_shows_usage(choice, &view->usages[i]))
            return true;
    return !choice->uid.known && !choice->only_idle;
}

struct gpu_names {
    char text[256]; /* "GPU 1" or "GPUs 0, 1"; "" if there is none */
};

/* Return the names of the GPUs that are in either of two states. */
static struct gpu_names gpus_in(const struct view *view, enum gpu_state one, enum gpu_state other)
{
    struct gpu_names names = {""};
    char list[sizeof(names.text) - sizeof("GPUs ")] = "";
    size_t count = 0;

    for (size_t i = 0; i < view->gpu_count; i++) {
        const struct view_gpu *gpu = &view->gpus[i];

        if (gpu->state == one || gpu->state == other) {
            text_list_append(list, sizeof(list), ", ", gpu->name);
            count++;
        }
    }
    if (count > 0)
        text_format(names.text, sizeof(names.text), "GPU%s %s", units_plural(count), list);
    return names;
}

/* Return the name of the first GPU that works but whose processes are unknown, or NULL. */
static const char *first_unlisted_gpu(const struct view *view)
{
    for (size_t i = 0; i < view->gpu_count; i++) {
        const struct view_gpu *gpu = &view->gpus[i];

        if (gpu->state == GPU_WORKING && !gpu->listed && !gpu->has_slices)
            return gpu->name;
    }
    return NULL;
}

static bool has_hidden_process(const struct view *view)
{
    for (size_t i = 0; i < view->usage_count; i++)
        if (view->usages[i].job == 0 && !view->usages[i].uid.known)
            return true;
    return false;
}

struct warning_sink {
    void (*take)(const struct finding *warning, void *arg);
    void *arg;
};

PRINTF(4, 5)
static void warn(const struct warning_sink *sink, enum severity severity, const char *id,
                 const char *fmt, ...)
{
    char text[640];
    const struct finding warning = {.id = id, .severity = severity, .text = text};
    va_list args;

    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    sink->take(&warning, sink->arg);
}

/* Warn of what a driver that could be read did not give. */
static void warn_of_gpus(const struct view *view, const struct warning_sink *sink)
{
    const struct gpu_names lost = gpus_in(view, GPU_LOST, GPU_NO_DRIVER);
    const struct gpu_names hung = gpus_in(view, GPU_HUNG, GPU_HUNG);
    const char *unlisted = first_unlisted_gpu(view);

    if (view->gpu_count == 0)
        warn(sink, SEVERITY_WARN, "gpu.none",
             "No GPU here is open to this process. Inside a job, only that job's are; "
             "'gpuward doctor' says more.");
    if (*lost.text && *view->gpu_problem.text)
        warn(sink, SEVERITY_WARN, "gpu.lost", "The driver cannot reach %s (%s). " RUN_CHECK,
             lost.text, view->gpu_problem.text);
    else if (*lost.text)
        warn(sink, SEVERITY_WARN, "gpu.lost", "The driver cannot reach %s. " RUN_CHECK, lost.text);
    if (*hung.text)
        warn(sink, SEVERITY_WARN, "gpu.hung", "The driver does not answer for %s. " RUN_CHECK,
             hung.text);
    if (unlisted)
        warn(sink, SEVERITY_WARN, "gpu.unlisted",
             "The driver does not list the processes on GPU %s. " RUN_CHECK, unlisted);
}

void top_each_warning(const struct view *view,
                      void (*take)(const struct finding *warning, void *arg), void *arg)
{
    const struct warning_sink sink = {.take = take, .arg = arg};

    if (*view->problem.text)
        warn(&sink, SEVERITY_FAIL, "driver.unreadable", "There are no figures: %s. " RUN_CHECK,
             view->problem.text);
    else
        warn_of_gpus(view, &sink);
    if (*view->job_problem.text)
        warn(&sink, SEVERITY_WARN, "job.unknown", "A job may be missing, or lack its cap: %s.",
             view->job_problem.text);
    if (has_hidden_process(view))
        warn(&sink, SEVERITY_WARN, "process.hidden",
             "Some processes are hidden from this user, are outside this container, or have just "
             "ended.");
    if (view->gpu_count > 0 && !view->verdict.known)
        warn(&sink, SEVERITY_WARN, "health.unknown",
             "Health is unknown: root must run 'gpuward check' or the hooks, and for other users "
             "'gpuward watch' too.");
}
