#include "cap/hard.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

enum { FILE_SIZE = 8192, REGION_SIZE = 96 };

/* Return true if the controller is one of the words in this file of a cgroup. */
static bool lists(const char *dir, const char *file, const char *controller)
{
    char text[512], padded[516], word[32];

    fs_read(AT_FDCWD, dir, file, text, sizeof(text), NULL);
    text_format(padded, sizeof(padded), " %s ", text);
    text_format(word, sizeof(word), " %s ", controller);
    return strstr(padded, word) != NULL;
}

/* Find the folder where the cgroup's hierarchy is mounted. */
static void find_top(const struct cgroup *cgroup, char top[PATH_MAX])
{
    text_copy(top, cgroup->mount_length + 1, cgroup->dir);
}

/* Read the kernel's list of regions of device memory, which is empty if it has none.  Its lines are
 * "drm/0000:03:00.0/vram0 BYTES", or "nvidia/.../vidmem BYTES". */
static void read_capacity(const struct cgroup *cgroup, char capacity[FILE_SIZE])
{
    char top[PATH_MAX];

    find_top(cgroup, top);
    fs_read(AT_FDCWD, top, "dmem.capacity", capacity, FILE_SIZE, NULL);
}

static size_t count_regions(const char *capacity, const char *prefix)
{
    size_t count = 0;

    for (const char *line = capacity; line; line = text_next_line(line))
        if (text_after(line, prefix))
            count++;
    return count;
}

const char *hard_controller(const struct cgroup *cgroup, const struct gpu *gpu, struct err *err)
{
    char top[PATH_MAX], capacity[FILE_SIZE], prefix[REGION_SIZE];

    find_top(cgroup, top);
    read_capacity(cgroup, capacity);
    gpu_dmem_prefix(gpu, prefix, sizeof(prefix));
    if (gpu_check_limit_calls(gpu, err) != 0)
        return NULL;
    if (cgroup->version != 2)
        err_format(err, 0, "this node has cgroup v1, and a hard limit needs v2");
    else if (count_regions(capacity, prefix) > 0)
        return "dmem";
    else if (!gpu_limits_by_driver(gpu))
        err_format(err, 0,
                   "the kernel's dmem controller does not know GPU %s; that needs Linux 6.14 with "
                   "CONFIG_CGROUP_DMEM",
                   gpu->pci);
    else if (lists(top, "cgroup.controllers", "misc"))
        return "misc";
    else
        err_format(err, 0, "the kernel has neither the dmem nor the misc controller");
    return NULL;
}

/* Write one line to a file of a cgroup, and return 0 or -1. */
static int write_line(const char *dir, const char *file, const char *line, struct err *err)
{
    char path[PATH_MAX];

    text_format(path, sizeof(path), "%s/%s", dir, file);

    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0 || fs_write_all(fd, line, strlen(line)) != 0)
        return err_set(err, errno, "cannot write '%.*s' to %s", (int)strcspn(line, "\n"), line,
                       path);
    return 0;
}

/* Enable the controller in each cgroup above the job's, and return 0 or -1.  It goes as far as the
 * job and no further: a step with files of its own would be told of the whole GPU. */
static int hand_down(const struct cgroup *job, const char *controller, struct err *err)
{
    const char *rest = job->dir + job->mount_length;
    char dir[PATH_MAX], line[32];

    text_format(line, sizeof(line), "+%s\n", controller);
    while (*rest) {
        text_copy(dir, (size_t)(rest - job->dir) + 1, job->dir);
        if (!lists(dir, "cgroup.subtree_control", controller) &&
            write_line(dir, "cgroup.subtree_control", line, err) != 0)
            return -1;
        rest = strchrnul(rest + 1, '/');
    }
    if (!lists(job->dir, "cgroup.controllers", controller))
        return err_set(
            err, 0, "the %s controller does not reach %s, so a limit there would never be applied",
            controller, job->dir);
    return 0;
}

/* Limit one region, and read the limit back, since the write succeeds even where the kernel refuses
 * the value.  Return 0 or -1. */
static int limit_region(const struct cgroup *job, const char *region, uint64_t bytes,
                        struct err *err)
{
    char line[2 * REGION_SIZE], kept[FILE_SIZE];

    text_format(line, sizeof(line), "%s %" PRIu64 "\n", region, bytes);
    if (write_line(job->dir, "dmem.max", line, err) != 0)
        return -1;
    fs_read(AT_FDCWD, job->dir, "dmem.max", kept, sizeof(kept), NULL);

    struct reading found = text_field_number(kept, region);
    if (!found.known || found.value != bytes)
        return err_set(err, 0, "the kernel accepted a limit for %s, and did not keep it", region);
    return 0;
}

/* Limit the GPU through dmem, and return 0 or -1.  The tiles of a GPU are regions of their own, and
 * each gets an equal part. */
static int write_regions(const struct cgroup *job, const struct gpu *gpu, uint64_t bytes,
                         struct err *err)
{
    char capacity[FILE_SIZE], prefix[REGION_SIZE];

    read_capacity(job, capacity);
    gpu_dmem_prefix(gpu, prefix, sizeof(prefix));

    size_t count = count_regions(capacity, prefix);
    uint64_t each_bytes = bytes / MAX(count, 1) / MIB * MIB;
    for (const char *line = capacity; line; line = text_next_line(line)) {
        char region[REGION_SIZE];

        if (!text_after(line, prefix))
            continue;
        text_copy_until(region, sizeof(region), line, ' ');
        if (limit_region(job, region, each_bytes, err) != 0)
            return -1;
    }
    return 0;
}

int hard_apply(const struct cgroup *job, struct gpu_device *device, uint64_t bytes, struct err *err)
{
    const struct gpu *gpu = &device->gpu;
    const char *controller = hard_controller(job, gpu, err);

    if (!controller || hand_down(job, controller, err) != 0)
        return -1;
    if (gpu_limits_by_driver(gpu))
        return gpu_limit_memory(device, job->dir, bytes, err);
    return write_regions(job, gpu, bytes, err);
}
