#include "live/watch.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/units.h"
#include "job/owner.h"
#include "live/offender.h"
#include "node/syslog.h"

#define CONTROLLER_WITHIN_US (3 * SECOND_US)
#define PRUNE_EVERY_US (600 * SECOND_US)

/* The driver counts a process's code and its rounding too, which the library sees only in part. */
#define SLACK_BYTES (64 * MIB)
enum { SLACK_PERCENT = 2 };

enum { KEY_SIZE = 48 };

/* What one job has on one GPU. */
struct holding {
    uint32_t job;
    size_t device;
    struct offender *processes; /* the largest first */
    size_t count;
    uint64_t bytes; /* of those whose size is known */

    struct job_cap cap;
    struct allowance allowance;
};

struct holdings {
    struct holding *all;
    size_t count;
};

static void holdings_free(struct holdings *holdings)
{
    for (size_t i = 0; i < holdings->count; i++)
        free(holdings->all[i].processes);
    free(holdings->all);
    *holdings = (struct holdings){0};
}

/* With a `key`, only if it was not also so at the round before. */
static void PRINTF(4, 5) tell(struct watch *watch, const char *key, int level, const char *fmt, ...)
{
    char text[1024];
    va_list args;

    if (key)
        json_object_set_new(watch->saying, key, json_true());
    if (key && json_object_get(watch->said, key))
        return;
    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    syslog_send(level, "%s", text);
    watch->say(text);
}

static struct holding *holding_of(const struct holdings *holdings, uint32_t job, size_t device)
{
    for (size_t i = 0; i < holdings->count; i++)
        if (holdings->all[i].job == job && holdings->all[i].device == device)
            return &holdings->all[i];
    return NULL;
}

static void add_process(struct holding *holding, const struct offender *process)
{
    struct offender *slot = array_push(&holding->processes, &holding->count, sizeof(*slot));

    if (!slot)
        return;
    for (; slot > holding->processes && slot[-1].bytes.value < process->bytes.value; slot--)
        *slot = slot[-1];
    *slot = *process;
    holding->bytes += process->bytes.value;
}

static int take_holdings(struct watch *watch, struct holdings *holdings, struct err *err)
{
    AUTO_OWNERS struct owners owners = {0};

    if (poller_poll(&watch->poller, err) != 0)
        return -1;
    for (size_t i = 0; i < watch->poller.occupant_count; i++) {
        const struct occupant *occupant = &watch->poller.occupants[i];
        struct reading bytes = occupant->user.memory_bytes;
        struct offender process = {.bytes = {bytes.known, bytes.known ? bytes.value : 0}};
        uint32_t job = process_read(occupant->user.pid, &process.process)
                           ? owner_of(&owners, occupant->user.pid).job
                           : 0;
        struct holding *holding = holding_of(holdings, job, occupant->device);

        if (job != 0 && !holding &&
            (holding = array_push(&holdings->all, &holdings->count, sizeof(*holding))))
            *holding = (struct holding){.job = job, .device = occupant->device};
        if (holding)
            add_process(holding, &process);
    }
    return 0;
}

/* With `afresh`, what is stored is checked with the controller.  A requeued job keeps its id. */
static bool learn_cap(struct watch *watch, uint32_t job, bool afresh, struct job_cap *cap)
{
    const struct slurm_site site = settings_slurm(watch->settings);
    int64_t deadline_us = clock_now_us() + CONTROLLER_WITHIN_US;
    struct grant grant;
    struct err err;
    char key[32];

    if (!afresh && cap_store_read(&watch->store, job, cap))
        return true;

    AUTO_CLOSE int lock = cap_store_lock(&watch->store, job, deadline_us);
    if (lock < 0)
        return false;
    if (cap_store_ask(&watch->store, &site, job, settings_node_name(), deadline_us, &grant, &err) !=
        0) {
        tell(watch, text_format(key, sizeof(key), "%" PRIu32 " unknown", job), LOG_WARNING,
             "job %" PRIu32 " is not watched, as its share is unknown: %s", job, err.text);
        return false;
    }
    if (!cap_store_read(&watch->store, job, cap) ||
        memcmp(grant.parts, cap->grant.parts, sizeof(grant.parts)) != 0) {
        *cap = (struct job_cap){.job = job, .grant = grant};
        cap_store_write(&watch->store, cap, NULL);
    }
    return true;
}

static bool is_over(const struct allowance *allowance, uint64_t bytes)
{
    uint64_t cap_bytes = allowance->cap_bytes.value;

    return allowance->cap_bytes.known &&
           bytes > cap_bytes + MAX(SLACK_BYTES, cap_bytes / 100 * SLACK_PERCENT);
}

static bool judge(struct watch *watch, struct holding *holding, bool afresh)
{
    if (!learn_cap(watch, holding->job, afresh, &holding->cap))
        return false;
    holding->allowance = allowance_of(&holding->cap, &watch->poller.devices[holding->device]);
    return !holding->allowance.granted || is_over(&holding->allowance, holding->bytes);
}

static char *key_of(const struct holding *holding, char key[KEY_SIZE])
{
    return text_format(key, KEY_SIZE, "%" PRIu32 " %zu", holding->job, holding->device);
}

/* A GPU that cannot be found among Slurm's may be the job's for all we know.  Nobody is accused on
 * the strength of a stored answer alone. */
