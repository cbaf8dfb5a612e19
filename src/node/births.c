#include "node/births.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

enum { MAX_PROBES = 512 }; /* beyond this, listing /proc is cheaper than trying each pid */

/* Pids can go all the way round between two looks, so now and then everything is offered. */
#define FULL_LIST_US (60 * SECOND_US)

static pid_t latest_pid(int loadavg_fd)
{
    char text[128];
    const char *last_field = loadavg_fd >= 0 && fs_reread(loadavg_fd, text, sizeof(text)) > 0
                                 ? strrchr(text, ' ')
                                 : NULL;

    return last_field ? (pid_t)text_number(last_field).value : 0;
}

void births_open(struct births *births, pid_t first, int64_t now_us)
{
    *births = (struct births){
        .loadavg_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
        .latest = {first - 1, first - 1},
        .listed_us = now_us,
    };

    pid_t ahead = latest_pid(births->loadavg_fd) - getpid();
    if (ahead < 0 || ahead > 8 * MAX_PROBES)
        fs_close(&births->loadavg_fd);
}

/* Is `pid` in (after, upto], a range that may wrap? */
static bool in_range(pid_t pid, pid_t after, pid_t upto)
{
    return after <= upto ? pid > after && pid <= upto : pid > after || pid <= upto;
}

void births_look(struct births *births, int64_t now_us, void (*visit)(pid_t pid, void *arg),
                 void *arg)
{
    pid_t after = births->latest[1], upto = latest_pid(births->loadavg_fd);
    bool everything = upto == 0 || (upto != after && now_us - births->listed_us >= FULL_LIST_US);

    births->latest[1] = births->latest[0];
    births->latest[0] = upto;
    if (!everything && upto >= after && upto - after <= MAX_PROBES) {
        for (pid_t pid = after + 1; pid <= upto; pid++)
            visit(pid, arg);
        return;
    }

    AUTO_NAMES struct fs_names list = {0};
    fs_list(AT_FDCWD, "/proc", "", &list, NULL);
    for (size_t i = 0; i < list.count; i++) {
        struct reading pid = text_number(list.names[i]);

        if (pid.known && (everything || in_range((pid_t)pid.value, after, upto)))
            visit((pid_t)pid.value, arg);
    }
    if (everything)
        births->listed_us = now_us;
}
