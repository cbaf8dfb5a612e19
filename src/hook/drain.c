#include "hook/drain.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/units.h"
#include "hook/controller.h"
#include "hook/reason.h"
#include "node/state.h"

#define DAY_US (86400 * SECOND_US)

enum { MAX_DOUBLINGS = 6 };

/* What spares a healthy node from asking the controller. */
struct memory {
    struct state state;
    int lock;
    bool may_be_ours;         /* so after a boot, until the controller has been asked */
    char owed[REASON_SIZE];   /* we failed a hook but could not give this reason */
    int64_t healthy_since_us; /* 0 if it is not */
    int64_t resumed_us, relapses;
};

static void recall(const struct worker *worker, struct memory *memory)
{
    state_open(&memory->state, settings_state_dir(worker->settings), "drain", NULL);
    memory->lock = state_lock(&memory->state, "lock", (clock_now_us() + worker->deadline_us) / 2);

    AUTO_JSON json_t *saved = state_read(&memory->state, "node");
    memory->may_be_ours = !json_is_false(json_object_get(saved, "may_be_ours"));
    text_copy(memory->owed, sizeof(memory->owed), json_text_at(saved, "owed"));
    memory->healthy_since_us = (int64_t)json_reading_at(saved, "healthy_since_us").value;
    memory->resumed_us = (int64_t)json_reading_at(saved, "resumed_us").value;
    memory->relapses = (int64_t)json_reading_at(saved, "relapses").value;
}

static void save(const struct memory *memory)
{
    if (memory->lock >= 0)
        state_write(&memory->state, "node",
                    json_object_of((struct json_member[]){
                        {"may_be_ours", json_boolean(memory->may_be_ours)},
                        {"owed", json_from_text(memory->owed)},
                        {"healthy_since_us", json_integer(memory->healthy_since_us)},
                        {"resumed_us", json_integer(memory->resumed_us)},
                        {"relapses", json_integer(memory->relapses)},
                        {0},
                    }),
                    NULL);
}

static void put_away(struct memory *memory)
{
    save(memory);
    fs_close(&memory->lock);
    state_close(&memory->state);
}

#define AUTO_MEMORY __attribute__((cleanup(put_away)))

static bool update(const struct worker *worker, const char *state, const char *reason)
{
    char node[256], why[REASON_SIZE + 8];

    text_format(node, sizeof(node), "NodeName=%s", settings_node_name());
    return controller_ask(
        worker,
        (const char *[]){"scontrol", "update", node, state,
                         reason ? text_format(why, sizeof(why), "Reason=%s", reason) : NULL, NULL},
        NULL);
}

static bool ask_status(const struct worker *worker, struct node_status *status)
{
    AUTO_BUF struct buf answer = {0};

    if (!controller_ask(worker,
                        (const char *[]){"scontrol", "show", "node", settings_node_name(), NULL},
                        &answer))
        return false;
    if (reason_parse_node(buf_text(&answer), status))
        return true;
    worker_log(worker, LOG_ERR, "the controller did not say what state the node is in");
    return false;
}

/* Slurm's own words for a hook that failed say nothing, so ours take their place if it was ours. */
static bool read_status(const struct worker *worker, struct memory *memory,
                        struct node_status *status)
{
    if (!ask_status(worker, status))
        return false;
    if (*memory->owed && status->drained &&
        (strcmp(status->reason, "Prolog error") == 0 ||
         strcmp(status->reason, "Epilog error") == 0) &&
        !(update(worker, "State=DRAIN", memory->owed) && ask_status(worker, status)))
        return false;
    memory->owed[0] = '\0';
    memory->may_be_ours = status->drained && *status->our_id;
    return true;
}

static bool is_braked(const struct worker *worker, const struct finding *cause)
{
    struct reading most = worker->settings->max_drained;
    AUTO_BUF struct buf answer = {0};

    if (!most.known ||
        (most.value > 0 &&
         !controller_ask(worker, (const char *[]){"sinfo", "-h", "-a", "-N", "-o", "%N %E", NULL},
                         &answer)))
        return false;

    uint64_t count = reason_count(buf_text(&answer), cause->id);
    if (count >= most.value)
        worker_log(worker, LOG_CRIT,
                   "NOT draining, although %s: %" PRIu64 " node%s already drained for %s, and "
                   "MaxDrained is %" PRIu64 ". If it is a false alarm, set Verdict=%s:warn",
                   cause->text, count, count == 1 ? " is" : "s are", cause->id, most.value,
                   cause->id);
    return count >= most.value;
}

