#include "cap/hard.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

enum { FILE_SIZE = 8192, REGION_SIZE = 96 };

static bool lists(const char *dir, const char *file, const char *controller)
{
    char text[512], padded[516], word[32];

    fs_read(AT_FDCWD, dir, file, text, sizeof(text), NULL);
    return strstr(text_format(padded, sizeof(padded), " %s ", text),
                  text_format(word, sizeof(word), " %s ", controller));
}

static char *top_of(const struct cgroup *cgroup, char top[PATH_MAX])
{
    return text_copy(top, cgroup->mount_length + 1, cgroup->dir);
}

/* Lines of dmem.capacity are "drm/0000:03:00.0/vram0 BYTES", or "nvidia/.../vidmem BYTES". */
static const char *next_region(const char *line, const char *prefix, char region[REGION_SIZE])
{
    while (line && !text_after(line, prefix))
        line = text_next_line(line);
    if (line)
        text_copy_until(region, REGION_SIZE, line, ' ');
    return line;
}

static size_t count_regions(const char *capacity, const char *prefix)
{
    char region[REGION_SIZE];
    size_t count = 0;

    for (const char *line = capacity; (line = next_region(line, prefix, region));
         line = text_next_line(line))
        count++;
    return count;
}

static char *prefix_of(const struct gpu *gpu, char prefix[REGION_SIZE])
{
    return gpu_runs_cuda(gpu) ? text_copy(prefix, REGION_SIZE, "nvidia/")
                              : text_format(prefix, REGION_SIZE, "drm/%s/vram", gpu->pci);
}

const char *hard_controller(const struct cgroup *cgroup, const struct gpu *gpu, struct err *err)
{
    char top[PATH_MAX], capacity[FILE_SIZE], prefix[REGION_SIZE];

    fs_read(AT_FDCWD, top_of(cgroup, top), "dmem.capacity", capacity, sizeof(capacity), NULL);
    if (gpu_runs_cuda(gpu) && !gpu_offers_limits(gpu))
        err_format(err, 0, "driver %s has no limits on memory; they came with 615", gpu->driver);
    else if (cgroup->version != 2)
        err_format(err, 0, "this node has cgroup v1, and a hard limit needs v2");
    else if (count_regions(capacity, prefix_of(gpu, prefix)) > 0)
        return "dmem";
    else if (!gpu_runs_cuda(gpu))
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

static int write_line(const char *dir, const char *file, const char *line, struct err *err)
{
    char path[PATH_MAX];
    AUTO_CLOSE int fd =
        open(text_format(path, sizeof(path), "%s/%s", dir, file), O_WRONLY | O_APPEND | O_CLOEXEC);

    if (fd < 0 || fs_write_all(fd, line, strlen(line)) != 0)
        return err_set(err, errno, "cannot write '%.*s' to %s", (int)strcspn(line, "\n"), line,
                       path);
    return 0;
}

/* As far as the job and no further: a step with files of its own would be told of the whole GPU. */
static int hand_down(const struct cgroup *job, const char *controller, struct err *err)
{
    char dir[PATH_MAX], line[32];

    text_format(line, sizeof(line), "+%s\n", controller);
    for (const char *end = job->dir + job->mount_length; *end; end += 1 + strcspn(end + 1, "/")) {
        text_copy(dir, (size_t)(end - job->dir) + 1, job->dir);
        if (!lists(dir, "cgroup.subtree_control", controller) &&
            write_line(dir, "cgroup.subtree_control", line, err) != 0)
            return -1;
    }
    if (!lists(job->dir, "cgroup.controllers", controller))
        return err_set(
            err, 0, "the %s controller does not reach %s, so a limit there would never be applied",
            controller, job->dir);
    return 0;
}

/* The tiles of a GPU are regions of their own, and each gets an equal part. */
static int write_regions(const struct cgroup *job, const struct gpu *gpu, uint64_t bytes,
                         struct err *err)
{
    char top[PATH_MAX], capacity[FILE_SIZE], kept[FILE_SIZE], prefix[REGION_SIZE],
        region[REGION_SIZE], line[2 * REGION_SIZE];

    fs_read(AT_FDCWD, top_of(job, top), "dmem.capacity", capacity, sizeof(capacity), NULL);
    bytes = bytes / MAX(count_regions(capacity, prefix_of(gpu, prefix)), 1) / MIB * MIB;
    for (const char *at = capacity; (at = next_region(at, prefix, region));
         at = text_next_line(at)) {
        if (write_line(job->dir, "dmem.max",
                       text_format(line, sizeof(line), "%s %" PRIu64 "\n", region, bytes),
                       err) != 0)
            return -1;

        /* The write succeeds even where the kernel refuses the value. */
        fs_read(AT_FDCWD, job->dir, "dmem.max", kept, sizeof(kept), NULL);

        struct reading found = text_field_number(kept, region);
        if (!found.known || found.value != bytes)
            return err_set(err, 0, "the kernel accepted a limit for %s, and did not keep it",
                           region);
    }
    return 0;
}

int hard_apply(const struct cgroup *job, struct gpu *gpu, uint64_t bytes, struct err *err)
{
    const char *controller = hard_controller(job, gpu, err);

    if (!controller || hand_down(job, controller, err) != 0)
        return -1;
    return gpu_runs_cuda(gpu) ? gpu_limit_memory(gpu, job->dir, bytes, err)
                              : write_regions(job, gpu, bytes, err);
}
