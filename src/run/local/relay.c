#include "run/local/relay.h"

#include <errno.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "node/proc.h"

/* Twice the spread that we allow between the deliveries of one signal to every process. */
#define HOLD_US (20 * MS_US)

/* How long before us a sentinel may have seen a signal.  We may be slow to get a CPU. */
#define LOOK_BACK_US (500 * MS_US)

int relay_open(struct relay *relay, const struct sentinel_setup *setup, struct err *err)
{
    sigset_t all;

    relay->fd = -1;
    relay->command = setup->command;
    relay->held_count = 0;
    relay->asleep_since_us = NEVER_US;
    for (int i = 0; i < SENTINEL_COUNT; i++)
        relay->sentinels[i].child = CHILD_NONE;
    for (int i = 0; i < SENTINEL_COUNT; i++) {
        struct err why;

        /* Nothing could be recorded either, and a Ctrl-C would reach the command twice. */
        if (sentinel_start(&relay->sentinels[i], i == SENTINEL_INSIDE, setup, &why) != 0 &&
            why.code == EMFILE)
            return err_set(err, EMFILE, "cannot watch for signals");
    }
    sigfillset(&all);
    relay->fd = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    if (relay->fd < 0)
        return err_set(err, errno, "cannot watch for signals");
    return 0;
}

void relay_close(struct relay *relay)
{
    for (int i = 0; i < SENTINEL_COUNT; i++)
        child_kill(&relay->sentinels[i].child);
    fs_close(&relay->fd);
}

bool relay_holds(const struct relay *relay, int signal)
{
    for (size_t i = 0; i < relay->held_count; i++)
        if (relay->held[i].signal == signal)
            return true;
    return false;
}

/* Return true if this signal is held, or waits to be read, or may do. */
static bool is_coming_again(const struct relay *relay, int signal)
{
    sigset_t pending;

    return sigpending(&pending) != 0 || sigismember(&pending, signal) || relay_holds(relay, signal);
}

/* Stop holding a signal and return it.  Find which sentinels got it too. */
static struct held_signal take(struct relay *relay, size_t index, bool seen[SENTINEL_COUNT])
{
    const struct held_signal held = relay->held[index];

    relay->held_count--;
    memmove(&relay->held[index], &relay->held[index + 1],
            (relay->held_count - index) * sizeof(held));
    for (int i = 0; i < SENTINEL_COUNT; i++) {
        sentinel_question(&relay->sentinels[i]);
        seen[i] = sentinel_claim(&relay->sentinels[i], held.signal, held.since_us);

        /* Two in a row can merge for us and not for it, and the spare must not cancel a third. */
        if (!is_coming_again(relay, held.signal))
            sentinel_dismiss(&relay->sentinels[i], held.signal, held.due_us - HOLD_US / 2);
    }
    return held;
}

/* Stop holding the oldest signal, and pass it on unless the command has had it. */
static void deliver_oldest(struct relay *relay)
{
    bool seen[SENTINEL_COUNT];
    const struct held_signal held = take(relay, 0, seen);

    /* What the command sends to its parent is meant for whoever started us. */
    if (held.from_command && !seen[SENTINEL_INSIDE]) {
        if (getppid() > 1)
            kill(getppid(), held.signal);
        return;
    }
    if (relay->command_gone)
        return;

    /* A command such as `timeout` leaves our group, and then misses what is sent to it. */
    pid_t group = getpgid(relay->command);
    if (seen[SENTINEL_INSIDE] && (seen[SENTINEL_OUTSIDE] || group == getpgrp()))
        return;
    if (held.queued)
        sigqueue(relay->command, held.signal, held.value);
    else if (seen[SENTINEL_INSIDE] && group == relay->command)
        kill(-group, held.signal);
    else
        kill(relay->command, held.signal);
}

/* Drop the stop signals that are held.  They are out of date once the command has stopped, or been
 * told to go on. */
