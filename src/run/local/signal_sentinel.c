#include "run/local/signal_sentinel.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "node/proc.h"

enum { ASK = '?', GUARD = 'g', STAND_DOWN = 's' };

#define ANSWER_WAIT_US (300 * MS_US)
#define GUARD_PERIOD_US (50 * MS_US)

/* `pkill -f gpuward` and `pidof gpuward` must miss a witness, or their signal would be taken for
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

static void witness_main(int fd, void *arg)
{
    const struct witness_setup *setup = arg;
    pid_t parent = getppid();
    bool guarding = false;
    sigset_t all;

    disguise(setup->argv);
    sigfillset(&all);
    struct pollfd fds[] = {{.fd = fd, .events = POLLIN},
                           {.fd = signalfd(-1, &all, SFD_NONBLOCK), .events = POLLIN}};
    for (;;) {
        char order = 0;
        int ready =
            clock_poll_until(fds, 2, guarding ? clock_now_us() + GUARD_PERIOD_US : NEVER_US);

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

int witness_start(struct witness *witness, bool in_our_group, const struct witness_setup *setup,
                  struct err *err)
{
    witness->count = 0;
    return child_start(&witness->child, "gw-witness", in_our_group ? CHILD_SAME_GROUP : 0,
                       witness_main, (void *)setup, err);
}

static bool tell(const struct witness *witness, char order)
{
    return witness->child.pid > 0 && send(witness->child.fd, &order, 1, MSG_NOSIGNAL) == 1;
}

static void forget(struct witness *witness, size_t index)
{
    witness->count--;
    memmove(&witness->sightings[index], &witness->sightings[index + 1],
            (witness->count - index) * sizeof(witness->sightings[0]));
}

/* Asking, rather than waiting for it to speak, keeps a busy node from doubling a signal. */
void witness_question(struct witness *witness)
{
    struct pollfd answer = {.fd = witness->child.fd, .events = POLLIN};
    struct sighting sighting;

    if (!tell(witness, ASK))
        return;
    for (int timeouts = 0; timeouts < 2;) {
        if (clock_poll_until(&answer, 1, clock_now_us() + ANSWER_WAIT_US) <= 0) {
            kill(witness->child.pid, SIGCONT); /* stopped with the group, and we alone woken */
            timeouts++;
            continue;
        }
        if (read(answer.fd, &sighting, sizeof(sighting)) != sizeof(sighting) ||
            sighting.signal == 0)
            return;
        if (witness->count == COUNT_OF(witness->sightings))
            forget(witness, 0);
        witness->sightings[witness->count++] = sighting;
    }
}

bool witness_claim(struct witness *witness, int signal, int64_t since_us)
{
    for (size_t i = 0; i < witness->count; i++) {
        if (witness->sightings[i].signal == signal && witness->sightings[i].time_us >= since_us) {
            forget(witness, i);
            return true;
        }
    }
    return false;
}

void witness_dismiss(struct witness *witness, int signal, int64_t until_us)
{
    for (size_t i = witness->count; i-- > 0;)
        if (witness->sightings[i].signal == signal && witness->sightings[i].time_us < until_us)
            forget(witness, i);
}

void witness_guard_sleep(struct witness *witness, bool on)
{
    tell(witness, on ? GUARD : STAND_DOWN);
}
