/* What the text and the JSON share: what is shown, and why the rest is not. */
#include "live/top/top.h"

#include "base/text.h"

bool top_shows_usage(const struct top_choice *choice, const struct job_gpu_usage *usage)
{
    return (!choice->uid.known || (usage->uid.known && usage->uid.value == choice->uid.value)) &&
           (!choice->only_idle || view_is_idle(usage));
}

bool top_shows_gpu(const struct top_choice *choice, const struct view *view, size_t gpu)
{
    for (size_t i = 0; i < view->usage_count; i++)
        if (view->usages[i].gpu == gpu && top_shows_usage(choice, &view->usages[i]))
            return true;
    return !choice->uid.known && !choice->only_idle;
}

static const char *driver_fails(const struct view *view)
{
    return view->problem.text[0] ? view->problem.text : NULL;
}

static const char *no_gpus(const struct view *view)
{
    return view->gpu_count == 0 && !driver_fails(view) ? "" : NULL;
}

static const char *first_gpu_in(const struct view *view, enum gpu_state state)
{
    if (driver_fails(view))
        return NULL;
    for (size_t i = 0; i < view->gpu_count; i++)
        if (view->gpus[i].state == state)
            return view->gpus[i].name;
    return NULL;
}

static const char *gpu_lost(const struct view *view)
{
    return text_or(first_gpu_in(view, GPU_LOST), first_gpu_in(view, GPU_NO_DRIVER));
}

static const char *gpu_hung(const struct view *view)
{
    return first_gpu_in(view, GPU_HUNG);
}

static const char *gpu_unlisted(const struct view *view)
{
    for (size_t i = 0; i < view->gpu_count && !driver_fails(view); i++)
        if (!view->gpus[i].listed && !view->gpus[i].has_slices &&
            view->gpus[i].state == GPU_WORKING)
            return view->gpus[i].name;
    return NULL;
}

static const char *job_unknown(const struct view *view)
{
    return view->job_problem.text[0] ? view->job_problem.text : NULL;
}

static const char *process_hidden(const struct view *view)
{
    for (size_t i = 0; i < view->usage_count; i++)
        if (view->usages[i].job == 0 && !view->usages[i].uid.known)
            return "";
    return NULL;
}

static const char *unchecked(const struct view *view)
{
    return view->gpu_count > 0 && !view->verdict.known ? "" : NULL;
}

static const struct {
    const char *id;
    bool grave;
    const char *(*detail)(const struct view *view); /* NULL if it does not apply */
    const char *before, *after;
} warnings[] = {
    {"driver.unreadable", true, driver_fails, "There are no figures: ", ". Run 'gpuward check'."},
    {"gpu.none", false, no_gpus, "No GPU here is open to this process",
     ". Inside a job, only that job's are; 'gpuward doctor' says more."},
    {"gpu.lost", false, gpu_lost, "The driver cannot reach GPU ", ". Run 'gpuward check'."},
    {"gpu.hung", false, gpu_hung, "The driver does not answer for GPU ", ". Run 'gpuward check'."},
    {"gpu.unlisted", false, gpu_unlisted, "The driver does not list the processes on GPU ",
     ". Run 'gpuward check'."},
    {"job.unknown", false, job_unknown, "A job may be missing, or lack its cap: ", "."},
    {"process.hidden", false, process_hidden, "Some processes are hidden from this user",
     ", are outside this container, or have just ended."},
    {"health.unknown", false, unchecked, "Health is unknown",
     ": root must run 'gpuward check' or the hooks, and for other users 'gpuward watch' too."},
};

bool top_next_warning(const struct view *view, size_t *next, struct top_warning *warning)
{
    while (*next < COUNT_OF(warnings)) {
        size_t i = (*next)++;
        const char *detail = warnings[i].detail(view);

        if (!detail)
            continue;
        *warning = (struct top_warning){warnings[i].id, warnings[i].grave, ""};
        text_format(warning->text, sizeof(warning->text), "%s%s%s", warnings[i].before, detail,
                    warnings[i].after);
        return true;
    }
    return false;
}