static void drop_stops(struct relay *relay)
{
    bool seen[SENTINEL_COUNT];

    for (size_t i = relay->held_count; i > 0; i--) {
        int signal = relay->held[i - 1].signal;

        if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
            take(relay, i - 1, seen);
    }
}

static void hold(struct relay *relay, const struct signalfd_siginfo *info)
{
    int64_t now_us = clock_now_us();

    if (info->ssi_signo == SIGCONT)
        drop_stops(relay);
    if (relay->held_count == COUNT_OF(relay->held))
        deliver_oldest(relay);
    relay->held[relay->held_count++] = (struct held_signal){
        .signal = (int)info->ssi_signo,
        .from_command = info->ssi_code <= 0 && (pid_t)info->ssi_pid == relay->command,
        .queued = info->ssi_code == SI_QUEUE,
        .value.sival_int = info->ssi_int,
        .since_us = MIN(now_us, relay->asleep_since_us) - LOOK_BACK_US,
        .due_us = now_us + HOLD_US,
    };
}

/* Return true if this process of root's is slurmstepd, or may be.  With hidepid, or from a
 * container, root's processes cannot be seen. */
static bool is_slurm(pid_t sender)
{
    struct proc_stat stat;

    if (!proc_read_stat(sender, &stat))
        return geteuid() != 0;
    return strcmp(stat.name, "slurmstepd") == 0;
}

/* Return true if we sent the signal ourselves, or the sentinel that wakes us did. */
static bool is_our_own(const struct relay *relay, pid_t sender)
{
    if (sender == 0)
        return false;
    return sender == getpid() || sender == relay->sentinels[SENTINEL_OUTSIDE].child.pid;
}

bool relay_receive(struct relay *relay)
{
    struct signalfd_siginfo info;
    bool child_changed = false;

    while (read(relay->fd, &info, sizeof(info)) == sizeof(info)) {
        pid_t sender = (pid_t)info.ssi_pid;
        bool sent = info.ssi_code <= 0; /* by a process, not by the kernel */

        if (info.ssi_signo == SIGCHLD)
            child_changed = true;
        if (sent && is_our_own(relay, sender))
            continue;
        if (sent && info.ssi_signo == SIGTERM && info.ssi_uid == 0 && is_slurm(sender))
            relay->terminated_by_slurm = true;
        if (sent && info.ssi_signo == SIGCONT && info.ssi_uid == 0 && is_slurm(sender))
            relay->continued_by_slurm = true;
        if (sent || info.ssi_signo != SIGCHLD)
            hold(relay, &info);
    }
    relay->asleep_since_us = NEVER_US;
    return child_changed;
}

int64_t relay_due_us(const struct relay *relay)
{
    return relay->held_count > 0 ? relay->held[0].due_us : NEVER_US;
}

void relay_deliver(struct relay *relay, int64_t now_us)
{
    while (relay_due_us(relay) <= now_us)
        deliver_oldest(relay);
}

void relay_deliver_all(struct relay *relay)
{
    while (relay->held_count > 0)
        deliver_oldest(relay);
}

void relay_forget_command(struct relay *relay)
{
    relay->command_gone = true;
    relay_deliver_all(relay);
}

void relay_stop_with_command(struct relay *relay, int signal)
{
    struct signal_sentinel *guard = &relay->sentinels[SENTINEL_OUTSIDE];
    struct sigaction before;
    sigset_t only;

    /* With nobody to wake us, staying awake is the lesser harm. */
    drop_stops(relay);
    if (guard->child.pid == 0)
        return;
    relay_deliver_all(relay);

    sigemptyset(&only);
    sigaddset(&only, signal);
    sentinel_guard_sleep(guard, true);
    relay->asleep_since_us = clock_now_us();
    bool changed = sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, &before) == 0;
    kill(getpid(), signal);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
    if (changed)
        sigaction(signal, &before, NULL);
    sentinel_guard_sleep(guard, false);
}
