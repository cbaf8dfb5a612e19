#include "live/collect/poller.h"

#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"

#define ANSWER_WITHIN_US (5 * SECOND_US)
#define LONGEST_PATIENCE_US (2 * SECOND_US)

#define FIRST_RETRY_US (2 * SECOND_US)
#define LONGEST_RETRY_US (60 * SECOND_US)
#define LONGEST_LIFE_US (600 * SECOND_US)

enum { HUNG_FOR_TIMEOUTS = 4 }; /* a call that lasts this many times CheckTimeout is given up */

void poller_init(struct poller *poller, const struct settings *settings, int64_t interval_us)
{
    *poller = (struct poller){
        .plan = {.settings = settings, .interval_us = interval_us},
        .child = CHILD_NONE,
        .left_behind = CHILD_NONE,
        .retry_after_us = FIRST_RETRY_US,
    };
}

/* A child that cannot die keeps its pid in poller->child, so that no second one is started. */
static void end_child(struct poller *poller)
{
    child_kill(&poller->child);
    child_wait(&poller->child, clock_now_us() + 100 * MS_US);
    poller->any_hung = false;
}

void poller_rest(struct poller *poller)
{
    if (!poller->any_hung)
        end_child(poller);
}

void poller_free(struct poller *poller)
{
    end_child(poller);
    free(poller->gpus);
    free(poller->processes);
    free(poller->plan.energies);
    poller_init(poller, poller->plan.settings, poller->plan.interval_us);
}

static void forget_figures(struct poller *poller)
{
    poller->process_count = 0;
    for (size_t i = 0; i < poller->gpu_count; i++) {
        struct view_gpu *gpu = &poller->gpus[i];

        gpu->listed = false;
        gpu->status = (struct gpu_status){0};
        gpu->power_uw = (struct reading){0};
        gpu->energy_uj = (struct reading){0};
    }
}

/* Return true if `now` is the same board as `before`.  One that its driver cannot reach may have no
 * address, but then keeps its index. */
static bool is_same_board(const struct view_gpu *now, const struct view_gpu *before)
{
    if (now->device.is_slice)
        return false;
    if (now->device.pci[0])
        return strcmp(now->device.pci, before->device.pci) == 0;
    return now->device.number == before->device.number;
}

/* Keep what was known of a board.  If it has lost its name, give that back; and if it has vanished,
 * append it as lost.  `gpus` has room for that. */
static void keep_board(struct view_gpu *gpus, size_t *count, const struct view_gpu *before)
{
    unsigned number = before->device.number;
    unsigned next_number = 0;
    bool number_is_taken = false;

    for (size_t i = 0; i < *count; i++) {
        struct view_gpu *now = &gpus[i];

        if (is_same_board(now, before)) {
            if (now->state != GPU_WORKING) {
                text_copy(now->model, sizeof(now->model), before->model);
                text_copy(now->device.uuid, sizeof(now->device.uuid), before->device.uuid);
                text_copy(now->device.pci, sizeof(now->device.pci), before->device.pci);
            }
            return;
        }
        if (now->device.number == number)
            number_is_taken = true;
        next_number = MAX(next_number, now->device.number + 1);
    }
    if (number_is_taken)
        number = next_number;

    struct view_gpu *lost = &gpus[(*count)++];
    *lost = *before;
    lost->state = GPU_LOST;
    lost->has_slices = false;
    lost->device.number = number;
    lost->device.index = (struct reading){0};
    text_format(lost->name, sizeof(lost->name), "%u", number);
}

/* Replace the GPUs by those that the child sends, and by the boards that it no longer has. */
static bool receive_gpus(struct poller *poller, size_t count, int64_t deadline_us)
{
    struct view_gpu *gpus = array_new(count + poller->gpu_count, sizeof(*gpus));

    if (!gpus || !child_read(&poller->child, gpus, count * sizeof(*gpus), deadline_us)) {
        free(gpus);
        return false;
    }
    for (size_t i = 0; i < poller->gpu_count; i++)
        if (!poller->gpus[i].device.is_slice && poller->gpus[i].device.pci[0])
            keep_board(gpus, &count, &poller->gpus[i]);
    free(poller->gpus);
    poller->gpus = gpus;
    poller->gpu_count = count;
    return true;
}

