#include "base/plausible.h"

/* Judge a rise of `added`.  It is a jump if it is above `most`, or only makes up for an earlier
 * dip. */
static struct counter_step take_rise(struct counter_state *state, uint64_t added, uint64_t most)
{
    bool makes_up = state->dip > 0 && added >= state->dip && added - state->dip >= state->last_rise;

    if (makes_up)
        state->dip = 0;
    if (makes_up || added > most)
        return (struct counter_step){.kind = COUNTER_JUMPED};
    state->last_rise = added;
    return (struct counter_step){.kind = COUNTER_ROSE, .rise = added};
}

struct counter_step counter_take(struct counter_state *state, uint64_t value, uint64_t most,
                                 uint64_t wraps_at)
{
    const struct reading last = state->last;

    state->last = reading_of(value);
    if (!last.known)
        return (struct counter_step){.kind = COUNTER_FIRST};

    /* A dip just after a wrap looks like a leap to the top of the range. */
    if (value <= wraps_at && rise(last.value, value) > MAX(most, wraps_at / 2)) {
        state->dip += wraps_at - value + last.value;
        return (struct counter_step){.kind = COUNTER_DIPPED};
    }
    if (value >= last.value)
        return take_rise(state, value - last.value, most);

    /* A fall is a wrap only if the way round through the end of the range is short enough. */
    if (last.value <= wraps_at && wraps_at - last.value + value <= most)
        return take_rise(state, wraps_at - last.value + value, most);

    /* A counter that starts again is nearer to zero than to where it was.  It too may yet come
     * back, if the zero was a bad reading. */
    if (value <= most && value < last.value - value) {
        state->dip = last.value - value;
        return (struct counter_step){.kind = COUNTER_RESTARTED};
    }
    state->dip += last.value - value;
    return (struct counter_step){.kind = COUNTER_DIPPED};
}
