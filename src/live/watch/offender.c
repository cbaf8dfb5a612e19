/* This ends a job's processes on a GPU, and tells its user why. */
#include "live/watch/watch.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child_call.h"
#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "job/owner.h"
#include "slurm/query/job.h"

#define TOLD_WITHIN_US SECOND_US
#define READ_WITHIN_US (300 * MS_US)
#define PASSED_ON_US (20 * MS_US)

struct offender_notice {
    const struct process *process;
    const char *text;
};

/* If `stream` is a pipe, wait until slurmstepd has emptied it, and has had a moment to pass that
 * on.  Once srun hears that a task was killed, it may end without the output that is on its way. */
static void await_reader(int stream)
{
    int64_t deadline_us = clock_now_us() + READ_WITHIN_US;
    struct stat status;
    int unread;

    if (fstat(stream, &status) != 0 || !S_ISFIFO(status.st_mode))
        return;
    while (clock_now_us() < deadline_us) {
        if (ioctl(stream, FIONREAD, &unread) != 0 || unread <= 0)
            break;
        clock_sleep_for(MS_US);
    }
    clock_sleep_for(PASSED_ON_US);
}

/* Take on the user and group of the process, for good.  Return false if it is gone, or we cannot.
 */
static bool become_user_of(const struct process *process)
{
    struct reading uid = process_uid(process->pid);
    struct reading gid = proc_read_kib(process->pid, "status", "Gid:");

    if (!uid.known || !gid.known || !process_is_alive(process))
        return false;
    return setgroups(0, NULL) == 0 && setgid((gid_t)gid.value) == 0 &&
           setuid((uid_t)uid.value) == 0;
}

/* Write the notice to the process's stderr, and answer with one byte if that worked.  This runs in
 * a child.  The stream may be any file of the user's, so root does not write there. */
static void write_notice(int answer_fd, void *arg)
{
    const long pidfd_getfd = 438; /* on every architecture; from Linux 5.6 */
    const struct offender_notice *notice = arg;
    pid_t pid = notice->process->pid;
    char path[64], line[1024];

    /* A copy of the descriptor shares its position, and works for pipes that only root could open
     * again. */
    int stream = (int)syscall(pidfd_getfd, proc_open_pidfd(pid), STDERR_FILENO, 0);

    if (!become_user_of(notice->process))
        return;
    if (stream < 0) {
        text_format(path, sizeof(path), "/proc/%d/fd/2", pid);
        stream = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
    }
    text_format(line, sizeof(line), "gpuward: %s\n", notice->text);
    if (fs_write_all(stream, line, strlen(line)) != 0)
        return;
    await_reader(stream);
    fs_write_all(answer_fd, "y", 1);
}

void offender_tell(const struct process *offender, uint32_t job, const struct slurm_site *site,
                   const char *text)
{
    struct offender_notice notice = {.process = offender, .text = text};
    AUTO_CHILD_CALL struct child_call call = {
        .name = "gw-tell",
        .work = write_notice,
        .arg = &notice,
        .deadline_us = clock_now_us() + TOLD_WITHIN_US,
    };
    char line[1024];

    if (child_call(&call) == CHILD_OK && call.answer.size > 0)
        return;
    text_format(line, sizeof(line), "gpuward: %s", text);
    slurm_job_notify(site, job, line, clock_now_us() + TOLD_WITHIN_US, NULL);
}

bool offender_end(const struct process *offender, uint32_t job)
{
    AUTO_OWNERS struct owners owners = {0};
    char cgroups[PROCESS_CGROUPS_SIZE];

    process_cgroups(offender->pid, cgroups);
    if (owner_of(&owners, offender->pid).job != job)
        return false;
    return process_signal(offender, cgroups, SIGKILL);
}
