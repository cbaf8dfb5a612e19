#include "live/collect/poller.h"

#include <math.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "live/collect/sensors.h"

#define ANSWER_WITHIN_US (5 * SECOND_US)
#define NO_ANSWER "the GPU driver did not answer, or crashed its caller"

/* An answer is this, then the GPUs, then the occupants. */
struct answer {
    size_t gpu_count, occupant_count;
    struct err failure;
};

static void poller_main(int fd, void *arg)
{
    static struct devices devices;
    const struct poller *poller = arg;
    struct buf gpus = {0}, occupants = {0};
    char order;

    devices_open(&devices, poller->settings);
    while (read(fd, &order, 1) == 1) {
        struct answer answer = {0};

        gpus.size = occupants.size = 0;
        sensors_read(&devices, poller->interval_us, &gpus, &occupants, &answer.failure);
        answer.gpu_count = gpus.size / sizeof(struct view_gpu);
        answer.occupant_count = occupants.size / sizeof(struct occupant);
        fs_write_all(fd, &answer, sizeof(answer));
        fs_write_all(fd, gpus.data, gpus.size);
        fs_write_all(fd, occupants.data, occupants.size);
    }
}

void poller_init(struct poller *poller, const struct settings *settings, int64_t interval_us)
{
    *poller =
        (struct poller){.settings = settings, .interval_us = interval_us, .child = CHILD_NONE};
}

void poller_rest(struct poller *poller)
{
    child_kill(&poller->child);
    child_wait(&poller->child, clock_now_us() + 100 * MS_US);
}

void poller_free(struct poller *poller)
{
    poller_rest(poller);
    free(poller->gpus);
    free(poller->occupants);
    free(poller->energies);
    poller_init(poller, poller->settings, poller->interval_us);
}

static void forget_figures(struct poller *poller)
{
    poller->occupant_count = 0;
    for (size_t i = 0; i < poller->gpu_count; i++) {
        struct view_gpu *gpu = &poller->gpus[i];

        gpu->listed = false;
        gpu->status = (struct gpu_status){0};
        gpu->power_uw = gpu->energy_uj = (struct reading){0};
    }
}

/* NULL when memory runs out. */
static struct board_energy *energy_of_board(struct poller *poller, const struct view_gpu *gpu)
{
    for (size_t i = 0; i < poller->energy_count; i++)
        if (strcmp(poller->energies[i].pci, gpu->device.pci) == 0)
            return &poller->energies[i];

    struct board_energy *board =
        array_push(&poller->energies, &poller->energy_count, sizeof(*board));
    if (board) {
        text_copy(board->pci, sizeof(board->pci), gpu->device.pci);
        board->energy.sensor.period_us = poller->interval_us;
    }
    return board;
}

/* Replace what the driver said of a board's power and energy with what can be true of them. */
static void screen_energy(struct poller *poller, struct view_gpu *gpu)
{
    const struct gpu_power power = {.power_uw = gpu->power_uw,
                                    .energy_uj = gpu->energy_uj,
                                    .energy_wraps_at_uj = gpu->energy_wraps_at_uj};
    struct board_energy *board;

    if ((!power.power_uw.known && !power.energy_uj.known) ||
        !(board = energy_of_board(poller, gpu)))
        return;
    if (!board->energy.counter.last.known)
        board->base_uj = power.energy_uj.value;
    board->energy.highest_limit_uw = gpu->highest_limit_uw;
    board->energy.least_uw = board->energy.greatest_uw = (struct reading){0};

    int64_t covered_us = energy_covered_us(&board->energy);
    energy_add(&board->energy, &power, clock_now_us());

    /* With no power reading, that is the counter's slope. */
    gpu->power_uw = power.power_uw.known ? board->energy.last_power_uw : board->energy.greatest_uw;
    gpu->energy_uj.value = board->base_uj + (uint64_t)llround(board->energy.joules * 1e6);

    /* A total that stood still would say that the board draws nothing. */
    if (power.power_uw.known && !gpu->power_uw.known &&
        energy_covered_us(&board->energy) == covered_us)
        gpu->energy_uj.known = false;
    if (!energy_total_is_plausible(&board->energy))
        gpu->power_uw.known = gpu->energy_uj.known = false;
}

static int take_answer(struct poller *poller, int64_t deadline_us, struct err *err)
{
    struct answer answer;

    if (!child_read(&poller->child, &answer, sizeof(answer), deadline_us))
        return err_set(err, 0, NO_ANSWER);
    if (answer.gpu_count == 0 && answer.failure.text[0])
        return err_set(err, 0, "%s", answer.failure.text);

    struct view_gpu *gpus = array_new(answer.gpu_count, sizeof(*gpus));
    free(poller->occupants);
    poller->occupants = array_new(answer.occupant_count, sizeof(*poller->occupants));
    if (!gpus || !poller->occupants ||
        !child_read(&poller->child, gpus, answer.gpu_count * sizeof(*gpus), deadline_us) ||
        !child_read(&poller->child, poller->occupants,
                    answer.occupant_count * sizeof(*poller->occupants), deadline_us)) {
        free(gpus);
        return err_set(err, 0, "cannot read what the GPU driver said");
    }
    free(poller->gpus);
    poller->gpus = gpus;
    poller->gpu_count = answer.gpu_count;
    poller->occupant_count = answer.occupant_count;
    for (size_t i = 0; i < poller->gpu_count; i++)
        screen_energy(poller, &poller->gpus[i]);
    return answer.failure.text[0] ? err_set(err, 0, "%s", answer.failure.text) : 0;
}

int poller_poll(struct poller *poller, struct err *err)
{
    /* Without persistence mode the driver is slow to start, and the site has said how slow. */
    int64_t within_us = settings_time_us(poller->settings, SETTING_CHECK_TIMEOUT);

    forget_figures(poller);
    if (poller->child.fd >= 0)
        within_us = MIN(within_us, ANSWER_WITHIN_US);
    else if (!child_reap(&poller->child))
        return err_set(err, 0, NO_ANSWER);
    else if (child_start(&poller->child, "gw-poll", CHILD_DIES_WITH_US, poller_main, poller, err) !=
             0)
        return -1;
    send(poller->child.fd, "", 1, MSG_NOSIGNAL);
    if (take_answer(poller, clock_now_us() + within_us, err) == 0)
        return 0;
    poller_rest(poller);
    return -1;
}
