#include "run/local/command.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/fs.h"
#include "base/poll.h"
#include "base/text.h"

enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

/* In the child, wait to be released, and exec the command.  If that fails, send errno and exit as a
 * shell would. */
static void become_command(char *const *argv, const sigset_t *mask,
                           const struct sigaction *on_child, int release_fd)
{
    char byte;

    /* Signals are still blocked, so one sent to the group meanwhile waits, and then takes effect.
     */
    recv(release_fd, &byte, 1, 0);
    sigaction(SIGCHLD, on_child, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(argv[0], argv);

    int code = errno;
    send(release_fd, &code, sizeof(code), MSG_NOSIGNAL);
    if (code == ENOENT)
        _exit(EXIT_NOT_FOUND);
    _exit(EXIT_CANNOT_EXECUTE);
}

/* List the children that we already have. */
static void note_inherited(struct command *command)
{
    char dir[64], text[1024];
    const char *at = text;

    text_format(dir, sizeof(dir), "/proc/self/task/%d", getpid());
    fs_read(AT_FDCWD, dir, "children", text, sizeof(text), NULL);
    for (size_t i = 0; i < COMMAND_MAX_INHERITED; i++)
        command->inherited[i] = (pid_t)text_take_number(&at).value;
}

/* Put /dev/null on stdin and stdout, and close all else but stderr and these three. */
static void let_go_of_streams(int release_fd, const int keep[2])
{
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (null_fd >= 0) {
        dup2(null_fd, STDIN_FILENO);
        dup2(null_fd, STDOUT_FILENO);
    }
    child_close_others((int[]){release_fd, keep[0], keep[1]}, 3);
}

int command_fork(struct command *command, char *const *argv, const sigset_t *mask,
                 const struct sigaction *on_child, const int keep[2], struct err *err)
{
    void *shared =
        mmap(NULL, sizeof(struct usage), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];

    *command = (struct command){.release_fd = -1, .end_us = NEVER_US};
    if (shared == MAP_FAILED)
        return err_set(err, errno, "cannot start the command");
    command->reaped = shared;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return err_set(err, errno, "cannot start the command");
    note_inherited(command);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    command->pid = fork();
    if (command->pid == 0) {
        close(ends[0]);
        become_command(argv, mask, on_child, ends[1]);
    }
    int code = errno;
    close(ends[1]);
    command->release_fd = ends[0];
    if (command->pid < 0)
        return err_set(err, code, "cannot start the command");
    let_go_of_streams(command->release_fd, keep);
    return 0;
}

void command_release(struct command *command)
{
    shutdown(command->release_fd, SHUT_WR);
}

void command_cancel(struct command *command)
{
    if (command->pid > 0 && !command->ended) {
        kill(command->pid, SIGKILL);
        waitpid(command->pid, NULL, 0);
    }
    command->ended = true;
    command->end_us = clock_now_us();
}

/* If this child is older than the command, take it off the list and return true. */
static bool forget_inherited(struct command *command, pid_t pid)
{
    for (size_t i = 0; i < COMMAND_MAX_INHERITED; i++) {
        if (command->inherited[i] == pid) {
            command->inherited[i] = 0;
            return true;
        }
    }
    return false;
}

/* Read our own I/O counts.  Return the bytes that this took, which the next reading will include,
 * or 0 on failure. */
static uint64_t read_own_io(int fd, struct usage *usage)
{
    char text[512];

    if (fd < 0)
        return 0;

    ssize_t length = fs_reread(fd, text, sizeof(text));
    if (length <= 0 || !proc_parse_io(text, usage))
        return 0;
    return (uint64_t)length;
}

/* Reap a child, and add what it used to the totals.
 *
 * wait4() gives no byte counts, and a zombie's files are root's.  But reaping adds its counts to
 * ours, so they are the difference that it makes. */
static void reap_and_count(struct command *command, pid_t pid)
{
    AUTO_CLOSE int io_fd = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
    struct usage before = {0};
    struct usage after = {0};
    uint64_t own_bytes = read_own_io(io_fd, &before);
    struct rusage usage = {0};
    int status = 0;

    wait4(pid, &status, 0, &usage);
    command->io_known = read_own_io(io_fd, &after) > 0;
    before.of[USAGE_READ_BYTES] += own_bytes;
    after.of[USAGE_CPU_US] = (uint64_t)clock_cpu_us(&usage);
    after.of[USAGE_SYSTEM_US] = (uint64_t)clock_timeval_us(usage.ru_stime);
    after.of[USAGE_MINOR_FAULTS] = (uint64_t)usage.ru_minflt;
    after.of[USAGE_MAJOR_FAULTS] = (uint64_t)usage.ru_majflt;
    for (size_t i = 0; i < USAGE_FIELD_COUNT; i++)
        __atomic_fetch_add(&command->reaped->of[i], rise(before.of[i], after.of[i]),
                           __ATOMIC_RELEASE);
    command->largest_rss_kib = MAX(command->largest_rss_kib, (uint64_t)usage.ru_maxrss);
    if (pid == command->pid && !command->ended) {
        command->ended = true;
        command->end_us = clock_now_us();
        command->status = status;
    }
}

void command_reap(struct command *command, bool (*reap_helper)(pid_t pid, void *arg), void *arg)
{
    siginfo_t info = {0};

    while (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0) {
        if (forget_inherited(command, info.si_pid))
            waitpid(info.si_pid, NULL, 0);
        else if (!reap_helper(info.si_pid, arg))
            reap_and_count(command, info.si_pid);
        info.si_pid = 0;
    }
    info.si_pid = 0;
    if (!command->ended && waitid(P_PID, (id_t)command->pid, &info, WSTOPPED | WNOHANG) == 0 &&
        info.si_pid != 0)
        command->stop_signal = info.si_status;
}

int command_exec_error(const struct command *command, int64_t deadline_us)
{
    int code;

    if (poll_one(command->release_fd, POLLIN, deadline_us) < 0)
        clock_sleep_until(deadline_us);
    if (recv(command->release_fd, &code, sizeof(code), MSG_PEEK | MSG_DONTWAIT) != sizeof(code))
        return 0;
    return code;
}

void command_free(struct command *command)
{
    fs_close(&command->release_fd);
    if (command->reaped)
        munmap(command->reaped, sizeof(struct usage));
    command->reaped = NULL;
}
