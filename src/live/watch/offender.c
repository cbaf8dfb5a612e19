#include "live/watch/offender.h"

#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "job/owner.h"

#define TOLD_WITHIN_US SECOND_US
#define READ_WITHIN_US (300 * MS_US)
#define PASSED_ON_US (20 * MS_US)

struct telling {
    const struct process *process;
    const char *text;
};

/* Once srun hears that a task was killed, it may end without the output that is still on its way.
 * So wait until slurmstepd has emptied the task's pipe, and has had a moment to pass that on. */
static void await_reader(int stream)
{
    int64_t deadline_us = clock_now_us() + READ_WITHIN_US;
    struct stat status;
    int unread;

    if (fstat(stream, &status) != 0 || !S_ISFIFO(status.st_mode))
        return;
    while (ioctl(stream, FIONREAD, &unread) == 0 && unread > 0 && clock_now_us() < deadline_us)
        clock_sleep_for(MS_US);
    clock_sleep_for(PASSED_ON_US);
}

/* Its stderr may be any file of the user's, so root does not write there.  A copy of the descriptor
 * shares its position, and works for pipes that only root could open again. */
static void tell_main(int fd, void *arg)
{
    const long pidfd_getfd = 438; /* on every architecture; from Linux 5.6 */
    const struct telling *telling = arg;
    pid_t pid = telling->process->pid;
    struct reading uid = process_uid(pid), gid = proc_read_kib(pid, "status", "Gid:");
    int stream = (int)syscall(pidfd_getfd, proc_open_pidfd(pid), STDERR_FILENO, 0);
    char path[64], line[1024];

    if (!uid.known || !gid.known || !process_is_alive(telling->process) ||
        setgroups(0, NULL) != 0 || setgid((gid_t)gid.value) != 0 || setuid((uid_t)uid.value) != 0)
        return;
    if (stream < 0)
        stream = open(text_format(path, sizeof(path), "/proc/%d/fd/2", pid),
                      O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
    text_format(line, sizeof(line), "gpuward: %s\n", telling->text);
    if (fs_write_all(stream, line, strlen(line)) != 0)
        return;
    await_reader(stream);
    fs_write_all(fd, "", 1);
}

void offender_tell(const struct process *offender, uint32_t job, const struct slurm_site *site,
                   const char *text)
{
    AUTO_BUF struct buf answer = {0};
    char done, id[16], line[1024];
    struct child child;

    bool told = child_start(&child, "gw-tell", CHILD_DIES_WITH_US, tell_main,
                            &(struct telling){offender, text}, NULL) == 0 &&
                child_read(&child, &done, 1, clock_now_us() + TOLD_WITHIN_US);
    child_kill(&child);
    child_wait(&child, clock_now_us() + 100 * MS_US);
    if (!told)
        slurm_ask(site,
                  (const char *[]){"scontrol", "notify",
                                   text_format(id, sizeof(id), "%" PRIu32, job),
                                   text_format(line, sizeof(line), "gpuward: %s", text), NULL},
                  clock_now_us() + TOLD_WITHIN_US, &answer, NULL);
}

bool offender_end(const struct process *offender, uint32_t job)
{
    AUTO_OWNERS struct owners owners = {0};
    char cgroups[PROCESS_CGROUPS_SIZE];

    process_cgroups(offender->pid, cgroups);
    return owner_of(&owners, offender->pid).job == job &&
           process_signal(offender, cgroups, SIGKILL);
}
