/* The file has a line that says which job it is about, a line with the time, and then the answer.
 */
#include "run/remote/saved_answer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/fs.h"
#include "base/memory.h"
#include "base/text.h"
#include "node/proc.h"
#include "run/scratch.h"

#define LARGEST_ANSWER (16 * MIB)

enum { PATH_SIZE = 64 };

/* Write the first line, and the file's path.  A job that has been resized has other nodes, and so
 * another line. */
static void describe(const struct identity *identity, struct buf *line, char path[PATH_SIZE])
{
    const struct job_place *place = &identity->place;
    char boot_id[64];

    proc_boot_id(boot_id, sizeof(boot_id));
    buf_printf(line, "%u %s %s %s %s %" PRIu64 " %s\n", geteuid(), boot_id,
               text_or(getenv("SLURM_CONF"), ""), place->cluster, place->job, place->restarts,
               place->nodes);
    scratch_name(SCRATCH_ANSWER,
                 (uint32_t)crc32(0, (const Bytef *)buf_text(line), (uInt)line->size), path,
                 PATH_SIZE);
}

bool saved_answer_read(const struct identity *identity, struct buf *text, int64_t *time_us)
{
    AUTO_BUF struct buf line = {0};
    char path[PATH_SIZE];
    struct stat status;

    describe(identity, &line, path);

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return false;

    size_t size = MIN((size_t)status.st_size, LARGEST_ANSWER) + 1;
    AUTO_FREE char *saved = memory_alloc(size);
    if (!saved || fs_reread(fd, saved, size) <= 0)
        return false;

    const char *rest = text_after(saved, buf_text(&line));
    if (!rest || !text_next_line(rest))
        return false;
    buf_puts(text, text_next_line(rest));
    *time_us = (int64_t)text_take_number(&rest).value;
    futimens(fd, NULL);
    return true;
}

void saved_answer_write(const struct identity *identity, const char *text, int64_t time_us)
{
    AUTO_BUF struct buf saved = {0};
    char path[PATH_SIZE], draft[PATH_SIZE];

    describe(identity, &saved, path);
    buf_printf(&saved, "%" PRId64 "\n%s", time_us, text);

    AUTO_CLOSE int fd = scratch_create(SCRATCH_ANSWER, draft, sizeof(draft), NULL);
    if (fd < 0)
        return;
    if (saved.failed || fs_write_all(fd, saved.data, saved.size) != 0 || rename(draft, path) != 0)
        unlink(draft);
    scratch_sweep();
}
