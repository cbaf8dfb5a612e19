#include "measure/brief_steps.h"

#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/memory.h"
#include "base/text.h"
#include "job/cgroups.h"

void brief_steps_open(struct brief_steps *steps)
{
    static const char *const controllers[] = {"freezer", "memory", "cpuacct"};
    struct job_place place;

    job_place_parse(environ, &place);
    *steps = (struct brief_steps){.watch_fd = -1};
    text_copy(steps->own_step, sizeof(steps->own_step), place.step);
    for (size_t i = 0; i < COUNT_OF(controllers) && steps->watch_fd < 0; i++) {
        struct cgroup job;

        if (cgroup_find(0, controllers[i], &job, NULL) != 0 ||
            !job_cgroup_climb(&job, JOB_LEVEL_JOB))
            continue;

        AUTO_CLOSE int folder = open(job.dir, O_PATH | O_CLOEXEC);
        steps->watch_fd = fs_watch(folder, IN_CREATE | IN_DELETE);
    }
}

static struct open_step *find_step(const struct brief_steps *steps, const char *name)
{
    for (size_t i = 0; i < steps->count; i++)
        if (strcmp(steps->open[i].name, name) == 0)
            return &steps->open[i];
    return NULL;
}

/* Record a step unless it is settled, and take it off the list. */
static void close_step(struct brief_steps *steps, struct open_step *step, int64_t now_us,
                       struct sink *sink)
{
    if (!step->is_settled)
        sink_give(sink, FRAME_BRIEF_STEP,
                  json_pack("{sssIsIsb}", "step", step->name, "time_us", (json_int_t)step->made_us,
                            "until_us", (json_int_t)now_us, "may_be_others", steps->has_rivals));
    steps->count--;
    *step = steps->open[steps->count];
}

static void take_event(struct brief_steps *steps, const struct inotify_event *event, int64_t now_us,
                       struct sink *sink)
{
    const char *number = text_after(event->len > 0 ? event->name : "", "step_");
    char name[JOB_ID_SIZE];

    if (!number || !job_step_is_numbered(number))
        return;
    text_copy(name, MIN(sizeof(name), strspn(number, "0123456789") + 1), number);

    struct open_step *step = find_step(steps, name);
    if (step && (event->mask & IN_DELETE))
        close_step(steps, step, now_us, sink);
    if (step || !(event->mask & IN_CREATE))
        return;
    step = array_push(&steps->open, &steps->count, sizeof(*step));
    if (!step)
        return;
    text_copy(step->name, sizeof(step->name), name);
    step->made_us = now_us;
}

void brief_steps_look(struct brief_steps *steps, int64_t now_us, struct sink *sink)
{
    _Alignas(struct inotify_event) char events[4096];
    ssize_t length;

    if (steps->watch_fd < 0)
        return;
    while ((length = read(steps->watch_fd, events, sizeof(events))) > 0) {
        for (const char *at = events; at < events + length;) {
            const struct inotify_event *event = (const void *)at;

            take_event(steps, event, now_us, sink);
            at += sizeof(*event) + event->len;
        }
    }
}

void brief_steps_note(struct brief_steps *steps, const struct job_task *task, int64_t now_us,
                      struct sink *sink)
{
    if (!task->ours && strcmp(task->step, steps->own_step) != 0)
        steps->has_rivals = true;
    if (task->ours && !task->is_root && !task->is_recorder)
        return;

    /* Its cgroup may have been made since we last looked. */
    brief_steps_look(steps, now_us, sink);

    struct open_step *step = find_step(steps, task->step);
    if (step)
        step->is_settled = true;
}

void brief_steps_finish(struct brief_steps *steps, int64_t now_us, struct sink *sink)
{
    while (steps->count > 0)
        close_step(steps, steps->open, now_us, sink);
}
