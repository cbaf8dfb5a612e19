#include "record/delta.h"

#include <string.h>

struct delta_series {
    enum series_kind kind;
    size_t channel_count;
    uint64_t frame; /* in which the rest was last set */
    uint64_t present;
    uint64_t values[];
};

bool delta_declare(struct delta *delta, uint32_t series, enum series_kind kind,
                   size_t channel_count)
{
    if (idmap_get(&delta->series, series))
        return false;

    struct delta_series *state =
        idmap_add(&delta->series, series, sizeof(*state) + channel_count * sizeof(uint64_t));
    if (!state)
        return false;
    state->kind = kind;
    state->channel_count = channel_count;
    return true;
}

void delta_start_frame(struct delta *delta)
{
    delta->frame++;
    delta->time_us = 0;
}

/* Return what is remembered of a series, cleared if it is from an earlier frame, or NULL if the
 * series is not declared. */
static struct delta_series *state_in_frame(struct delta *delta, uint32_t series)
{
    struct delta_series *state = idmap_get(&delta->series, series);

    if (state && state->frame != delta->frame) {
        state->frame = delta->frame;
        state->present = 0;
        memset(state->values, 0, state->channel_count * sizeof(uint64_t));
    }
    return state;
}

size_t delta_encode(struct delta *delta, const struct row *row, uint8_t out[DELTA_MAX_ROW_SIZE])
{
    struct delta_series *state = state_in_frame(delta, row->series);
    uint64_t changed = 0;

    if (!state)
        return 0;
    for (uint64_t left = row->present; left; left &= left - 1) {
        size_t i = (size_t)__builtin_ctzll(left);

        if (i < state->channel_count && row->values[i] != state->values[i])
            changed |= UINT64_C(1) << i;
    }

    uint8_t *at = varint_put(out, row->series);
    at = varint_put(at, zigzag_encode((uint64_t)row->time_us - delta->time_us));
    at = varint_put(at, row->present ^ state->present);
    at = varint_put(at, changed);
    for (; changed; changed &= changed - 1) {
        int i = __builtin_ctzll(changed);

        at = varint_put(at, zigzag_encode(row->values[i] - state->values[i]));
        state->values[i] = row->values[i];
    }
    delta->time_us = (uint64_t)row->time_us;
    state->present = row->present;
    if (row->present == 0)
        idmap_remove(&delta->series, row->series);
    return (size_t)(at - out);
}

bool delta_decode(struct delta *delta, const uint8_t **at, const uint8_t *end, struct row *row,
                  enum series_kind *kind)
{
    uint64_t series, time, flipped, changed;

    if (!varint_take(at, end, &series) || series > UINT32_MAX)
        return false;
    if (!varint_take(at, end, &time))
        return false;
    if (!varint_take(at, end, &flipped) || !varint_take(at, end, &changed))
        return false;
    delta->time_us += zigzag_decode(time);
    if (delta->time_us > RECORD_MAX_TIME_US)
        return false;

    struct delta_series *state = state_in_frame(delta, (uint32_t)series);
    for (; changed; changed &= changed - 1) {
        size_t i = (size_t)__builtin_ctzll(changed);
        uint64_t difference;

        if (!varint_take(at, end, &difference))
            return false;
        if (state && i < state->channel_count)
            state->values[i] += zigzag_decode(difference);
    }
    if (!state) {
        *kind = SERIES_KIND_COUNT;
        return true;
    }

    *kind = state->kind;
    state->present ^= flipped;
    row->series = (uint32_t)series;
    row->time_us = (int64_t)delta->time_us;
    row->present = state->present;
    memcpy(row->values, state->values, state->channel_count * sizeof(uint64_t));
    if (row->present == 0)
        idmap_remove(&delta->series, row->series);
    return true;
}

void delta_free(struct delta *delta)
{
    idmap_free(&delta->series);
}
