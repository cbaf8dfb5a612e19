#include "health/kernel_log/history.h"

#include <string.h>

#include "base/datetime.h"
#include "base/text.h"
#include "health/kernel_log/xid_table.h"

struct past_board *history_board(struct history *history, const char *pci)
{
    struct past_board *board = history->boards;

    while (board < history->boards + history->board_count && strcmp(board->pci, pci) != 0)
        board++;
    if (board == history->boards + GPU_MAX)
        return NULL;
    if (board == history->boards + history->board_count) {
        history->board_count++;
        *board = (struct past_board){0};
        text_copy(board->pci, sizeof(board->pci), pci);
    }
    return board;
}

#define KIND(kind) (1U << (kind))
#define ALL_KINDS (~0U)

/* Those of these kinds that were met by `until_us`.  A NULL address matches any. */
static void forget(struct history *history, const char *pci, unsigned kinds, int64_t until_us)
{
    size_t kept = 0;

    for (size_t i = 0; i < history->event_count; i++) {
        const struct past_event *past = &history->events[i];

        if ((pci && strcmp(past->event.pci, pci) != 0) || !(kinds & KIND(past->event.kind)) ||
            past->seen_us > until_us)
            history->events[kept++] = *past;
    }
    history->event_count = kept;
}

void history_clear(struct history *history, const char *pci)
{
    forget(history, pci, ALL_KINDS, NEVER_US);
}

/* The driver has no count of resets.  But only a reset takes a GPU from needing one to none. */
static void learn_recovery(struct history *history, struct past_board *board, uint64_t action,
                           int64_t at_us)
{
    if (gpu_recovery_is_needed(action)) {
        board->needed_recovery_us = MAX(board->needed_recovery_us, at_us);
    } else if (action == GPU_RECOVERY_NONE && board->needed_recovery_us != 0 &&
               board->needed_recovery_us <= at_us) {
        board->needed_recovery_us = 0;
        forget(history, board->pci, ALL_KINDS, at_us);
        forget(history, "", KIND(GPU_EVENT_RESET_REQUIRED), at_us);
    }
}

static bool is_repeat(const struct gpu_event *old, const struct gpu_event *event)
{
    return old->kind == event->kind && old->code == event->code &&
           strcmp(old->pci, event->pci) == 0;
}

/* When there is no room, the mildest makes way, so that no flood hides a fault. */
static struct past_event *place_for(struct history *history, const struct gpu_event *event)
{
    struct past_event *past = history->events, *end = past + history->event_count, *mildest = past;

    while (past < end && !is_repeat(&past->event, event))
        past++;
    if (past < end)
        return past;
    if (history->event_count < HISTORY_MAX_EVENTS) {
        history->event_count++;
    } else {
        for (past = history->events; past < end; past++)
            if (xid_lookup(&past->event).verdict < xid_lookup(&mildest->event).verdict)
                mildest = past;
        if (xid_lookup(&mildest->event).verdict > xid_lookup(event).verdict)
            return NULL;
        past = mildest;
    }
    *past = (struct past_event){0};
    return past;
}

void history_add_event(struct history *history, const struct gpu_event *event, int64_t now_us)
{
    struct past_board *board = event->recovery.known ? history_board(history, event->pci) : NULL;

    if (board)
        learn_recovery(history, board, event->recovery.value, now_us);
    if (event->kind == GPU_EVENT_AMD_RESET_OK)
        forget(history, event->pci,
               KIND(GPU_EVENT_AMD_RESET_BEGIN) | KIND(GPU_EVENT_AMD_RESET_FAILED) |
                   KIND(GPU_EVENT_AMD_RING_RESET_FAILED),
               now_us);
    if (event->kind == GPU_EVENT_AMD_RESET_FAILED)
        forget(history, event->pci, KIND(GPU_EVENT_AMD_RESET_BEGIN), now_us);

    struct past_event *past = place_for(history, event);
    if (!past)
        return;

    bool fatal = past->event.fatal || event->fatal;
    past->count += past->count == 0 || !event->follows;
    past->event = *event;
    past->event.fatal = fatal;
    past->seen_us = now_us;
}

static void learn_counts(struct past_board *board, const struct gpu_health *health,
                         int64_t probed_us)
{
    /* A count that fell has started again, with the driver. */
    if (health->uncorrected.known &&
        (int64_t)health->uncorrected.value < board->uncorrected_cleared)
        board->uncorrected_cleared = 0;
    if (health->corrected.known && (int64_t)health->corrected.value < board->corrected_before)
        board->corrected_before = 0;
    if (health->corrected.known &&
        (board->corrected_since_us == 0 || probed_us - board->corrected_since_us > HOUR_US)) {
        board->corrected_before = (int64_t)health->corrected.value;
        board->corrected_since_us = probed_us;
    }
}

void history_learn(struct history *history, const char *pci, const struct gpu_health *health,
                   int64_t probed_us)
{
    struct past_board *board = history_board(history, pci);

    if (!board || probed_us <= board->probed_us)
        return;
    board->probed_us = probed_us;
    if (*health->errors.faults[GPU_FAULT_RESET_NEEDED])
        learn_recovery(history, board, GPU_RECOVERY_RESET, probed_us);
    else if (health->recovery.known)
        learn_recovery(history, board, health->recovery.value, probed_us);
    if (!health->answers)
        return;
    board->slowed_looks = health->slowdown ? board->slowed_looks + 1 : 0;
    if (board->slowed_looks <= 1)
        board->slowed_since_us = probed_us;
    learn_counts(board, health, probed_us);
}

int64_t history_changed_us(const struct history *history, const char *pci)
{
    int64_t changed_us = 0;

    for (size_t i = 0; i < history->event_count; i++) {
        const struct gpu_event *event = &history->events[i].event;

        if (!*event->pci || event->kind == GPU_EVENT_SXID || strcmp(event->pci, pci) == 0)
            changed_us = MAX(changed_us, history->events[i].seen_us);
    }
    return changed_us;
}