/* A hook sees only its job's GPUs, so it replaces our reason only with one that must stay. */
static bool should_replace(const struct node_status *status, const struct finding *cause,
                           bool sees_all)
{
    return *status->our_id && !status->rebooting && strcmp(status->our_id, cause->id) != 0 &&
           !(finding_kind(status->our_id)->traits & FINDING_SERVICE) &&
           (sees_all || cause->traits & FINDING_SERVICE);
}

bool drain_for(const struct worker *worker, const struct finding *cause, bool hook_fails)
{
    struct node_status status;
    char reason[REASON_SIZE];

    reason_write(cause, reason);
    if (worker->settings->report_only) {
        worker_log(worker, LOG_ERR, "NOT draining, since OnFailure=report: %s", reason);
        return false;
    }
    worker_answer(worker, hook_fails);

    AUTO_MEMORY struct memory memory;
    recall(worker, &memory);
    memory.healthy_since_us = 0;

    bool known = read_status(worker, &memory, &status);
    if (known && status.taken_out && !should_replace(&status, cause, worker->job == 0)) {
        worker_log(worker, LOG_INFO, "the node is out of service already: %s", status.reason);
        return true;
    }
    if ((!known || !status.taken_out) && is_braked(worker, cause)) {
        worker_answer(worker, false);
        return false;
    }

    /* This is saved first, in case the controller outlasts us. */
    memory.may_be_ours = true;
    if (hook_fails)
        text_copy(memory.owed, sizeof(memory.owed), reason);
    save(&memory);
    if (known && update(worker, "State=DRAIN", reason)) {
        memory.owed[0] = '\0';
        worker_log(worker, LOG_ERR, "drained the node: %s", reason);
    }
    return true;
}

/* A fault that keeps coming back keeps the node out twice as long each time. */
static int64_t proof_needed_us(const struct worker *worker, struct memory *memory)
{
    if (memory->healthy_since_us - memory->resumed_us > DAY_US)
        memory->relapses = 0;
    return settings_time_us(worker->settings, SETTING_RESUME_AFTER)
           << MIN(memory->relapses, MAX_DOUBLINGS);
}

void drain_lift(const struct worker *worker, bool tried_cuda)
{
    AUTO_MEMORY struct memory memory;
    struct node_status status;

    recall(worker, &memory);
    if (!memory.may_be_ours || worker->settings->report_only)
        return;
    memory.healthy_since_us = memory.healthy_since_us ?: clock_now_us();
    if (!read_status(worker, &memory, &status) || !memory.may_be_ours || status.rebooting)
        return;

    unsigned traits = finding_kind(status.our_id)->traits;
    int64_t left_us = memory.healthy_since_us + proof_needed_us(worker, &memory) - clock_now_us();
    if (traits & FINDING_SERVICE) {
        worker_log(worker, LOG_INFO, "%s is gone, but only a person resumes a node after that",
                   status.our_id);
    } else if (traits & FINDING_BY_CUDA && !tried_cuda) {
        memory.healthy_since_us = 0;
        worker_log(worker, LOG_INFO, "%s may be gone, but a GPU in use cannot be tried",
                   status.our_id);
    } else if (left_us > 0) {
        worker_log(worker, LOG_INFO, "%s is gone; the node is resumed if it stays so for %s",
                   status.our_id, units_duration(clock_seconds(left_us)).text);
    } else if (update(worker, "State=UNDRAIN", NULL)) { /* RESUME would also lift a DOWN */
        worker_log(worker, LOG_NOTICE, "resumed the node, since %s is gone", status.our_id);
        memory.may_be_ours = false;
        memory.resumed_us = clock_now_us();
        memory.relapses++;
    }
}

void drain_doubt(const struct worker *worker)
{
    AUTO_MEMORY struct memory memory;

    recall(worker, &memory);
    memory.healthy_since_us = 0;
}
