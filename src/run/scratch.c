#include "run/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

#define RANDOM_PART "XXXXXX"

/* A younger file may be about to be locked. */
enum { SPARED_FOR_S = 10 };

/* Not $TMPDIR: that may be a shared file system, and reading one can block. */
static const struct scratch_location {
    const char *prefix, *folders[2];
} locations[SCRATCH_KIND_COUNT] = {
    [SCRATCH_MARKS] = {"gpuward-marks-", {"/tmp", "/dev/shm"}},
    [SCRATCH_LEDGER] = {"gpuward-cap-", {"/dev/shm", "/tmp"}},
};

void scratch_hold(int fd)
{
    flock(fd, LOCK_SH | LOCK_NB);
}

int scratch_create(enum scratch_kind kind, char *path, size_t size, struct err *err)
{
    const struct scratch_location *location = &locations[kind];

    for (size_t i = 0; i < COUNT_OF(location->folders); i++) {
        text_format(path, size, "%s/%s" RANDOM_PART, location->folders[i], location->prefix);

        int fd = mkostemp(path, O_CLOEXEC);
        if (fd >= 0) {
            scratch_hold(fd);
            return fd;
        }
    }
    path[0] = '\0';
    return err_set(err, errno, "cannot make a file in %s or %s", location->folders[0],
                   location->folders[1]);
}

/* Return true if this is an old file of ours that nobody has locked.  Capped processes lock parts
 * of a ledger, and can outlive the run that made it. */
static bool is_abandoned(int folder, const char *name)
{
    struct flock part = {.l_type = F_WRLCK};
    struct stat status;

    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (!S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return false;
    if (time(NULL) - status.st_mtime < SPARED_FOR_S)
        return false;

    AUTO_CLOSE int fd = openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_OFD_GETLK, &part) != 0 || part.l_type != F_UNLCK)
        return false;
    return flock(fd, LOCK_EX | LOCK_NB) == 0;
}

static bool is_scratch_name(const char *name)
{
    for (size_t i = 0; i < SCRATCH_KIND_COUNT; i++) {
        const char *rest = text_after(name, locations[i].prefix);

        if (rest && strlen(rest) == strlen(RANDOM_PART))
            return true;
    }
    return false;
}

void scratch_sweep(void)
{
    for (size_t i = 0; i < COUNT_OF(locations->folders); i++) {
        AUTO_CLOSE int folder = fs_open_root(locations->folders[i], NULL);
        AUTO_NAMES struct fs_names found = {0};

        fs_list(folder, ".", "gpuward-", &found, NULL);
        for (size_t k = 0; k < found.count; k++)
            if (is_scratch_name(found.names[k]) && is_abandoned(folder, found.names[k]))
                unlinkat(folder, found.names[k], 0);
    }
}