static bool receive_processes(struct poller *poller, size_t count, int64_t deadline_us)
{
    free(poller->processes);
    poller->processes = array_new(count, sizeof(*poller->processes));
    if (!poller->processes || !child_read(&poller->child, poller->processes,
                                          count * sizeof(*poller->processes), deadline_us))
        return false;
    poller->process_count = count;
    return true;
}

/* Update each board's energy.  That of a board that is gone is kept, in case it returns. */
static bool receive_energies(struct poller *poller, size_t count, int64_t deadline_us)
{
    struct reader_plan *plan = &poller->plan;

    for (size_t i = 0; i < count; i++) {
        struct board_energy board;
        size_t place = 0;

        if (!child_read(&poller->child, &board, sizeof(board), deadline_us))
            return false;
        while (place < plan->energy_count && strcmp(plan->energies[place].pci, board.pci) != 0)
            place++;
        if (place == plan->energy_count &&
            !array_push(&plan->energies, &plan->energy_count, sizeof(board)))
            return false;
        plan->energies[place] = board;
    }
    return true;
}

static int take_answer(struct poller *poller, int64_t deadline_us, struct err *err)
{
    struct reader_answer answer;

    if (!child_read(&poller->child, &answer, sizeof(answer), deadline_us))
        return err_set(err, 0, READER_NO_ANSWER);
    if (!receive_gpus(poller, answer.gpu_count, deadline_us) ||
        !receive_processes(poller, answer.process_count, deadline_us) ||
        !receive_energies(poller, answer.energy_count, deadline_us))
        return err_set(err, 0, "cannot read what the GPU driver said");
    if (answer.failure.text[0])
        return err_set(err, 0, "%s", answer.failure.text);
    if (!poller->any_hung)
        poller->hung_since_us = clock_now_us();
    poller->any_hung = answer.any_hung;
    poller->trouble = answer.trouble;
    poller->any_unread = answer.any_unread || poller->gpu_count > answer.gpu_count;
    return 0;
}

/* Make way for a new child if a call has hung for long, unless an earlier child is still stuck. */
static void give_up_hung_child(struct poller *poller)
{
    int64_t timeout_us = settings_time_us(poller->plan.settings, SETTING_CHECK_TIMEOUT);

    if (clock_now_us() - poller->hung_since_us < HUNG_FOR_TIMEOUTS * timeout_us)
        return;
    if (poller->left_behind.pid != 0)
        return;
    end_child(poller);
    poller->left_behind = poller->child;
    poller->child = CHILD_NONE;
}

/* End the child if it is time for a new one to look for GPUs again. */
static void renew_child(struct poller *poller)
{
    int64_t age_us = clock_now_us() - poller->started_us;

    child_reap(&poller->left_behind);
    if (poller->child.fd < 0)
        return;
    if (poller->any_hung) {
        give_up_hung_child(poller);
        return;
    }
    if (!poller->any_unread) {
        poller->retry_after_us = FIRST_RETRY_US;
        if (age_us >= LONGEST_LIFE_US)
            end_child(poller);
    } else if (age_us >= poller->retry_after_us) {
        poller->retry_after_us = MIN(2 * poller->retry_after_us, LONGEST_RETRY_US);
        end_child(poller);
    }

    /* A healthy driver can take a while to let go of it. */
    if (poller->child.fd < 0)
        child_wait(&poller->child, clock_now_us() + ANSWER_WITHIN_US);
}

static int start_child(struct poller *poller, struct err *err)
{
    if (!child_reap(&poller->child))
        return err_set(err, 0, READER_NO_ANSWER);
    poller->started_us = clock_now_us();
    return child_start(&poller->child, "gw-poll", CHILD_DIES_WITH_US, gpu_reader_main,
                       &poller->plan, err);
}

int poller_poll(struct poller *poller, struct err *err)
{
    /* Without persistence mode the driver is slow to start, and the site has said how slow. */
    int64_t within_us = settings_time_us(poller->plan.settings, SETTING_CHECK_TIMEOUT);

    forget_figures(poller);
    renew_child(poller);
    if (poller->child.fd >= 0)
        within_us = MIN(within_us, ANSWER_WITHIN_US);
    else if (start_child(poller, err) != 0)
        return -1;

    const struct reader_order order = {.patience_us = MIN(within_us / 3, LONGEST_PATIENCE_US)};
    send(poller->child.fd, &order, sizeof(order), MSG_NOSIGNAL);
    if (take_answer(poller, clock_now_us() + within_us, err) == 0)
        return 0;
    end_child(poller);
    return -1;
}
