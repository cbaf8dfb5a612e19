/* What we remember of backfill.  While it is being changed, the saved position is unknown. */
#include "hook/backfill/handover.h"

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

void gate_take(struct gate *gate, const struct worker *worker, int64_t deadline_us)
{
    struct err err;

    *gate = (struct gate){0};
    if (state_open(&gate->state, settings_state_dir(worker->settings), "backfill", &err) != 0)
        worker_log(worker, LOG_CRIT, "%s; backfill cannot be reopened until that is corrected",
                   err.text);
    gate->lock = state_lock(&gate->state, "lock", deadline_us);

    AUTO_JSON json_t *saved = state_read(&gate->state, "gate");
    uint64_t position = json_reading_at(saved, "position").value;
    gate->position = position <= GATE_CLOSED_UNASKED ? (unsigned)position : GATE_UNKNOWN;
    gate->daemon = process_at(saved, "daemon");
    gate->stuck = process_at(saved, "stuck");
    gate->evicted_us = (int64_t)json_reading_at(saved, "evicted_us").value;
}

void gate_save(const struct gate *gate)
{
    /* Where it cannot be saved, it must not be taken for what it was. */
    if (gate->lock >= 0 && state_write(&gate->state, "gate",
                                       json_object_of((struct json_member[]){
                                           {"position", json_integer(gate->position)},
                                           {"daemon", process_json(&gate->daemon)},
                                           {"stuck", process_json(&gate->stuck)},
                                           {"evicted_us", json_integer(gate->evicted_us)},
                                           {0},
                                       }),
                                       NULL) != 0)
        state_remove(&gate->state, "gate");
}

void gate_release(struct gate *gate)
{
    fs_close(&gate->lock);
    state_close(&gate->state);
}
