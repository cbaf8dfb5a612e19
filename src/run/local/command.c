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

static void become_command(char *const *argv, const sigset_t *mask,
                           const struct sigaction *on_child, int gate_fd)
{
    char byte;

    /* Signals are still blocked, so one sent to the group meanwhile waits, and then takes effect.
     */
    recv(gate_fd, &byte, 1, 0);
    sigaction(SIGCHLD, on_child, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(argv[0], argv);

    int code = errno;
    send(gate_fd, &code, sizeof(code), MSG_NOSIGNAL);
    _exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

static void note_inherited(struct command *command)
{
    char dir[64], text[1024];
    const char *at = text;

    fs_read(AT_FDCWD, text_format(dir, sizeof(dir), "/proc/self/task/%d", getpid()), "children",
            text, sizeof(text), NULL);
    for (size_t i = 0; i < COMMAND_MAX_INHERITED; i++)
        command->inherited[i] = (pid_t)text_take_number(&at).value;
}

static void let_go_of_streams(int gate_fd, const int keep[2])
{
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (null_fd >= 0) {
        dup2(null_fd, STDIN_FILENO);
        dup2(null_fd, STDOUT_FILENO);
    }
    child_close_others((int[]){gate_fd, keep[0], keep[1]}, 3);
}

int command_fork(struct command *command, char *const *argv, const sigset_t *mask,
                 const struct sigaction *on_child, const int keep[2], struct err *err)
{
    void *shared =
        mmap(NULL, sizeof(struct usage), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int gate[2];

    *command = (struct command){
        .gate_fd = -1, .end_us = NEVER_US, .reaped = shared == MAP_FAILED ? NULL : shared};
    if (!command->reaped || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
        return err_set(err, errno, "cannot start the command");
    note_inherited(command);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    command->pid = fork();
    if (command->pid == 0) {
        close(gate[0]);
        become_command(argv, mask, on_child, gate[1]);
    }
    int code = errno;
    close(gate[1]);
    command->gate_fd = gate[0];
    if (command->pid < 0)
        return err_set(err, code, "cannot start the command");
    let_go_of_streams(command->gate_fd, keep);
    return 0;
}

void command_release(struct command *command)
{
    shutdown(command->gate_fd, SHUT_WR);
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

/* Returns the bytes read, which the next reading will include, or 0. */
static uint64_t read_own_io(int fd, struct usage *usage)
{
    char text[512];
    ssize_t length = fd < 0 ? -1 : fs_reread(fd, text, sizeof(text));

    return length > 0 && proc_parse_io(text, usage) ? (uint64_t)length : 0;
}

/* wait4() gives no byte counts, and a zombie's files are root's.  But reaping adds its counts to
 * ours, so they are the difference that it makes. */
static void reap_and_count(struct command *command, pid_t pid)
{
    AUTO_CLOSE int io_fd = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
    struct usage before = {0}, after = {0};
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

    poll_one(command->gate_fd, POLLIN, deadline_us);
    return recv(command->gate_fd, &code, sizeof(code), MSG_PEEK | MSG_DONTWAIT) == sizeof(code)
               ? code
               : 0;
}

void command_free(struct command *command)
{
    fs_close(&command->gate_fd);
    if (command->reaped)
        munmap(command->reaped, sizeof(struct usage));
    command->reaped = NULL;
}
