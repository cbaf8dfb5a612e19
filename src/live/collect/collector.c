#include "live/collect/collector.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/user.h"
#include "live/collect/job_gpu_usage.h"

#define SHARED_FILE "recent.json"
#define THOROUGH_EVERY_US (15 * SECOND_US)

/* From an older file we could not tell what a job did meanwhile. */
#define SHARED_LASTS_US (150 * SECOND_US)

struct known_owner {
    uint64_t start_ticks;
    uint32_t job;
    struct reading uid;
};

static void take_shared(struct collector *collector)
{
    AUTO_JSON json_t *saved = state_read(&collector->shared, SHARED_FILE);

    recent_from_json(&collector->recent, json_object_get(saved, "recent"));
    if (clock_now_us() - collector->recent.taken_us > SHARED_LASTS_US)
        recent_free(&collector->recent);
}

int collector_open(struct collector *collector, const struct settings *settings,
                   int64_t interval_us, enum collector_role role, struct err *err)
{
    int64_t metrics_us = settings_time_us(settings, SETTING_METRICS_INTERVAL);

    *collector = (struct collector){
        .settings = settings,
        .role = role,
        .shared = STATE_NONE,
        .thorough_every_us = MIN(metrics_us, THOROUGH_EVERY_US),
    };
    poller_init(&collector->poller, settings, interval_us);
    jobs_open(&collector->jobs, settings, &collector->store);
    if (cap_store_open(&collector->store, settings_state_dir(settings), err) != 0 ||
        state_open(&collector->shared, settings_state_dir(settings), "live", err) != 0)
        return -1;
    take_shared(collector);
    return 0;
}

void collector_close(struct collector *collector)
{
    poller_free(&collector->poller);
    jobs_close(&collector->jobs);
    cap_store_close(&collector->store);
    state_close(&collector->shared);
    idmap_free(&collector->owners);
    recent_free(&collector->recent);
    last_health_free(&collector->last_health);
    refusals_free(&collector->refusals);
}

/* A process is read at every look, since its pid may be another's by now.  Its job is not. */
static struct sighting identify(struct collector *collector, const struct occupant *occupant,
                                struct owners *owners)
{
    pid_t pid = occupant->user.pid;
    struct sighting seen = {
        .gpu = occupant->gpu,
        .process = {{.pid = pid}, occupant->user.memory_bytes, occupant->busy_percent}};

    if (!process_read(pid, &seen.process.process))
        return seen;

    struct known_owner *known = idmap_get(&collector->owners, (uint32_t)pid)
                                    ?: idmap_add(&collector->owners, (uint32_t)pid, sizeof(*known));
    if (!known)
        return seen;
    if (!known->uid.known || known->start_ticks != seen.process.process.start_ticks)
        *known = (struct known_owner){seen.process.process.start_ticks, owner_of(owners, pid).job,
                                      process_uid(pid)};
    seen.job = known->job;
    seen.uid = known->uid;
    return seen;
}

static void add_usages(struct collector *collector, struct view *view, bool first)
{
    const struct poller *poller = &collector->poller;
    AUTO_FREE struct sighting *sightings = array_new(poller->occupant_count, sizeof(*sightings));
    AUTO_OWNERS struct owners owners = {0};
    size_t count = sightings && view->gpus ? poller->occupant_count : 0;

    if (collector->was_thorough)
        idmap_free(&collector->owners);
    jobs_look(&collector->jobs, collector->was_thorough);
    for (size_t i = 0; i < count; i++) {
        sightings[i] = identify(collector, &poller->occupants[i], &owners);
        if (sightings[i].job != 0)
            jobs_meet(&collector->jobs, sightings[i].job, sightings[i].uid);
    }
    if (view->gpu_count > 0)
        jobs_learn(&collector->jobs, first && collector->role == COLLECT_AS_VISITOR);
    job_gpu_usage_add(view, sightings, count, &collector->jobs);
    for (size_t i = 0; i < collector->jobs.count && !view->job_problem.text[0]; i++) {
        const struct live_job *job = collector->jobs.all[i];

        if (!job->has_cap && job->why_not.text[0] && (job->on_gpu || job->why_not.code != ESRCH))
            err_format(&view->job_problem, 0, "what job %u was given is unknown: %s", job->id,
                       job->why_not.text);
    }
}

static void read_slow_facts(struct collector *collector, const struct view *view)
{
    refusals_read(&collector->refusals, &collector->store, view,
                  collector->role == COLLECT_AS_WATCHER);
    if (collector->shared.writable) {
        last_health_read(&collector->last_health, collector->settings);
    } else {
        AUTO_JSON json_t *saved = state_read(&collector->shared, SHARED_FILE);

        last_health_from_json(&collector->last_health, json_object_get(saved, "checkup"));
    }
}

static void share(const struct collector *collector)
{
    state_write(&collector->shared, SHARED_FILE,
                json_object_of((struct json_member[]){
                    {"recent", recent_to_json(&collector->recent)},
                    {"checkup", last_health_to_json(&collector->last_health)},
                    {0},
                }),
                NULL);
}

int collector_look(struct collector *collector, struct view *view)
{
    const struct poller *poller = &collector->poller;
    bool first = collector->thorough_us == 0;

    view_free(view);

    int result = poller_poll(&collector->poller, &view->problem);
    view->taken_us = clock_now_us();
    view->unix_us = clock_read_us(CLOCK_REALTIME);
    text_copy(view->node, sizeof(view->node), settings_node_name());
    if (poller->gpu_count > 0 && (view->gpus = array_new(poller->gpu_count, sizeof(*view->gpus)))) {
        memcpy(view->gpus, poller->gpus, poller->gpu_count * sizeof(*view->gpus));
        view->gpu_count = poller->gpu_count;
    }
    collector->was_thorough =
        first || view->taken_us - collector->thorough_us >= collector->thorough_every_us;
    add_usages(collector, view, first);
    if (collector->was_thorough) {
        collector->thorough_us = view->taken_us;
        read_slow_facts(collector, view);
    }
    for (size_t i = 0; i < view->usage_count; i++) {
        struct job_gpu_usage *usage = &view->usages[i];

        usage->refusals = refusals_of(&collector->refusals, usage->job, usage->gpu);
        if (usage->uid.known)
            user_name((uint32_t)usage->uid.value, usage->user);
    }
    view->events.refused_jobs = collector->refusals.refused_jobs;
    last_health_show(&collector->last_health, view);
    recent_add(&collector->recent, view);
    if (collector->was_thorough && collector->role == COLLECT_AS_WATCHER)
        share(collector);
    return result;
}
