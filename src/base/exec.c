#include "base/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/poll.h"
#include "base/text.h"
#include "base/trust.h"

#define USUAL_FOLDERS "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

static bool is_program(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* Look for a program in a list of folders with colons between them, and return true if it is found.
 * Relative folders are left out: they would name whatever the working directory holds. */
static bool search(const char *name, const char *folders, char path[PATH_MAX])
{
    while (*folders) {
        size_t length = strcspn(folders, ":");

        if (*folders == '/') {
            text_format(path, PATH_MAX, "%.*s/%s", (int)length, folders, name);
            if (is_program(path))
                return true;
        }
        folders += length;
        if (*folders == ':')
            folders++;
    }
    return false;
}

int exec_find(const char *name, const char *folder, char path[PATH_MAX], struct err *err)
{
    const char *users_folders = text_or(getenv("PATH"), "");

    if (folder && *folder) {
        text_format(path, PATH_MAX, "%s/%s", folder, name);
        if (!is_program(path))
            return err_set(err, ENOENT, "cannot run %s", path);
    } else if (!search(name, users_folders, path) && !search(name, USUAL_FOLDERS, path)) {
        return err_set(err, ENOENT, "cannot find %s", name);
    }
    return trust_path(path, err);
}

/* In a new child, set up its streams and signals and execute the program.  Return only on failure,
 * with an errno value.  `report` stays open until the exec. */
static int become(const struct exec_request *request, const int streams[3], int report)
{
    int copies[3];
    sigset_t none;

    setpgid(0, 0);
    for (int i = 0; i < 3; i++) {
        int fd = streams[i];

        if (fd < 0)
            fd = open("/dev/null", O_RDWR | O_CLOEXEC);
        copies[i] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (copies[i] < 0)
            return errno;
    }
    for (int i = 0; i < 3; i++)
        dup2(copies[i], i);
    child_close_others(&report, 1);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(request->path, (char *const *)request->argv, (char *const *)request->env);
    return errno;
}

/* Work as exec_start() does.  The program gets the signal `at_our_death`, unless that is 0, when we
 * die. */
static int start(const struct exec_request *request, const int streams[3], int at_our_death,
                 struct child *child, struct err *err)
{
    int report[2];
    int code = 0;

    *child = CHILD_NONE;
    if (pipe2(report, O_CLOEXEC) != 0)
        return err_set(err, errno, "cannot run %s", request->path);

    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, at_our_death);
        code = become(request, streams, report[1]);
        fs_write_all(report[1], &code, sizeof(code));
        _exit(127);
    }
    if (pid < 0)
        code = errno;
    close(report[1]);
    if (pid > 0 && TEMP_FAILURE_RETRY(read(report[0], &code, sizeof(code))) > 0)
        waitpid(pid, NULL, 0);
    close(report[0]);
    if (code != 0)
        return err_set(err, code, "cannot run %s", request->path);
    child->pid = pid;
    return 0;
}

int exec_start(const struct exec_request *request, const int streams[3], struct child *child,
               struct err *err)
{
    return start(request, streams, 0, child, err);
}

/* Append what a ready stream holds to `into`, and close the stream at its end.  Return 0 or an
 * errno value. */
static int read_stream(int *fd, size_t limit, struct buf *into)
{
    char block[16384];
    ssize_t length = TEMP_FAILURE_RETRY(read(*fd, block, sizeof(block)));

    if (length < 0)
        return errno;
    if (length == 0)
        fs_close(fd);
    buf_append(into, block, (size_t)length);
    if (into->failed)
        return ENOMEM;
    if (into->size > limit)
        return EFBIG;
    return 0;
}

/* Read both of the program's streams to their ends.  Return 0 or an errno value. */
static int drain(struct pollfd fds[2], int64_t deadline_us, size_t limit,
                 struct exec_result *result)
{
    struct buf *into[2] = {&result->out, &result->errors};

    while (fds[0].fd >= 0 || fds[1].fd >= 0) {
        int ready = poll_until(fds, 2, deadline_us);

        if (ready < 0)
            return errno;
        if (ready == 0)
            return ETIMEDOUT;
        for (int i = 0; i < 2; i++) {
            if (!fds[i].revents)
                continue;

            int code = read_stream(&fds[i].fd, limit, into[i]);
            if (code != 0)
                return code;
        }
    }
    return 0;
}

/* Wait for the program to exit, and reap it.  Return 0 or an errno value. */
static int await_status(pid_t pid, int64_t deadline_us, int *status)
{
    int64_t pause_us = 50;

    for (;;) {
        pid_t found = waitpid(pid, status, WNOHANG);

        if (found == pid)
            return 0;
        if (found != 0)
            return errno;
        if (clock_now_us() >= deadline_us)
            return ETIMEDOUT;
        clock_sleep_until(MIN(clock_now_us() + pause_us, deadline_us));
        pause_us = MIN(2 * pause_us, 10 * MS_US);
    }
}

/* Start the program with a pipe for each of stdout and stderr, and put the ends that we read in
 * `fds`.  The caller closes those, even after a failure. */
static int start_with_pipes(const struct exec_request *request, struct pollfd fds[2],
                            struct child *child, struct err *err)
{
    int out[2] = {-1, -1};
    int errors[2] = {-1, -1};
    int result;

    if (pipe2(out, O_CLOEXEC) != 0 || pipe2(errors, O_CLOEXEC) != 0)
        result = err_set(err, errno, "cannot run %s", request->path);
    else
        result = start(request, (int[]){-1, out[1], errors[1]}, SIGKILL, child, err);
    fs_close(&out[1]);
    fs_close(&errors[1]);
    fds[0] = (struct pollfd){.fd = out[0], .events = POLLIN};
    fds[1] = (struct pollfd){.fd = errors[0], .events = POLLIN};
    return result;
}

int exec_capture(const struct exec_request *request, int64_t deadline_us, size_t limit,
                 struct exec_result *result, struct err *err)
{
    struct child child = CHILD_NONE;
    struct pollfd fds[2];
    bool started = start_with_pipes(request, fds, &child, err) == 0;
    int code = 0;

    if (started)
        code = drain(fds, deadline_us, limit, result);
    fs_close(&fds[0].fd);
    fs_close(&fds[1].fd);
    if (!started)
        return -1;
    if (code == 0)
        code = await_status(child.pid, deadline_us, &result->status);
    if (code == 0)
        return 0;
    if (code != ECHILD)
        kill(-child.pid, SIGKILL); /* it is not reaped yet, so the number is still its own */
    child_wait(&child, clock_now_us() + 100 * MS_US);
    return err_set(err, code, "no answer from %s", request->path);
}

void exec_result_free(struct exec_result *result)
{
    buf_free(&result->out);
    buf_free(&result->errors);
}
