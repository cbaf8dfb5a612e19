#include "live/poller.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "live/devices.h"

#define ANSWER_WITHIN_US (5 * SECOND_US)

/* An answer is this, then the devices, then the occupants. */
struct answer {
    size_t device_count, occupant_count;
    struct err failure;
};

static void poller_main(int fd, void *arg)
{
    static struct devices devices;
    struct gpu_users users = {0};
    char order;

    devices_open(&devices, ((const struct poller *)arg)->settings);
    while (read(fd, &order, 1) == 1) {
        struct answer answer = {.device_count = devices.count};
        AUTO_BUF struct buf occupants = {0};

        if (devices.count == 0 && devices.list.problem_count > 0)
            answer.failure = devices.list.problems[0];
        for (size_t i = 0, unread = 0; i < devices.count; i++) {
            if (!devices_read_users(&devices, i, &users)) {
                users.count = 0;
                if (++unread == devices.count)
                    err_format(&answer.failure, 0, "the driver lists no GPU's processes");
            }
            for (size_t k = 0; k < users.count; k++)
                buf_append(&occupants, &(struct occupant){i, users.users[k]},
                           sizeof(struct occupant));
        }
        answer.occupant_count = occupants.size / sizeof(struct occupant);
        fs_write_all(fd, &answer, sizeof(answer));
        fs_write_all(fd, devices.of, devices.count * sizeof(*devices.of));
        fs_write_all(fd, occupants.data, occupants.size);
    }
}

void poller_init(struct poller *poller, const struct settings *settings)
{
    *poller = (struct poller){.settings = settings, .child = CHILD_NONE};
}

void poller_rest(struct poller *poller)
{
    child_kill(&poller->child);
    child_wait(&poller->child, clock_now_us() + 100 * MS_US);
    free(poller->occupants);
    poller->occupants = NULL;
    poller->device_count = poller->occupant_count = 0;
}

static int take_answer(struct poller *poller, struct err *err)
{
    int64_t deadline_us = clock_now_us() + ANSWER_WITHIN_US;
    struct answer answer;

    if (!child_read(&poller->child, &answer, sizeof(answer), deadline_us))
        return err_set(err, 0, "the GPU driver did not answer, or crashed its caller");
    free(poller->occupants);
    poller->occupants = calloc(answer.occupant_count + 1, sizeof(*poller->occupants));
    if (!poller->occupants ||
        !child_read(&poller->child, poller->devices, answer.device_count * sizeof(*poller->devices),
                    deadline_us) ||
        !child_read(&poller->child, poller->occupants,
                    answer.occupant_count * sizeof(*poller->occupants), deadline_us))
        return err_set(err, errno, "cannot read what the GPU driver said");
    poller->device_count = answer.device_count;
    poller->occupant_count = answer.occupant_count;
    return answer.failure.text[0] ? err_set(err, 0, "%s", answer.failure.text) : 0;
}

int poller_poll(struct poller *poller, struct err *err)
{
    if (poller->child.fd < 0 && !child_reap(&poller->child))
        return err_set(err, 0, "the GPU driver did not answer, or crashed its caller");
    if (poller->child.fd < 0 &&
        child_start(&poller->child, "gw-poll", CHILD_DIES_WITH_US, poller_main, poller, err) != 0)
        return -1;
    send(poller->child.fd, "", 1, MSG_NOSIGNAL);
    if (take_answer(poller, err) == 0)
        return 0;
    poller_rest(poller);
    return -1;
}
