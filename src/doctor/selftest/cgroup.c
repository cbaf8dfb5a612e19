#include "doctor/selftest/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

/* A killed process stays in its cgroup until the driver has taken back its memory. */
#define EMPTY_WITHIN_US (60 * SECOND_US)

/* Make the cgroup, send the errno of that or 0, and remove the cgroup once the socket closes.  It
 * closes even if the parent is killed, and this child blocks every signal that it can. */
static void keeper_main(int fd, void *arg)
{
    const char *dir = arg;
    int code = 0;
    char nothing;

    if (mkdir(dir, 0755) != 0)
        code = errno;
    fs_write_all(fd, &code, sizeof(code));
    if (code != 0)
        return;
    while (read(fd, &nothing, 1) > 0)
        continue;

    int64_t until_us = clock_now_us() + EMPTY_WITHIN_US;
    while (rmdir(dir) != 0) {
        if (errno != EBUSY || clock_now_us() >= until_us)
            return;
        clock_sleep_for(20 * MS_US);
    }
}

int scratch_cgroup_make(struct scratch_cgroup *scratch, const struct cgroup *own, struct err *err)
{
    struct cgroup *cgroup = &scratch->cgroup;
    int code = ETIMEDOUT;

    *cgroup = *own;
    text_append(cgroup->dir, sizeof(cgroup->dir), "/gpuward-selftest-%d", getpid());
    if (child_start(&scratch->keeper, "gw-cgroup", 0, keeper_main, cgroup->dir, err) != 0)
        return -1;
    child_read(&scratch->keeper, &code, sizeof(code), clock_now_us() + 5 * SECOND_US);
    if (code != 0)
        return err_set(err, code, "cannot make the cgroup %s", cgroup->dir);
    return 0;
}

int scratch_cgroup_remove(struct scratch_cgroup *scratch, int64_t deadline_us, struct err *err)
{
    fs_close(&scratch->keeper.fd);
    child_wait(&scratch->keeper, deadline_us);
    if (fs_exists(AT_FDCWD, scratch->cgroup.dir, NULL))
        return err_set(err, 0, "the cgroup %s is still there", scratch->cgroup.dir);
    return 0;
}
