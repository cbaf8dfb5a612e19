#include "convert/hdf5_tool.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <signal.h>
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
    if (fd < 0 || read(fd, start, sizeof(start)) != sizeof(start))
        return false;
    return memcmp(start, SIGNATURE, sizeof(start)) == 0;
}

bool hdf5_is_node_file(const char *path)
{
    return fnmatch("[0-9]*_*_*.h5", basename(path), 0) == 0 && hdf5_is_file(path);
}

/* Read the tool's stderr into `messages` until it exits, and drop what does not fit.  Each second
 * of silence is reported as progress with `path`. */
static void collect_messages(int fd, char *messages, size_t size,
                             const struct import_options *options, const char *path)
{
    char block[256];

    for (;;) {
        /* If the kernel refuses to poll, read() does the waiting, and only the progress is lost. */
        if (poll_one(fd, POLLIN, clock_now_us() + SECOND_US) == 0) {
            if (options->progress)
                options->progress(path, NAN);
            continue;
        }

        ssize_t length = read(fd, block, sizeof(block));
        if (length <= 0)
            return;
        text_append(messages, size, "%.*s", (int)length, block);
    }
}

/* Start the tool, with `paths` as its stdin and `errors` as its stderr. */
static int start_tool(const char *const *words, const struct buf *paths, int errors,
                      struct child *child, struct err *err)
{
    const char *argv[MAX_WORDS + 2] = {TOOL};
    char program[PATH_MAX];

    if (self_find_tool(TOOL, program, err) != 0) {
        if (err->code != ENOENT)
            return -1;
        return err_set(err, 0,
                       "this gpuward was built without HDF5; install libhdf5-dev or hdf5-devel, "
                       "and build it again");
    }
    if (paths->failed)
        return err_set(err, ENOMEM, "cannot start " TOOL);
    for (size_t i = 0; i < MAX_WORDS && words[i]; i++)
        argv[i + 1] = words[i];

    AUTO_CLOSE int input = memfd_create("paths", MFD_CLOEXEC);
    if (input < 0 || fs_write_all(input, paths->data, paths->size) != 0 ||
        lseek(input, 0, SEEK_SET) != 0)
        return err_set(err, errno, "cannot start " TOOL);

    struct exec_request request = {
        .path = program,
        .argv = argv,
        .env = (const char *const *)environ,
    };
    int streams[] = {input, -1, errors};
    return exec_start(&request, streams, child, err);
}

static int run_tool(const char *const *words, const struct buf *paths,
                    const struct import_options *options, struct err *err)
{
    char messages[4 * sizeof(err->text)] = "";
    char line[sizeof(err->text)];
    struct child child = CHILD_NONE;
    int pipe_fds[2];
    int status = 0;

    if (pipe2(pipe_fds, O_CLOEXEC) != 0)
        return err_set(err, errno, "cannot start " TOOL);

    AUTO_CLOSE int reading = pipe_fds[0];
    int started = start_tool(words, paths, pipe_fds[1], &child, err);
    close(pipe_fds[1]);
    if (started != 0)
        return -1;
    collect_messages(reading, messages, sizeof(messages), options, buf_text(paths));
    if (waitpid(child.pid, &status, 0) < 0)
        return err_set(err, errno, "cannot wait for " TOOL);
    if (WIFSIGNALED(status))
        return err_set(err, 0, TOOL " died (%s); a file may be damaged",
                       strsignal(WTERMSIG(status)));

    /* The tool writes a line for each warning and, if it fails, a last one that says why. */
    const char *lines = text_trim(messages);
    if (WEXITSTATUS(status) != 0)
        return err_set(err, 0, "%s", text_last_line(lines));
    if (lines[0] == '\0' || !options->warn)
        return 0;
    for (const char *at = lines; at; at = text_next_line(at)) {
        text_copy_until(line, sizeof(line), at, '\n');
        options->warn(line);
    }
    return 0;
}

int hdf5_tool_run(const char *const *words, const struct buf *paths,
                  const struct import_options *options, struct err *err)
{
    const struct sigaction by_default = {.sa_handler = SIG_DFL};
    struct sigaction before;

    /* If we had inherited an ignored SIGCHLD, the kernel would drop the tool's exit status. */
    sigaction(SIGCHLD, &by_default, &before);

    int result = run_tool(words, paths, options, err);
    sigaction(SIGCHLD, &before, NULL);
    return result;
}
