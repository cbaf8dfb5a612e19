#include "run/local/signal_sentinel.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/poll.h"
#include "node/proc.h"

enum { ASK = '?', GUARD = 'g', STAND_DOWN = 's' };

#define ANSWER_WAIT_US (300 * MS_US)
#define GUARD_PERIOD_US (50 * MS_US)

/* `pkill -f gpuward` and `pidof gpuward` must miss a sentinel, or their signal would be taken for
 * one that the command got too.  `pkill -f train.py` hits us and the command, so must hit it. */
static void disguise(char *const *argv)
{
    static const char label[] = "(witness)";
    char *start = program_invocation_name;

    if (argv[0] > start && argv[0] - start < 1024 * 1024) {
        size_t room = (size_t)(argv[0] - start) - 1;

        memset(start, ' ', room);
        memcpy(start, label, MIN(room, sizeof(label) - 1));
    }
    prctl(PR_SET_DUMPABLE, 0); /* hides /proc/PID/exe from all but root */
}

static void report_signals(int fd, int signal_fd, pid_t parent)
{
    struct signalfd_siginfo info;

    while (read(signal_fd, &info, sizeof(info)) == sizeof(info)) {
        const struct sighting sighting = {(int)info.ssi_signo, clock_now_us()};

        if ((pid_t)info.ssi_pid != parent)
            send(fd, &sighting, sizeof(sighting), MSG_NOSIGNAL);
    }
}

static bool is_stopped(pid_t pid)
{
    struct proc_stat stat;

    return proc_read_stat(pid, &stat) && (stat.state == 'T' || stat.state == 't');
}

static void sentinel_main(int fd, void *arg)
{
    const struct sentinel_setup *setup = arg;
    pid_t parent = getppid();
    bool guarding = false;
    sigset_t all;

    disguise(setup->argv);
    sigfillset(&all);
    struct pollfd fds[] = {{.fd = fd, .events = POLLIN},
                           {.fd = signalfd(-1, &all, SFD_NONBLOCK), .events = POLLIN}};
    for (;;) {
        char order = 0;
        int ready = poll_until(fds, 2, guarding ? clock_now_us() + GUARD_PERIOD_US : NEVER_US);

        if (fds[0].revents && read(fd, &order, 1) != 1)
            break;
        report_signals(fd, fds[1].fd, parent);
        if (order == ASK)
            send(fd, &(struct sighting){0}, sizeof(struct sighting), MSG_NOSIGNAL);
        else if (order)
            guarding = order == GUARD;
        else if (ready == 0 && !is_stopped(setup->command) && getppid() == parent)
            kill(parent, SIGCONT);
    }
    if (*setup->leftover)
        unlink(setup->leftover);
}

int sentinel_start(struct signal_sentinel *sentinel, bool in_our_group,
                   const struct sentinel_setup *setup, struct err *err)
{
    sentinel->count = 0;
    return child_start(&sentinel->child, "gw-witness", in_our_group ? CHILD_SAME_GROUP : 0,
                       sentinel_main, (void *)setup, err);
}

static bool tell(const struct signal_sentinel *sentinel, char order)
{
    return sentinel->child.pid > 0 && send(sentinel->child.fd, &order, 1, MSG_NOSIGNAL) == 1;
}

static void forget(struct signal_sentinel *sentinel, size_t index)
{
    sentinel->count--;
    memmove(&sentinel->sightings[index], &sentinel->sightings[index + 1],
            (sentinel->count - index) * sizeof(sentinel->sightings[0]));
}

/* Asking, rather than waiting for it to speak, keeps a busy node from doubling a signal. */
void sentinel_question(struct signal_sentinel *sentinel)
{
    struct pollfd answer = {.fd = sentinel->child.fd, .events = POLLIN};
    struct sighting sighting;

    if (!tell(sentinel, ASK))
        return;
    for (int timeouts = 0; timeouts < 2;) {
        if (poll_until(&answer, 1, clock_now_us() + ANSWER_WAIT_US) <= 0) {
            kill(sentinel->child.pid, SIGCONT); /* stopped with the group, and we alone woken */
            timeouts++;
            continue;
        }
        if (read(answer.fd, &sighting, sizeof(sighting)) != sizeof(sighting) ||
            sighting.signal == 0)
            return;
        if (sentinel->count == COUNT_OF(sentinel->sightings))
            forget(sentinel, 0);
        sentinel->sightings[sentinel->count++] = sighting;
    }
}

bool sentinel_claim(struct signal_sentinel *sentinel, int signal, int64_t since_us)
{
    for (size_t i = 0; i < sentinel->count; i++) {
        if (sentinel->sightings[i].signal == signal && sentinel->sightings[i].time_us >= since_us) {
            forget(sentinel, i);
            return true;
        }
    }
    return false;
}

void sentinel_dismiss(struct signal_sentinel *sentinel, int signal, int64_t until_us)
{
    for (size_t i = sentinel->count; i-- > 0;)
        if (sentinel->sightings[i].signal == signal && sentinel->sightings[i].time_us < until_us)
            forget(sentinel, i);
}

void sentinel_guard_sleep(struct signal_sentinel *sentinel, bool on)
{
    tell(sentinel, on ? GUARD : STAND_DOWN);
}
