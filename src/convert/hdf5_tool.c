#include "convert/hdf5_tool.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/exec.h"
#include "base/fs.h"
#include "base/poll.h"
#include "base/self.h"
#include "base/text.h"

#define TOOL "gpuward-hdf5"
#define SIGNATURE "\x89HDF\r\n\x1a\n"

enum { MAX_WORDS = 8 };

bool hdf5_is_file(const char *path)
{
    char start[sizeof(SIGNATURE) - 1];
    struct stat status;

    /* Opening a pipe would take its writer away from whoever reads it next. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start) &&
           memcmp(start, SIGNATURE, sizeof(start)) == 0;
}

bool hdf5_is_node_file(const char *path)
{
    return fnmatch("[0-9]*_*_*.h5", basename(path), 0) == 0 && hdf5_is_file(path);
}

/* All that it says until it exits, as far as that fits. */
static void listen_to(int fd, char *said, size_t size, void (*waiting)(const char *, double),
                      const char *path)
{
    char block[256];

    for (;;) {
        if (poll_one(fd, POLLIN, clock_now_us() + SECOND_US) <= 0) {
            if (waiting)
                waiting(path, NAN);
            continue;
        }

        ssize_t length = read(fd, block, sizeof(block));
        if (length <= 0)
            return;
        text_append(said, size, "%.*s", (int)length, block);
    }
}

static int start(const char *const *words, const struct buf *paths, int errors, struct child *child,
                 struct err *err)
{
    const char *argv[MAX_WORDS + 2] = {TOOL};
    char program[PATH_MAX];

    if (self_find_tool(TOOL, program, err) != 0)
        return err->code != ENOENT
                   ? -1
                   : err_set(err, 0,
                             "this gpuward was built without HDF5; install libhdf5-dev or "
                             "hdf5-devel, and build it again");
    for (size_t i = 0; i < MAX_WORDS && words[i]; i++)
        argv[i + 1] = words[i];

    AUTO_CLOSE int input = memfd_create("paths", MFD_CLOEXEC);
    if (paths->failed || input < 0 || fs_write_all(input, paths->data, paths->size) != 0 ||
        lseek(input, 0, SEEK_SET) != 0)
        return err_set(err, paths->failed ? ENOMEM : errno, "cannot start " TOOL);
    return exec_start(&(struct exec_request){program, argv, (const char *const *)environ},
                      (int[]){input, -1, errors}, child, err);
}

int hdf5_tool_run(const char *const *words, const struct buf *paths,
                  const struct import_options *options, struct err *err)
{
    char said[4 * sizeof(err->text)] = "", line[sizeof(err->text)];
    struct child child = CHILD_NONE;
    int pipe_fds[2], status = 0;

    if (pipe2(pipe_fds, O_CLOEXEC) != 0)
        return err_set(err, errno, "cannot start " TOOL);

    AUTO_CLOSE int reading = pipe_fds[0];
    int started = start(words, paths, pipe_fds[1], &child, err);
    close(pipe_fds[1]);
    if (started != 0)
        return -1;
    listen_to(reading, said, sizeof(said), options->progress, buf_text(paths));
    waitpid(child.pid, &status, 0);
    if (WIFSIGNALED(status))
        return err_set(err, 0, TOOL " died (%s); a file may be damaged",
                       strsignal(WTERMSIG(status)));
    /* It says a line for each warning, and if it fails a last one for that. */
    const char *last = strrchr(text_trim(said), '\n');
    if (WEXITSTATUS(status) != 0)
        return err_set(err, 0, "%s", last ? last + 1 : said);
    for (const char *at = said; *said && at && options->warn; at = text_next_line(at))
        options->warn(text_copy_until(line, sizeof(line), at, '\n'));
    return 0;
}
