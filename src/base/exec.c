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

/* Relative folders are left out: they would name whatever the working directory holds. */
static bool search(const char *name, const char *folders, char path[PATH_MAX])
{
    for (size_t length; *folders; folders += length + (folders[length] == ':')) {
        length = strcspn(folders, ":");
        if (*folders == '/' &&
            is_program(text_format(path, PATH_MAX, "%.*s/%s", (int)length, folders, name)))
            return true;
    }
    return false;
}

int exec_find(const char *name, const char *folder, char path[PATH_MAX], struct err *err)
{
    if (folder && *folder) {
        if (!is_program(text_format(path, PATH_MAX, "%s/%s", folder, name)))
            return err_set(err, ENOENT, "cannot run %s", path);
    } else if (!search(name, getenv("PATH") ?: "", path) && !search(name, USUAL_FOLDERS, path)) {
        return err_set(err, ENOENT, "cannot find %s", name);
    }
    return trust_path(path, err);
}

/* Returns only on failure, with the reason.  `report` stays open until the exec. */
static int become(const struct exec_request *request, const int streams[3], int report)
{
    int copies[3];
    sigset_t none;

    setpgid(0, 0);
    for (int i = 0; i < 3; i++) {
        int fd = streams[i] < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : streams[i];

        if ((copies[i] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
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

static int start(const struct exec_request *request, const int streams[3], int at_our_death,
                 struct child *child, struct err *err)
{
    int report[2], code = 0;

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
    code = pid < 0 ? errno : 0;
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

/* Read both streams to their ends.  Returns 0 or an errno value. */
static int drain(struct pollfd fds[2], int64_t deadline_us, size_t limit,
                 struct exec_result *result)
{
    struct buf *into[2] = {&result->out, &result->errors};

    while (fds[0].fd >= 0 || fds[1].fd >= 0) {
        if (poll_until(fds, 2, deadline_us) <= 0 && clock_now_us() >= deadline_us)
            return ETIMEDOUT;
        for (int i = 0; i < 2; i++) {
            char block[16384];
            ssize_t length = fds[i].revents ? read(fds[i].fd, block, sizeof(block)) : -1;

            if (length == 0)
                fs_close(&fds[i].fd);
            buf_append(into[i], block, (size_t)MAX(length, 0));
            if (into[i]->failed || into[i]->size > limit)
                return into[i]->failed ? ENOMEM : EFBIG;
        }
    }
    return 0;
}

static int await_status(pid_t pid, int64_t deadline_us, int *status)
{
    for (int64_t pause_us = 50;; pause_us = MIN(2 * pause_us, 10 * MS_US)) {
        pid_t found = waitpid(pid, status, WNOHANG);

        if (found != 0)
            return found == pid ? 0 : errno;
        if (clock_now_us() >= deadline_us)
            return ETIMEDOUT;
        clock_sleep_until(MIN(clock_now_us() + pause_us, deadline_us));
    }
}

int exec_capture(const struct exec_request *request, int64_t deadline_us, size_t limit,
                 struct exec_result *result, struct err *err)
{
    int out[2] = {-1, -1}, errors[2] = {-1, -1}, code = 0;
    struct child child = CHILD_NONE;

    if (pipe2(out, O_CLOEXEC) != 0 || pipe2(errors, O_CLOEXEC) != 0)
        err_format(err, errno, "cannot run %s", request->path);
    else
        start(request, (int[]){-1, out[1], errors[1]}, SIGKILL, &child, err);
    fs_close(&out[1]);
    fs_close(&errors[1]);

    struct pollfd fds[2] = {{.fd = out[0], .events = POLLIN}, {.fd = errors[0], .events = POLLIN}};
    if (child.pid > 0)
        code = drain(fds, deadline_us, limit, result)
                   ?: await_status(child.pid, deadline_us, &result->status);
    fs_close(&fds[0].fd);
    fs_close(&fds[1].fd);
    if (code == 0)
        return child.pid > 0 ? 0 : -1;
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