static bool offends(struct watch *watch, struct holding *holding)
{
    char key[KEY_SIZE];

    if (!watch->poller.devices[holding->device].index.known || !judge(watch, holding, false))
        return false;
    key_of(holding, key);
    return json_object_get(watch->said, key) || json_object_get(watch->saying, key) ||
           judge(watch, holding, true);
}

static char *describe(const struct watch *watch, const struct holding *holding, char *text,
                      size_t size)
{
    const struct cap_device *device = &watch->poller.devices[holding->device];
    char name[64];

    text_format(text, size, "job %" PRIu32 " ", holding->job);
    if (!holding->allowance.granted)
        return text_append(text, size, "is on GPU %u (%s), which it was not given", device->number,
                           device->pci);
    return text_append(text, size, "has %s on GPU %u (%s), over its cap of %s, which is its %s",
                       units_bytes((double)holding->bytes).text, device->number, device->pci,
                       units_bytes((double)holding->allowance.cap_bytes.value).text,
                       allowance_name(&holding->cap, &holding->allowance, name, sizeof(name)));
}

static bool was_in(const struct holding *before, const struct process *process)
{
    for (size_t i = 0; before && i < before->count; i++)
        if (before->processes[i].process.pid == process->pid &&
            before->processes[i].process.start_ticks == process->start_ticks)
            return true;
    return false;
}

/* The largest go first, until what is left fits.  Each must have been known before this reading,
 * since its pid could otherwise be that of a process that has come and gone. */
static void end_offenders(struct watch *watch, const struct holding *holding,
                          const struct holding *before)
{
    const struct slurm_site site = settings_slurm(watch->settings);
    char what[512], advice[256], text[1024];
    uint64_t bytes = holding->bytes;

    describe(watch, holding, what, sizeof(what));
    allowance_advice(&holding->cap, &holding->allowance, advice, sizeof(advice));
    for (size_t i = 0;
         i < holding->count && (!holding->allowance.granted || is_over(&holding->allowance, bytes));
         i++) {
        const struct offender *offender = &holding->processes[i];

        bytes -= offender->bytes.value;
        if (!was_in(before, &offender->process))
            continue;
        offender_tell(offender, holding->job, &site,
                      text_format(text, sizeof(text), "killing process %d, because %s. %s",
                                  offender->process.pid, what, advice));
        if (offender_end(offender, holding->job))
            tell(watch, NULL, LOG_WARNING, "killed process %d (%s): %s", offender->process.pid,
                 offender->process.name, what);
    }
}

static void confirm_and_end(struct watch *watch, const struct holdings *first)
{
    struct holdings second = {0};

    if (take_holdings(watch, &second, NULL) != 0)
        return;
    for (struct holding *holding = second.all; holding < second.all + second.count; holding++)
        if (offends(watch, holding))
            end_offenders(watch, holding, holding_of(first, holding->job, holding->device));
    holdings_free(&second);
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
    cap_store_prune(&watch->store, has_left, &owners);
}

int watch_round(struct watch *watch)
{
    struct holdings holdings = {0};
    char key[KEY_SIZE], what[512];
    struct err err;
    int result = take_holdings(watch, &holdings, &err);

    if (result != 0)
        tell(watch, "driver", LOG_ERR, "GPU memory is not being watched: %s", err.text);
    else if (json_object_get(watch->said, "driver"))
        tell(watch, NULL, LOG_NOTICE, "GPU memory is being watched again");
    watch->offences = 0;
    for (struct holding *holding = holdings.all; holding < holdings.all + holdings.count;
         holding++) {
        if (!offends(watch, holding))
            continue;
        watch->offences++;
        tell(watch, key_of(holding, key), LOG_WARNING, "%s; its largest process is %d (%s)",
             describe(watch, holding, what, sizeof(what)), holding->processes->process.pid,
             holding->processes->process.name);
    }
    if (watch->offences > 0 && watch->settings->kill_on_overuse)
        confirm_and_end(watch, &holdings);
    holdings_free(&holdings);
    prune(watch);
    json_decref(watch->said);
    watch->said = watch->saying;
    watch->saying = json_object();
    return result;
}

int watch_open(struct watch *watch, const struct settings *settings, bool alone,
               void (*say)(const char *text), struct err *err)
{
    *watch = (struct watch){.settings = settings,
                            .say = say,
                            .lock_fd = -1,
                            .said = json_object(),
                            .saying = json_object(),

                            .pruned_us = clock_now_us()};
    watch->store.state = STATE_NONE;
    poller_init(&watch->poller, settings);
    if (geteuid() != 0)
        return err_set(err, 0, "watch needs root, to see every job's processes");
    if (cap_store_open(&watch->store, settings_state_dir(settings), err) != 0)
        return -1;
    if (alone && (watch->lock_fd = state_lock(&watch->store.state, "watch.lock",
                                              clock_now_us() + SECOND_US)) < 0)
        return err_set(err, 0, "another 'gpuward watch' is running on this node");
    return alone ? cap_store_note_watcher(&watch->store, err) : 0;
}

void watch_close(struct watch *watch)
{
    poller_rest(&watch->poller);
    cap_store_close(&watch->store);
    fs_close(&watch->lock_fd);
    json_decref(watch->said);
    json_decref(watch->saying);
}
