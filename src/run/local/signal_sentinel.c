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

/* Blank our own words in the command line that `ps` shows, and leave the command's.
 *
 * `pkill -f gpuward` and `pidof gpuward` must miss a sentinel, or their signal would be taken for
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

/* Tell the parent of each signal that has come from anyone else. */
static void report_signals(int fd, int signal_fd, pid_t parent)
{
    struct signalfd_siginfo info;

    while (read(signal_fd, &info, sizeof(info)) == sizeof(info)) {
        const struct seen_signal seen = {.signal = (int)info.ssi_signo, .time_us = clock_now_us()};

        if ((pid_t)info.ssi_pid != parent)
            send(fd, &seen, sizeof(seen), MSG_NOSIGNAL);
    }
}

static bool is_stopped(pid_t pid)
{
    struct proc_stat stat;

    return proc_read_stat(pid, &stat) && (stat.state == 'T' || stat.state == 't');
}

/* Wait for an order or a signal, and return false if neither came. */
static bool await_event(int fd, int signal_fd, int64_t deadline_us)
{
    struct poll_set set = {0};
    enum poll_state orders, signals;

    poll_set_add(&set, fd, POLLIN, &orders);
    poll_set_add(&set, signal_fd, POLLIN, &signals);
    poll_set_wait(&set, deadline_us);
    return orders == POLL_READY || signals == POLL_READY;
}

static void sentinel_main(int fd, void *arg)
{
    const struct sentinel_setup *setup = arg;
    const struct seen_signal end_of_answer = {0};
    pid_t parent = getppid();
    bool guarding = false;
    sigset_t all;

    disguise(setup->argv);
    sigfillset(&all);

    int signal_fd = signalfd(-1, &all, SFD_NONBLOCK);
    for (;;) {
        int64_t deadline_us = NEVER_US;
        char order = 0;

        if (guarding)
            deadline_us = clock_now_us() + GUARD_PERIOD_US;

        bool woken = await_event(fd, signal_fd, deadline_us);
        ssize_t length = recv(fd, &order, 1, MSG_DONTWAIT);
        if (length == 0 || (length < 0 && errno != EAGAIN))
            break;
        report_signals(fd, signal_fd, parent);
        if (order == ASK)
            send(fd, &end_of_answer, sizeof(end_of_answer), MSG_NOSIGNAL);
        else if (order)
            guarding = order == GUARD;
        else if (guarding && !woken && !is_stopped(setup->command) && getppid() == parent)
            kill(parent, SIGCONT);
    }
    if (*setup->leftover)
        unlink(setup->leftover);
}

int sentinel_start(struct signal_sentinel *sentinel, bool in_our_group,
                   const struct sentinel_setup *setup, struct err *err)
{
    unsigned flags = 0;

    if (in_our_group)
        flags = CHILD_SAME_GROUP;
    sentinel->count = 0;
    return child_start(&sentinel->child, "gw-witness", flags, sentinel_main, (void *)setup, err);
}

/* Send an order.  Return false if the sentinel has gone. */
static bool tell(const struct signal_sentinel *sentinel, char order)
{
    return sentinel->child.pid > 0 && send(sentinel->child.fd, &order, 1, MSG_NOSIGNAL) == 1;
}

static void forget(struct signal_sentinel *sentinel, size_t index)
{
    sentinel->count--;
    memmove(&sentinel->seen[index], &sentinel->seen[index + 1],
            (sentinel->count - index) * sizeof(sentinel->seen[0]));
}

/* Take in the sentinel's answer.  Return false if it has not ended by the deadline. */
static bool read_answer(struct signal_sentinel *sentinel, int64_t deadline_us)
{
    for (;;) {
        struct poll_set set = {0};
        enum poll_state polled;
        struct seen_signal seen;
        ssize_t length = read(sentinel->child.fd, &seen, sizeof(seen));

        if (length < 0 && errno == EAGAIN) {
            if (clock_now_us() >= deadline_us)
                return false;
            poll_set_add(&set, sentinel->child.fd, POLLIN, &polled);
            poll_set_wait(&set, deadline_us);
            continue;
        }
        if (length != sizeof(seen) || seen.signal == 0)
            return true;
        if (sentinel->count == COUNT_OF(sentinel->seen))
            forget(sentinel, 0);
        sentinel->seen[sentinel->count++] = seen;
    }
}

/* Asking, rather than waiting for it to speak, keeps a busy node from doubling a signal. */
void sentinel_question(struct signal_sentinel *sentinel)
{
    if (!tell(sentinel, ASK))
        return;
    for (int attempt = 0; attempt < 2; attempt++) {
        if (read_answer(sentinel, clock_now_us() + ANSWER_WAIT_US))
            return;
        kill(sentinel->child.pid, SIGCONT); /* stopped with the group, and we alone woken */
    }
}

bool sentinel_claim(struct signal_sentinel *sentinel, int signal, int64_t since_us)
{
    for (size_t i = 0; i < sentinel->count; i++) {
        if (sentinel->seen[i].signal == signal && sentinel->seen[i].time_us >= since_us) {
            forget(sentinel, i);
            return true;
        }
    }
    return false;
}

void sentinel_dismiss(struct signal_sentinel *sentinel, int signal, int64_t until_us)
{
    for (size_t i = sentinel->count; i > 0; i--) {
        const struct seen_signal *seen = &sentinel->seen[i - 1];

        if (seen->signal == signal && seen->time_us < until_us)
            forget(sentinel, i - 1);
    }
}

void sentinel_guard_sleep(struct signal_sentinel *sentinel, bool on)
{
    if (on)
        tell(sentinel, GUARD);
    else
        tell(sentinel, STAND_DOWN);
}
