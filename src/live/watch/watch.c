#include "live/watch/watch.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "base/units.h"
#include "live/collect/job_gpu_usage.h"
#include "node/syslog.h"

#define PRUNE_EVERY_US (600 * SECOND_US)

/* An open driver keeps a GPU from being reset.  So on a vacant node it is closed after some rounds,
 * and from then on opened only for a look now and then. */
enum { ROUNDS_BEFORE_REST = 5, MOST_ROUNDS_OF_REST = 30 };
#define LONGEST_REST_US (60 * SECOND_US)

enum { KEY_SIZE = 48 };

/* With a `key`, only if it was not also so at the round before.  Returns whether it told. */
static bool PRINTF(4, 5) tell(struct watch *watch, const char *key, int level, const char *fmt, ...)
{
    char text[1024];
    va_list args;

    if (key && json_object_get(watch->saying, key))
        return false;
    if (key)
        json_object_set_new(watch->saying, key, json_true());
    if (key && json_object_get(watch->said, key))
        return false;
    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    syslog_send(level, "%s", text);
    watch->say(text);
    return true;
}

static char *key_of(const struct job_gpu_usage *usage, char key[KEY_SIZE])
{
    return text_format(key, KEY_SIZE, "%" PRIu32 " %zu", usage->job, usage->gpu);
}

/* Nobody is accused on the strength of a stored answer alone. */
static bool offends(struct watch *watch, const struct view *view, struct job_gpu_usage *usage)
{
    struct live_job *job = jobs_find(&watch->collector.jobs, usage->job);
    char key[KEY_SIZE];

    if (!job || usage->process_count == 0 || !view->gpus[usage->gpu].device.index.known)
        return false;
    if ((view_intrudes(usage) || view_overuses(usage)) &&
        !json_object_get(watch->said, key_of(usage, key)) && !json_object_get(watch->saying, key)) {
        jobs_ask_again(&watch->collector.jobs, job);
        job_gpu_usage_judge(view, usage, job);
    }
    if (!job->has_cap)
        tell(watch, text_format(key, sizeof(key), "%" PRIu32 " unknown", job->id), LOG_WARNING,
             "job %" PRIu32 " is not watched, as its share is unknown: %s", job->id,
             job->why_not.text);
    return view_intrudes(usage) || view_overuses(usage);
}

/* Of one that offends(). */
static const struct job_cap *cap_of(const struct watch *watch, const struct job_gpu_usage *usage)
{
    return &jobs_find(&watch->collector.jobs, usage->job)->cap;
}

static char *describe(const struct watch *watch, const struct view *view,
                      const struct job_gpu_usage *usage, char *text, size_t size)
{
    const struct cap_device *device = &view->gpus[usage->gpu].device;
    char name[64];

    text_format(text, size, "job %" PRIu32 " ", usage->job);
    if (!usage->allowance.granted)
        return text_append(text, size, "is on GPU %u (%s), which it was not given", device->number,
                           device->pci);
    return text_append(text, size, "has %s on GPU %u (%s), over its cap of %s, which is its %s",
                       units_bytes((double)usage->bytes.value).text, device->number, device->pci,
                       units_bytes((double)usage->allowance.cap_bytes.value).text,
                       allowance_name(cap_of(watch, usage), &usage->allowance, name, sizeof(name)));
}

static bool was_in(const struct view *view, const struct job_gpu_usage *now,
                   const struct process *process)
{
    const struct job_gpu_usage *before = view_find(view, now->job, now->gpu);

    for (size_t i = 0; before && i < before->process_count; i++) {
        const struct process *known = &view->processes[before->first_process + i].process;

        if (known->pid == process->pid && known->start_ticks == process->start_ticks)
            return true;
    }
    return false;
}

/* The largest go first, until what is left fits.  Each must have been known before this reading,
 * since its pid could otherwise be that of a process that has come and gone. */
static void end_offenders(struct watch *watch, const struct view *view,
                          const struct job_gpu_usage *usage)
{
    const struct slurm_site site = settings_slurm(watch->settings);
    const struct allowance *allowance = &usage->allowance;
    char what[512], advice[256], text[1024];
    uint64_t bytes = usage->bytes.value;

    describe(watch, view, usage, what, sizeof(what));
    allowance_advice(cap_of(watch, usage), allowance, advice, sizeof(advice));
    for (size_t i = 0;
         i < usage->process_count && (!allowance->granted || view_exceeds(allowance, bytes)); i++) {
        const struct view_process *offender = &view->processes[usage->first_process + i];
        const struct process *process = &offender->process;

        bytes -= offender->bytes.value;
        if (!was_in(&watch->view, usage, process))
            continue;
        offender_tell(process, usage->job, &site,
                      text_format(text, sizeof(text), "killing process %d, because %s. %s",
                                  process->pid, what, advice));
        if (!offender_end(process, usage->job))
            continue;
        watch->events.kills++;
        tell(watch, NULL, LOG_WARNING, "killed process %d (%s): %s", process->pid, process->name,
             what);
    }
}

