/* What we remember of backfill.  While it is being changed, the saved position is unknown. */
#include "hook/backfill/parts.h"

#include "base/fs.h"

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

    *state = (struct backfill_state){0};
    if (state_open(&state->state, settings_state_dir(worker->settings), "backfill", &err) != 0)
        worker_log(worker, LOG_CRIT, "%s; backfill cannot be reopened until that is corrected",
                   err.text);
    state->lock = state_lock(&state->state, "lock", deadline_us);

    AUTO_JSON json_t *saved = state_read(&state->state, "gate");
    uint64_t position = json_reading_at(saved, "position").value;
    state->position = position <= BACKFILL_CLOSED_UNASKED ? (unsigned)position : BACKFILL_UNKNOWN;
    state->daemon = process_at(saved, "daemon");
    state->stuck = process_at(saved, "stuck");
    state->evicted_us = (int64_t)json_reading_at(saved, "evicted_us").value;
}

void backfill_state_save(const struct backfill_state *state)
{
    /* Where it cannot be saved, it must not be taken for what it was. */
    if (state->lock >= 0 && state_write(&state->state, "gate",
                                        json_object_of((struct json_member[]){
                                            {"position", json_integer(state->position)},
                                            {"daemon", process_json(&state->daemon)},
                                            {"stuck", process_json(&state->stuck)},
                                            {"evicted_us", json_integer(state->evicted_us)},
                                            {0},
                                        }),
                                        NULL) != 0)
        state_remove(&state->state, "gate");
}

void backfill_state_release(struct backfill_state *state)
{
    fs_close(&state->lock);
    state_close(&state->state);
}
