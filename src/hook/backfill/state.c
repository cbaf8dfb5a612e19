/* This file stores what we remember of backfill.  While backfill is being closed or reopened, the
 * stored position is unknown. */
#include "hook/backfill/parts.h"

#include "base/fs.h"

#define STATE_FILE "gate"

static struct process process_at(const json_t *saved, const char *key)
{
    const json_t *process = json_object_get(saved, key);

    return (struct process){.pid = (pid_t)json_reading_at(process, "pid").value,
                            .start_ticks = json_reading_at(process, "start_ticks").value};
}

static json_t *process_json(const struct process *process)
{
    return json_object_of((struct json_member[]){
        {"pid", json_integer(process->pid)},
        {"start_ticks", json_from_reading(reading_of(process->start_ticks))},
        {0},
    });
}

void backfill_state_take(struct backfill_state *state, const struct worker *worker,
                         int64_t deadline_us)
{
    struct err err;

    *state = (struct backfill_state){.position = BACKFILL_UNKNOWN};
    if (state_open(&state->state, settings_state_dir(worker->settings), "backfill", &err) != 0)
        worker_log(worker, LOG_CRIT, "%s; backfill cannot be reopened until that is corrected",
                   err.text);
    state->lock = state_lock(&state->state, "lock", deadline_us);

    AUTO_JSON json_t *saved = state_read(&state->state, STATE_FILE);
    uint64_t position = json_reading_at(saved, "position").value;
    if (position <= BACKFILL_CLOSED_UNASKED)
        state->position = (enum backfill_position)position;
    state->daemon = process_at(saved, "daemon");
    state->stuck = process_at(saved, "stuck");
    state->evicted_us = (int64_t)json_reading_at(saved, "evicted_us").value;
}

void backfill_state_save(const struct backfill_state *state)
{
    if (state->lock < 0)
        return;

    json_t *object = json_object_of((struct json_member[]){
        {"position", json_integer(state->position)},
        {"daemon", process_json(&state->daemon)},
        {"stuck", process_json(&state->stuck)},
        {"evicted_us", json_integer(state->evicted_us)},
        {0},
    });
    if (state_write(&state->state, STATE_FILE, object, NULL) != 0)
        state_remove(&state->state, STATE_FILE);
}

void backfill_state_release(struct backfill_state *state)
{
    fs_close(&state->lock);
    state_close(&state->state);
}