static void confirm_and_end(struct watch *watch)
{
    AUTO_VIEW struct view second = {0};

    collector_look(&watch->collector, &second);
    for (size_t i = 0; i < second.usage_count; i++)
        if (offends(watch, &second, &second.usages[i]))
            end_offenders(watch, &second, &second.usages[i]);
}

static void guard(struct watch *watch)
{
    struct view *view = &watch->view;
    char key[KEY_SIZE], what[512];
    bool any = false;

    for (size_t i = 0; i < view->usage_count; i++) {
        struct job_gpu_usage *usage = &view->usages[i];

        if (!offends(watch, view, usage))
            continue;

        const struct process *largest = &view->processes[usage->first_process].process;
        any = true;
        if (tell(watch, key_of(usage, key), LOG_WARNING, "%s; its largest process is %d (%s)",
                 describe(watch, view, usage, what, sizeof(what)), largest->pid, largest->name))
            ++*(usage->allowance.granted ? &watch->events.overuses : &watch->events.intrusions);
    }
    if (any && watch->settings->kill_on_overuse)
        confirm_and_end(watch);
}

static bool has_left(uint32_t job, void *owners)
{
    return !owners_is_running(owners, job);
}

/* For epilogs that never ran. */
static void prune(struct watch *watch)
{
    AUTO_OWNERS struct owners owners = {0};

    if (clock_now_us() - watch->pruned_us < PRUNE_EVERY_US)
        return;
    watch->pruned_us = clock_now_us();
    cap_store_prune(&watch->collector.store, has_left, &owners);
}

static int publish(struct watch *watch)
{
    struct err err;

    watch->events.refused_jobs = watch->collector.refusals.refused_jobs;
    watch->view.events = watch->events;
    if (!watch->publishes || publisher_update(&watch->publisher, &watch->view, &err) == 0)
        return 0;
    tell(watch, "files", LOG_ERR, "metrics or job maps are out of date: %s", err.text);
    return -1;
}

static bool sleeps_on(struct watch *watch)
{
    uint64_t rest =
        (uint64_t)MAX(MIN(LONGEST_REST_US / watch->interval_us, MOST_ROUNDS_OF_REST), 1);

    if (watch->vacant_rounds < ROUNDS_BEFORE_REST || jobs_look(&watch->collector.jobs, false) ||
        (watch->vacant_rounds + 1 - ROUNDS_BEFORE_REST) % rest == 0)
        return false;
    watch->vacant_rounds++;
    return true;
}

int watch_round(struct watch *watch)
{
    if (sleeps_on(watch))
        return 0;

    int result = collector_look(&watch->collector, &watch->view);
    if (result != 0)
        tell(watch, "driver", LOG_ERR, "GPU memory is not being watched: %s",
             watch->view.problem.text);
    else if (json_object_get(watch->said, "driver"))
        tell(watch, NULL, LOG_NOTICE, "GPU memory is being watched again");

    bool vacant = result == 0 && watch->collector.jobs.count + watch->view.process_count == 0;
    watch->vacant_rounds = vacant ? watch->vacant_rounds + 1 : 0;
    if (watch->vacant_rounds >= ROUNDS_BEFORE_REST)
        poller_rest(&watch->collector.poller);
    guard(watch);
    result |= publish(watch);
    prune(watch);
    json_decref(watch->said);
    watch->said = watch->saying;
    watch->saying = json_object();
    return result;
}

void watch_retract(struct watch *watch)
{
    if (watch->publishes)
        publisher_retract(&watch->publisher, &watch->view);
}

int watch_open(struct watch *watch, const struct settings *settings, int64_t interval_us,
               bool alone, void (*say)(const char *text), struct err *err)
{
    const struct cap_store *store = &watch->collector.store;

    *watch = (struct watch){.settings = settings,
                            .say = say,
                            .interval_us = interval_us,
                            .lock_fd = -1,
                            .said = json_object(),
                            .saying = json_object(),
                            .pruned_us = clock_now_us()};
    if (geteuid() != 0)
        return err_set(err, 0, "watch needs root, to see every job's processes");
    watch->collects = true;
    if (collector_open(&watch->collector, settings, interval_us,
                       alone ? COLLECT_AS_WATCHER : COLLECT_ON_DEMAND, err) != 0)
        return -1;
    if (alone &&
        (watch->lock_fd = state_lock(&store->state, "watch.lock", clock_now_us() + SECOND_US)) < 0)
        return err_set(err, 0, "another 'gpuward watch' is running on this node");
    watch->publishes = alone || !cap_store_has_watcher(store);
    if (watch->publishes && publisher_open(&watch->publisher, settings, err) != 0)
        return -1;
    return alone ? cap_store_note_watcher(store, err) : 0;
}

void watch_close(struct watch *watch)
{
    if (watch->collects)
        collector_close(&watch->collector);
    publisher_close(&watch->publisher);
    view_free(&watch->view);
    fs_close(&watch->lock_fd);
    json_decref(watch->said);
    json_decref(watch->saying);
}
