#include "doctor/selftest/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

/* A killed process stays in its cgroup until the driver has taken back its memory. */
#define PATIENCE_US (60 * SECOND_US)

/* Its socket closes even if we are killed, and it blocks every signal that it can. */
static void keeper_main(int fd, void *arg)
{
    const char *dir = arg;
    int code = mkdir(dir, 0755) == 0 ? 0 : errno;
    char nothing;

    fs_write_all(fd, &code, sizeof(code));
    while (code == 0 && read(fd, &nothing, 1) > 0)
        continue;
    for (int64_t until_us = clock_now_us() + PATIENCE_US;
         code == 0 && rmdir(dir) != 0 && errno == EBUSY && clock_now_us() < until_us;)
        clock_sleep_for(20 * MS_US);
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
    return code == 0 ? 0 : err_set(err, code, "cannot make the cgroup %s", cgroup->dir);
}

int scratch_cgroup_remove(struct scratch_cgroup *scratch, int64_t deadline_us, struct err *err)
{
    fs_close(&scratch->keeper.fd);
    child_wait(&scratch->keeper, deadline_us);
    if (fs_exists(AT_FDCWD, scratch->cgroup.dir, NULL))
        return err_set(err, 0, "the cgroup %s is still there", scratch->cgroup.dir);
    return 0;
}
